// The little that has to be read from a SPIR-V module before its driver sees it. The words may be
// anything, and what is malformed is left for the driver to refuse.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "executables/binding_writes.hpp"

namespace halyard::runtime::executables {

bool uses_subgroups(std::span<const uint32_t> module);

// For a GPU with SPIR-V 1.4 or later, the compiler follows those versions' rules but puts a lower
// one in the header, which makes the module invalid. This raises it.
std::vector<uint32_t> with_version_corrected(std::span<const uint32_t> module);

// The bindings that the module's instructions store to.
BindingWrites writes_of_spirv_module(std::span<const uint32_t> module);

}  // namespace halyard::runtime::executables
