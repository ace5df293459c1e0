// Resolves what modules ask of each other.
#pragma once

#include <memory>
#include <vector>

#include "vm/instance.hpp"

namespace halyard::vm {

// An instance of each module, after those it depends on, with its imports and types resolved.
// An optional import that would close a cycle stays unresolved.
Result<std::vector<std::unique_ptr<Instance>>> link(const std::vector<ModulePtr>& modules);

}  // namespace halyard::vm
