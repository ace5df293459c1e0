// Resolves what modules ask of each other.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "vm/instance.hpp"

namespace halyard::vm {

// An instance of each module, after those it depends on, with its imports and types resolved.
// An optional import that would close a cycle stays unresolved.
Result<std::vector<std::unique_ptr<Instance>>> link(const std::vector<ModulePtr>& modules);

// New instances that are linked to each other as the given ones are. They have no state or globals.
std::vector<std::unique_ptr<Instance>> copy_links(
    std::span<const std::unique_ptr<Instance>> instances);

}  // namespace halyard::vm
