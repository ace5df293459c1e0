// 3 x 3 convolutions by Winograd's F(4 x 4, 3 x 3), which takes 36 multiplications for a patch of
// 16 outputs where the definition takes 144. Weights are transformed as they are used, so they take
// no more memory or bandwidth than for any other convolution.
#include <bitset>

#include "kernels.hpp"
#include "tile.hpp"
#include "winograd_transforms.hpp"

namespace halyard::local_task::operations {
namespace {

using namespace winograd;

constexpr size_t most_patches = 60;
constexpr size_t channel_block = 64;

// A point's plane has an extra line, which keeps the 36 of them out of each other's sets in the
// cache.
constexpr size_t weight_plane = channel_block * tile_columns + panel_width;
constexpr size_t input_plane = most_patches * channel_block + panel_width;
constexpr size_t sum_plane = most_patches * tile_columns + panel_width;
static_assert(points * points * (weight_plane + input_plane + sum_plane) <= scratch_floats);

// Few patches do not repay storing the transformed weights. They are then taken in groups of this
// many, each of which transforms the weights again in registers.
constexpr size_t patch_group = vector_registers / 8;
constexpr size_t most_grouped_patches = 2 * patch_group;

// One group of patches, one vector of filters and one row of points, over a block of channels.
template <class T>
struct GroupProduct {
  const T* weights;
  size_t tap;  // between the weights of neighbouring taps
  const float* inputs;
  size_t depth;
  float* sums;
  bool continues;   // whether the sums hold earlier channels
  uintptr_t ahead;  // three taps to prefetch, at half the rate
};

template <bool is_outer, class T>
HWY_NOINLINE void multiply_group(const GroupProduct<T>& product, size_t i) {
  Vector sums[points][patch_group];
  UNROLLED for (auto& of_point : sums) {
    UNROLLED for (Vector& sum : of_point) { sum = zero(); }
  }
  const size_t tap = product.tap;
  const float x = abscissas[i];
  const T* weights = product.weights + (i == points - 1 ? 6 * tap : 0);
  const float* inputs = product.inputs + i * points * input_plane;
  uintptr_t ahead = product.ahead;
  for (size_t left = product.depth; left > 0; --left, ++inputs, weights += panel_width) {
    const auto down_column = [&](size_t j) INLINED {
      const T* top = weights + j * tap;
      prefetch(ahead + j * tap * sizeof(T));
      return is_outer
                 ? load(top)
                 : add_times(load(top), x, add_times(load(top + 3 * tap), x, load(top + 6 * tap)));
    };
    transform_weights(down_column, [&](size_t j, Vector weight) INLINED {
      UNROLLED for (size_t patch = 0; patch < patch_group; ++patch) {
        sums[j][patch] =
            add_times(sums[j][patch], inputs[j * input_plane + patch * channel_block], weight);
      }
    });
    ahead += panel_width * sizeof(T) / 2;
  }
  UNROLLED for (size_t j = 0; j < points; ++j) {
    const float scale = scale_of(i, j);
    UNROLLED for (size_t patch = 0; patch < patch_group; ++patch) {
      float* sum = product.sums + (i * points + j) * sum_plane + patch * tile_columns;
      store(add_times(product.continues ? load(sum) : zero(), scale, sums[j][patch]), sum);
    }
  }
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
        weights_(scratch),
        inputs_(weights_ + points * points * weight_plane),
        sums_(inputs_ + points * points * input_plane) {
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
      with_elements(stored_.from(channel, 0).data, stored_.type, [&](const auto* data) {
        if (patches_ <= most_grouped_patches) {
          multiply_groups(data, channel, depth);
        } else {
          transform_filters(data, depth);
          multiply_points(channel, depth);
        }
      });
    }
    write_result();
  }

