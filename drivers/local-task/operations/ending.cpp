#include "ending.hpp"

#include "functions.hpp"

namespace halyard::local_task::operations {
namespace {

template <class Activation>
void finish_with(const Ending& ending, const float* values, size_t stride, size_t rows,
                 size_t columns, const Activation& activation) {
  const Vector scale = splat(ending.scale);
  const float* const bias = ending.bias;
  for (size_t row = 0; row < rows; ++row) {
    const float* const from = values + row * stride;
    const Ending line = ending.from(row, 0);
    for_each_vector(columns, [=, residual = line.residual, gate = line.gate, to = line.result](
                                 size_t at, auto part) INLINED {
      Vector value = hn::Mul(part.load(from + at), scale);
      if (bias) {
        value = hn::Add(value, part.load(bias + at));
      }
      if (residual) {
        value = hn::Add(value, part.load(residual + at));
      }
      value = activation(value);
      part.store(gate ? hn::Mul(value, part.load(gate + at)) : value, to + at);
    });
  }
}

}  // namespace

Ending Ending::for_part(bool is_first, bool is_last) const {
  Ending part = *this;
  if (!is_first) {
    part.bias = nullptr;
    part.residual = result;
    part.residual_stride = result_stride;
  }
  if (!is_last) {
    part.activation = HY_ACTIVATION_NONE;
    part.gate = nullptr;
  }
  return part;
}

Endings::Endings(const Dispatch& dispatch)
    : operation_(dispatch.operation),
      result_(dispatch, HY_OPERAND_RESULT),
      residual_(dispatch, HY_OPERAND_RESIDUAL),
      gate_(dispatch, HY_OPERAND_GATE),
      bias_(dispatch, HY_OPERAND_BIAS) {}

void finish(const Ending& ending, const float* values, size_t stride, size_t rows, size_t columns) {
  const auto with = [&](const auto& activation) {
    finish_with(ending, values, stride, rows, columns, activation);
  };
  switch (ending.activation) {
    case HY_ACTIVATION_CLAMP:
      return with([lowest = ending.lowest, highest = ending.highest](Vector x)
                      INLINED { return clamp(x, splat(lowest), splat(highest)); });
    case HY_ACTIVATION_GELU:
      return with([](Vector x) INLINED { return gelu(x); });
    case HY_ACTIVATION_GELU_TANH:
      return with([](Vector x) INLINED { return gelu_tanh(x); });
    case HY_ACTIVATION_SILU:
      return with([](Vector x) INLINED { return silu(x); });
    case HY_ACTIVATION_HARD_SWISH:
      return with([](Vector x) INLINED { return hard_swish(x); });
    default:
      return with([](Vector x) INLINED { return x; });
  }
}

}  // namespace halyard::local_task::operations
