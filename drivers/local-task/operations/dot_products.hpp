// Multiplies a few rows by a matrix whose columns are contiguous, without transposing it.
#pragma once

#include "tile.hpp"

namespace halyard::local_task::operations {

// With more rows than this, transposing the matrix pays.
inline constexpr size_t most_dot_rows = 4;

// Each row is one segment, with a step of 1.
void multiply_by_columns(const Rows& rows, const Matrix& matrix, size_t columns,
                         const Ending& ending);

}  // namespace halyard::local_task::operations
