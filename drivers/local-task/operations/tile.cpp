#include "tile.hpp"

#include <utility>

#include "dot_products.hpp"
#include "functions.hpp"

namespace halyard::local_task::operations {
namespace {

constexpr size_t panel_vectors = panel_width / lanes;
constexpr size_t most_panels = tile_columns / panel_width;
constexpr size_t cache_line = 64;

// How many panels a tile can span. It keeps its sums in registers, and a row of weights too if it
// uses them more than once.
constexpr size_t panels_for(size_t rows) {
  const size_t per_panel = (rows + (rows > 1)) * panel_vectors;
  return std::clamp<size_t>((vector_registers - 2) / per_panel, 1, most_panels);
}

constexpr size_t streams_per_tile = panels_for(tile_rows);

// By height, which saves a division for each tile.
constexpr auto widest_tiles = [] {
  std::array<size_t, tile_rows + 1> panels = {};
  for (size_t height = 1; height <= tile_rows; ++height) {
    panels[height] = panels_for(height);
  }
  return panels;
}();

// Multiplies by the panels from `column` on. With `values`, it stores the bare sums there, in rows
// of tile_columns. Otherwise it applies the ending, which has no gate, and no activation but a
// clamp.
template <class T, size_t height, size_t panels>
void multiply_tile(const Rows& rows, const Matrix& matrix, size_t column, const Ending& ending,
                   float* values, Lookahead::Share ahead) {
  constexpr size_t width = panels * panel_vectors;
  Vector sums[height][width];
  const auto for_each_sum = [&](const auto& visit) INLINED {
    UNROLLED for (size_t row = 0; row < height; ++row) {
      UNROLLED for (size_t i = 0; i < width; ++i) { visit(sums[row][i], row, i * lanes); }
    }
  };
  for_each_sum([](Vector& sum, size_t, size_t) INLINED { sum = zero(); });

  const T* weights =
      static_cast<const T*>(matrix.data) + column / panel_width * matrix.panel_stride;
  const size_t row_stride = matrix.row_stride;
  const size_t panel_stride = matrix.panel_stride;
  const size_t step = rows.step;
  const size_t depth = rows.depth;
  const auto add_products = [&](auto looks_ahead) INLINED {
    for (size_t segment = 0; segment < rows.segments && depth > 0; ++segment) {
      const float* inputs[height];
      UNROLLED for (size_t row = 0; row < height; ++row) {
        inputs[row] = rows.starts[segment * tile_rows + row];
      }
      for (size_t left = depth, at = 0; left > 0; --left, at += step) {
        Vector factors[width];
        UNROLLED for (size_t i = 0; i < width; ++i) {
          factors[i] = load(weights + i / panel_vectors * panel_stride + i % panel_vectors * lanes);
        }
        UNROLLED for (size_t panel = 0; panel < panels; ++panel) {
          if constexpr (height <= 4) {
            prefetch_stream(weights + panel * panel_stride);
          }
          if constexpr (looks_ahead) {
            prefetch(ahead.address + panel * ahead.stride);
          }
        }
        UNROLLED for (size_t row = 0; row < height; ++row) {
          const Vector input = splat(inputs[row][at]);
          UNROLLED for (size_t i = 0; i < width; ++i) {
            sums[row][i] = hn::MulAdd(input, factors[i], sums[row][i]);
          }
        }
        ahead.address += ahead.step;
        weights += row_stride;
      }
    }
  };
  // Asking slows the loop a little, so the tiles that usually do so have a second one that does
  // not.
  if (height > 2 && panels == panels_for(height) && ahead.address != 0) {
    add_products(std::true_type());
  } else {
    add_products(std::false_type());
  }

  float* result = values;
  size_t stride = tile_columns;
  if (!values) {
    const Ending own = ending.from(rows.first, column);
    result = own.result;
    stride = own.result_stride;
    if (own.scale != 1) {
      for_each_sum([&](Vector& sum, size_t, size_t)
                       INLINED { sum = hn::Mul(sum, splat(own.scale)); });
    }
    if (own.bias) {
      for_each_sum([&](Vector& sum, size_t, size_t at)
                       INLINED { sum = hn::Add(sum, load(own.bias + at)); });
    }
    if (own.residual) {
      for_each_sum([&](Vector& sum, size_t row, size_t at) INLINED {
        sum = hn::Add(sum, load(own.residual + row * own.residual_stride + at));
      });
    }
    if (own.activation == HY_ACTIVATION_CLAMP) {
      for_each_sum([&](Vector& sum, size_t, size_t)
                       INLINED { sum = clamp(sum, splat(own.lowest), splat(own.highest)); });
    }
  }
  for_each_sum([&](Vector& sum, size_t row, size_t at)
                   INLINED { store(sum, result + row * stride + at); });
}

using TileFunction = void (*)(const Rows&, const Matrix&, size_t, const Ending&, float*,
                              Lookahead::Share);
using TileTable = std::array<TileFunction, tile_rows * most_panels>;

template <class T, size_t... index>
constexpr TileTable tiles_for(std::index_sequence<index...> /*indices*/) {
  return {multiply_tile<T, index / most_panels + 1,
                        std::min(index % most_panels + 1, panels_for(index / most_panels + 1))>...};
}

template <class T>
constexpr TileTable tile_table = tiles_for<T>(std::make_index_sequence<tile_rows * most_panels>());

TileFunction tile_function(uint32_t type, size_t height, size_t panels) {
  const TileTable& table = type == HY_TYPE_F32   ? tile_table<float>
                           : type == HY_TYPE_F16 ? tile_table<F16>
                                                 : tile_table<Bf16>;
  return table[(height - 1) * most_panels + panels - 1];
}

void prefetch_block(const float* first, size_t stride, size_t rows, size_t columns) {
  for (size_t row = 0; row < rows; ++row) {
    for (size_t at = 0; at < columns; at += panel_width) {
      prefetch(reinterpret_cast<uintptr_t>(first + row * stride + at));
    }
  }
}

}  // namespace

Lookahead::Lookahead(const Matrix& next, size_t rows, size_t columns, size_t tiles, size_t depth)
    : stream_(reinterpret_cast<uintptr_t>(next.data)),
      streams_(divide_up(columns, panel_width)),
      stride_(next.panel_stride * hy_size_of_type(next.type)),
      length_(rows * panel_width * hy_size_of_type(next.type)) {
  const size_t steps = std::max<size_t>(tiles / divide_up(streams_, streams_per_tile) * depth, 1);
  step_ = std::clamp(divide_up(length_, steps), cache_line / 8, cache_line);
}

Lookahead::Share Lookahead::take(size_t depth) {
  if (streams_ == 0) {
    return {};
  }
  const Share share = {stream_ + offset_, streams_ > 1 ? stride_ : 0, step_};
  offset_ += depth * step_;
  if (offset_ >= length_) {
    offset_ = 0;
    stream_ += stride_ * streams_per_tile;
    streams_ -= std::min(streams_, streams_per_tile);
  }
  return share;
}

size_t tiles_across(size_t columns) {
  return divide_up(columns, panels_for(tile_rows) * panel_width);
}

bool is_read_in_place(const Matrix& matrix, size_t columns, size_t rows, size_t step) {
  if (matrix.is_padded) {
    return matrix.type == HY_TYPE_F32 || rows <= 8 * tile_rows;
  }
  if (matrix.column_stride == 1) {
    return columns % panel_width == 0 && rows <= 2 * tile_rows;
  }
  return matrix.row_stride == 1 && step == 1 && rows <= most_dot_rows;
}

void multiply(const Rows& rows, const Matrix& matrix, size_t columns, const Ending& ending,
              Lookahead& lookahead) {
  if (matrix.column_stride != 1) {
    multiply_by_columns(rows, matrix, columns, ending);
    return;
  }
  const size_t most = widest_tiles[rows.count];
  const bool ends_in_registers = !ending.gate && ending.activation <= HY_ACTIVATION_CLAMP;
  const size_t depth = rows.segments * rows.depth;
  for (size_t column = 0; column < columns;) {
    // The last two tiles share what is left, as a narrow tile is slow.
    const size_t left = divide_up(columns - column, panel_width);
    const size_t panels = left <= most ? left : std::min(most, (left + 1) / 2);
    const size_t count = std::min(columns - column, panels * panel_width);
    if (depth >= 128) {
      // A shallower tile would spend more on asking than it gains.
      const Ending own = ending.from(rows.first, column);
      prefetch_block(own.result, own.result_stride, rows.count, count);
      if (own.residual && own.residual != own.result) {
        prefetch_block(own.residual, own.residual_stride, rows.count, count);
      }
    }
    const TileFunction function = tile_function(matrix.type, rows.count, panels);
    if (ends_in_registers && count % panel_width == 0) {
      function(rows, matrix, column, ending, nullptr, lookahead.take(depth));
    } else {
      alignas(64) float values[tile_rows * tile_columns];
      function(rows, matrix, column, ending, values, lookahead.take(depth));
      finish(ending.from(rows.first, column), values, tile_columns, rows.count, count);
    }
    column += count;
  }
}

void multiply_once(const Rows& rows, const Matrix& matrix, size_t columns, const Ending& ending) {
  // Each tile takes one panel from each of several runs, which it thus reads as long streams.
  const size_t streams = widest_tiles[rows.count];
  const size_t run = matrix.is_padded && streams > 1 ? columns / panel_width / streams : 0;
  const TileFunction function = tile_function(matrix.type, rows.count, streams);
  Matrix spread = matrix;
  spread.panel_stride *= run;
  for (size_t panel = 0; panel < run; ++panel) {
    spread.data = matrix.from(0, panel * panel_width).data;
    alignas(64) float values[tile_rows * tile_columns];
    function(rows, spread, 0, ending, values, {});
    for (size_t stream = 0; stream < streams; ++stream) {
      finish(ending.from(rows.first, (stream * run + panel) * panel_width),
             values + stream * panel_width, tile_columns, rows.count, panel_width);
    }
  }
  if (const size_t done = run * streams * panel_width; done < columns) {
    Lookahead none;
    multiply(rows, matrix.from(0, done), columns - done, ending.from(0, done), none);
  }
}

}  // namespace halyard::local_task::operations
