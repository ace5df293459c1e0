#include "shader_support.hpp"

#include <fmt/core.h>

namespace halyard::vulkan {

bool ShaderSupport::has(std::string_view feature) const {
  const auto found = features.find(feature);
  return found != features.end() && found->second == State::enabled;
}

std::optional<std::string> ShaderSupport::why_not_feature(std::string_view feature) const {
  const auto found = features.find(feature);
  if (found == features.end()) {
    return fmt::format("Halyard does not support {}", feature);
  }
  if (found->second == State::device_lacks) {
    return fmt::format("the device lacks {}", feature);
  }
  if (found->second == State::headers_lack) {
    return fmt::format(
        "this build of Halyard lacks {}, because its Vulkan headers (1.{}.{}) are too old; rebuild "
        "it with current ones",
        feature, VK_API_VERSION_MINOR(VK_HEADER_VERSION_COMPLETE), VK_HEADER_VERSION);
  }
  return std::nullopt;
}

}  // namespace halyard::vulkan
