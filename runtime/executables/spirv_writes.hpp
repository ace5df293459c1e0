// Finds the bindings that a SPIR-V kernel writes.
#pragma once

#include "executables/binding_writes.hpp"
#include "executables/spirv_module.hpp"

namespace halyard::runtime::executables::spirv {

// A store through a pointer that cannot be traced counts as a possible write to every binding.
BindingWrites writes_of(const Module& module);

}  // namespace halyard::runtime::executables::spirv
