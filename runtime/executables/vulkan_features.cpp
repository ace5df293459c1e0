#include "executables/vulkan_features.hpp"

#include <algorithm>
#include <cstdlib>

namespace halyard::runtime::executables {
namespace {

// One bit of an answer, and the number of the driver's that decides it.
struct FeatureBit {
  std::string_view key;
  int64_t bit;
  std::string_view number;
  uint64_t mask = 1;
};

constexpr uint64_t subgroup_arithmetic = 0x4, subgroup_shuffle = 0x10;  // VkSubgroupFeatureFlags

constexpr FeatureBit feature_bits[] = {
    {"compute.bitwidths.fp", 1, "shaderFloat16"},
    {"compute.bitwidths.fp", 2, "shaderFloat64"},
    {"compute.bitwidths.int", 1, "shaderInt8"},
    {"compute.bitwidths.int", 2, "shaderInt16"},
    {"compute.bitwidths.int", 4, "shaderInt64"},
    {"storage.bitwidths", 1, "storageBuffer8BitAccess"},
    {"storage.bitwidths", 2, "storageBuffer16BitAccess"},
    {"subgroup.ops", 1, "subgroupSupportedOperations", subgroup_shuffle},
    {"subgroup.ops", 2, "subgroupSupportedOperations", subgroup_arithmetic},
    {"dotprod.ops", 1, "shaderIntegerDotProduct"},
};

// A key of a program's, and the driver's name for that number, which is Vulkan's.
struct VulkanKey {
  std::string_view key;
  std::string_view number;
};

constexpr VulkanKey device_keys[] = {
    {"api_version", "apiVersion"},
    {"subgroup_size", "subgroupSize"},
    {"max_compute_workgroup_invocations", "maxComputeWorkGroupInvocations"},
    {"max_compute_workgroup_size_x", "maxComputeWorkGroupSize[0]"},
    {"max_compute_workgroup_size_y", "maxComputeWorkGroupSize[1]"},
    {"max_compute_workgroup_size_z", "maxComputeWorkGroupSize[2]"},
    {"max_compute_workgroup_count_x", "maxComputeWorkGroupCount[0]"},
    {"max_compute_workgroup_count_y", "maxComputeWorkGroupCount[1]"},
    {"max_compute_workgroup_count_z", "maxComputeWorkGroupCount[2]"},
};

constexpr VulkanKey feature_keys[] = {
    {"buffer_device_address", "bufferDeviceAddress"},
    {"physical_storage_buffer64", "bufferDeviceAddress"},
    {"subgroup_size_control", "subgroupSizeControl"},
    {"cooperative_matrix_khr", "cooperativeMatrix"},
    {"storage_buffer_8bit_access", "storageBuffer8BitAccess"},
    {"storage_buffer_16bit_access", "storageBuffer16BitAccess"},
    {"shader_float16", "shaderFloat16"},
    {"shader_float64", "shaderFloat64"},
    {"shader_bfloat16_type", "shaderBFloat16Type"},
    {"shader_bfloat16_dot_product", "shaderBFloat16DotProduct"},
    {"shader_bfloat16_cooperative_matrix", "shaderBFloat16CooperativeMatrix"},
    {"shader_int8", "shaderInt8"},
    {"shader_int16", "shaderInt16"},
    {"shader_int64", "shaderInt64"},
    {"shader_integer_dot_product", "shaderIntegerDotProduct"},
    {"vulkan_memory_model", "vulkanMemoryModel"},
    {"vulkan_memory_model_device_scope", "vulkanMemoryModelDeviceScope"},
};

}  // namespace

Result<uint64_t> number_property(const Device& device, std::string_view name) {
  const auto& properties = device.info().properties;
  const auto found = properties.find(name);
  if (found == properties.end()) {
    return Status(Code::not_found, "the device has no such property");
  }
  return uint64_t{std::strtoull(found->second.c_str(), nullptr, 10)};
}

std::optional<int64_t> answer_vulkan_query(const Device& device, std::string_view category,
                                           std::string_view key) {
  const bool is_feature = category == "vulkan.feature";
  if (!is_feature && category != "vulkan.device") {
    return std::nullopt;
  }
  const auto keys = is_feature ? std::span<const VulkanKey>(feature_keys) : device_keys;
  const auto known = std::ranges::find(keys, key, &VulkanKey::key);
  if (known == keys.end()) {
    return std::nullopt;
  }
  if (const Result<uint64_t> number = number_property(device, known->number); number.ok()) {
    return *number;
  }
  return is_feature ? std::optional<int64_t>(0) : std::nullopt;
}

std::optional<int64_t> vulkan_feature_mask(const Device& device, std::string_view key) {
  // Neither cooperative matrices nor buffer addresses are supported.
  if (key == "coopmatrix.ops" || key == "address.mode") {
    return 0;
  }
  std::optional<int64_t> answer;
  for (const FeatureBit& feature : feature_bits) {
    if (feature.key == key) {
      const Result<uint64_t> number = number_property(device, feature.number);
      const bool enabled = number.ok() && (*number & feature.mask) != 0;
      answer = answer.value_or(0) | (enabled ? feature.bit : 0);
    }
  }
  return answer;
}

std::optional<uint32_t> vulkan_subgroup_size(const Device& device) {
  const Result<uint64_t> size = number_property(device, "subgroupSize");
  return size.ok() ? std::optional(static_cast<uint32_t>(*size)) : std::nullopt;
}

}  // namespace halyard::runtime::executables
