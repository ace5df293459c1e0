#include "executables/vulkan_features.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace halyard::runtime::executables {
namespace {

// One bit of an answer, and the property that decides it.
struct FeatureBit {
  std::string_view key;
  int64_t bit;
  std::string_view property;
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
    {"address.mode", 1, "bufferDeviceAddress"},
};

// A key that a program asks for, and the property that answers it.
struct VulkanKey {
  std::string_view key;
  std::string_view property;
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

std::string_view text_property(const Device& device, std::string_view name) {
  const auto& properties = device.info().properties;
  const auto found = properties.find(name);
  return found != properties.end() ? found->second : std::string_view();
}

bool has_bits(const Device& device, std::string_view property, uint64_t mask) {
  return (static_cast<uint64_t>(number_property(device, property).value_or(0)) & mask) != 0;
}

}  // namespace

std::optional<int64_t> number_property(const Device& device, std::string_view name) {
  return parse_unsigned(text_property(device, name));
}

bool has_vulkan_feature(const Device& device, std::string_view name) {
  return has_bits(device, name, 1);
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
  const std::optional<int64_t> number = number_property(device, known->property);
  return is_feature ? number.value_or(0) : number;
}

std::optional<int64_t> vulkan_feature_mask(const Device& device, std::string_view key) {
  if (key == "coopmatrix.ops") {
    // The only bit that the compiler defines is for this shape.
    const auto shapes = split(text_property(device, "cooperativeMatrixShapes"), ' ');
    return has_vulkan_feature(device, "cooperativeMatrix") &&
           std::ranges::count(shapes, "16x16x16:f16,f16,f16,f16") > 0;
  }
  std::optional<int64_t> answer;
  for (const FeatureBit& feature : feature_bits) {
    if (feature.key == key) {
      const bool enabled = has_bits(device, feature.property, feature.mask);
      answer = answer.value_or(0) | (enabled ? feature.bit : 0);
    }
  }
  return answer;
}

}  // namespace halyard::runtime::executables
