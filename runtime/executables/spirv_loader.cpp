#include "executables/spirv_loader.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "executables/spirv_narrow_types.hpp"
#include "executables/spirv_repairs.hpp"
#include "executables/spirv_signs.hpp"
#include "executables/target_flags.hpp"
#include "executables/vulkan_features.hpp"
#include "vm/module.hpp"

namespace halyard::runtime::executables::spirv {
namespace {

// Null unless the program exports the function.
const vm::Export* export_of(const vm::Module* program, std::string_view function) {
  if (program == nullptr || function.empty()) {
    return nullptr;
  }
  auto found = std::ranges::find(program->exports, function, &vm::Export::name);
  // A function that the compiler has not inlined into its exported wrapper gains an underscore.
  if (found == program->exports.end() && function.starts_with('_')) {
    found = std::ranges::find(program->exports, function.substr(1), &vm::Export::name);
  }
  return found != program->exports.end() ? &*found : nullptr;
}

// Empty if there is none, as in a program from PyTorch or ONNX.
std::string_view declaration_of(const vm::Export* function) {
  if (function == nullptr) {
    return {};
  }
  const auto declaration = function->attributes.find("iree.abi.declaration");
  return declaration != function->attributes.end() ? declaration->second : std::string_view();
}

// "shaderFloat16 and storageBuffer16BitAccess", or nothing if the device has all the features.
std::string lacking_of(const Device& device, std::vector<std::string_view> features) {
  std::erase_if(features, [&](std::string_view name) { return has_vulkan_feature(device, name); });
  return fmt::format("{}", fmt::join(features, " and "));
}

Status refuse_type(const Device& device, std::string_view kernel, std::string_view type) {
  const bool is_float = type == "f16" || type == "bf16";
  const std::string lacking =
      is_float || type == "i16"
          ? lacking_of(device, {type == "f16" ? "shaderFloat16" : "shaderInt16",
                                "storageBuffer16BitAccess"})
          : lacking_of(device, {"shaderInt8", "storageBuffer8BitAccess"});
  std::string remedy = "compile with " + advised_flags(device);
  if (!lacking.empty()) {
    remedy = fmt::format("{} lacks {}, so {}", device.info().uri, lacking,
                         is_float ? fmt::format("compile with --iree-input-promote-{}-to-f32", type)
                                  : "use a 32-bit type in its place");
  }
  return {Code::unsupported,
          fmt::format("the kernel '{}' would give wrong results, because it uses {} but was "
                      "compiled for a target without it; {}",
                      kernel, type, remedy)};
}

Status refuse_unknown_sign(const Device& device, std::string_view kernel) {
  return {Code::unsupported,
          fmt::format("the kernel '{}' could give wrong results, because the compiler made it read "
                      "8- or 16-bit integers as unsigned, as it does even for signed ones, and the "
                      "program does not show which they are; if they are arguments of one sign, "
                      "declare it, as in {{iree.abi.encoding = tensor<4xui8>}} or si8; otherwise "
                      "multiply i8 into i32, or convert them to i32 before a "
                      "util.optimization_barrier, and compile with {}",
                      kernel, advised_flags(device))};
}

std::string explain_overruns(const Device& device) {
  const std::string lacking =
      lacking_of(device, {"shaderFloat16", "storageBuffer16BitAccess", "storageBuffer8BitAccess"});
  return fmt::format(
      "that happens when f16, or another type of fewer than 32 bits, is compiled for a target "
      "without it; {}",
      lacking.empty() ? "compile with " + advised_flags(device)
                      : fmt::format("{} lacks {}, so use 32-bit types, as "
                                    "--iree-input-promote-f16-to-f32 does",
                                    device.info().uri, lacking));
}

// The size that the kernel must run at, or 0 for any.
Result<uint32_t> required_subgroup_size(const Device& device, const Module& module,
                                        const Pipeline& pipeline, const VulkanTarget& target) {
  if (!module.depends_on_subgroups()) {
    return 0U;
  }
  if (pipeline.subgroup_size != 0) {
    return pipeline.subgroup_size;
  }
  // A target without subgroup operations says nothing about a shader that has them anyway.
  if (target.lacks_subgroups && !module.is_generated()) {
    return 0U;
  }
  if (target.subgroup_size != 0) {
    return target.subgroup_size;
  }
  return Status(Code::unsupported,
                fmt::format("the kernel '{}' uses subgroups, but the size that it was compiled for "
                            "is not known: it is not in the executable, and no program names one "
                            "size for all its Vulkan targets; compile a program with only {}",
                            pipeline.name, advised_flags(device)));
}

// Running out of memory or losing the device is not the kernel's fault, and fails the whole load.
bool concerns_one_kernel(const Status& failure) {
  return failure.code() == Code::unsupported || failure.code() == Code::invalid_argument ||
         failure.code() == Code::out_of_range;
}

Status refuse_as_driver_did(const Device& device, std::string_view kernel, const Status& failure) {
  const bool suits_another = failure.code() != Code::invalid_argument;
  return {failure.code(),
          fmt::format("the kernel '{}' cannot run: {}{}", kernel, failure.cause(),
                      suits_another ? "; compile with " + advised_flags(device) : "")};
}

}  // namespace

Result<std::vector<LoadedKernel>> load_pipelines(const Device& device, const Module& module,
                                                 std::span<const Pipeline> pipelines,
                                                 const Surroundings& surroundings) {
  const VulkanTarget& target = surroundings.target;
  ExecutableOptions options{
      .format = module.abi() == Abi::addresses ? address_format : descriptor_format,
      .specializations = surroundings.constants,
      .loose_bindings = true};
  std::vector<LoadedKernel> kernels;
  bool restores_signs = false;
  for (const Pipeline& pipeline : pipelines) {
    LoadedKernel& loaded = kernels.emplace_back(LoadedKernel{std::string(pipeline.name)});
    const KernelName name(pipeline.name);
    const vm::Export* function = export_of(surroundings.program, name.function);
    const std::string_view declaration = declaration_of(function);
    if (const auto type = miscompiled_type(module, name, declaration, target); !type.empty()) {
      loaded.conditions.refuse(refuse_type(device, pipeline.name, type));
      continue;
    }
    const Unpacking unpacking = judge_unpacking(module, name, declaration);
    const Result<uint32_t> size = required_subgroup_size(device, module, pipeline, target);
    if (unpacking == Unpacking::sign_unknown || !size.ok()) {
      loaded.conditions.refuse(size.ok() ? refuse_unknown_sign(device, pipeline.name)
                                         : size.status());
      continue;
    }
    restores_signs |= unpacking != Unpacking::right;
    loaded.takes_bytes_as_signed = unpacking == Unpacking::signed_by_default ? function : nullptr;
    if (*size != 0) {
      options.launches.push_back({.kernel = loaded.name, .subgroup_size = *size});
    }
    loaded.conditions.require_bindings(pipeline.binding_count);
    if (module.is_generated() && !(target.has_f16 && target.has_8_bit_storage)) {
      loaded.conditions.forbid_overruns(module, explain_overruns(device));
    }
  }
  const auto is_refused = [](const LoadedKernel& each) { return each.conditions.is_refused(); };
  if (std::ranges::all_of(kernels, is_refused)) {
    return kernels;
  }

  const std::vector<uint32_t> code = repaired(module, restores_signs);
  const Result<Executable> executable =
      device.load_executable(std::as_bytes(std::span(code)), options);
  for (LoadedKernel& loaded : kernels) {
    if (is_refused(loaded)) {
      continue;
    }
    const Result<Kernel> kernel =
        executable.ok() ? executable->kernel(loaded.name) : Result<Kernel>(executable.status());
    if (kernel.ok()) {
      loaded.kernel = *kernel;
    } else if (concerns_one_kernel(kernel.status())) {
      loaded.conditions.refuse(refuse_as_driver_did(device, loaded.name, kernel.status()));
    } else {
      return kernel.status();
    }
  }
  return kernels;
}

}  // namespace halyard::runtime::executables::spirv
