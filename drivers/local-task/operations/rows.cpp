// Softmax and normalization, which work on each row by itself.
#include "rows.hpp"

#include <cmath>

#include "ending.hpp"
#include "kernels.hpp"

namespace halyard::local_task::operations {

float largest_of(const float* values, size_t length) {
  const Vector largest = reduce(
      length, -infinity, [=](size_t at, auto part) INLINED { return part.load(values + at); },
      [](Vector a, Vector b) INLINED { return hn::Max(a, b); });
  return hn::GetLane(hn::MaxOfLanes(floats, largest));
}

float exponentiate(const float* values, size_t length, float largest, float* to) {
  const Vector shift = splat(largest == -infinity ? 0 : largest);
  return sum_over(length, [=](size_t at, auto part) INLINED {
    const Vector power = exp_of_negative(hn::Sub(part.load(values + at), shift));
    part.store(power, to + at);
    return power;
  });
}

float softmax_factor(const hy_operation& operation, float sum) {
  if (sum == 0) {
    return operation.variants & HY_VARIANT_ZERO_EMPTY_ROWS ? 0 : NAN;
  }
  return 1 / sum;
}

Plan plan_rows(const Dispatch& dispatch, uint32_t workers) {
  const size_t rows = row_count(dispatch.call.result);
  const double work = static_cast<double>(rows) * (12.0 * dispatch.call.result[3] + 150 * lanes);
  return {rows, std::min(rows, workgroups_for(work, workers))};
}

void run_softmax(const Dispatch& dispatch, Items rows) {
  const uint32_t* extents = dispatch.call.result;
  const size_t length = extents[3];
  const Operand input(dispatch, HY_OPERAND_INPUT);
  const Operand result(dispatch, HY_OPERAND_RESULT);
  Position position = position_of(rows.first, extents);
  for (size_t row = rows.first; row < rows.end; ++row, advance(position, extents)) {
    const float* from = input.row(position);
    float* to = result.row(position);
    const float sum = exponentiate(from, length, largest_of(from, length), to);
    scale(to, softmax_factor(dispatch.operation, sum), length, to);
  }
}

void run_normalization(const Dispatch& dispatch, Items rows) {
  const hy_operation& operation = dispatch.operation;
  const uint32_t* extents = dispatch.call.result;
  const size_t length = extents[3];
  const auto count = static_cast<float>(length);
  const Operand input(dispatch, HY_OPERAND_INPUT);
  const float* const weight = Operand(dispatch, HY_OPERAND_WEIGHT).row({});
  const Endings endings(dispatch);
  Position position = position_of(rows.first, extents);
  for (size_t row = rows.first; row < rows.end; ++row, advance(position, extents)) {
    const float* from = input.row(position);
    Vector mean = zero();
    if (!(operation.variants & HY_VARIANT_UNCENTERED)) {
      mean = splat(
          sum_over(length, [=](size_t at, auto part) INLINED { return part.load(from + at); }) /
          count);
    }
    const float squares = sum_over(length, [=](size_t at, auto part) INLINED {
      const Vector deviation = hn::Sub(part.load(from + at), mean);
      return hn::Mul(deviation, deviation);
    });
    const Vector factor = splat(1 / std::sqrt(squares / count + operation.scale));
    Ending ending = endings.at(position);
    for_each_vector(length,
                    [=, bias = ending.bias, to = ending.result](size_t at, auto part) INLINED {
                      Vector value = hn::Mul(hn::Sub(part.load(from + at), mean), factor);
                      if (weight) {
                        value = hn::Mul(value, part.load(weight + at));
                      }
                      part.store(bias ? hn::Add(value, part.load(bias + at)) : value, to + at);
                    });
    if (ending.residual || ending.gate || ending.activation != HY_ACTIVATION_NONE) {
      ending.bias = nullptr;
      finish(ending, ending.result, 0, 1, length);
    }
  }
}

}  // namespace halyard::local_task::operations
