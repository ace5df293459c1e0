// What a shader may use on a device, and the reason for each thing that it may not use.
#pragma once

#include <vulkan/vulkan_core.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace halyard::vulkan {

struct SubgroupSupport {
  uint32_t default_size = 0;
  // Without subgroup size control, both equal the default.
  uint32_t min_size = 0;
  uint32_t max_size = 0;
  bool can_require_size = false;  // in a compute pipeline
  bool can_require_full = false;
  uint32_t max_per_workgroup = UINT32_MAX;  // applies only to a pipeline that requires a size
  VkSubgroupFeatureFlags operations = 0;    // in a compute pipeline
};

// One multiply-add of cooperative matrices that the device can do: A (m x k) times B (k x n), plus
// C. Types have short names, such as "f16", "bf16", "i8" and "u32".
struct MatrixShape {
  uint32_t m, n, k;
  std::string_view a, b, c, result;
  bool saturating;
  uint32_t scope;  // as SPIR-V numbers it
};

// A feature is named as in the Vulkan specification. It is a member of a feature struct
// ("shaderSharedInt64Atomics"), a float control ("shaderDenormPreserveFloat16"), a subgroup
// operation
// ("VK_SUBGROUP_FEATURE_QUAD_BIT") or a device extension, which also counts where it is core.
struct ShaderSupport {
  bool has(std::string_view feature) const;
  // Returns nothing if the feature is enabled. Otherwise returns a clause that says whose limit it
  // is: the device's, Halyard's, or this build's.
  std::optional<std::string> why_not_feature(std::string_view feature) const;

  enum class State { enabled, device_lacks, headers_lack };

  std::map<std::string_view, State> features;  // all that Halyard supports
  SubgroupSupport subgroups;
  std::vector<MatrixShape> matrix_shapes;  // empty without cooperativeMatrix
  uint32_t uniform_alignment = 0;          // of a uniform binding's offset
  uint32_t max_uniform_range = 0;
};

}  // namespace halyard::vulkan
