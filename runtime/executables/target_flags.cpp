#include "executables/target_flags.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "executables/containers.hpp"
#include "executables/cpu_library.hpp"
#include "executables/spirv_loader.hpp"
#include "support/text.hpp"

namespace halyard::runtime::executables {
namespace {

using FlagList = std::vector<std::string>;

constexpr char cpu_backend[] = "llvm-cpu";
constexpr char vulkan_backend[] = "vulkan-spirv";
constexpr char cuda_backend[] = "cuda";

class TargetSettings {
 public:
  explicit TargetSettings(const KernelTarget& target) : values_(target.settings) {}

  // Empty if it is absent.
  std::string_view text(std::string_view name) const {
    const auto found = values_.find(name);
    return found != values_.end() ? found->second : std::string_view();
  }
  // The compiler holds its limits in 32 bits, with a sign.
  uint64_t number(std::string_view name, uint64_t otherwise = 0) const {
    return std::min<uint64_t>(parse_unsigned(text(name)).value_or(otherwise), INT32_MAX);
  }
  bool has(std::string_view feature) const { return number(feature) != 0; }

  // A setting that goes into a flag or into MLIR must not be able to end its place there.
  Result<std::string_view> word(std::string_view name) const {
    const auto is_plain = [](char c) {
      return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
             std::string_view("+,-._").find(c) != std::string_view::npos;
    };
    if (!std::ranges::all_of(text(name), is_plain)) {
      return invalid("its setting {} is {}, but may have only letters, digits and +,-._", name,
                     quote(text(name)));
    }
    return text(name);
  }

