// Multiplies a few rows by a matrix, with the sums in registers. Every product comes down to this.
#pragma once

#include "ending.hpp"
#include "matrix.hpp"

namespace halyard::local_task::operations {

inline constexpr size_t tile_rows = is_portable ? 2 : 6;
inline constexpr size_t tile_columns = 4 * panel_width;  // on the widest instruction set

// The left-hand factor, which is read where it lies. Each row is a list of segments of equal depth,
// such as the pixels under a convolution's window.
struct Rows {
  const float* const* starts;  // [segments][tile_rows]
  size_t first;                // among the rows of the ending
  size_t count;                // from 1 to tile_rows
  size_t depth;
  size_t step = 1;  // between the elements of a segment
  size_t segments = 1;
};

// Memory that the tiles ask for while they compute, so that the next block of weights is in the
// cache when its turn comes. It is a number of equal streams, each shared among some tiles.
class Lookahead {
 public:
  Lookahead() = default;
  // For the rows and columns of `next`, over about this many tiles of this depth.
  Lookahead(const Matrix& next, size_t rows, size_t columns, size_t tiles, size_t depth);

  struct Share {
    uintptr_t address;
    size_t stride;  // between the streams, of which a tile takes one for each of its panels
    size_t step;    // in bytes, for each element of the depth
  };
  // Once nothing is left, the share's address is 0.
  Share take(size_t depth);

 private:
  uintptr_t stream_ = 0;
  size_t streams_ = 0;
  size_t stride_ = 0;
  size_t length_ = 0;
  size_t offset_ = 0;
  size_t step_ = 0;
};

// How many tiles of full height cover these columns.
size_t tiles_across(size_t columns);

// Whether `multiply` can read the block as it is, and this many rows would not repay packing it.
bool is_read_in_place(const Matrix& matrix, size_t columns, size_t rows, size_t step);

// Returns the block in a form that `multiply` takes: as it is, or packed into `panels`.
inline Matrix prepare(const Matrix& matrix, size_t depth, size_t columns, size_t rows, size_t step,
                      float* panels) {
  return is_read_in_place(matrix, columns, rows, step) ? matrix
                                                       : pack(matrix, depth, columns, panels);
}

// Multiplies the rows by the first columns of a prepared matrix, and applies the ending.
void multiply(const Rows& rows, const Matrix& matrix, size_t columns, const Ending& ending,
              Lookahead& lookahead);

// The same, for weights that come from memory and that no other tile reads.
void multiply_once(const Rows& rows, const Matrix& matrix, size_t columns, const Ending& ending);

// Divides rows into the fewest tiles, of nearly equal height, as a short tile is slow.
class RowTiles {
 public:
  explicit RowTiles(size_t rows)
      : count_(divide_up(rows, tile_rows)), height_(rows / count_), taller_(rows % count_) {}

  size_t count() const { return count_; }
  size_t first(size_t tile) const { return tile * height_ + std::min(tile, taller_); }
  size_t height(size_t tile) const { return height_ + (tile < taller_); }

 private:
  size_t count_;
  size_t height_;
  size_t taller_;
};

}  // namespace halyard::local_task::operations
