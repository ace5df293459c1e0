#include "products.hpp"

#include <algorithm>
#include <climits>
#include <span>
#include <utility>

#include "executable.hpp"
#include "memory.hpp"

namespace halyard::cuda {
namespace {

using Visit = std::function<void(const Product&)>;

// cuBLAS takes only lines that are apart by at least their length. Lines that overlap, as the
// windows of a convolution do, are cut into pieces that do not. Lines that repeat go one by one.
// NOLINTNEXTLINE(misc-no-recursion): each matrix is cut at most once.
void cut(const Product& product, const Visit& visit) {
  for (const Matrix& matrix : product.matrices) {
    const uint64_t stride = matrix.line_stride;
    if (product.extents[matrix.across] == 1 ||
        (stride >= product.extents[matrix.along] && stride <= INT_MAX)) {
      continue;
    }
    const bool overlaps = stride != 0 && stride <= INT_MAX;
    const Matrix::Axis axis = overlaps ? matrix.along : matrix.across;
    const uint64_t step = overlaps ? stride : 1;
    for (uint64_t start = 0; start < product.extents[axis]; start += step) {
      Product piece = product;
      piece.extents[axis] = std::min(step, product.extents[axis] - start);
      piece.accumulates |= axis == Matrix::k && start > 0;
      for (Matrix& each : piece.matrices) {
        each.advance(start * each.stride_of(axis));
      }
      cut(piece, visit);
    }
    return;
  }

  visit(product);
}

}  // namespace

void for_each_product(const hy_submission& submission, const hy_dispatch& dispatch,
                      const Visit& visit) {
  const hy_operation& operation = *operation_of(dispatch);
  const hy_operation_call& call = *hy_call_of(&dispatch);
  const auto [p, q, m, n] = call.result;
  const uint32_t k = call.input[3];
  // cuBLAS takes one axis of batches, so two are joined if they can be, or else the shorter loops.
  const bool joins = uint64_t{p} * q <= INT_MAX &&
                     std::ranges::all_of(std::span(call.views).first(3), [&](const hy_view& view) {
                       return view.strides[0] == uint64_t{view.strides[1]} * call.result[1];
                     });
  const size_t inner = joins || q >= p ? 1 : 0;
  const uint32_t rounds = joins ? 1 : call.result[1 - inner];

  for (uint64_t round = 0; round < rounds; ++round) {
    const auto matrix = [&](uint32_t role, Matrix::Axis rows, Matrix::Axis columns) {
      const hy_view& view = call.views[role];
      const bool by_columns = operation.operands[role].layout == HY_LAYOUT_COLUMNS;
      Matrix found = {address_of(hy_resolve(&submission, dispatch.bindings[role])),
                      operation.operands[role].type,
                      by_columns ? rows : columns,
                      by_columns ? columns : rows,
                      view.strides[by_columns ? 3 : 2],
                      view.strides[inner]};
      found.advance(view.offset + round * view.strides[1 - inner]);
      return found;
    };
    Product product = {{m, n, k},
                       joins ? p * q : call.result[inner],
                       {matrix(HY_OPERAND_RESULT, Matrix::m, Matrix::n),
                        matrix(HY_OPERAND_INPUT, Matrix::m, Matrix::k),
                        matrix(HY_OPERAND_WEIGHT, Matrix::k, Matrix::n)},
                       operation.variants & HY_VARIANT_SCALED ? operation.scale : 1,
                       operation.variants & HY_VARIANT_TF32 ? Cublas::in_tf32 : Cublas::in_f32};
    if (k > 0) {
      cut(product, visit);
      continue;
    }
    for (uint32_t left = std::exchange(product.batches, 1); left > 0; --left) {
      visit(product);
      product.matrices.front().advance(product.matrices.front().batch_stride);
    }
  }
}

}  // namespace halyard::cuda
