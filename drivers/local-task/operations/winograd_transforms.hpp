// The arithmetic of Winograd's F(4, 3), along one axis.
#pragma once

#include "simd.hpp"

namespace halyard::local_task::operations::winograd {

inline constexpr size_t outputs = 4;  // across a patch
inline constexpr size_t points = 6;   // across a patch of inputs, and its transform

// The polynomials are evaluated at 0, +-near, +-far and infinity. These points give half the error
// of the usual 1 and 2, and their powers are exact in f32.
inline constexpr float near = 0.6875F;
inline constexpr float far = 1.5F;
inline constexpr float near2 = near * near;
inline constexpr float far2 = far * far;
inline constexpr float abscissas[points] = {0, near, -near, far, -far, infinity};
// Lagrange's denominators, which the transforms leave to the product's scale.
inline constexpr float near_divisor = 2 * near2 * (near2 - far2);
inline constexpr float far_divisor = 2 * far2 * (far2 - near2);
inline constexpr float divisors[points] = {near2 * far2, near_divisor, near_divisor,
                                           far_divisor,  far_divisor,  1};

inline float scale_of(size_t i, size_t j) { return 1 / (divisors[i] * divisors[j]); }

HWY_INLINE Vector add_times(Vector base, float factor, Vector v) {
  return hn::MulAdd(splat(factor), v, base);
}

// The three transforms along one axis. Each reads with get(index), and writes with put(index, v).
template <class Get, class Put>
HWY_INLINE void transform_inputs(const Get& get, const Put& put) {
  const Vector d1 = get(1);
  const Vector d2 = get(2);
  const Vector d3 = get(3);
  const Vector d4 = get(4);
  put(0, add_times(add_times(d4, -(near2 + far2), d2), near2 * far2, get(0)));
  put(5, add_times(add_times(get(5), -(near2 + far2), d3), near2 * far2, d1));
  const Vector near_even = add_times(d4, -far2, d2);
  const Vector near_odd = add_times(d3, -far2, d1);
  put(1, add_times(near_even, near, near_odd));
  put(2, hn::NegMulAdd(splat(near), near_odd, near_even));
  const Vector far_even = add_times(d4, -near2, d2);
  const Vector far_odd = add_times(d3, -near2, d1);
  put(3, add_times(far_even, far, far_odd));
  put(4, hn::NegMulAdd(splat(far), far_odd, far_even));
}

template <class Get, class Put>
HWY_INLINE void transform_weights(const Get& get, const Put& put) {
  const Vector g0 = get(0);
  const Vector g1 = get(1);
  const Vector g2 = get(2);
  const Vector near_even = add_times(g0, near2, g2);
  const Vector far_even = add_times(g0, far2, g2);
  put(0, g0);
  put(1, add_times(near_even, near, g1));
  put(2, hn::NegMulAdd(splat(near), g1, near_even));
  put(3, add_times(far_even, far, g1));
  put(4, hn::NegMulAdd(splat(far), g1, far_even));
  put(5, g2);
}

template <class Get, class Put>
HWY_INLINE void transform_sums(const Get& get, const Put& put) {
  const Vector near_even = hn::Add(get(1), get(2));
  const Vector near_odd = hn::Sub(get(1), get(2));
  const Vector far_even = hn::Add(get(3), get(4));
  const Vector far_odd = hn::Sub(get(3), get(4));
  put(0, hn::Add(hn::Add(near_even, far_even), get(0)));
  put(1, add_times(hn::Mul(splat(near), near_odd), far, far_odd));
  put(2, add_times(hn::Mul(splat(near2), near_even), far2, far_even));
  put(3, add_times(add_times(get(5), near2 * near, near_odd), far2 * far, far_odd));
}

}  // namespace halyard::local_task::operations::winograd
