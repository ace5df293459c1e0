#include "matrix.hpp"

namespace halyard::local_task::operations {
namespace {

// Unzipping neighbours log2(lanes) times transposes a square.
HWY_INLINE void transpose(Vector (&square)[lanes]) {
  UNROLLED for (size_t size = 1; size < lanes; size *= 2) {
    Vector next[lanes];
    UNROLLED for (size_t i = 0; i < lanes / 2; ++i) {
      const Unzipped pair = unzip(square[2 * i], square[2 * i + 1]);
      next[i] = pair.even;
      next[lanes / 2 + i] = pair.odd;
    }
    UNROLLED for (size_t i = 0; i < lanes; ++i) { square[i] = next[i]; }
  }
}

// Packs whole squares of one vector's columns, each of which is contiguous. Returns the rows done.
template <class T>
size_t pack_transposed(const T* from, size_t stride, size_t rows, size_t columns, float* to) {
  size_t row = 0;
  for (; row + lanes <= rows; row += lanes) {
    Vector square[lanes];
    const T* column = from + row;
    UNROLLED for (size_t i = 0; i < lanes; ++i) {
      square[i] = load(column);
      column += i + 1 < columns ? stride : 0;  // the padding repeats the last column
    }
    transpose(square);
    UNROLLED for (size_t i = 0; i < lanes; ++i) { store(square[i], to + (row + i) * panel_width); }
  }
  return row;
}

template <class T>
void pack_elements(const T* data, Matrix matrix, size_t rows, size_t columns, float* panels) {
  const size_t readable = matrix.is_padded ? round_up(columns, panel_width) : columns;
  const size_t whole_panels = matrix.column_stride == 1 ? readable / panel_width : 0;
  for (size_t row = 0; row < rows && whole_panels > 0; ++row) {
    for (size_t panel = 0; panel < whole_panels; ++panel) {
      const T* from = data + row * matrix.row_stride + panel * matrix.panel_stride;
      float* to = panels + (panel * rows + row) * panel_width;
      UNROLLED for (size_t at = 0; at < panel_width; at += lanes) {
        store(load(from + at), to + at);
      }
    }
  }

  for (size_t column = whole_panels * panel_width; column < round_up(columns, panel_width);
       column += lanes) {
    float* to = panels + column / panel_width * rows * panel_width + column % panel_width;
    const size_t count = column < columns ? std::min(lanes, columns - column) : 0;
    const T* from = data + (count > 0 ? column * matrix.column_stride : 0);
    size_t row = 0;
    if (matrix.row_stride == 1 && count > 0) {
      row = pack_transposed(from, matrix.column_stride, rows, count, to);
    }
    for (; row < rows; ++row) {
      const T* first = from + row * matrix.row_stride;
      store(matrix.column_stride == 1 ? Part{count}.load(first)
                                      : gather(first, matrix.column_stride, count),
            to + row * panel_width);
    }
  }
}

}  // namespace

Matrix pack(const Matrix& matrix, size_t rows, size_t columns, float* panels) {
  with_elements(matrix.data, matrix.type,
                [&](const auto* data) { pack_elements(data, matrix, rows, columns, panels); });
  return Matrix::in_panels(panels, HY_TYPE_F32, rows);
}

}  // namespace halyard::local_task::operations
