// Depthwise convolutions and pooling, which slide a window over each channel by itself.
#include "ending.hpp"
#include "functions.hpp"
#include "kernels.hpp"

namespace halyard::local_task::operations {
namespace {

// One row of the result. The strides count floats, and taps in the padding are left out.
struct WindowRow {
  size_t channels;
  size_t taps_down;
  size_t input_down;
  size_t input_across;
  size_t input_pixel;  // between the windows of neighbouring results
  size_t weight_down;
  size_t result_pixel;
  const float* bias;
  float lowest;
  float highest;
};

// Neighbouring pixels of a row, whose windows have the same taps.
struct WindowPixels {
  const float* input;   // at the first tap of the first pixel
  const float* weight;  // at that tap
  size_t taps_across;
  float* result;
};

HWY_INLINE Vector larger_or_nan(Vector largest, Vector value) {
  return hn::IfThenElse(hn::Or(hn::Gt(value, largest), hn::IsNaN(value)), value, largest);
}

template <bool is_pool, size_t count, size_t vectors, class Lanes>
HWY_INLINE void slide_vectors(const WindowRow& row, const WindowPixels& pixels, size_t channel,
                              Lanes part) {
  Vector sums[count][vectors];
  UNROLLED for (size_t v = 0; v < vectors; ++v) {
    const Vector start = is_pool    ? splat(-infinity)
                         : row.bias ? part.load(row.bias + channel + v * lanes)
                                    : zero();
    UNROLLED for (size_t pixel = 0; pixel < count; ++pixel) { sums[pixel][v] = start; }
  }
  for (size_t i = 0; i < row.taps_down; ++i) {
    size_t input = i * row.input_down + channel;
    size_t weight = i * row.weight_down + channel;
    for (size_t j = 0; j < pixels.taps_across;
         ++j, input += row.input_across, weight += row.channels) {
      UNROLLED for (size_t v = 0; v < vectors; ++v) {
        const Vector factor = is_pool ? zero() : part.load(pixels.weight + weight + v * lanes);
        UNROLLED for (size_t pixel = 0; pixel < count; ++pixel) {
          const Vector value =
              part.load(pixels.input + input + pixel * row.input_pixel + v * lanes);
          Vector& sum = sums[pixel][v];
          sum = is_pool ? larger_or_nan(sum, value) : hn::MulAdd(value, factor, sum);
        }
      }
    }
  }
  UNROLLED for (size_t pixel = 0; pixel < count; ++pixel) {
    UNROLLED for (size_t v = 0; v < vectors; ++v) {
      const Vector sum = sums[pixel][v];
      part.store(is_pool ? sum : clamp(sum, splat(row.lowest), splat(row.highest)),
                 pixels.result + pixel * row.result_pixel + channel + v * lanes);
    }
  }
}

// Takes at least `group` pixels, that many at a time. The last group may repeat some.
template <bool is_pool, size_t group, size_t vectors>
HWY_NOINLINE void slide(const WindowRow& __restrict row, const WindowPixels& first, size_t count) {
  for (size_t next = 0; next < count; next += group) {
    const size_t x = std::min(next, count - group);
    const WindowPixels pixels = {first.input + (first.taps_across > 0 ? x * row.input_pixel : 0),
                                 first.weight, first.taps_across,
                                 first.result + x * row.result_pixel};
    size_t channel = 0;
    for (; channel + vectors * lanes <= row.channels; channel += vectors * lanes) {
      slide_vectors<is_pool, group, vectors>(row, pixels, channel, Whole());
    }
    for_each_vector(row.channels - channel, [&](size_t at, auto part) INLINED {
      slide_vectors<is_pool, group, 1>(row, pixels, channel + at, part);
    });
  }
}

// Neighbouring pixels of a row, in a convolution with no dilation across.
struct Span {
  const float* input;
  size_t corner;  // the index of the first pixel's first column, which may lie in the padding
  const float* weight;
  size_t first;  // the columns from there that are inside the input
  size_t end;
  size_t pixels;
  float* result;
};

constexpr size_t span_pixels = 8;

// With a known width and stride, each input is loaded once for all the windows that have it.
template <size_t taps, size_t stride>
HWY_NOINLINE void convolve_span(const WindowRow& __restrict row, const Span& __restrict span) {
  constexpr size_t columns = (span_pixels - 1) * stride + taps;
  const uint32_t inside = (1U << span.end) - (1U << span.first);
  for_each_vector(row.channels, [&](size_t channel, auto part) INLINED {
    Vector sums[span_pixels];
    const Vector bias = row.bias ? part.load(row.bias + channel) : zero();
    UNROLLED for (Vector& sum : sums) { sum = bias; }
    for (size_t i = 0; i < row.taps_down; ++i) {
      Vector factors[taps];
      UNROLLED for (size_t j = 0; j < taps; ++j) {
        factors[j] = part.load(span.weight + (i * taps + j) * row.channels + channel);
      }
      size_t index = span.corner + i * row.input_down + channel;
      UNROLLED for (size_t column = 0; column < columns; ++column) {
        if (inside >> column & 1) [[likely]] {
          const Vector value = part.load(span.input + index);
          UNROLLED for (size_t pixel = 0; pixel < span_pixels; ++pixel) {
            if (const size_t j = column - pixel * stride; j < taps) {
              sums[pixel] = hn::MulAdd(value, factors[j], sums[pixel]);
            }
          }
        }
        index += row.input_across;
      }
    }
    UNROLLED for (size_t pixel = 0; pixel < span_pixels; ++pixel) {
      if (pixel < span.pixels) [[likely]] {
        part.store(clamp(sums[pixel], splat(row.lowest), splat(row.highest)),
                   span.result + pixel * row.result_pixel + channel);
      }
    }
  });
}

using SpanFunction = void (*)(const WindowRow&, const Span&);

// Returns null for a window that has none.
SpanFunction span_function(const hy_operation& operation) {
  if (is_portable || operation.kind != HY_OPERATION_CONVOLUTION || operation.dilation[1] != 1 ||
      operation.stride[1] > 2) {
    return nullptr;
  }
  const bool is_dense = operation.stride[1] == 1;
  switch (operation.window[1]) {
    case 3:
      return is_dense ? convolve_span<3, 1> : convolve_span<3, 2>;
    case 5:
      return is_dense ? convolve_span<5, 1> : convolve_span<5, 2>;
    case 7:
      return is_dense ? convolve_span<7, 1> : nullptr;
    default:
      return nullptr;
  }
}

// Computes the pixels from `start` up to the column `end`.
void convolve_spans(const Dispatch& dispatch, SpanFunction function, const WindowRow& row,
                    const Window& down, const Position& start, size_t end, float* result) {
  const hy_operation& operation = dispatch.operation;
  const Operand input(dispatch, HY_OPERAND_INPUT);
  const float* weight = Operand(dispatch, HY_OPERAND_WEIGHT).row({}) + down.first * row.weight_down;
  const size_t y = down.start + down.first * operation.dilation[0];
  const size_t padding = operation.padding[1];
  const size_t limit = padding + dispatch.call.input[2];
  const size_t stride = operation.stride[1];
  const size_t origin = input.index_of({start[0], y, 0 - padding});
  for (size_t x = start[2]; x < end; x += span_pixels) {
    const size_t pixels = std::min(span_pixels, end - x);
    const size_t from = x * stride;  // in the padded input
    const size_t to = from + (pixels - 1) * stride + operation.window[1];
    function(row, {input.row({}), origin + from * row.input_across, weight,
                   std::clamp(padding, from, to) - from, std::clamp(limit, from, to) - from, pixels,
                   result + (x - start[2]) * row.result_pixel});
  }
}

template <bool is_pool>
void slide_over(const Dispatch& dispatch, Items range) {
  constexpr size_t group = 4;  // pixels that share each load of a weight
  const hy_operation& operation = dispatch.operation;
  const uint32_t* extents = dispatch.call.result;
  const Operand input(dispatch, HY_OPERAND_INPUT);
  const Operand weight(dispatch, HY_OPERAND_WEIGHT);
  const Endings endings(dispatch);
  const size_t channels = extents[3];
  const size_t taps = operation.window[1];
  const SpanFunction by_spans = span_function(operation);
  const size_t whole_end = end_of_whole_windows(dispatch);
  for (size_t first = range.first; first < range.end;) {
    const Position start = position_of(first, extents);
    const size_t end = std::min<size_t>(extents[2], start[2] + (range.end - first));
    const Window down(dispatch, 0, start[1]);
    Ending ending = endings.at(start);
    const bool clamps = ending.activation == HY_ACTIVATION_CLAMP && !ending.residual;
    const WindowRow row = {.channels = channels,
                           .taps_down = down.end - down.first,
                           .input_down = input.strides[1] * operation.dilation[0],
                           .input_across = input.strides[2] * operation.dilation[1],
                           .input_pixel = input.strides[2] * operation.stride[1],
                           .weight_down = taps * channels,
                           .result_pixel = ending.result_stride,
                           .bias = ending.bias,
                           .lowest = clamps ? ending.lowest : -infinity,
                           .highest = clamps ? ending.highest : infinity};
    const auto pixels_at = [&](size_t x, const Window& across) {
      WindowPixels pixels = {.result = ending.result + (x - start[2]) * row.result_pixel};
      if (row.taps_down > 0 && across.first < across.end) {
        pixels.input = input.row({start[0], down.start + down.first * operation.dilation[0],
                                  across.start + across.first * operation.dilation[1]});
        pixels.weight =
            is_pool ? nullptr : weight.row({}) + (down.first * taps + across.first) * channels;
        pixels.taps_across = across.end - across.first;
      }
      return pixels;
    };
    const size_t inside_end = std::min(end, whole_end);
    if (by_spans) {
      convolve_spans(dispatch, by_spans, row, down, start, end, ending.result);
    }
    for (size_t x = start[2]; x < end && !by_spans;) {
      const Window across(dispatch, 1, x);
      const bool is_inside = across.first == 0 && x + group <= inside_end;
      const size_t count = is_inside ? inside_end - x : 1;
      (is_inside ? slide<is_pool, group, 2> : slide<is_pool, 1, 4>)(row, pixels_at(x, across),
                                                                    count);
      x += count;
    }
    if (ending.gate || ending.residual || (ending.activation != HY_ACTIVATION_NONE && !clamps)) {
      ending.bias = nullptr;
      finish(ending, ending.result, ending.result_stride, end - start[2], channels);
    }
    first += end - start[2];
  }
}

}  // namespace

Plan plan_windows(const Dispatch& dispatch, uint32_t workers) {
  const size_t pixels = row_count(dispatch.call.result);
  const double taps =
      static_cast<double>(dispatch.operation.window[0]) * dispatch.operation.window[1];
  const double work =
      static_cast<double>(pixels * round_up(dispatch.call.result[3], lanes)) * (2 * taps + 8);
  return {pixels, std::min(pixels, workgroups_for(work, workers))};
}

void run_windows(const Dispatch& dispatch, Items pixels) {
  (dispatch.operation.kind == HY_OPERATION_MAX_POOL ? slide_over<true>
                                                    : slide_over<false>)(dispatch, pixels);
}

}  // namespace halyard::local_task::operations
