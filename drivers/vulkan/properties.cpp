#include "properties.hpp"

namespace halyard::vulkan {
namespace {

// Lists only the shapes that any kernel can use: those of a subgroup, with no saturation.
std::string plain_shapes_text(const std::vector<MatrixShape>& shapes) {
  constexpr uint32_t subgroup_scope = 3;
  std::string text;
  for (const MatrixShape& shape : shapes) {
    if (shape.scope == subgroup_scope && !shape.saturating) {
      text += fmt::format("{}{}x{}x{}:{},{},{},{}", text.empty() ? "" : " ", shape.m, shape.n,
                          shape.k, shape.a, shape.b, shape.c, shape.result);
    }
  }
  return text;
}

// The compiler's target whose kernels suit the device, or null if none is known to.
const char* architecture_of(const Adapter& adapter, const ShaderSupport& shaders) {
  const SubgroupSupport& subgroups = shaders.subgroups;
  const auto runs_at = [&](uint32_t size) {
    return subgroups.can_require_size ? subgroups.min_size <= size && size <= subgroups.max_size
                                      : subgroups.default_size == size;
  };
  const bool has_matrices = shaders.has("cooperativeMatrix");
  constexpr uint32_t amd = 0x1002, arm = 0x13b5, nvidia = 0x10de, qualcomm = 0x5143;
  constexpr uint32_t first_after_turing = 0x2200;  // of NVIDIA's PCI device ids
  const uint32_t vendor = adapter.properties.vendorID;
  if (vendor == VK_VENDOR_ID_MESA && runs_at(8) &&
      adapter.properties12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE) {
    return "llvmpipe";
  }
  if (vendor == nvidia && runs_at(32)) {
    if (!has_matrices) {
      return "pascal";
    }
    return adapter.properties.deviceID >= first_after_turing ? "ampere" : "turing";
  }
  if (vendor == amd && runs_at(32) && runs_at(64)) {
    return has_matrices ? "rdna3" : "rdna2";
  }
  if (vendor == arm && runs_at(16)) {
    return "valhall4";
  }
  return vendor == qualcomm && runs_at(64) ? "adreno" : nullptr;
}

}  // namespace

Properties::Properties(const Adapter& adapter, const ShaderSupport& shaders,
                       const Options& options) {
  const auto set = [this](std::string_view name, uint64_t value) {
    values_.emplace(name, std::to_string(value));
  };
  // A feature that this build cannot ask about is left out, so that 0 always describes the device.
  for (const auto& [name, state] : shaders.features) {
    if (!name.starts_with("VK_") && state != ShaderSupport::State::headers_lack) {
      set(name, state == ShaderSupport::State::enabled ? 1 : 0);
    }
  }

  set("apiVersion", adapter.version);
  set("vendorID", adapter.properties.vendorID);
  set("deviceID", adapter.properties.deviceID);
  set("driverID", adapter.properties12.driverID);
  values_["driverName"] = adapter.properties12.driverName;
  values_["driverInfo"] = adapter.properties12.driverInfo;
  if (const char* name = architecture_of(adapter, shaders); name && !options.min_limits) {
    values_["architecture"] = name;
  }

  const SubgroupSupport& subgroups = shaders.subgroups;
  set("subgroupSize", subgroups.default_size);
  set("minSubgroupSize", subgroups.can_require_size ? subgroups.min_size : subgroups.default_size);
  set("maxSubgroupSize", subgroups.can_require_size ? subgroups.max_size : subgroups.default_size);
  set("subgroupSupportedOperations", subgroups.operations);
  values_["cooperativeMatrixShapes"] = plain_shapes_text(shaders.matrix_shapes);

  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  set("maxComputeSharedMemorySize", limits.maxComputeSharedMemorySize);
  set("maxComputeWorkGroupInvocations", limits.maxComputeWorkGroupInvocations);
  for (size_t axis = 0; axis < 3; ++axis) {
    set(fmt::format("maxComputeWorkGroupSize[{}]", axis), limits.maxComputeWorkGroupSize[axis]);
    set(fmt::format("maxComputeWorkGroupCount[{}]", axis), limits.maxComputeWorkGroupCount[axis]);
  }

  list_.reserve(values_.size() + 1);
  for (const auto& [name, value] : values_) {
    list_.push_back({name.c_str(), value.c_str()});
  }
  list_.push_back({});
}

}  // namespace halyard::vulkan
