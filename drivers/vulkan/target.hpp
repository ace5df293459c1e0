// The target extension: the features and limits that compiled kernels may rely on.
#pragma once

#include "halyard/driver.h"
#include "shader_support.hpp"

namespace halyard::vulkan {

// The settings are some of the device's properties, under the same names. Those about subgroups and
// matrices are narrowed to what every pipeline can be promised.
class Target {
 public:
  Target(const hy_property* properties, const ShaderSupport& shaders);
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;

  // It points into this object.
  const hy_target_extension& table() const { return table_; }

 private:
  void choose_subgroups(const ShaderSupport& shaders);

  std::map<std::string, std::string> values_;
  std::vector<hy_property> settings_;
  hy_target_extension table_{};
};

}  // namespace halyard::vulkan
