// Loading executables, and what they say of their kernels.
#include <fstream>
#include <set>

#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

using TestKernels = DeviceCase;

// The cases that need a kernel are skipped without it, and this keeps that from passing.
CASE(TestKernels, AreAllThere, "kernels-given") {
  for (const char* name : required_kernels) {
    ASSERT_OK(look_for_kernel(device, name));
    EXPECT_TRUE(static_cast<bool>(kernel(name)));
  }
}

class Executables : public DeviceCase {
 protected:
  Bytes file_bytes() const {
    Bytes bytes(std::filesystem::file_size(file.path));
    std::ifstream(file.path, std::ios::binary)
        .read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
    return bytes;
  }

  Check works(const Kernel& affine) const {
    const Buffer data = upload({5});
    run(CommandRecorder(device).dispatch(affine, {1}, {data}, {2, 1})).check();
    return check_equal("what affine wrote", "", words_of(data), Words{11});
  }

  const KernelFile file = find_kernel(device, "affine");
  const ExecutableOptions& options = file.options;
};

CASE(Executables, DescribeTheirKernels, "entries-valid") {
  const Kernel affine = kernel("affine");
  EXPECT_EQ(affine.binding_count().value_or(1), 1U);
  EXPECT_EQ(affine.constant_count().value_or(2), 2U);
  EXPECT_EQ(affine.workgroup_size(), (std::array<uint32_t, 3>{1, 1, 1}));
}

CASE(Executables, FindEachKernelByItsName, "entries-valid") {
  const Executable executable = *device.load_executable_file(file.path, options);
  const std::vector<Kernel> kernels = executable.kernels();
  ASSERT_FALSE(kernels.empty());
  for (const Kernel& listed : kernels) {
    EXPECT_EQ(executable.kernel(listed.name())->name(), listed.name());
  }
  EXPECT_EQ(executable.kernel().ok(), kernels.size() == 1);
  EXPECT_ERROR(executable.kernel("absent"), Code::not_found, "absent");
}

CASE(Executables, LoadFromUnalignedBytesThatAreOnlyBorrowed, "load-borrows") {
  Bytes bytes = file_bytes();
  bytes.insert(bytes.begin(), std::byte{});
  const Executable executable = *device.load_executable(std::span(bytes).subspan(1), options);
  model_fill(bytes, 0, bytes.size(), uint8_t{0});
  EXPECT_TRUE(works(*executable.kernel(file.entry)));
}

CASE(Executables, NoiseIsRefused, "load-refuses") {
  EXPECT_CODE(device.load_executable({}, options), Code::invalid_argument);
  EXPECT_CODE(device.load_executable(noise(4096), options), Code::invalid_argument);
  EXPECT_TRUE(works(kernel("affine")));
}

CASE(Executables, TruncatedOnesAreRefused, "load-refuses") {
  const Bytes intact = file_bytes();
  for (const size_t length : {size_t{3}, size_t{100}, intact.size() / 32 * 4}) {
    // Bytes of their own, so that a sanitizer sees a read past the end.
    const Bytes start(intact.data(), intact.data() + std::min(length, intact.size()));
    const Status status = device.load_executable(start, options).status();
    // The start of a vendor's source text may be a valid program.
    if (!(status.ok() && file.from_vendor)) {
      EXPECT_CODE(status, Code::invalid_argument) << "cut to " << length << " bytes";
    }
  }
  EXPECT_TRUE(works(kernel("affine")));
}

KERNEL_CASE(Executables, AnUnknownFormatIsNamed, "calls-checked") {
  EXPECT_ERROR(device.load_executable(file_bytes(), {.format = "punch-cards"}), Code::unsupported,
               "punch-cards");
}

KERNEL_CASE(Executables, AMissingFileIsNamed, "calls-checked") {
  EXPECT_ERROR(device.load_executable_file(file.path.parent_path() / "absent.bin"), Code::not_found,
               "absent.bin");
}

CASE(Executables, EveryKernelHasANameOfItsOwn, "entries-valid") {
  std::set<std::string> names{""};
  for (const Kernel& listed : device.load_executable_file(file.path, options)->kernels()) {
    EXPECT_TRUE(names.emplace(listed.name()).second) << "the name '" << listed.name() << "'";
  }
}

