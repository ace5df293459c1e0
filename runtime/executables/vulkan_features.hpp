// What kernels may use on a device that takes SPIR-V, as its driver reports in its properties.
#pragma once

#include "halyard/device.hpp"

namespace halyard::runtime::executables {

// Empty if the device has no such property, or if it is not a number.
std::optional<int64_t> number_property(const Device& device, std::string_view name);

// By Vulkan's name for the feature, such as "shaderFloat16".
bool has_vulkan_feature(const Device& device, std::string_view name);

// The bit mask for a key of the category hal.dispatch, or nothing for another key. A feature that
// the driver does not report is absent.
std::optional<int64_t> vulkan_feature_mask(const Device& device, std::string_view key);

// For the categories vulkan.device and vulkan.feature. Empty for a key that they lack.
std::optional<int64_t> answer_vulkan_query(const Device& device, std::string_view category,
                                           std::string_view key);

}  // namespace halyard::runtime::executables