 private:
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
    for_each_vector(depth, [&](size_t at, auto part) INLINED {
      Vector half[points][points];
      for (size_t i = 0; i < points; ++i) {
        transform_inputs([&](size_t j) INLINED { return part.load(pixels[i][j] + at); },
                         [&](size_t j, Vector v) INLINED { half[j][i] = v; });
      }
      for (size_t j = 0; j < points; ++j) {
        transform_inputs([&](size_t i) INLINED { return half[j][i]; },
                         [&](size_t i, Vector v)
                             INLINED { store(v, to + (i * points + j) * input_plane + at); });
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

  // The last group's spare patches compute on whatever the scratch holds, and are not used.
  template <class T>
  void multiply_groups(const T* data, size_t channel, size_t depth) const {
    const size_t tap = channels_ * panel_width;
    for (size_t filter = 0; filter < width_; filter += lanes) {
      const size_t panel = filter / panel_width;
      // The next panel, or else the first one's next channels.
      const size_t next = (panel + 1) * panel_width < width_ ? (panel + 1) * stored_.panel_stride
                                                             : depth * panel_width;
      for (size_t patch = 0; patch < patches_; patch += patch_group) {
        for (size_t i = 0; i < points; ++i) {
          const size_t ahead = next + i / 2 * 3 * tap + i % 2 * depth * panel_width / 2;
          const GroupProduct<T> product = {
              data + panel * stored_.panel_stride + filter % panel_width,
              tap,
              inputs_ + patch * channel_block,
              depth,
              sums_ + patch * tile_columns + filter,
              channel > 0,
              reinterpret_cast<uintptr_t>(data) + ahead * sizeof(T)};
          (i == 0 || i == points - 1 ? multiply_group<true, T> : multiply_group<false, T>)(product,
                                                                                           i);
        }
      }
    }
  }

  // The products of each four points fetch one of the nine taps of the next channels.
  void multiply_points(size_t channel, size_t depth) const {
    for (size_t tap = 0; tap < 9; ++tap) {
      Lookahead lookahead = lookahead_to(tap, channel + depth, depth);
      for (size_t point = 4 * tap; point < 4 * tap + 4; ++point) {
        multiply_point(point, channel, depth, lookahead);
      }
    }
  }

  Lookahead lookahead_to(size_t tap, size_t channel, size_t depth) const {
    if (channel == channels_) {
      return {};
    }
    return {stored_.from(tap * channels_ + channel, 0),
            std::min(channel_block, channels_ - channel), width_,
            4 * divide_up(patches_, tile_rows) * tiles_across(width_), depth};
  }

  void multiply_point(size_t point, size_t channel, size_t depth, Lookahead& lookahead) const {
    const RowTiles tiles(patches_);
    const Matrix weights = Matrix::in_panels(weights_ + point * weight_plane, HY_TYPE_F32, depth);
    float* const sums = sums_ + point * sum_plane;
    const Ending ending = {.result = sums,
                           .result_stride = tile_columns,
                           .residual = channel > 0 ? sums : nullptr,
                           .residual_stride = tile_columns,
                           .scale = scale_of(point / points, point % points)};
    const float* input = inputs_ + point * input_plane;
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
    Vector check = zero();  // x * 0 is 0 only if x is finite
    for (size_t at = 0; at < width_; at += lanes) {
      Vector half[outputs][points];
      UNROLLED for (size_t j = 0; j < points; ++j) {
        transform_sums([&](size_t i)
                           INLINED { return load(sums + (i * points + j) * sum_plane + at); },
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
      spoiled[index] = !transform_back(sums_ + index * tile_columns, values);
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
  float* weights_;  // [36][panels][depth][panel_width]
  float* inputs_;   // [36][patches][channel_block]
  float* sums_;     // [36][patches][tile_columns]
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
    const size_t count = divide_up(patches, row_parts);
    const size_t products = count <= most_grouped_patches
                                ? divide_up(count, patch_group) * (36 * patch_group + 100)
                                : 36 * count + 300;
    return channels * filters * static_cast<double>(products) +
           static_cast<double>(count) * (200 * channels + 400 * filters) + 4000 * lanes;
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
