// Writes a graph as StableHLO, for the compile step.
#pragma once

#include "graph/graph.hpp"

namespace halyard::pjrt {

// Whether the graph is so short, and does so little with its shapes, that one program with dynamic
// sizes may as well serve every shape.
bool suits_any_shape(const Graph& graph);

// The text has no names or locations, so it is also the program's key in the cache. `is_dynamic`
// needs suits_any_shape, and leaves every extent above 1 open.
std::string print_stablehlo(const Graph& graph, bool is_dynamic);

}  // namespace halyard::pjrt
