#include "executables/executables.hpp"

#include <flatbuffers/flatbuffers.h>
#include <gmock/gmock.h>

#include <numeric>

#include "executables/binding_writes.hpp"
#include "executables/cpu_imports.hpp"
#include "executables/cpu_library.hpp"
#include "executables/spirv_narrow_types.hpp"
#include "executables/spirv_overruns.hpp"
#include "executables/spirv_repairs.hpp"
#include "executables/spirv_signs.hpp"
#include "executables/spirv_writes.hpp"
#include "executables/vulkan_features.hpp"
#include "support/descriptors.hpp"
#include "support/scratch.hpp"

namespace halyard::runtime::executables {
namespace {

using halyard::testing::contents_of;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Words = std::vector<uint32_t>;

constexpr char vulkan_format[] = "vulkan-spirv-fb";
constexpr char address_format[] = "vulkan-spirv-bda-v1";
constexpr char cuda_format[] = "cuda-nvptx-fb";

Device open(std::string_view uri) {
  return open_device(uri, {HALYARD_TEMPLATE_DRIVER, HALYARD_GUIDE_DIR}).value();
}

std::string compiled(const std::string& name) {
  return contents_of(HALYARD_PROGRAM_DIR "/executable_" + name + ".vmfb");
}

std::string written_by_hand(int version) {
  return contents_of(HALYARD_PROGRAM_DIR "/executable_library_" + std::to_string(version) + ".so");
}

Result<Exports> load(const Device& device, std::string_view format, std::string_view bytes,
                     const Words& constants = {}) {
  return Exports::load(device, format, std::as_bytes(std::span(bytes)), constants);
}

Kernel kernel_of(const Exports& exports, std::string_view name) {
  return exports.kernels()[exports.find(name).value()];
}

Buffer upload(const Device& device, const Words& words) {
  return device.upload(std::as_bytes(std::span(words))).value();
}

template <class T = uint32_t>
std::vector<T> download(const Buffer& buffer) {
  std::vector<T> values(buffer.size() / sizeof(T));
  buffer.read(std::as_writable_bytes(std::span(values))).check();
  return values;
}

Status run(const Device& device, const Kernel& kernel, Grid grid, List<Range> bindings,
           List<Constant> constants = {}) {
  const Fence done = Semaphore::create().at(1);
  HALYARD_TRY(device.queue().dispatch({}, done, kernel, grid, bindings, constants));
  return done.wait(halyard::testing::patience);
}

struct Subject {
  const char* name;
  const char* uri;
  const char* format;
  const char* file;
  const char* compiler_device;
};

constexpr Subject subjects[] = {
    {"embedded", "local-task", embedded_elf_format, "embedded", "local"},
    {"system", "local-task", system_elf_format, "system", "local"},
    {"template", "template", embedded_elf_format, "embedded", "local"},
#ifdef HALYARD_HAS_VULKAN
    {"vulkan", "vulkan", vulkan_format, "vulkan", "vulkan"},
    {"vulkan_named_target", "vulkan", vulkan_format, "llvmpipe", "vulkan"},
#endif
#ifdef HALYARD_HAS_CUDA
    {"cuda_double", "cuda", cuda_format, "cuda", "cuda"},
#endif
};

class Compiled : public ::testing::TestWithParam<Subject> {
 protected:
  Device device = open(GetParam().uri);
  std::string format = GetParam().format;
  std::string bytes = compiled(GetParam().file);
};

INSTANTIATE_TEST_SUITE_P(Each, Compiled, ::testing::ValuesIn(subjects),
                         [](const auto& each) { return each.param.name; });

TEST_P(Compiled, KernelsGetTheirBindingsConstantsAndPlaceInTheGrid) {
  // From an odd address, and from bytes that are gone before anything runs.
  const Exports exports = load(device, format, std::string_view(" " + bytes).substr(1)).value();
  ASSERT_EQ(exports.kernels().size(), 2);
  ASSERT_EQ(exports.find("scale$shift").value(), 0);
  ASSERT_EQ(exports.find("mark").value(), 1);
  EXPECT_ERROR(exports.find("other"), Code::not_found, "no kernel 'other'");

  Words counting(64);
  std::iota(counting.begin(), counting.end(), 0);
  const Buffer out = upload(device, Words(64));
  ASSERT_OK(run(device, exports.kernels()[0], {50}, {upload(device, counting), out}, {3U, 7U}));
  Words expected(64);
  for (uint32_t i = 0; i < 50; ++i) {
    expected[i] = 3 * i + 7;
  }
  EXPECT_EQ(download(out), expected);

  ASSERT_OK(run(device, exports.kernels()[1], {5, 4, 3}, {out}));
  for (uint32_t i = 0; i < 60; ++i) {
    expected[i] = i / 20 * 100 + i / 5 % 4 * 10 + i % 5;
  }
  EXPECT_EQ(download(out), expected);
}

TEST_P(Compiled, TheDeviceSaysWhatItTakesAndHowToCompileForIt) {
  EXPECT_EQ(answer_query(device, "hal.executable.format", format), 1);
  EXPECT_EQ(answer_query(device, "hal.executable.format", "rocm-hsaco-fb"), 0);
  EXPECT_EQ(takes_format(device, vulkan_format), format == vulkan_format);
  EXPECT_EQ(takes_format(device, cuda_format), format == cuda_format);
  EXPECT_EQ(answer_query(device, "hal.dispatch", "concurrency"), std::nullopt);
  EXPECT_THAT(device_ids(device), Contains(GetParam().compiler_device).Times(1));
  EXPECT_ERROR(load(device, "rocm-hsaco-fb", bytes), Code::unsupported,
               std::string("compile with --iree-hal-target-device=") + GetParam().compiler_device);
}

TEST_P(Compiled, WhatIsTruncatedOrOfAnotherKindIsRefused) {
  EXPECT_ERROR(load(device, format, bytes.substr(0, 40)), Code::invalid_argument, "truncated");
  EXPECT_ERROR(load(device, format, bytes.substr(0, 700)), Code::invalid_argument, "truncated");
  EXPECT_ERROR(load(device, format, std::string(700, 'x')), Code::invalid_argument, format);
  EXPECT_ERROR(load(device, format, ""), Code::invalid_argument, format);
}

TEST(CpuLibraries, OneIsNeverTakenForAnotherThatWasLoadedEarlier) {
  const Device device = open("local-task");
  const ptrdiff_t descriptors = halyard::testing::open_descriptor_count();
  for (int round = 0; round < 2; ++round) {
    EXPECT_OK(load(device, embedded_elf_format, compiled("embedded"))->find("mark"));
    EXPECT_OK(load(device, system_elf_format, written_by_hand(6))->find("report"));
  }
  EXPECT_EQ(halyard::testing::open_descriptor_count(), descriptors);
}

TEST(CpuLibraries, GetConstantsAndImportsAtLoad) {
  const Device device = open("local-task");
  const std::string bytes = compiled("hosted");
  EXPECT_ERROR(
      device.load_executable(std::as_bytes(std::span(bytes)), {embedded_elf_format, {{1, 14}}}),
      Code::invalid_argument, "a constant for each id from 0 to 0");
  EXPECT_ERROR(load(device, embedded_elf_format, bytes, {14}), Code::not_found,
               "import 'bit_reverse', which no executable plugin provides");

  const Plugins plugins =
      load_plugins(std::vector<std::filesystem::path>{HALYARD_SAMPLE_IMPORTS}).value();
  const PluginScope scope(plugins);
  const Buffer out = upload(device, {0});
  ASSERT_OK(run(device, load(device, embedded_elf_format, bytes, {14})->kernels()[0], {1}, {out}));
  EXPECT_THAT(download(out), ElementsAre(0x70000000));
}

TEST(CpuLibraries, GetLocalMemoryLengthsAndTheProcessorsFeatures) {
  const Device device = open("local-task");
  const Exports exports = load(device, system_elf_format, written_by_hand(6)).value();
  const Buffer out = upload(device, Words(8, 9));
  ASSERT_OK(run(device, kernel_of(exports, "report"), {1}, {out}));
  const std::vector<uint64_t> seen = download<uint64_t>(out);
  EXPECT_THAT(seen, ElementsAre(::testing::Ne(0), 3 * 4096, 32, 0));
#ifdef __x86_64__
  std::ostringstream processors;
  processors << std::ifstream("/proc/cpuinfo").rdbuf();
  const std::pair<const char*, int> flags[] = {{" sse4_2 ", 3},   {" fma ", 11},
                                               {" xop ", 13},     {" avx2 ", 15},
                                               {" avx512f ", 20}, {" avx512_vnni ", 28}};
  for (const auto& [flag, bit] : flags) {
    EXPECT_EQ((seen[0] >> bit & 1) != 0, processors.str().find(flag) != std::string::npos) << flag;
  }
#endif
}

TEST(CpuLibraries, AFailureNamesTheKernelAndTheWorkgroup) {
  const Device device = open("local-task");
  const Kernel fail = kernel_of(*load(device, system_elf_format, written_by_hand(6)), "fail");
  EXPECT_OK(run(device, fail, {2, 3}, {}));
  EXPECT_ERROR(run(device, fail, {4, 3}, {}), Code::aborted,
               "the kernel 'fail' returned 7 in workgroup 2,1,0");
}

TEST(CpuLibraries, OneForAnotherHostIsRefused) {
  const Device device = open("local-task");
  EXPECT_ERROR(load(device, system_elf_format, written_by_hand(5)), Code::unsupported,
               "ABI version 5, but Halyard runs version 6");
  EXPECT_ERROR(load(device, system_elf_format, contents_of(HALYARD_TEMPLATE_DRIVER)),
               Code::invalid_argument, "does not export iree_hal_executable_library_query");
  std::string bytes = compiled("embedded");
  bytes[18] = 8;  // e_machine
  EXPECT_ERROR(load(device, embedded_elf_format, bytes), Code::invalid_argument,
               "another processor");
}

TEST(VendorFormats, ReachTheDriverUntouched) {
  const Device device = open("guide-format");
  EXPECT_EQ(answer_query(device, "hal.executable.format", "acme-bin"), 1);
  EXPECT_FALSE(takes_format(device, embedded_elf_format));
  EXPECT_THAT(compile_advice(device), HasSubstr("takes acme-bin, so compile with the back end"));

  const std::string bytes = contents_of(HALYARD_GUIDE_DIR "/kernels/add.acme-bin");
  const Buffer out = upload(device, {0, 0});
  ASSERT_OK(run(device, kernel_of(*load(device, "acme-bin", bytes), "add"), {2},
                {upload(device, {1, 2}), upload(device, {10, 20}), out}));
  EXPECT_THAT(download(out), ElementsAre(11, 22));
  // That refusal is the driver's, so the constant got there.
  EXPECT_ERROR(load(device, "acme-bin", bytes, {1}), Code::unsupported, "specialisation");
}

// Inverts each byte in turn, but for those of the code, which is for the drivers to check.
[[maybe_unused]] void expect_damage_to_be_survived(const Device& device, const char* format,
                                                   const std::string& bytes,
                                                   const std::function<bool(size_t)>& is_code) {
  size_t noticed = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (is_code(i)) {
      continue;
    }
    std::string damaged = bytes;
    damaged[i] = static_cast<char>(~damaged[i]);
    const Result<Exports> exports = load(device, format, damaged);
    EXPECT_NE(exports.status().code(), Code::internal) << exports.status().message();
    noticed += exports.status().cause().starts_with("the container is damaged") ? 1 : 0;
  }
  EXPECT_GT(noticed, 50);

