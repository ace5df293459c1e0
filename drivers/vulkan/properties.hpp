// The facts about a device that applications find in DeviceInfo::properties.
#pragma once

#include "adapter.hpp"
#include "shader_support.hpp"

namespace halyard::vulkan {

// docs/vulkan.md lists the names.
class Properties {
 public:
  Properties(const Adapter& adapter, const ShaderSupport& shaders, const Options& options);
  Properties(const Properties&) = delete;
  Properties& operator=(const Properties&) = delete;

  // For hy_device_info.properties. It points into this object.
  const hy_property* list() const { return list_.data(); }

 private:
  std::map<std::string, std::string> values_;
  std::vector<hy_property> list_;
};

}  // namespace halyard::vulkan
