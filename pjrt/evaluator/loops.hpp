// The loops of elementwise operations. Integers wrap, and each case that StableHLO leaves open has
// the result that XLA gives it.
#pragma once

#include <complex>

#include "graph/graph.hpp"

namespace halyard::pjrt {

// A loop with one operand ignores `right`. Null stands for an operation that a type does not have.
using Loop = void (*)(size_t count, void* result, const void* left, const void* right);

template <class T>
inline constexpr bool is_complex = false;
template <class T>
inline constexpr bool is_complex<std::complex<T>> = true;

// Makes a loop of a function of one or two values of T, which captures nothing.
template <class T, class Function>
Loop loop_of(Function /*function*/) {
  return [](size_t count, void* result, const void* left, [[maybe_unused]] const void* right) {
    const auto* const x = static_cast<const T*>(left);
    for (size_t i = 0; i < count; ++i) {
      if constexpr (std::is_invocable_v<Function, T>) {
        static_cast<std::invoke_result_t<Function, T>*>(result)[i] = Function()(x[i]);
      } else {
        static_cast<std::invoke_result_t<Function, T, T>*>(result)[i] =
            Function()(x[i], static_cast<const T*>(right)[i]);
      }
    }
  };
}

// The operands' type must not be narrow.
Loop find_arithmetic_loop(const Operation& operation, const Scalar& operands);
// A narrow real converts only to and from f32.
Loop find_conversion_loop(const Scalar& from, const Scalar& to);

}  // namespace halyard::pjrt