CASE(Executables, CountTheArgumentsOfEveryKernel, "entries-valid") {
  for (const auto& [name, bindings, constants] :
       {std::tuple{"add", 3U, 0U}, {"echo", 1U, 8U}, {"nothing", 0U, 0U}, {"sum", 2U, 2U}}) {
    const Kernel loaded = kernel(name);
    EXPECT_EQ(loaded.binding_count().value_or(bindings), bindings) << name;
    EXPECT_EQ(loaded.constant_count().value_or(constants), constants) << name;
  }
}

CASE(Executables, OneOutlivesAnotherOfTheSameBytes, "load-independent") {
  Kernel first = kernel("affine");
  const Kernel second = kernel("affine");
  EXPECT_TRUE(works(first));
  first = {};
  EXPECT_TRUE(works(second));
}

CASE(Executables, ANewOneIsNotMistakenForOneThatWasFreed, "load-independent") {
  const Buffer word = upload({0});
  for (int round = 0; round < 4; ++round) {
    ASSERT_OK(run(CommandRecorder(device).dispatch(kernel("count"), {1}, {word})));
    ASSERT_OK(run(CommandRecorder(device).dispatch(kernel("affine"), {1}, {word}, {10, 0})));
  }
  EXPECT_EQ(words_of(word), Words{11'110});
}

CASE(Executables, AreLoadedAndFreedWhileWorkRuns, "load-independent") {
  const Kernel count = kernel("count");
  const Buffer total = upload({0});
  const Semaphore steps = Semaphore::create();
  for (uint64_t i = 0; i < 5; ++i) {
    ASSERT_OK(queue.dispatch(steps.at(i), steps.at(i + 1), count, {20'000}, {total}));
    ASSERT_OK(device.load_executable_file(file.path, options));
  }
  ASSERT_TRUE(completes(steps.at(5)));
  EXPECT_EQ(words_of(total), Words{100'000});
}

CASE(Executables, AreLoadedByManyThreadsAtOnce, "load-independent") {
  in_parallel(4, [&](uint32_t /*index*/) { EXPECT_TRUE(works(kernel("affine"))); });
}

class Launches : public Executables {
 protected:
  Result<Kernel> load_with(std::vector<Launch> launches, const std::string& name = "affine") const {
    const KernelFile found = find_kernel(device, name);
    HALYARD_ASSIGN(const Executable executable,
                   device.load_executable_file(found.path, {.format = found.options.format,
                                                            .launches = std::move(launches)}));
    return executable.kernel(found.entry);
  }

  using Size = std::array<uint32_t, 3>;
};

CASE(Launches, AnotherSizeIsTakenOrRefusedButNeverIgnored, "launch-size") {
  const Kernel count = *load_with({{{2, 1, 1}}}, "count");
  const Buffer total = upload({0});
  const Status ran = run(CommandRecorder(device).dispatch(count, {3}, {total}));
  if (count.workgroup_size() == Size{1, 1, 1}) {
    EXPECT_ERROR(ran, Code::invalid_argument, "workgroup size");
    return;
  }
  EXPECT_EQ(count.workgroup_size(), (Size{2, 1, 1}));
  ASSERT_OK(ran);
  EXPECT_EQ(words_of(total), Words{6});
}

CASE(Launches, OneThatNamesAKernelBeatsOneForAll, "launch-size") {
  std::vector<Launch> launches{{{2, 1, 1}}};
  for (const Kernel& listed : device.load_executable_file(file.path, options)->kernels()) {
    launches.push_back({{1, 1, 1}, 0, std::string(listed.name())});
  }
  const Kernel loaded = *load_with(launches);
  EXPECT_EQ(loaded.workgroup_size(), (Size{1, 1, 1}));
  EXPECT_TRUE(works(loaded));
}

KERNEL_CASE(Launches, OneThatNamesAnAbsentKernelIsRefused, "calls-checked") {
  EXPECT_ERROR(load_with({{{1, 1, 1}}, {{1, 1, 1}, 0, "absent"}}), Code::not_found, "absent");
}

}  // namespace
}  // namespace halyard::conformance