  std::string newer = bytes;
  newer[4] = 1;
  EXPECT_ERROR(load(device, format, newer), Code::unsupported,
               "version 1, but Halyard reads version 0");
}

#ifdef HALYARD_HAS_VULKAN

// The words of the first SPIR-V module in a container.
Words first_module(const std::string& container) {
  const size_t start = container.find("\x03\x02\x23\x07");
  uint32_t length = 0;
  std::memcpy(&length, &container.at(start - sizeof(length)), sizeof(length));
  Words words(length);
  std::memcpy(words.data(), &container.at(start), length * sizeof(uint32_t));
  return words;
}

TEST(SpirvContainers, DamageGivesAnErrorOrKernels) {
  const std::string bytes = compiled("subgroups_8");
  const size_t start = bytes.find("\x03\x02\x23\x07");
  const size_t words = first_module(bytes).size();
  expect_damage_to_be_survived(open("vulkan"), vulkan_format, bytes,
                               [&](size_t i) { return i >= start && i < start + 4UL * words; });
}

TEST(SpirvContainers, AKernelRunsOnlyWithTheSubgroupsThatItWasCompiledFor) {
  const Device device = open("vulkan");
  for (const uint32_t size : {4, 8}) {
    const Exports exports =
        load(device, vulkan_format, compiled("subgroups_" + std::to_string(size))).value();
    const Status allowed = exports.check_dispatch(0, {1}, {}, {});
    if (size < number_property(device, "minSubgroupSize") ||
        size > number_property(device, "maxSubgroupSize")) {
      EXPECT_ERROR(allowed, Code::unsupported, "needs subgroups of " + std::to_string(size));
      continue;
    }
    ASSERT_OK(allowed);
    EXPECT_EQ(exports.kernels()[0].subgroup_size(), size);
    const Buffer out = upload(device, {0});
    ASSERT_OK(run(device, exports.kernels()[0], {1}, {out}));
    EXPECT_THAT(download(out), ElementsAre(size));
  }
}

TEST(SpirvContainers, WithNoRecordedSizeAndNoProgramSubgroupsAreRefused) {
  const Exports exports =
      load(open("vulkan"), vulkan_format, compiled("subgroups_unsized")).value();
  EXPECT_ERROR(exports.check_dispatch(0, {1}, {}, {}), Code::unsupported,
               "the size that it was compiled for is not known");
}

TEST(SpirvContainers, KernelsThatTakeAddressesNeedAllTheirBindings) {
  const Device device = open("vulkan");
  const std::string bytes = compiled("addresses");
  EXPECT_ERROR(load(device, vulkan_format, bytes), Code::unsupported, "takes its buffers in a way");
  const Exports exports = load(device, address_format, bytes).value();
  EXPECT_ERROR(exports.check_dispatch(0, {1}, std::vector<Range>(1), {}), Code::invalid_argument,
               "takes 2 bindings, but the program gives it 1");
  EXPECT_OK(exports.check_dispatch(0, {1}, std::vector<Range>(2), {}));
}

TEST(SpirvContainers, WritesAreTracedThroughTheTableOfAddresses) {
  const std::string bytes = compiled("addresses");
  ExecutableWrites writes(address_format, std::as_bytes(std::span(bytes)));
  EXPECT_EQ(writes.of("copy").at(0), Written::never);
  EXPECT_EQ(writes.of("copy").at(1), Written::certainly);
}

TEST(SpirvModules, AStoreByAnAddressOfUnknownOriginMayWriteAnyBinding) {
  const Words words = first_module(compiled("addresses"));
  const BindingWrites writes = spirv::writes_of(spirv::Module(words, spirv::Abi::descriptors));
  EXPECT_EQ(writes.at(0), Written::possibly);
  EXPECT_EQ(writes.at(1), Written::possibly);
}

TEST(SpirvModules, OnlyGeneratedCodeIsRepaired) {
  Words words = first_module(compiled("llvmpipe"));
  EXPECT_EQ(words[1], 0x10000);
  EXPECT_EQ(spirv::repaired(spirv::Module(words, spirv::Abi::descriptors), false)[1], 0x10400);
  words[2] = 8 << 16;  // the generator is glslang
  EXPECT_EQ(spirv::repaired(spirv::Module(words, spirv::Abi::descriptors), true), words);
}

// A sanitizer's build finds the stray accesses.
TEST(SpirvModules, DamagedCodeIsReadWithinItsBounds) {
  const Words original = first_module(compiled("addresses"));
  const KernelName name("f_dispatch_0_matmul_4x4x4_i8xbf16xi16");
  for (size_t i = spirv::header_words; i < original.size(); ++i) {
    for (const uint32_t word : {~original[i], original[i] + 1, original[i] - 0x10000}) {
      Words words = original;
      words[i] = word;
      const spirv::Module module(words, spirv::Abi::addresses);
      EXPECT_GE(spirv::repaired(module, true).size(), words.size());
      EXPECT_EQ(spirv::judge_unpacking(module, name, ""), spirv::Unpacking::right);
      static_cast<void>(spirv::miscompiled_type(module, name, "(%a: tensor<f16>) -> ()", {}));
      static_cast<void>(spirv::writes_of(module));
      EXPECT_FALSE(spirv::OverrunFinder(module).find({1}, std::vector<Range>(2), {}));
    }
  }
}

TEST(KernelNames, TheFunctionsOwnNameIsNotTakenForTypes) {
  const KernelName name("f16_dispatch_2_dispatch_10_softmax_4x8xbf16_dispatch_tensor_store");
  EXPECT_EQ(name.function, "f16_dispatch_2");
  EXPECT_TRUE(name.has_word("bf16"));
  EXPECT_FALSE(name.has_word("f16"));
  EXPECT_FALSE(KernelName("scale_f16").has_word("f16"));
}

TEST(VulkanQueries, AreAnsweredFromTheDevice) {
  const Device device = open("vulkan");
  if (!device.info().name.starts_with("llvmpipe")) {
    GTEST_SKIP() << "only lavapipe's features are known";
  }
  EXPECT_EQ(answer_query(device, "hal.dispatch", "compute.bitwidths.fp"), 3);
  EXPECT_EQ(answer_query(device, "hal.dispatch", "compute.bitwidths.int"), 7);
  EXPECT_EQ(answer_query(device, "hal.dispatch", "storage.bitwidths"), 3);
  EXPECT_EQ(answer_query(device, "hal.dispatch", "subgroup.ops"), 3);
  EXPECT_EQ(answer_query(device, "hal.dispatch", "address.mode"), 1);
  EXPECT_EQ(answer_query(device, "hal.dispatch", "coopmatrix.ops"), 0);
  EXPECT_EQ(answer_query(device, "vulkan.feature", "shader_float16"), 1);
  EXPECT_EQ(answer_query(device, "vulkan.feature", "buffer_device_address"), 1);
  EXPECT_EQ(answer_query(device, "vulkan.feature", "no_such"), std::nullopt);
  EXPECT_EQ(answer_query(device, "hal.cpu", "sse3"), std::nullopt);
  const Device weakest = open("vulkan://?min_limits=1");
  EXPECT_EQ(answer_query(weakest, "vulkan.device", "max_compute_workgroup_size_y"), 128);
  EXPECT_EQ(answer_query(weakest, "vulkan.device", "max_compute_workgroup_size_z"), 64);
  EXPECT_EQ(answer_query(weakest, "vulkan.device", "max_compute_workgroup_count_x"), 65535);
  EXPECT_THAT(compile_advice(device), HasSubstr("--iree-vulkan-target=llvmpipe"));
  EXPECT_EQ(answer_query(open("vulkan://?disable=interop"), "hal.dispatch", "subgroup.ops"), 3);
}

#endif
#ifdef HALYARD_HAS_CUDA

TEST(CudaQueries, GiveTheComputeCapability) {
  const Device device = open("cuda");
  EXPECT_EQ(answer_query(device, "cuda.device", "compute_capability_major"), 8);
  EXPECT_EQ(answer_query(device, "cuda.device", "compute_capability_minor"), 0);
  EXPECT_EQ(answer_query(device, "cuda.device", "CUdevice"), std::nullopt);
}

TEST(PtxContainers, DamageGivesAnErrorOrKernels) {
  const std::string bytes = compiled("cuda");
  const size_t start = bytes.find("//\n// Generated");
  ASSERT_NE(start, std::string::npos);
  const size_t end = bytes.find('\0', start);
  expect_damage_to_be_survived(open("cuda"), cuda_format, bytes,
                               [&](size_t i) { return i >= start && i < end; });
}

TEST(PtxContainers, OneThatWouldGrowWhenUnpackedIsRefused) {
  flatbuffers::FlatBufferBuilder builder;
  const auto table = [&](auto first, auto second) {
    const flatbuffers::uoffset_t start = builder.StartTable();
    builder.AddOffset(flatbuffers::FieldIndexToOffset(0), first);
    builder.AddOffset(flatbuffers::FieldIndexToOffset(1), second);
    return flatbuffers::Offset<void>(builder.EndTable(start));
  };
  const flatbuffers::Offset<void> absent;
  const auto text = builder.CreateString(std::string(1000, 'a'));
  const auto exports = builder.CreateVector(std::vector(100, table(absent, text)));
  const auto modules = builder.CreateVector(std::vector{table(text, absent)});
  builder.Finish(table(exports, modules));

  const uint64_t length = builder.GetSize();
  std::string bytes = compiled("cuda").substr(0, 64);
  std::memcpy(&bytes[8], &length, sizeof(length));
  bytes.append(reinterpret_cast<const char*>(builder.GetBufferPointer()), length);
  EXPECT_ERROR(load(open("cuda"), cuda_format, bytes), Code::invalid_argument, "kernels overlap");
}

// The double reads its variables once, so this has a process of its own.
TEST(PtxContainers, LaunchWithTheirBlockSharedMemoryAndParameters) {
  const auto launch = [] {
    setenv("CUDA_DOUBLE_RECORD", "/dev/stderr", 1);
    const Device device = open("cuda");
    const Exports exports = load(device, cuda_format, compiled("cuda")).value();
    const Buffer words = upload(device, Words(64));
    run(device, exports.kernels()[0], {9}, {words, words}, {0x11U, 0x2233U}).check();
    run(device, exports.kernels()[1], {5, 4, 3}, {words}).check();
    std::_Exit(0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(launch(), ::testing::ExitedWithCode(0),
              "scale_shift 9,1,1 1,1,1 0 [0-9a-f]{32}1100000033220000\n"
              "mark 5,4,3 2,1,1 8192 [0-9a-f]{16}\n");
}

#endif

}  // namespace
}  // namespace halyard::runtime::executables
