// The passes of a softmax over one row, which attention shares.
#pragma once

#include "functions.hpp"

namespace halyard::local_task::operations {

// Combines term(index, Whole or Part) over a row, in four chains that hide each other's latency.
template <class Term, class Combine>
HWY_INLINE Vector reduce(size_t length, float neutral, const Term& term, const Combine& combine) {
  Vector chains[4] = {splat(neutral), splat(neutral), splat(neutral), splat(neutral)};
  size_t first = 0;
  for (; first + 4 * lanes <= length; first += 4 * lanes) {
    UNROLLED for (size_t i = 0; i < 4; ++i) {
      chains[i] = combine(chains[i], term(first + i * lanes, Whole()));
    }
  }
  for_each_vector(length - first, [&](size_t at, auto part) INLINED {
    chains[0] = combine(chains[0], part.fill_rest(term(first + at, part), neutral));
  });
  return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
}

template <class Term>
HWY_INLINE float sum_over(size_t length, const Term& term) {
  return sum_of_lanes(
      reduce(length, 0, term, [](Vector a, Vector b) INLINED { return hn::Add(a, b); }));
}

// It may be anything if the row has a NaN, which `exponentiate` passes on in any case.
float largest_of(const float* values, size_t length);

// Writes exp(value - largest) for each value, and returns the sum. If `largest` is minus infinity,
// they are all 0. `to` may be `values`.
float exponentiate(const float* values, size_t length, float largest, float* to);

// `to` may be `values`.
inline void scale(const float* values, float factor, size_t length, float* to) {
  for_each_vector(length, [=](size_t at, auto part) INLINED {
    part.store(hn::Mul(part.load(values + at), splat(factor)), to + at);
  });
}

// What a row whose exponentials have this sum is multiplied by.
float softmax_factor(const hy_operation& operation, float sum);

}  // namespace halyard::local_task::operations
