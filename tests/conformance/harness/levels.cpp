#include "conformance/harness/levels.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "conformance/harness/catalogue.hpp"
#include "conformance/harness/checks.hpp"
#include "halyard/description.hpp"
#include "halyard/target.hpp"

namespace halyard::conformance {

bool is_programmable(const Device& device) {
  return std::ranges::any_of(device.info().formats,
                             [](const std::string& name) { return name != HY_OPERATIONS_FORMAT; });
}

bool has_target(const Device& device) {
  return !nlohmann::json::parse(describe_device(device)).at("target").is_null();
}

bool claims(const Device& device, std::string_view level) {
  const bool has_operations = has_ability(device, "operations");
  if (level == "models") {
    return has_operations || has_target(device);
  }
  if (level == "kernels") {
    return is_programmable(device);
  }
  return level != "operations" || has_operations;
}

Device at_this_level(Device device) {
  if (const std::string level = current_level(); !claims(device, level)) {
    skip("needs a device that claims the level " + level);
  }
  return device;
}

}  // namespace halyard::conformance
