#include "executables/executables.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "executables/containers.hpp"
#include "executables/cpu_features.hpp"
#include "executables/cpu_library.hpp"
#include "executables/kernel_guard.hpp"
#include "executables/spirv_loader.hpp"
#include "executables/target_flags.hpp"
#include "executables/vmvx_library.hpp"
#include "executables/vulkan_features.hpp"
#include "vm/bytecode.hpp"
#include "vm/module.hpp"

namespace halyard::runtime::executables {
namespace {

template <auto load, bool is_machine_code>
Result<HostExecutable> load_guarded(const hy_host& host, const hy_executable_source& source) {
  HALYARD_ASSIGN(HostExecutable kernels, load(host, source));
  return guard_kernels(host, std::move(kernels), is_machine_code);
}

// Runs when the library is loaded, and reaches the devices that are already open too. It can fail
// only for a format that has a loader already, which then serves.
[[gnu::constructor]] void offer_cpu_formats() {
  for (const char* format : {embedded_elf_format, system_elf_format}) {
    static_cast<void>(register_host_loader(format, load_guarded<load_cpu_library, true>));
  }
  static_cast<void>(register_host_loader(vmvx_format, load_guarded<load_vmvx_library, false>));
}

// A back end of the public compiler.
struct Target {
  std::string_view format;
  std::string_view driver_format;  // what a device must list to run it
  std::string_view device;
  decltype(load_spirv_container)* unwrap = nullptr;
};

// The advice for a device is that of the first target that it takes.
constexpr Target targets[] = {
    {embedded_elf_format, embedded_elf_format, "local"},
    {system_elf_format, system_elf_format, "local"},
    {spirv_container_format, spirv::descriptor_format, "vulkan", load_spirv_container},
    {address_container_format, spirv::address_format, "vulkan", load_spirv_container},
    {ptx_container_format, ptx_format, "cuda", load_ptx_container},
};

bool lists(const Device& device, std::string_view format) {
  return std::ranges::count(device.info().formats, format) > 0;
}

const Target* find_target(const Device& device, std::string_view format) {
  const Target* target = std::ranges::find(targets, format, &Target::format);
  const bool is_taken = target != std::end(targets) && lists(device, target->driver_format) &&
                        features_lacking_for(device, format).empty();
  return is_taken ? target : nullptr;
}

Result<std::vector<LoadedKernel>> load_untouched(const Device& device, const Container& container) {
  HALYARD_ASSIGN(const Executable executable,
                 device.load_executable(container.bytes, {.format = std::string(container.format),
                                                          .specializations = container.constants,
                                                          .loose_bindings = true}));
  std::vector<LoadedKernel> loaded;
  for (const Kernel& kernel : executable.kernels()) {
    loaded.push_back({std::string(kernel.name()), kernel});
  }
  return loaded;
}

bool is_operation_table(std::span<const std::byte> bytes) {
  return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
      .starts_with("HYOP");
}

Result<std::vector<LoadedKernel>> load_kernels(const Device& device, const Container& container) {
  if (container.format == HY_OPERATIONS_FORMAT && !is_operation_table(container.bytes)) {
    HALYARD_ASSIGN(const std::vector<std::byte> table, unwrap_operations(container.bytes));
    return load_untouched(device,
                          {container.format, table, container.constants, container.program});
  }
  if (container.format == HY_OPERATIONS_FORMAT || lists(device, container.format)) {
    return load_untouched(device, container);
  }
  if (const Target* target = find_target(device, container.format); target && target->unwrap) {
    return target->unwrap(device, container);
  }
  return Status(Code::unsupported, compile_advice(device));
}

}  // namespace

std::string as_identifier(std::string_view name) {
  std::string identifier(name);
  const auto is_other = [](char c) {
    return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9');
  };
  std::ranges::replace_if(identifier, is_other, '_');
  return identifier;
}

bool takes_format(const Device& device, std::string_view format) {
  return lists(device, format) || find_target(device, format) != nullptr;
}

std::vector<std::string_view> compiler_ids(const Device& device) {
  std::vector<std::string_view> ids;
  for (const Target& target : targets) {
    if (takes_format(device, target.format)) {
      ids.push_back(target.device);
    }
  }
  if (const KernelTarget* target = declared_target(device);
      target && !compiler_device_id(*target).empty()) {
    ids.push_back(compiler_device_id(*target));
  }
  return ids;
}

std::vector<std::string> device_ids(const Device& device) {
  std::vector<std::string> ids = device.info().ids;
  for (const std::string_view id : compiler_ids(device)) {
    if (std::ranges::count(ids, id) == 0) {
      ids.emplace_back(id);
    }
  }
  return ids;
}

std::optional<int64_t> answer_query(const Device& device, std::string_view category,
                                    std::string_view key) {
  if (category == "hal.executable.format") {
    return takes_format(device, key) ? 1 : 0;
  }
  if (category == "hal.dispatch" && lists(device, spirv::descriptor_format)) {
    return vulkan_feature_mask(device, key);
  }
  if (category.starts_with("vulkan.") && lists(device, spirv::descriptor_format)) {
    return answer_vulkan_query(device, category, key);
  }
  if (category == "cuda.device" && key.starts_with("compute_capability_")) {
    return number_property(device, key);
  }
  if (category == "hal.cpu" && lists(device, embedded_elf_format)) {
    return host_has(key);
  }
  return std::nullopt;
}

std::string compile_advice(const Device& device) {
  const DeviceInfo& info = device.info();
  const Target* target = std::ranges::find_if(
      targets, [&](const Target& each) { return takes_format(device, each.format); });
  std::string remedy = advised_flags(device);
  if (remedy.empty()) {
    remedy =
        lists(device, HY_OPERATIONS_FORMAT) ? "`halyard compile`" : "the back end of its vendor";
  }
  return fmt::format("{} takes {}, so compile with {}", info.uri,
                     target == std::end(targets) ? fmt::to_string(fmt::join(info.formats, " or "))
                                                 : std::string(target->format),
                     remedy);
}

Status check_operations(const vm::Module& program, std::span<const Device> devices) {
  if (!program.bytecode) {
    return {};
  }
  for (const auto& constant : program.bytecode->rodata) {
    const Result<std::vector<std::byte>> table = unwrap_operations(constant->bytes());
    if (!table.ok() || !is_operation_table(*table)) {
      continue;
    }
    Status refusal;
    const auto offers_all = [&](const Device& device) {
      const Status loaded =
          device.load_executable(*table, {.format = HY_OPERATIONS_FORMAT}).status();
      refusal = refusal.ok() ? loaded : refusal;
      return loaded.ok();
    };
    if (std::ranges::none_of(devices, offers_all)) {
      return refusal;
    }
  }
  return {};
}

// The compiler's kernels compute addresses with 64-bit integers.
std::vector<std::string_view> features_lacking_for(const Device& device, std::string_view format) {
  std::vector<std::string_view> lacking;
  if (format == address_container_format && lists(device, spirv::descriptor_format)) {
    lacking = {"bufferDeviceAddress", "shaderInt64"};
    std::erase_if(lacking, [&](std::string_view name) { return has_vulkan_feature(device, name); });
  }
  return lacking;
}

Result<Exports> Exports::load(const Device& device, std::string_view format,
                              std::span<const std::byte> bytes, std::span<const uint32_t> constants,
                              const vm::Module* program) {
  Container container{format, bytes, {}, program};
  for (uint32_t id = 0; const uint32_t value : constants) {
    container.constants.push_back({id++, value});
  }
  Result<std::vector<LoadedKernel>> kernels = load_kernels(device, container);
  if (!kernels.ok()) {
    return kernels.status().with_context(
        fmt::format("loading an executable in the format {}", format));
  }
  Exports exports;
  exports.loaded_ = *std::move(kernels);
  for (uint32_t ordinal = 0; const LoadedKernel& loaded : exports.loaded_) {
    exports.kernels_.push_back(loaded.kernel);
    exports.ordinals_.emplace(loaded.name, ordinal++);
  }
  return exports;
}

Result<uint32_t> Exports::find(std::string_view name) const {
  auto found = ordinals_.find(name);
  if (found == ordinals_.end()) {
    found = ordinals_.find(as_identifier(name));
  }
  if (found == ordinals_.end()) {
    return Status(Code::not_found, fmt::format("the executable has no kernel '{}'", name));
  }
  return found->second;
}

}  // namespace halyard::runtime::executables
