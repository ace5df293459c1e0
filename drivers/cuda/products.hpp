// Divides a dispatch of a matrix multiply into the products that cuBLAS takes in one call each.
#pragma once

#include <array>
#include <functional>

#include "cublas.hpp"
#include "halyard/operations.h"

namespace halyard::cuda {

// A batch of matrices, each a sequence of lines whose elements are adjacent. Strides count
// elements.
struct Matrix {
  enum Axis : size_t { m, n, k };

  CUdeviceptr address;
  uint32_t type;
  Axis along;   // the axis of a line
  Axis across;  // the axis from one line to the next
  uint64_t line_stride;
  uint64_t batch_stride;

  void advance(uint64_t elements) { address += elements * hy_size_of_type(type); }
  uint64_t stride_of(Axis axis) const { return axis == across ? line_stride : axis == along; }

  Cublas::DataType data_type() const {
    return type == HY_TYPE_F32 ? Cublas::f32 : type == HY_TYPE_F16 ? Cublas::f16 : Cublas::bf16;
  }
};

struct Product {
  std::array<uint32_t, 3> extents;  // by Matrix::Axis
  uint32_t batches;
  std::array<Matrix, 3> matrices;  // by role
  float scale;
  Cublas::ComputeType compute_type;
  bool accumulates = false;
};

// A product with an empty sum has only one batch.
void for_each_product(const hy_submission& submission, const hy_dispatch& dispatch,
                      const std::function<void(const Product&)>& visit);

}  // namespace halyard::cuda
