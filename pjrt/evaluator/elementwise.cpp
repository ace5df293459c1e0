#include <bit>
#include <cmath>
#include <cstring>

#include "evaluator/loops.hpp"
#include "evaluator/routine.hpp"

namespace halyard::pjrt {
namespace {

template <size_t Size>
void select_elements(size_t count, std::byte* result, const std::byte* choices,
                     const std::byte* if_true, const std::byte* if_false) {
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(result + i * Size, (choices[i] != std::byte{0} ? if_true : if_false) + i * Size,
                Size);
  }
}

Step make_select_step(const StepSource& source) {
  constexpr std::array by_size{select_elements<1>, select_elements<2>, select_elements<4>,
                               select_elements<8>, select_elements<16>};
  const size_t size = source.result().scalar->size();
  return
      [select = by_size.at(std::countr_zero(size)), size, count = source.result().count(),
       operands = source.operation.operands, result = source.operation.results[0]](Frame& frame) {
        std::vector<Bytes>& values = frame.values;
        values[result] = allocate_bytes(count * frame.lanes * size);
        select(count * frame.lanes, values[result].get(), values[operands[0]].get(),
               values[operands[1]].get(), values[operands[2]].get());
      };
}

// Rounds to nearest even, and gives what has no subnormals in the narrower format.
template <class T>
T reduce_precision(T x, int exponent_bits, int mantissa_bits) {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  if (!std::isfinite(x)) {
    return x;
  }
  if (const int dropped = Limits::digits - 1 - mantissa_bits; dropped > 0) {
    const auto bits = std::bit_cast<Bits>(x);
    const Bits last = Bits{1} << dropped;
    x = std::bit_cast<T>((bits + last / 2 - 1 + (bits >> dropped & 1)) & ~(last - 1));
  }
  if (x != 0 && std::cmp_less(exponent_bits, sizeof(T) * 8 - Limits::digits)) {
    const int largest = (1 << (exponent_bits - 1)) - 1;
    if (std::ilogb(x) > largest || std::ilogb(x) <= -largest) {
      return std::copysign(std::ilogb(x) > largest ? Limits::infinity() : T(0), x);
    }
  }
  return x;
}

template <class T>
Step make_precision_step(const StepSource& source) {
  const Operation& operation = source.operation;
  return [exponent_bits = static_cast<int>(operation.integer("exponent_bits")),
          mantissa_bits = static_cast<int>(operation.integer("mantissa_bits")),
          count = source.result().count(), operand = operation.operands[0],
          result = operation.results[0]](Frame& frame) {
    frame.values[result] = allocate_bytes(count * frame.lanes * sizeof(T));
    const auto* const from = reinterpret_cast<const T*>(frame.values[operand].get());
    auto* const to = reinterpret_cast<T*>(frame.values[result].get());
    for (size_t i = 0; i < count * frame.lanes; ++i) {
      to[i] = reduce_precision(from[i], exponent_bits, mantissa_bits);
    }
  };
}

}  // namespace

Step make_elementwise_step(const StepSource& source) {
  const Operation& operation = source.operation;
  if (!is_elementwise(source.graph, operation) || operation.name == "bitcast_convert") {
    return {};
  }
  const Scalar& from = *source.operand(0).scalar;
  const Scalar& to = *source.result().scalar;
  if (operation.name == "select") {
    return make_select_step(source);
  }
  if (operation.name == "reduce_precision") {
    return from.bits == 32 ? make_precision_step<float>(source)
                           : make_precision_step<double>(source);
  }
  const bool is_conversion = operation.name == "convert";
  const Loop loop = is_conversion      ? find_conversion_loop(from, to)
                    : from.is_narrow() ? nullptr
                                       : find_arithmetic_loop(operation, from);
  if (loop == nullptr) {
    return {};
  }
  return [loop, &to, count = source.result().count(), left = operation.operands.front(),
          right = operation.operands.back(), result = operation.results[0]](Frame& frame) {
    std::vector<Bytes>& values = frame.values;
    values[result] = allocate_bytes(count * frame.lanes * to.size());
    loop(count * frame.lanes, values[result].get(), values[left].get(), values[right].get());
    if (to.bits < 8) {
      extend_small_integers(to, values[result].get(), count * frame.lanes);
    }
  };
}

}  // namespace halyard::pjrt
