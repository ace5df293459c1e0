// Seeded property tests of local-task's library of operations, on every instruction set that the
// processor has. Most trials are small, and the rest have one long axis that crosses the blocks.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>

#include "trial.hpp"

namespace halyard::testing {
namespace {

// HALYARD_TEST_ROUNDS multiplies the count of trials, for a longer search.
template <class Build>
void check_trials(uint32_t kind, uint32_t count, float tolerance, const Build& build) {
  const char* rounds = std::getenv("HALYARD_TEST_ROUNDS");
  for (uint32_t seed = 0; seed < count * (rounds ? std::stoul(rounds) : 1); ++seed) {
    Trial trial(kind, seed);
    build(trial);
    ASSERT_EQ(trial.difference(tolerance), "") << "with seed " << seed;
  }
}

// Keeps a sum of this many products near 1.
float weight_size(uint32_t terms) { return 2 / std::sqrt(static_cast<float>(terms) + 1); }

void maybe_spoil(Trial& trial, uint32_t role) {
  if (trial.one_in(6)) {
    trial.spoil(role);
  }
}

void add_matmul(Trial& trial, uint32_t batches, uint32_t m, uint32_t k, uint32_t n) {
  const uint32_t p = trial.between(1, batches);
  const uint32_t q = trial.between(1, batches);
  trial.operation.scale = trial.one_in(4) ? -0.375F : 1;
  trial.operation.variants = HY_VARIANT_BATCHED | HY_VARIANT_SCALED;
  trial.add(HY_OPERAND_RESULT, {p, q, m, n});
  trial.add(HY_OPERAND_INPUT, {p, q, m, k}, trial.often(HY_LAYOUT_ROWS));
  const uint32_t layout = trial.often(HY_LAYOUT_PANELS);
  trial.add(HY_OPERAND_WEIGHT, {p, q, k, n}, layout, trial.any_float(), weight_size(k));
  trial.add_ending();
  maybe_spoil(trial, HY_OPERAND_INPUT);
  maybe_spoil(trial, HY_OPERAND_WEIGHT);
}

TEST(Matmul, MatchesTheReference) {
  check_trials(HY_OPERATION_MATMUL, 400, 4e-6F, [](Trial& trial) {
    const uint32_t m = trial.between(1, trial.one_of({1, 7, 26}));
    const uint32_t k = trial.between(0, trial.one_of({2, 40}));
    const uint32_t n =
        trial.one_in(3) ? 16 * trial.between(1, 6) : trial.between(1, trial.one_of({2, 90}));
    add_matmul(trial, 3, m, k, n);
  });
}

TEST(Matmul, MatchesTheReferenceAcrossBlocks) {
  check_trials(HY_OPERATION_MATMUL, 40, 1e-5F, [](Trial& trial) {
    constexpr std::array<uint32_t, 3> largest[] = {
        {500, 600, 20}, {30, 1200, 150}, {4, 9000, 40}, {3, 70, 5000}, {30, 70, 1200}};
    const auto [m, k, n] = largest[trial.between(0, 4)];
    const uint32_t rows = trial.between(m / 3, m);
    const uint32_t depth = trial.between(k / 3, k);
    add_matmul(trial, 1, rows, depth, trial.between(n / 3, n));
  });
}

// Sets a random window of up to these many taps, and returns the result's extents without channels.
Extents add_window(Trial& trial, const Extents& input, std::array<uint32_t, 2> taps) {
  hy_operation& operation = trial.operation;
  Extents result = input;
  for (size_t axis = 0; axis < 2; ++axis) {
    operation.window[axis] = trial.between(1, taps[axis]);
    operation.stride[axis] = trial.one_of({1, 1, 2, 3});
    operation.dilation[axis] = trial.one_of({1, 1, 1, 2, 3});
    const uint32_t span = (operation.window[axis] - 1) * operation.dilation[axis] + 1;
    operation.padding[axis] = trial.between(0, trial.one_in(8) ? span + 1 : span / 2);
    const uint32_t padded = operation.padding[axis] + input[1 + axis] + trial.between(0, span);
    result[1 + axis] = (std::max(padded, span) - span) / operation.stride[axis] + 1;
  }
  return result;
}

void add_convolution(Trial& trial, const Extents& input, const Extents& result, uint32_t layout,
                     uint32_t type) {
  const hy_operation& operation = trial.operation;
  const Extents weight = {operation.window[0], operation.window[1], input[3] / operation.groups,
                          result[3]};
  trial.add(HY_OPERAND_RESULT, result);
  trial.add(HY_OPERAND_INPUT, input);
  trial.add(HY_OPERAND_WEIGHT, weight, layout, type,
            weight_size(weight[0] * weight[1] * weight[2]));
  trial.add_ending();
  maybe_spoil(trial, HY_OPERAND_INPUT);
}

void add_grouped_convolution(Trial& trial, Extents input, uint32_t filters,
                             std::array<uint32_t, 2> taps) {
  const uint32_t groups = trial.one_of({1, 1, 1, 2, 3});
  trial.operation.groups = groups;
  trial.operation.variants = groups > 1 ? HY_VARIANT_GROUPED : 0;
  input[3] *= groups;
  Extents result = add_window(trial, input, taps);
  result[3] = filters * groups;
  const uint32_t layout = trial.one_in(4) ? HY_LAYOUT_DENSE : HY_LAYOUT_PANELS;
  add_convolution(trial, input, result, layout, trial.any_float());
}

TEST(Convolution, MatchesTheReference) {
  check_trials(HY_OPERATION_CONVOLUTION, 300, 4e-6F, [](Trial& trial) {
    const Extents input = {trial.between(1, 2), trial.between(0, 7), trial.between(0, 9),
                           trial.between(0, trial.one_of({4, 4, 36}))};
    const uint32_t filters = trial.between(1, trial.one_of({18, 70}));
    add_grouped_convolution(trial, input, filters, {4, 4});
  });
}

TEST(Convolution, MatchesTheReferenceWithOneTap) {
  check_trials(HY_OPERATION_CONVOLUTION, 60, 4e-6F, [](Trial& trial) {
    const Extents input = {trial.between(1, 3), trial.between(1, 4), trial.between(1, 9),
                           2 * trial.between(1, 9)};
    trial.operation.groups = trial.between(1, 2);
    Extents result = {input[0], 0, 0, 2 * trial.between(1, 20)};
    for (size_t axis = 0; axis < 2; ++axis) {
      trial.operation.window[axis] = trial.operation.stride[axis] = trial.operation.dilation[axis] =
          1;
      result[1 + axis] = trial.one_in(3) ? trial.between(1, input[1 + axis] + 1) : input[1 + axis];
    }
    add_convolution(trial, input, result, HY_LAYOUT_PANELS, trial.any_float());
  });
}

TEST(Convolution, MatchesTheReferenceAcrossBlocks) {
  check_trials(HY_OPERATION_CONVOLUTION, 30, 1e-5F, [](Trial& trial) {
    switch (trial.between(0, 3)) {
      case 0:  // a segment that is deeper than a block
        return add_grouped_convolution(trial, {1, 2, 4, trial.between(500, 1100)}, 20, {2, 3});
      case 1:  // the same in one dimension, where the padding cuts through it
        return add_grouped_convolution(trial, {1, 1, 120, 12}, 3, {1, 100});
      case 2:  // more taps than a block has segments
        return add_grouped_convolution(trial, {1, 9, 9, trial.one_of({1, 2})}, 2, {24, 24});
      default:  // more pixels than a block has rows
        return add_grouped_convolution(trial, {2, 20, 20, 40}, 3, {3, 4});
    }
  });
}

TEST(Convolution, MatchesTheReferenceByWinograd) {
  uint32_t by_winograd = 0;
  for (uint32_t seed = 0; seed < 10; ++seed) {
    Trial trial(HY_OPERATION_CONVOLUTION, seed);
    constexpr std::array<uint32_t, 3> sizes[] = {
        {20, 90, 48}, {16, 140, 64}, {16, 48, 80}, {8, 80, 64}, {36, 32, 32}};
    const auto [side, channels, filters] = sizes[seed % 5];
    const Extents input = {seed % 5 == 3 ? 2U : 1U, trial.between(side - side / 4, side),
                           trial.between(side - side / 4, side),
                           trial.between(channels - 15, channels)};
    Extents result = input;
    result[3] = trial.between(filters - 3, filters);
    for (size_t axis = 0; axis < 2; ++axis) {
      trial.operation.window[axis] = 3;
      trial.operation.stride[axis] = trial.operation.dilation[axis] = 1;
      trial.operation.padding[axis] = trial.between(0, 2);
      result[1 + axis] += trial.operation.padding[axis] + trial.between(0, 2) - 2;
    }
    trial.workers = trial.between(1, 2);
    add_convolution(trial, input, result, HY_LAYOUT_PANELS, trial.any_float());
    if (seed % 2 == 1) {
      trial.spoil(HY_OPERAND_INPUT);
    }
    ASSERT_EQ(trial.difference(1e-5F), "") << "with seed " << seed;
    by_winograd += trial.plan.uses_winograd;
  }
  EXPECT_GE(by_winograd, 8U);
}

Extents random_image(Trial& trial) {
  return {trial.between(1, 2), trial.between(0, 6), trial.between(0, 18),
          trial.between(2, trial.one_of({20, 90}))};
}

TEST(DepthwiseConvolution, MatchesTheReference) {
  check_trials(HY_OPERATION_CONVOLUTION, 300, 4e-6F, [](Trial& trial) {
    const Extents input = random_image(trial);
    trial.operation.groups = input[3];
    trial.operation.variants = HY_VARIANT_DEPTHWISE;
    add_convolution(trial, input, add_window(trial, input, {3, 7}), HY_LAYOUT_DENSE, HY_TYPE_F32);
  });
}

TEST(MaxPool, MatchesTheReference) {
  check_trials(HY_OPERATION_MAX_POOL, 100, 0, [](Trial& trial) {
    const Extents input = random_image(trial);
    trial.add(HY_OPERAND_RESULT, add_window(trial, input, {4, 4}));
    trial.add(HY_OPERAND_INPUT, input);
    trial.spoil(HY_OPERAND_INPUT);
  });
}

// Hides scattered keys, and a run at either end, which may take the whole row.
void add_mask(Trial& trial, const Extents& extents) {
  const uint32_t type = trial.one_of({HY_TYPE_F32, HY_TYPE_BOOL});
  trial.add(HY_OPERAND_MASK, extents, trial.often(HY_LAYOUT_ROWS), type, 3);
  const float hidden = trial.one_in(2) ? -INFINITY : std::numeric_limits<float>::lowest();
  const uint32_t keys = extents[3];
  for (uint32_t row = 0; row < extents[0] * extents[1] * extents[2]; ++row) {
    const uint32_t first = trial.one_in(4) ? trial.between(0, keys) : 0;
    const uint32_t end = trial.between(0, keys);
    for (uint32_t key = 0; key < keys; ++key) {
      if (key < first || key > end || trial.one_in(9)) {
        trial.set(
            HY_OPERAND_MASK,
            {row / extents[2] / extents[1], row / extents[2] % extents[1], row % extents[2], key},
            hidden);
      }
    }
  }
}

// `sizes` has the most queries, keys, elements of a key and elements of a value.
void add_attention(Trial& trial, uint32_t batches, const Extents& sizes) {
  const uint32_t n = trial.between(1, batches);
  const uint32_t g = trial.between(1, batches);
  const uint32_t h = g * trial.one_of({1, 1, 3});
  const uint32_t l = trial.between(1, sizes[0]);
  const uint32_t s = trial.between(0, sizes[1]);
  const uint32_t d = trial.between(0, sizes[2]);
  const uint32_t e = trial.one_in(3) ? 32 : trial.between(1, sizes[3]);
  trial.call.keys = s;
  trial.call.key_heads = g;
  trial.operation.scale = 3 * weight_size(d);
  trial.operation.variants = HY_VARIANT_GROUPED | trial.one_of({0, HY_VARIANT_CAUSAL}) |
                             trial.one_of({0, HY_VARIANT_ZERO_EMPTY_ROWS});
  trial.call.causal_offset =
      static_cast<int32_t>(trial.one_of({0, s - l, trial.between(0, s + 4) - 2}));
  const uint32_t type = trial.any_float();
  trial.add(HY_OPERAND_RESULT, {n, h, l, e});
  trial.add(HY_OPERAND_INPUT, {n, h, l, d}, trial.often(HY_LAYOUT_ROWS));
  trial.add(HY_OPERAND_WEIGHT, {n, g, s, d}, trial.often(HY_LAYOUT_ROWS), type);
  trial.add(HY_OPERAND_VALUE, {n, g, s, e}, trial.often(HY_LAYOUT_ROWS), type);
  if (trial.one_in(2)) {
    add_mask(trial, {n, h, l, s});
  } else if (!(trial.operation.variants & HY_VARIANT_CAUSAL) && trial.one_in(2)) {
    // Only where no key is hidden, since a hidden one may or may not pass a NaN on.
    trial.spoil(trial.one_of({HY_OPERAND_INPUT, HY_OPERAND_WEIGHT, HY_OPERAND_VALUE}));
  }
}

TEST(Attention, MatchesTheReference) {
  check_trials(HY_OPERATION_ATTENTION, 300, 4e-6F, [](Trial& trial) {
    add_attention(trial, 2, {trial.one_of({1, 4, 20}), trial.one_of({2, 50}), 40, 40});
  });
}

TEST(Attention, MatchesTheReferenceAcrossBlocks) {
  check_trials(HY_OPERATION_ATTENTION, 40, 1e-5F, [](Trial& trial) {
    constexpr Extents largest[] = {{400, 400, 6, 6},
                                   {1, 2000, 70, 70},
                                   {12, 900, 20, 20},
                                   {6, 150, 1200, 8},
                                   {6, 150, 8, 1200}};
    add_attention(trial, 1, largest[trial.between(0, 4)]);
  });
}

Extents add_rows(Trial& trial, float size) {
  const Extents extents = {trial.between(1, 2), trial.between(1, 3), trial.between(1, 9),
                           trial.between(1, trial.one_of({3, 100, 1000}))};
  trial.add(HY_OPERAND_RESULT, extents);
  trial.add(HY_OPERAND_INPUT, extents, HY_LAYOUT_ROWS, HY_TYPE_F32, size);
  maybe_spoil(trial, HY_OPERAND_INPUT);
  return extents;
}

TEST(Softmax, MatchesTheReference) {
  check_trials(HY_OPERATION_SOFTMAX, 100, 1e-6F, [](Trial& trial) {
    trial.operation.variants = trial.one_of({0, HY_VARIANT_ZERO_EMPTY_ROWS});
    const Extents extents = add_rows(trial, trial.one_in(2) ? 5 : 500);
    for (uint32_t i = trial.one_in(3) ? 0 : extents[3] / 2 + 1; i < extents[3]; ++i) {
      trial.set(HY_OPERAND_INPUT, {0, 0, 0, i}, -INFINITY);
    }
  });
}

TEST(Normalization, MatchesTheReference) {
  check_trials(HY_OPERATION_NORMALIZATION, 150, 2e-5F, [](Trial& trial) {
    trial.operation.variants = trial.one_of({0, HY_VARIANT_UNCENTERED});
    trial.operation.scale = 1e-3F;
    const Extents extents = add_rows(trial, 1);
    if (!trial.one_in(3)) {
      trial.add(HY_OPERAND_WEIGHT, {1, 1, 1, extents[3]});
    }
    trial.add_ending();
  });
}

// A product by 1 hands the activation exact values, so nothing hides its own error.
TEST(Activations, AreAccurateOverTheWholeRange) {
  for (const uint32_t activation : {HY_ACTIVATION_GELU, HY_ACTIVATION_GELU_TANH, HY_ACTIVATION_SILU,
                                    HY_ACTIVATION_HARD_SWISH}) {
    for (const float size : {1e-3F, 3.0F, 12.0F, 200.0F, 1e12F, 3e38F}) {
      Trial trial(HY_OPERATION_MATMUL, activation);
      trial.operation.activation = activation;
      trial.add(HY_OPERAND_RESULT, {1, 1, 1, 5000});
      trial.add(HY_OPERAND_INPUT, {1, 1, 1, 1});
      trial.set(HY_OPERAND_INPUT, {}, 1);
      trial.add(HY_OPERAND_WEIGHT, {1, 1, 1, 5000}, HY_LAYOUT_DENSE, HY_TYPE_F32, size);
      trial.spoil(HY_OPERAND_WEIGHT);
      EXPECT_EQ(trial.difference(2.5e-7F), "") << "activation " << activation << " up to " << size;
    }
  }
}

}  // namespace
}  // namespace halyard::testing
