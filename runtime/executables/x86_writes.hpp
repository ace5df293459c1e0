// Finds the bindings that a CPU kernel stores to, by following its pointers along every path.
#pragma once

#include "executables/binding_writes.hpp"

namespace halyard::runtime::executables {

// The kernel is a hy_library_function that starts at that offset. There is no answer if it has an
// instruction that is not understood, or a store through a pointer that came from nowhere known.
BindingWrites writes_of_x86_kernel(std::span<const std::byte> code, size_t entry);

}  // namespace halyard::runtime::executables
