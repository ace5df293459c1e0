// Lists the globals and the native functions that a function can reach, on any path.
#pragma once

#include <set>

#include "vm/instance.hpp"

namespace halyard::vm {

// A reference global, or one byte of the globals that hold numbers.
struct GlobalId {
  // Stands for every global of its kind in its module, as an indirect access may reach any.
  static constexpr uint32_t any = UINT32_MAX;

  uint32_t instance;  // its position
  bool is_reference;
  uint32_t index;

  friend auto operator<=>(const GlobalId&, const GlobalId&) = default;
};

struct Footprint {
  std::set<GlobalId> loads;
  std::set<GlobalId> stores;
  std::set<std::pair<const Module*, const Export*>> native_calls;
};

// This reads only what never changes in a context, so calls may run meanwhile.
Footprint footprint_of(Function function);

// Whether the set has the global, where either may be GlobalId::any.
bool includes_global(const std::set<GlobalId>& globals, GlobalId global);

}  // namespace halyard::vm
