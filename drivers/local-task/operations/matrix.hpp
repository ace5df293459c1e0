// The right-hand factor of a product, and its conversion to the form that the tiles read.
#pragma once

#include "operands.hpp"

namespace halyard::local_task::operations {

// Its rows are the depth of the product. The strides count elements.
struct Matrix {
  const void* data;
  uint32_t type;
  size_t row_stride;
  size_t column_stride;  // within a panel
  size_t panel_stride;
  bool is_padded;  // whether a whole panel may be read past the last column

  static Matrix strided(const void* data, uint32_t type, size_t row_stride, size_t column_stride) {
    return {data, type, row_stride, column_stride, column_stride * panel_width, false};
  }
  static Matrix in_panels(const void* data, uint32_t type, size_t rows) {
    return {data, type, panel_width, 1, rows * panel_width, true};
  }

  // The part from this row and column on. In panels, the column must be the first of one.
  Matrix from(size_t row, size_t column) const {
    Matrix part = *this;
    const size_t index = row * row_stride + column / panel_width * panel_stride +
                         column % panel_width * column_stride;
    part.data = static_cast<const char*>(data) + index * hy_size_of_type(type);
    return part;
  }
};

// Copies a block to panels of f32, which take rows * round_up(columns, panel_width) floats.
Matrix pack(const Matrix& matrix, size_t rows, size_t columns, float* panels);

}  // namespace halyard::local_task::operations
