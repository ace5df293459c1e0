// The last step of an operation: activation(value * scale + bias + residual) * gate.
#pragma once

#include "operands.hpp"

namespace halyard::local_task::operations {

// Where a block of rows goes, and what is done to it on the way. Null pointers drop out.
struct Ending {
  float* result = nullptr;
  size_t result_stride = 0;
  const float* residual = nullptr;
  size_t residual_stride = 0;
  const float* gate = nullptr;
  size_t gate_stride = 0;
  const float* bias = nullptr;
  float scale = 1;
  uint32_t activation = HY_ACTIVATION_NONE;
  float lowest = 0;
  float highest = 0;

  // The ending of a block further down and to the right.
  HWY_INLINE Ending from(size_t row, size_t column) const {
    return {result + row * result_stride + column,
            result_stride,
            residual ? residual + row * residual_stride + column : nullptr,
            residual_stride,
            gate ? gate + row * gate_stride + column : nullptr,
            gate_stride,
            bias ? bias + column : nullptr,
            scale,
            activation,
            lowest,
            highest};
  }

  // For a sum that is taken in parts, and kept in the result meanwhile.
  Ending for_part(bool is_first, bool is_last) const;
};

// The operands of a dispatch's ending.
class Endings {
 public:
  explicit Endings(const Dispatch& dispatch);

  // The ending of the block that starts at this row, and whose rows run along `axis`.
  Ending at(const Position& position, size_t axis = 2) const {
    return {.result = result_.row(position),
            .result_stride = result_.strides[axis],
            .residual = residual_.row(position),
            .residual_stride = residual_.strides[axis],
            .gate = gate_.row(position),
            .gate_stride = gate_.strides[axis],
            .bias = bias_.row({}),
            .scale = operation_.kind == HY_OPERATION_MATMUL ? operation_.scale : 1,
            .activation = operation_.activation,
            .lowest = operation_.lowest,
            .highest = operation_.highest};
  }

 private:
  const hy_operation& operation_;
  Operand result_;
  Operand residual_;
  Operand gate_;
  Operand bias_;
};

// Applies the ending to rows of values that are `stride` apart. They may be the result itself.
void finish(const Ending& ending, const float* values, size_t stride, size_t rows, size_t columns);

}  // namespace halyard::local_task::operations
