// The exponential and the activations, on vectors. Each passes a NaN on.
#pragma once

#include "simd.hpp"

namespace halyard::local_task::operations {

// The coefficients start with the highest power's.
template <class... Rest>
HWY_INLINE Vector polynomial(Vector x, float highest, Rest... rest) {
  Vector sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat(rest))), ...);
  return sum;
}

// For x <= 0. The relative error is below 3e-7, and a result that would be subnormal is 0.
HWY_INLINE Vector exp_of_negative(Vector x) {
  // Adding this rounds to an integer n, and leaves the exponent field of 2^n in the low bits.
  const Vector rounder = splat(0x1.8p23F + 127);
  const Vector shifted = hn::MulAdd(x, splat(1.44269504F), rounder);
  const Vector n = hn::Sub(shifted, rounder);
  // The first part of ln 2 has so few bits that its product with n is exact.
  const Vector rest = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  const Vector power = hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(words, shifted)));
  const Vector factor =
      polynomial(rest, 0.008290318F, 0.041897986F, 0.16667637F, 0.49999148F, 0.9999997F, 1.0F);
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87.3F)), hn::Mul(factor, power));
}

HWY_INLINE Vector clamp(Vector x, Vector lowest, Vector highest) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return hn::Min(highest, hn::Max(lowest, x));  // these give their second operand if it is a NaN
#else
  const Vector raised = hn::IfThenElse(hn::Lt(x, lowest), lowest, x);
  return hn::IfThenElse(hn::Gt(raised, highest), highest, raised);
#endif
}

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = exp_of_negative(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, zero()), small, splat(1)), hn::Add(small, splat(1)));
}

// The polynomial is a minimax fit to the logarithm of the normal distribution's tail, weighted so
// that it adds less than 3e-8 to the result's error. It keeps falling beyond the fitted 0 to 6.
HWY_INLINE Vector gelu(Vector x) {
  const Vector tail = exp_of_negative(
      polynomial(hn::Abs(x), -1.0679183e-06F, 1.701606e-05F, -8.269584e-05F, -0.00020012562F,
                 0.005023466F, -0.036468163F, -0.31827486F, -0.797888F, -0.6931471F));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, zero()), tail, hn::Sub(splat(1), tail)));
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE Vector gelu_tanh(Vector x) {
  constexpr float factor = 1.59576912F;  // 2 * sqrt(2 / pi)
  return hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), factor * 0.044715F, factor))));
}

HWY_INLINE Vector silu(Vector x) { return hn::Mul(x, sigmoid(x)); }

HWY_INLINE Vector hard_swish(Vector x) {
  return hn::Mul(x, clamp(polynomial(x, 1.0F / 6, 0.5F), zero(), splat(1)));
}

}  // namespace halyard::local_task::operations
