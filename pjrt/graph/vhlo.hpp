// Makes a graph of the program that JAX sends, which is in VHLO, the versioned form of StableHLO.
#pragma once

#include <array>

#include "graph/graph.hpp"

namespace halyard::pjrt {

// The version that the plugin asks for. JAX rewrites later operations in terms of this one's.
inline constexpr std::array<int64_t, 3> stablehlo_version{1, 13, 7};

// The graph is for one device, so it drops shardings. It fails for an operation or a type that the
// evaluator lacks, and names it. JAX has verified the program, so shapes are taken to agree.
Graph read_vhlo(std::span<const std::byte> file);

}  // namespace halyard::pjrt