 private:
  const decltype(KernelTarget::settings)& values_;
};

FlagList cpu_device_flags() {
  return {"--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"};
}

Result<FlagList> cpu_flags(const TargetSettings& settings) {
  HALYARD_ASSIGN(const std::string_view triple, settings.word("triple"));
  HALYARD_ASSIGN(const std::string_view cpu, settings.word("cpu"));
  HALYARD_ASSIGN(const std::string_view features, settings.word("features"));
  HALYARD_ASSIGN(const std::string_view abi, settings.word("abi"));
  if (triple.empty()) {
    return invalid("it lacks the setting triple");
  }
  FlagList flags = cpu_device_flags();
  flags.push_back(fmt::format("--iree-llvmcpu-target-triple={}", triple));
  if (!cpu.empty() || features.empty()) {
    flags.push_back(fmt::format("--iree-llvmcpu-target-cpu={}", cpu.empty() ? "generic" : cpu));
  }
  if (!features.empty()) {
    flags.push_back(fmt::format("--iree-llvmcpu-target-cpu-features={}", features));
  }
  if (!abi.empty()) {
    flags.push_back(fmt::format("--iree-llvmcpu-target-abi={}", abi));
  }
  return flags;
}

// An item of a list in #iree_gpu.target, and whether the device allows it.
using TargetItem = std::pair<std::string_view, bool>;

std::string list_allowed(std::initializer_list<TargetItem> items,
                         std::string_view separator = "|") {
  std::vector<std::string_view> names;
  for (const auto& [name, is_allowed] : items) {
    if (is_allowed) {
      names.push_back(name);
    }
  }
  return fmt::format("{}", fmt::join(names, separator));
}

// The compiler picks its vendor's tile sizes by this name, and knows NVIDIA's only by number.
std::string_view tuning_name(std::string_view architecture) {
  constexpr std::pair<std::string_view, std::string_view> numbered[] = {
      {"pascal", "sm_60"}, {"turing", "sm_75"}, {"ampere", "sm_80"}};
  const auto* found =
      std::ranges::find(numbered, architecture, [](auto each) { return each.first; });
  return found == std::end(numbered) ? architecture : found->second;
}

// The compiler names a shape by some vendor's instruction, but takes only its sizes and types.
std::string matrix_instructions(const TargetSettings& settings) {
  const auto shapes = split(settings.text("cooperativeMatrixShapes"), ' ');
  const auto has = [&](std::string_view shape) {
    return settings.number("subgroupSize") == 32 && std::ranges::count(shapes, shape) > 0;
  };
  const bool f16 = settings.has("shaderFloat16") && settings.has("storageBuffer16BitAccess");
  const bool i8 = settings.has("shaderInt8") && settings.has("storageBuffer8BitAccess");
  return list_allowed({{"<NV_WMMA_F32_16x16x16_F16>", f16 && has("16x16x16:f16,f16,f32,f32")},
                       {"<NV_WMMA_F16_16x16x16_F16>", f16 && has("16x16x16:f16,f16,f16,f16")},
                       {"<WMMAR3_I32_16x16x16_I8>", i8 && has("16x16x16:i8,i8,i32,i32")}},
                      ", ");
}

// What a workgroup may use. A limit that the driver does not report is Vulkan's minimum.
std::string describe_workgroups(const TargetSettings& settings) {
  const auto limits = [&](std::string_view name, std::array<uint64_t, 3> values) {
    for (size_t axis = 0; axis < values.size(); ++axis) {
      values[axis] = settings.number(fmt::format("{}[{}]", name, axis), values[axis]);
    }
    return fmt::format("[{}]", fmt::join(values, ", "));
  };
  // The compiler's reductions need both of these VkSubgroupFeatureFlags.
  constexpr uint64_t arithmetic_and_shuffle = 0x4 | 0x10;
  const bool has_subgroups =
      (~settings.number("subgroupSupportedOperations") & arithmetic_and_shuffle) == 0;
  const bool has_dot_products =
      settings.has("shaderIntegerDotProduct") && settings.has("shaderInt8");
  const std::string matrices = matrix_instructions(settings);
  return fmt::format(
      "<compute = {}, storage = {}, subgroup = {}{}{}, subgroup_size_choices = [{}], "
      "max_workgroup_sizes = {}, max_thread_count_per_workgroup = {}, "
      "max_workgroup_memory_bytes = {}, max_workgroup_counts = {}>",
      list_allowed({{"fp64", settings.has("shaderFloat64")},
                    {"fp32", true},
                    {"fp16", settings.has("shaderFloat16")},
                    {"int64", settings.has("shaderInt64")},
                    {"int32", true},
                    {"int16", settings.has("shaderInt16")},
                    {"int8", settings.has("shaderInt8")}}),
      list_allowed({{"b64", settings.has("shaderInt64")},
                    {"b32", true},
                    {"b16", settings.has("storageBuffer16BitAccess")},
                    {"b8", settings.has("storageBuffer8BitAccess")}}),
      has_subgroups ? "shuffle|arithmetic" : "none", has_dot_products ? ", dot = dp4xi8toi32" : "",
      matrices.empty() ? "" : ", mma = [" + matrices + "]", settings.number("subgroupSize", 1),
      limits("maxComputeWorkGroupSize", {128, 128, 64}),
      settings.number("maxComputeWorkGroupInvocations", 128),
      settings.number("maxComputeSharedMemorySize", 16384),
      limits("maxComputeWorkGroupCount", {65535, 65535, 65535}));
}

// The names that --iree-vulkan-target takes each stand for one GPU's features, and often claim more
// than Vulkan gives, such as 163 KiB of shared memory. So this spells the target out.
Result<FlagList> vulkan_flags(const TargetSettings& settings) {
  constexpr uint64_t vulkan_1_3 = 1 << 22 | 3 << 12;
  HALYARD_ASSIGN(const std::string_view architecture, settings.word("architecture"));
  return FlagList{fmt::format(
      "--iree-hal-target-device=#hal.device.target<\"vulkan\", [#hal.executable.target<"
      "\"vulkan-spirv\", \"vulkan-spirv-fb\", {{iree_codegen.target_info = #iree_gpu.target<"
      "arch = \"{}\", features = \"spirv:v1.{},cap:Shader\", wgp = {}>}}>]>",
      tuning_name(architecture), settings.number("apiVersion") >= vulkan_1_3 ? 6 : 5,
      describe_workgroups(settings))};
}

// One of the compiler's CUDA targets, with the oldest PTX that has its instructions.
struct CudaArchitecture {
  uint64_t least_capability;  // 86 for 8.6
  uint64_t least_driver;      // the first CUDA that loads that PTX, such as 12080
  std::string_view name;
  std::string_view ptx;
};

// NVIDIA's driver compiles PTX for any later card, so the first row that the card reaches serves.
// The compiler has no target for 9.0 to 11.0, and sm_80 is the one that assumes as much shared
// memory as those cards have.
constexpr CudaArchitecture cuda_architectures[] = {
    {120, 12080, "sm_120", "87"}, {90, 0, "sm_80", "76"}, {89, 11080, "sm_89", "78"},
    {86, 0, "sm_86", "76"},       {80, 0, "sm_80", "76"}, {75, 0, "sm_75", "76"},
    {70, 0, "sm_70", "76"},       {60, 0, "sm_60", "76"}};

Result<FlagList> cuda_flags(const TargetSettings& settings) {
  const uint64_t major = settings.number("compute_capability_major", 6);
  const uint64_t minor = settings.number("compute_capability_minor");
  for (const CudaArchitecture& each : cuda_architectures) {
    if (major * 10 + minor >= each.least_capability &&
        settings.number("driver_version") >= each.least_driver) {
      return FlagList{"--iree-hal-target-device=cuda",
                      fmt::format("--iree-cuda-target={}", each.name),
                      fmt::format("--iree-cuda-target-features=+ptx{}", each.ptx)};
    }
  }
  return Status(Code::unsupported,
                fmt::format("it has compute capability {}.{}, and the compiler needs 6.0 or later",
                            major, minor));
}

struct CompilerBackend {
  std::string_view name;
  std::string_view device_id;
  Result<FlagList> (*flags)(const TargetSettings&);
};

const CompilerBackend* find_backend(const KernelTarget& target) {
  static constexpr CompilerBackend backends[] = {{cpu_backend, "local", cpu_flags},
                                                 {vulkan_backend, "vulkan", vulkan_flags},
                                                 {cuda_backend, "cuda", cuda_flags}};
  const CompilerBackend* found =
      std::ranges::find(backends, target.backend, &CompilerBackend::name);
  return found == std::end(backends) ? nullptr : found;
}

Result<FlagList> short_flags(const KernelTarget& target) {
  const Result<std::string_view> architecture = TargetSettings(target).word("architecture");
  if (target.backend == vulkan_backend && architecture.ok() && !architecture->empty()) {
    return FlagList{"--iree-hal-target-device=vulkan",
                    fmt::format("--iree-vulkan-target={}", *architecture)};
  }
  if (target == host_target()) {
    FlagList flags = cpu_device_flags();
    flags.emplace_back("--iree-llvmcpu-target-cpu=host");
    return flags;
  }
  return target_flags(target);
}

// No target records the alignment of bindings. Left to itself, the compiler assumes 64 bytes.
FlagList alignment_flags(const Limits& limits) {
  if (limits.binding_alignment <= 64) {
    return {};
  }
  return {fmt::format("--iree-stream-resource-min-offset-alignment={}", limits.binding_alignment)};
}

}  // namespace

std::optional<KernelTarget> target_of(const Device& device) {
  if (const KernelTarget* declared = declared_target(device)) {
    return *declared;
  }
  const DeviceInfo& info = device.info();
  const auto lists = [&](std::string_view format) {
    return std::ranges::count(info.formats, format) > 0;
  };
  if (lists(embedded_elf_format)) {
    KernelTarget target = host_target();
    // A driver that loads these libraries itself may run them on another processor of this kind.
    if (!lists("halyard-cpu")) {
      std::erase_if(target.settings, [](const auto& each) { return each.first != "triple"; });
    }
    return target;
  }
  if (lists(spirv::descriptor_format) || lists(spirv_container_format)) {
    return KernelTarget{vulkan_backend, info.properties};
  }
  if (lists(ptx_format) || lists(ptx_container_format)) {
    return KernelTarget{cuda_backend, info.properties};
  }
  return std::nullopt;
}

std::string_view compiler_device_id(const KernelTarget& target) {
  const CompilerBackend* backend = find_backend(target);
  return backend ? backend->device_id : "";
}

Result<std::vector<std::string>> target_flags(const KernelTarget& target) {
  if (const CompilerBackend* backend = find_backend(target)) {
    return backend->flags(TargetSettings(target));
  }
  return Status(Code::unsupported,
                fmt::format("its back end is {}, and Halyard compiles only for {}, {} and {}",
                            quote(target.backend), cpu_backend, vulkan_backend, cuda_backend));
}

std::vector<std::string> limit_flags(const Limits& limits) {
  FlagList flags = alignment_flags(limits);
  // The compiler packs weights into as few buffers as it may, and binds each of those whole.
  if (limits.max_binding_length > 0 && limits.max_binding_length <= uint64_t{1} << 32) {
    flags.push_back(
        fmt::format("--iree-stream-resource-max-allocation-size={}", limits.max_binding_length));
  }
  return flags;
}

std::string advised_flags(const Device& device) {
  const std::optional<KernelTarget> target = target_of(device);
  Result<FlagList> flags = target ? short_flags(*target) : FlagList();
  if (!flags.ok() || flags->empty()) {
    return {};
  }
  std::ranges::move(alignment_flags(device.info().limits), std::back_inserter(*flags));
  for (std::string& flag : *flags) {
    if (flag.find(' ') != std::string::npos) {
      flag.insert(flag.find('=') + 1, 1, '\'').push_back('\'');
    }
  }
  return fmt::format("{}", fmt::join(*flags, " "));
}

}  // namespace halyard::runtime::executables
