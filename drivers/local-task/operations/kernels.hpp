// The kernels. Each plans a dispatch as a number of items, and runs any range of those items.
#pragma once

#include "simd.hpp"

namespace halyard::local_task::operations {

// The floats of scratch that each thread has. A kernel touches only as many as suit the cache.
inline constexpr size_t scratch_floats = 448 << 10;

struct Items {
  size_t first;
  size_t end;
};

// Part `index` of `count` things that are divided into nearly equal parts.
inline Items share_of(size_t count, size_t parts, size_t index) {
  const auto boundary = [&](size_t part) {
    return count / parts * part + std::min(part, count % parts);
  };
  return {boundary(index), boundary(index + 1)};
}

// How many workgroups suit this much work, which is counted in multiply-adds or their equivalent.
size_t workgroups_for(double work, uint32_t workers);

// The floats that one core's second-level cache holds, within the range that the blocks allow for.
size_t cache_floats();

// Matrix multiplies, and convolutions as they are defined.
Plan plan_product(const Dispatch& dispatch, uint32_t workers);
void run_product(const Dispatch& dispatch, const Plan& plan, Items items, float* scratch);
// Computes some filters of neighbouring pixels in one row, for a convolution of one group.
void convolve_pixels(const Dispatch& dispatch, Items pixels, Items filters, float* scratch);

// The plan has `uses_winograd` only if the convolution allows that, and would be faster.
Plan plan_winograd(const Dispatch& dispatch, uint32_t workers);
void run_winograd(const Dispatch& dispatch, const Plan& plan, Items items, float* scratch);

// Depthwise convolutions, and pooling.
Plan plan_windows(const Dispatch& dispatch, uint32_t workers);
void run_windows(const Dispatch& dispatch, Items pixels);

Plan plan_attention(const Dispatch& dispatch, uint32_t workers);
void run_attention(const Dispatch& dispatch, const Plan& plan, Items items, float* scratch);

Plan plan_rows(const Dispatch& dispatch, uint32_t workers);
void run_softmax(const Dispatch& dispatch, Items rows);
void run_normalization(const Dispatch& dispatch, Items rows);

}  // namespace halyard::local_task::operations
