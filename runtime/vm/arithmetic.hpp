// What the instructions on numbers compute. Integers are unsigned, and so wrap, wherever the sign
// makes no difference.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>

#include "halyard/status.hpp"

namespace halyard::vm::operations {

// clang-format off
template <class T> T zero() { return 0; }
template <class T> T select(uint32_t condition, T a, T b) { return condition != 0 ? a : b; }

template <class T> T add(T a, T b) { return a + b; }
template <class T> T subtract(T a, T b) { return a - b; }
template <class T> T multiply(T a, T b) { return a * b; }
// Rounds twice, because the compiler makes this of a separate multiplication and addition.
template <class T> T multiply_add(T a, T b, T c) { const T product = a * b; return product + c; }
template <class T> T negate(T a) { return -a; }
template <class T> T minimum(T a, T b) { return std::min(a, b); }
template <class T> T maximum(T a, T b) { return std::max(a, b); }

template <class T> T magnitude(T a) { return std::make_signed_t<T>(a) < 0 ? 0 - a : a; }
template <class T> T complement(T a) { return ~a; }
template <class T> T bits_and(T a, T b) { return a & b; }
template <class T> T bits_or(T a, T b) { return a | b; }
template <class T> T bits_xor(T a, T b) { return a ^ b; }
template <class T> T leading_zeros(T a) { return std::countl_zero(a); }
template <class T> T shift_left(T a, uint32_t count) { return a << count % (8 * sizeof(T)); }
template <class T> T shift_right(T a, uint32_t count) { return a >> count % (8 * sizeof(T)); }

template <class T> T quotient(T a, T b) { return a / b; }
template <class T> T reciprocal_root(T a) { return 1 / std::sqrt(a); }
template <class T, T (*function)(T)> T unary(T a) { return function(a); }
template <class T, T (*function)(T, T)> T binary(T a, T b) { return function(a, b); }

template <class T> bool equal(T a, T b) { return a == b; }
template <class T> bool unequal(T a, T b) { return a != b; }
template <class T> bool less(T a, T b) { return a < b; }
template <class T> bool at_most(T a, T b) { return a <= b; }
template <class T> bool less_or_greater(T a, T b) { return std::islessgreater(a, b); }
template <class T> bool nonzero(T a) { return a != T{}; }
template <class T> bool is_nan(T a) { return std::isnan(a); }
template <class T, bool (*test)(T, T)>
bool unordered_or(T a, T b) { return std::isunordered(a, b) || test(a, b); }

template <class To, class From> To convert(From a) { return static_cast<To>(a); }
template <class To, class From> To reinterpret(From a) { return std::bit_cast<To>(a); }
template <class Narrow> int32_t low_bits(uint32_t a) { return static_cast<Narrow>(a); }
// clang-format on

[[gnu::cold]] inline Status division_by_zero() {
  return {Code::invalid_argument, "an integer was divided by zero"};
}

[[gnu::cold]] inline Status division_overflow() {
  return {Code::out_of_range, "dividing the lowest integer by -1 overflows"};
}

template <std::integral T>
Result<T> divide(T a, T b) {
  if (b == 0) {
    return division_by_zero();
  }
  if (std::is_signed_v<T> && a == std::numeric_limits<T>::min() && b == T(-1)) {
    return division_overflow();
  }
  return a / b;
}

template <std::integral T>
Result<T> remainder(T a, T b) {
  if (b == 0) {
    return division_by_zero();
  }
  return std::is_signed_v<T> && b == T(-1) ? 0 : a % b;
}

// Rounds towards zero, since the compiler emits it only for arith.fptosi and arith.fptoui, which
// do. What does not fit 64 bits saturates, NaN gives 0, and a narrower result takes the low bits.
template <std::integral To, std::floating_point From>
To to_integer(From a) {
  const From whole = std::trunc(a);
  if (std::isnan(whole)) {
    return 0;
  }
  if (whole < From(-0x1p63)) {
    return static_cast<To>(std::numeric_limits<int64_t>::min());
  }
  if (whole < From(0x1p63)) {
    return static_cast<To>(static_cast<int64_t>(whole));
  }
  if (std::is_unsigned_v<To> && whole < From(0x1p64)) {
    return static_cast<To>(static_cast<uint64_t>(whole));
  }
  return std::numeric_limits<To>::max();
}

}  // namespace halyard::vm::operations
