#include "target.hpp"

#include <algorithm>

namespace halyard::vulkan {
namespace {

bool is_target_setting(std::string_view name) {
  constexpr std::string_view names[] = {"apiVersion",
                                        "architecture",
                                        "cooperativeMatrixShapes",
                                        "shaderFloat16",
                                        "shaderFloat64",
                                        "shaderInt16",
                                        "shaderInt64",
                                        "shaderInt8",
                                        "shaderIntegerDotProduct",
                                        "storageBuffer16BitAccess",
                                        "storageBuffer8BitAccess",
                                        "subgroupSize",
                                        "subgroupSupportedOperations"};
  return name.starts_with("maxCompute") || std::ranges::count(names, name) > 0;
}

}  // namespace

Target::Target(const hy_property* properties, const ShaderSupport& shaders) {
  for (const hy_property* each = properties; each->name; ++each) {
    if (is_target_setting(each->name) && *each->value != '\0') {
      values_.emplace(each->name, each->value);
    }
  }
  choose_subgroups(shaders);
  if (!shaders.has("vulkanMemoryModel") || !shaders.subgroups.can_require_full) {
    values_.erase("cooperativeMatrixShapes");
  }
  for (const auto& [name, value] : values_) {
    settings_.push_back({name.c_str(), value.c_str()});
  }
  settings_.push_back({});
  table_ = {sizeof(table_), 0, "vulkan-spirv", settings_.data()};
}

void Target::choose_subgroups(const ShaderSupport& shaders) {
  const SubgroupSupport& subgroups = shaders.subgroups;
  if (subgroups.min_size == subgroups.max_size) {
    return;
  }
  if (!subgroups.can_require_size) {
    // A kernel's subgroups could have any of the sizes, and the compiler's code suits only one.
    values_["subgroupSupportedOperations"] = "0";
    values_.erase("cooperativeMatrixShapes");
    return;
  }
  // The compiler's tiles and cooperative matrices are made for subgroups of 32.
  const uint64_t size = std::clamp(32U, subgroups.min_size, subgroups.max_size);
  values_["subgroupSize"] = std::to_string(size);
  std::string& invocations = values_.at("maxComputeWorkGroupInvocations");
  invocations = std::to_string(
      std::min<uint64_t>(std::stoull(invocations), size * subgroups.max_per_workgroup));
}

}  // namespace halyard::vulkan
