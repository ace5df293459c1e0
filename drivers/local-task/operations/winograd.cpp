// 3 x 3 convolutions by Winograd's F(4 x 4, 3 x 3), which takes 36 multiplications for a patch of
// 16 outputs where the definition takes 144. Weights are transformed as they are used, so they take
// no more memory or bandwidth than for any other convolution.
#include <bitset>

#include "kernels.hpp"
#include "tile.hpp"

namespace halyard::local_task::operations {
namespace {

constexpr size_t outputs = 4;  // across a patch
constexpr size_t points = 6;   // across a patch of inputs, and its transform
constexpr size_t most_patches = 60;
constexpr size_t channel_block = 64;

// The polynomials are evaluated at 0, +-near, +-far and infinity. These points give half the error
// of the usual 1 and 2, and their powers are exact in f32.
constexpr float near = 0.6875F;
constexpr float far = 1.5F;
constexpr float near2 = near * near;
constexpr float far2 = far * far;
// Lagrange's denominators, which the transforms leave to the product's scale.
constexpr float near_divisor = 2 * near2 * (near2 - far2);
constexpr float far_divisor = 2 * far2 * (far2 - near2);
constexpr float divisors[points] = {near2 * far2, near_divisor, near_divisor,
                                    far_divisor,  far_divisor,  1};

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

// The patches that cover the result, as the extents of three axes.
std::array<uint32_t, 3> patch_extents(const hy_operation_call& call) {
  return {call.result[0], static_cast<uint32_t>(divide_up(call.result[1], outputs)),
          static_cast<uint32_t>(divide_up(call.result[2], outputs))};
}

// Computes up to tile_columns filters of some patches. For each of the 36 points, that is a product
// of [patches, channels] and [channels, filters].
class WinogradBlock {
 public:
  WinogradBlock(const Dispatch& dispatch, Items patches, Items filters, float* scratch)
      : dispatch_(dispatch),
        extents_(patch_extents(dispatch.call)),
        first_patch_(position_of(patches.first, extents_.data())),
        patches_(patches.end - patches.first),
        filters_(filters),
        width_(round_up(filters.end - filters.first, panel_width)),
        channels_(dispatch.call.input[3]),
        input_(dispatch, HY_OPERAND_INPUT),
        // The extra line keeps the 36 points out of each other's sets in the cache.
        input_plane_(patches_ * channel_block + panel_width),
        sum_plane_(patches_ * width_ + panel_width),
        weights_(scratch),
        inputs_(weights_ + points * points * weight_plane),
        sums_(inputs_ + points * points * input_plane_) {
    const Operand weight(dispatch, HY_OPERAND_WEIGHT);
    stored_ = Matrix::in_panels(weight.data, weight.type, 9 * channels_).from(0, filters.first);
  }

  void run() const {
    for (size_t channel = 0; channel < channels_; channel += channel_block) {
      const size_t depth = std::min(channel_block, channels_ - channel);
      Position patch = first_patch_;
      for (size_t index = 0; index < patches_; ++index, advance(patch, extents_.data())) {
        transform_patch(patch, channel, depth, inputs_ + index * channel_block);
      }
      with_elements(stored_.from(channel, 0).data, stored_.type,
                    [&](const auto* data) { transform_filters(data, depth); });
      for (size_t point = 0; point < points * points; ++point) {
        multiply_point(point, channel, depth);
      }
    }
    write_result();
  }

 private:
  static constexpr size_t weight_plane = channel_block * tile_columns + panel_width;
  static_assert(weight_plane + most_patches * (channel_block + tile_columns) + 2 * panel_width <=
                scratch_floats / (points * points));

  void transform_patch(const Position& patch, size_t channel, size_t depth, float* to) const {
    alignas(64) static constexpr float zeros[channel_block] = {};
    const float* pixels[points][points];
    for (size_t i = 0; i < points; ++i) {
      // In the padding before the input, these wrap around to large numbers.
      const size_t y = patch[1] * outputs + i - dispatch_.operation.padding[0];
      for (size_t j = 0; j < points; ++j) {
        const size_t x = patch[2] * outputs + j - dispatch_.operation.padding[1];
        const bool is_inside = y < dispatch_.call.input[1] && x < dispatch_.call.input[2];
        pixels[i][j] = is_inside ? input_.row({patch[0], y, x}) + channel : zeros;
      }
    }
    const size_t plane = input_plane_;
    for_each_vector(depth, [&](size_t at, auto part) INLINED {
      Vector half[points][points];
      for (size_t i = 0; i < points; ++i) {
        transform_inputs([&](size_t j) INLINED { return part.load(pixels[i][j] + at); },
                         [&](size_t j, Vector v) INLINED { half[j][i] = v; });
      }
      for (size_t j = 0; j < points; ++j) {
        transform_inputs([&](size_t i) INLINED { return half[j][i]; },
                         [&](size_t i, Vector v)
                             INLINED { store(v, to + (i * points + j) * plane + at); });
      }
    });
  }

