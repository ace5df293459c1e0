// Finds the elements of a dispatch's operands.
#pragma once

#include <array>

#include "simd.hpp"

namespace halyard::local_task::operations {

// A position on the first three axes, which selects one row.
using Position = std::array<size_t, 3>;

inline Position position_of(size_t row, const uint32_t* extents) {
  const size_t outer = row / extents[2];
  return {outer / extents[1], outer % extents[1], row % extents[2]};
}

inline void advance(Position& position, const uint32_t* extents) {
  if (++position[2] == extents[2]) {
    position[2] = 0;
    if (++position[1] == extents[1]) {
      position[1] = 0;
      ++position[0];
    }
  }
}

inline size_t row_count(const uint32_t* extents) {
  return size_t{extents[0]} * extents[1] * extents[2];
}

struct Operand {
  Operand(const Dispatch& dispatch, uint32_t role) : type(dispatch.operation.operands[role].type) {
    // Every operation has a result and an input.
    if (role <= HY_OPERAND_INPUT || type != 0) {
      const hy_view& view = dispatch.call.views[role];
      data = static_cast<char*>(dispatch.bindings[hy_binding_of(&dispatch.operation, role)]) +
             view.offset * hy_size_of_type(type);
      std::copy_n(view.strides, 4, strides.begin());
    }
  }

  size_t index_of(const Position& at) const {
    return at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2];
  }
  // Both give null for an operand that is absent.
  void* address(const Position& at) const { return data + index_of(at) * hy_size_of_type(type); }
  float* row(const Position& at) const { return reinterpret_cast<float*>(data) + index_of(at); }

  uint32_t type;
  char* data = nullptr;
  std::array<size_t, 4> strides = {};
};

// Where a window starts on one axis of the input, and which of its taps lie inside the input.
struct Window {
  // `axis` is 0 for the height and 1 for the width.
  Window(const Dispatch& dispatch, size_t axis, size_t output) {
    const hy_operation& operation = dispatch.operation;
    const size_t dilation = operation.dilation[axis];
    const size_t padding = operation.padding[axis];
    const size_t from = output * operation.stride[axis];  // in the padded input
    const size_t limit = padding + dispatch.call.input[1 + axis];
    start = from - padding;
    end = operation.window[axis];
    if (from + (end - 1) * dilation >= limit) {
      end = from < limit ? divide_up(limit - from, dilation) : 0;
    }
    first = from < padding ? std::min(end, divide_up(padding - from, dilation)) : 0;
  }

  size_t start;  // wraps around in the padding, and back again when a tap's offset is added
  size_t first;
  size_t end;
};

// The first column of the result whose window reaches past the input, or else the result's width.
inline size_t end_of_whole_windows(const Dispatch& dispatch) {
  const hy_operation& operation = dispatch.operation;
  const size_t reach = size_t{operation.window[1] - 1} * operation.dilation[1];
  const size_t limit = size_t{operation.padding[1]} + dispatch.call.input[2];
  return std::min<size_t>(divide_up(limit - std::min(reach, limit), operation.stride[1]),
                          dispatch.call.result[2]);
}

}  // namespace halyard::local_task::operations
