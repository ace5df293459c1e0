// Both kinds of product become a batch of dense matrix multiplies.
#include <algorithm>

#include "evaluator/loops.hpp"
#include "evaluator/routine.hpp"
#include "evaluator/strided_copy.hpp"

namespace halyard::pjrt {
namespace {

struct ProductSizes {
  int64_t batch, rows, depth, columns;
};

template <class T>
T multiply_add(T sum, T x, T y) {
  if constexpr (std::is_same_v<T, bool>) {
    return sum || (x && y);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(uint64_t(sum) + uint64_t(x) * uint64_t(y));
  } else if constexpr (is_complex<T>) {
    return sum +
           T(x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real());
  } else {
    return sum + x * y;
  }
}

template <class T>
Bytes multiply_matrices(ProductSizes sizes, const Bytes& left, const Bytes& right) {
  const auto [batch, rows, depth, columns] = sizes;
  Bytes result = allocate_bytes(batch * rows * columns * sizeof(T));
  // A long sum is taken in blocks, which keeps its error small.
  constexpr int64_t block = 512;
  const Bytes spare = depth > block ? allocate_bytes(columns * sizeof(T)) : Bytes();
  for (int64_t row = 0; row < batch * rows; ++row) {
    const T* const factors = reinterpret_cast<const T*>(left.get()) + row * depth;
    const T* const matrix = reinterpret_cast<const T*>(right.get()) + row / rows * depth * columns;
    T* const totals = reinterpret_cast<T*>(result.get()) + row * columns;
    for (int64_t first = 0; first == 0 || first < depth; first += block) {
      T* const sums = first == 0 ? totals : reinterpret_cast<T*>(spare.get());
      std::fill_n(sums, columns, T{});
      for (int64_t k = first; k < std::min(first + block, depth); ++k) {
        const T factor = factors[k];
        for (int64_t j = 0; j < columns; ++j) {
          sums[j] = multiply_add(sums[j], factor, matrix[k * columns + j]);
        }
      }
      for (int64_t j = 0; first > 0 && j < columns; ++j) {
        totals[j] = multiply_add(totals[j], sums[j], T(1));
      }
    }
  }
  return result;
}

// The copies arrange the operands as matrices, and the products as the result.
Step make_multiply_step(const StepSource& source, ProductSizes sizes, const StridedCopy& left,
                        const StridedCopy& right, const StridedCopy& finish) {
  const auto multiply =
      with_type(*source.result().scalar, []<class T>(T /*zero*/) { return &multiply_matrices<T>; });
  return [=, operands = source.operation.operands,
          result = source.operation.results[0]](Frame& frame) {
    frame.values[result] =
        finish(multiply(sizes, left(frame.values[operands[0]]), right(frame.values[operands[1]])));
  };
}

Step make_dot_step(const StepSource& source) {
  const Operation& operation = source.operation;
  const ArrayType& left = source.operand(0);
  const ArrayType& right = source.operand(1);
  const Integers& left_batch = operation.integers("lhs_batching_dimensions");
  const Integers& left_depth = operation.integers("lhs_contracting_dimensions");
  const Integers& right_batch = operation.integers("rhs_batching_dimensions");
  const Integers& right_depth = operation.integers("rhs_contracting_dimensions");
  const Integers rows = other_axes(left.shape.size(), left_batch, left_depth);
  const Integers columns = other_axes(right.shape.size(), right_batch, right_depth);
  return make_multiply_step(
      source,
      {product(pick(left.shape, left_batch)), product(pick(left.shape, rows)),
       product(pick(left.shape, left_depth)), product(pick(right.shape, columns))},
      StridedCopy::transposing(left, concatenated(concatenated(left_batch, rows), left_depth)),
      StridedCopy::transposing(right,
                               concatenated(concatenated(right_batch, right_depth), columns)),
      {source.result(), strides_of(source.result())});
}

// An image [n, h, w, c] and filters [kh, kw, c / groups, f] give [n, oh, ow, f], with no padding.
Step make_convolution_step(const StepSource& source) {
  const Scalar* const scalar = source.result().scalar;
  const Integers& filters = source.operand(1).shape;
  const Integers& result = source.result().shape;
  const Integers& step = source.operation.integers("window_strides");
  const Integers& dilation = source.operation.integers("rhs_dilation");
  const Integers image = strides_of(source.operand(0));
  const int64_t groups = source.operation.integer("feature_group_count");
  const ProductSizes sizes{groups, result[0] * result[1] * result[2],
                           filters[0] * filters[1] * filters[2], filters[3] / groups};
  const StridedCopy windows(
      checked_type(scalar,
                   {groups, result[0], result[1], result[2], filters[0], filters[1], filters[2]}),
      {image[3] * filters[2], image[0], image[1] * step[0], image[2] * step[1],
       image[1] * dilation[0], image[2] * dilation[1], image[3]});
  return make_multiply_step(
      source, sizes, windows,
      StridedCopy::transposing({scalar, {sizes.depth, groups, sizes.columns}}, {1, 0, 2}),
      StridedCopy::transposing({scalar, {groups, sizes.rows, sizes.columns}}, {1, 0, 2}));
}

}  // namespace

Step make_product_step(const StepSource& source) {
  const std::string& name = source.operation.name;
  return name == "dot_general"   ? make_dot_step(source)
         : name == "convolution" ? make_convolution_step(source)
                                 : Step();
}

}  // namespace halyard::pjrt