  template <class T>
  void transform_filters(const T* data, size_t depth) const {
    const size_t tap = channels_ * panel_width;
    for (size_t panel = 0; panel < width_ / panel_width; ++panel) {
      const T* from = data + panel * stored_.panel_stride;
      float* to = weights_ + panel * depth * panel_width;
      for (size_t at = 0; at < depth * panel_width; at += lanes) {
        Vector half[points][3];
        UNROLLED for (size_t j = 0; j < 3; ++j) {
          transform_weights([&](size_t i) INLINED { return load(from + (i * 3 + j) * tap + at); },
                            [&](size_t i, Vector v) INLINED { half[i][j] = v; });
        }
        UNROLLED for (size_t i = 0; i < points; ++i) {
          transform_weights([&](size_t j) INLINED { return half[i][j]; },
                            [&](size_t j, Vector v)
                                INLINED { store(v, to + (i * points + j) * weight_plane + at); });
        }
      }
    }
  }

  void multiply_point(size_t point, size_t channel, size_t depth) const {
    const RowTiles tiles(patches_);
    // The next channels' weights are a stream for each of 9 taps and 4 panels, so one for each
    // point.
    Lookahead lookahead;
    if (const size_t next = channel + depth; next < channels_ && point / 9 * panel_width < width_) {
      lookahead = Lookahead(stored_.from(point % 9 * channels_ + next, point / 9 * panel_width),
                            std::min(channel_block, channels_ - next), panel_width,
                            tiles.count() * tiles_across(width_), depth);
    }
    const Matrix weights = Matrix::in_panels(weights_ + point * weight_plane, HY_TYPE_F32, depth);
    float* const sums = sums_ + point * sum_plane_;
    const Ending ending = {.result = sums,
                           .result_stride = width_,
                           .residual = channel > 0 ? sums : nullptr,
                           .residual_stride = width_,
                           .scale = 1 / (divisors[point / points] * divisors[point % points])};
    const float* input = inputs_ + point * input_plane_;
    for (size_t tile = 0; tile < tiles.count(); ++tile) {
      const float* starts[tile_rows];
      const size_t height = tiles.height(tile);
      for (size_t row = 0; row < height; ++row, input += channel_block) {
        starts[row] = input;
      }
      multiply({starts, tiles.first(tile), height, depth}, weights, width_, ending, lookahead);
    }
  }

  // Turns a patch's sums into [4][4][tile_columns] values. False if any is an infinity or a NaN.
  bool transform_back(const float* sums, float* values) const {
    const size_t plane = sum_plane_;
    Vector check = zero();  // x * 0 is 0 only if x is finite
    for (size_t at = 0; at < width_; at += lanes) {
      Vector half[outputs][points];
      UNROLLED for (size_t j = 0; j < points; ++j) {
        transform_sums([&](size_t i) INLINED { return load(sums + (i * points + j) * plane + at); },
                       [&](size_t y, Vector v) INLINED { half[y][j] = v; });
      }
      UNROLLED for (size_t y = 0; y < outputs; ++y) {
        Vector total = zero();
        transform_sums([&](size_t j) INLINED { return half[y][j]; },
                       [&](size_t x, Vector v) INLINED {
                         total = hn::Add(total, v);
                         store(v, values + (y * outputs + x) * tile_columns + at);
                       });
        check = add_times(check, 0, total);
      }
    }
    return sum_of_lanes(check) == 0;
  }

  // Calls visit(position, y, pixels) for each row of a patch that lies inside the result.
  template <class Visit>
  void for_each_row(const Position& patch, const Visit& visit) const {
    const uint32_t* extents = dispatch_.call.result;
    const size_t left = patch[2] * outputs;
    for (size_t y = 0; y < outputs && patch[1] * outputs + y < extents[1]; ++y) {
      visit(Position{patch[0], patch[1] * outputs + y, left}, y,
            std::min(outputs, extents[2] - left));
    }
  }

