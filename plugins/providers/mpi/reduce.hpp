// The arithmetic of reductions. MPI's own has neither 16-bit floats nor an average.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace halyard::mpi {

// Combines `length` bytes of each input, in the order of the inputs. The output may be one of them.
void reduce(uint32_t reduction, uint32_t type, std::span<const std::byte* const> inputs,
            std::byte* output, size_t length);

}  // namespace halyard::mpi
