#include "executables/vulkan_features.hpp"

#include "halyard/interop.hpp"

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

}  // namespace

std::optional<int64_t> vulkan_feature_mask(const Device& device, std::string_view key) {
  // Neither cooperative matrices nor buffer addresses are supported.
  if (key == "coopmatrix.ops" || key == "address.mode") {
    return 0;
  }
  std::optional<int64_t> answer;
  for (const FeatureBit& feature : feature_bits) {
    if (feature.key == key) {
      const Result<uint64_t> number = native_handle(device, feature.number);
      const bool enabled = number.ok() && (*number & feature.mask) != 0;
      answer = answer.value_or(0) | (enabled ? feature.bit : 0);
    }
  }
  return answer;
}

std::optional<uint32_t> vulkan_subgroup_size(const Device& device) {
  const Result<uint64_t> size = native_handle(device, "subgroupSize");
  return size.ok() ? std::optional(static_cast<uint32_t>(*size)) : std::nullopt;
}

}  // namespace halyard::runtime::executables