  // The transforms would spread an infinity or a NaN over its whole patch. So such a patch is
  // computed again by the definition, at the end, when the scratch is free.
  void write_result() const {
    const Endings endings(dispatch_);
    std::bitset<most_patches> spoiled;
    Position patch = first_patch_;
    for (size_t index = 0; index < patches_; ++index, advance(patch, extents_.data())) {
      alignas(64) float values[outputs * outputs * tile_columns];
      spoiled[index] = !transform_back(sums_ + index * width_, values);
      for_each_row(patch, [&](const Position& position, size_t y, size_t pixels) {
        finish(endings.at(position).from(0, filters_.first), values + y * outputs * tile_columns,
               tile_columns, pixels, filters_.end - filters_.first);
      });
    }
    patch = first_patch_;
    for (; spoiled.any(); spoiled >>= 1, advance(patch, extents_.data())) {
      if (spoiled[0]) {
        for_each_row(patch, [&](const Position& position, size_t /*y*/, size_t pixels) {
          const uint32_t* extents = dispatch_.call.result;
          const size_t first = (position[0] * extents[1] + position[1]) * extents[2] + position[2];
          convolve_pixels(dispatch_, {first, first + pixels}, filters_, weights_);
        });
      }
    }
  }

  const Dispatch& dispatch_;
  std::array<uint32_t, 3> extents_;
  Position first_patch_;
  size_t patches_;
  Items filters_;
  size_t width_;  // the filters, in whole panels
  size_t channels_;
  Operand input_;
  Matrix stored_;
  size_t input_plane_;
  size_t sum_plane_;
  float* weights_;  // [36][panels][depth][panel_width]
  float* inputs_;   // [36][patches][channel_block]
  float* sums_;     // [36][patches][width]
};

}  // namespace

Plan plan_winograd(const Dispatch& dispatch, uint32_t workers) {
  const hy_operation& operation = dispatch.operation;
  const hy_operation_call& call = dispatch.call;
  const auto both_are = [](const uint32_t* pair, uint32_t value) {
    return pair[0] == value && pair[1] == value;
  };
  if (!both_are(operation.window, 3) || !both_are(operation.stride, 1) ||
      !both_are(operation.dilation, 1) || operation.groups != 1 ||
      operation.operands[HY_OPERAND_WEIGHT].layout != HY_LAYOUT_PANELS) {
    return {};
  }
  const size_t patches = row_count(patch_extents(call).data());
  const size_t panels = divide_up(call.result[3], panel_width);
  const size_t column_parts = divide_up(panels * panel_width, tile_columns);
  const auto channels = static_cast<double>(call.input[3]);
  const auto filters = static_cast<double>(divide_up(panels, column_parts) * panel_width);
  // In multiply-adds: the products, and the transforms of the weights, the inputs and the sums.
  const auto work_of = [&](size_t row_parts) {
    const auto rows = static_cast<double>(divide_up(patches, row_parts));
    return channels * filters * (36 * rows + 300) + rows * (200 * channels + 400 * filters) +
           4000 * lanes;
  };

  // The fewest parts that fit the scratch, or more if that keeps more workers busy.
  const size_t fewest = divide_up(patches, most_patches);
  const size_t threads = std::max(workers, 1U);
  const auto time_of = [&](size_t row_parts) {
    return static_cast<double>(divide_up(row_parts * column_parts, threads)) * work_of(row_parts);
  };
  size_t best = fewest;
  for (size_t row_parts = fewest + 1; row_parts < std::min(fewest + threads, patches + 1);
       ++row_parts) {
    best = time_of(row_parts) < time_of(best) ? row_parts : best;
  }

  const double direct =
      9 * channels * static_cast<double>(row_count(call.result) * panels * panel_width);
  if (time_of(best) >= 0.9 * direct / static_cast<double>(threads) || best > UINT32_MAX) {
    return {};
  }
  const size_t items = best * column_parts;
  return {items, items, static_cast<uint32_t>(best), static_cast<uint32_t>(column_parts), true};
}

void run_winograd(const Dispatch& dispatch, const Plan& plan, Items items, float* scratch) {
  const size_t patches = row_count(patch_extents(dispatch.call).data());
  const size_t filters = dispatch.call.result[3];
  for (size_t item = items.first; item < items.end; ++item) {
    const Items panels =
        share_of(divide_up(filters, panel_width), plan.column_parts, item % plan.column_parts);
    WinogradBlock(dispatch, share_of(patches, plan.row_parts, item / plan.column_parts),
                  {panels.first * panel_width, std::min(panels.end * panel_width, filters)},
                  scratch)
        .run();
  }
}

}  // namespace halyard::local_task::operations
