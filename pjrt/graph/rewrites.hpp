// Rewrites that leave a graph's results as they are.
#pragma once

#include "graph/graph.hpp"

namespace halyard::pjrt {

// Does the arithmetic of narrow types in f32 or in bytes, and rounds each result. The operands of a
// product get the type in which it sums.
void widen_arithmetic(Graph& graph);

// Removes the uses of arrays that have no elements, on which the compiler often fails.
void remove_empty_arrays(Graph& graph);

}  // namespace halyard::pjrt
