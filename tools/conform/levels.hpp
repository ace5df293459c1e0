// The levels and the slow tier, which the runner and the workers both know.
#pragma once

#include <array>
#include <string_view>

namespace halyard::tools::conform {

inline constexpr std::array level_names{"transfers", "operations", "kernels", "models"};

inline bool is_stress(std::string_view name) { return name.starts_with("Stress"); }

// How many times the timeout a case gets.
inline int slowness_of(std::string_view name, std::string_view level) {
  return is_stress(name) || level == "models" ? 5 : 1;
}

}  // namespace halyard::tools::conform
