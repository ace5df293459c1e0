// Replaces the operations that the compiler lacks, or gets wrong.
#pragma once

#include "graph/graph.hpp"

namespace halyard::pjrt {

// It fails with Code::unsupported for an operation that has no replacement.
void adapt_to_compiler(Graph& graph, bool is_for_gpu);

}  // namespace halyard::pjrt
