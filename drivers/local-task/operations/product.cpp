// Matrix multiplies and convolutions. A convolution is a product whose rows are its output pixels,
// and each row's segments point into the input, so nothing is unfolded into a buffer.
#include <cmath>

#include "kernels.hpp"
#include "tile.hpp"

namespace halyard::local_task::operations {
namespace {

constexpr size_t deepest_block = 4096;
constexpr size_t most_segments = 128;

// A dispatch as `batches` products of [rows, segments * depth] and [segments * depth, columns].
struct ProductShape {
  explicit ProductShape(const Dispatch& dispatch)
      : is_convolution(dispatch.operation.kind == HY_OPERATION_CONVOLUTION),
        groups(is_convolution ? dispatch.operation.groups : 1),
        channels(dispatch.call.input[3] / groups),
        columns(dispatch.call.result[3] / groups) {
    has_windows = is_convolution && !is_pointwise(dispatch);
    join_axes(dispatch);
    batches = row_count(dispatch.call.result) / rows * groups;
    if (has_windows) {
      // Few channels would make short segments, so a whole row of the window is one if it can be.
      const hy_operation& operation = dispatch.operation;
      const bool is_contiguous = operation.dilation[1] == 1 &&
                                 dispatch.call.views[HY_OPERAND_INPUT].strides[2] == channels;
      taps = is_contiguous && channels < 32 ? operation.window[1] : 1;
      segments = size_t{operation.window[0]} * operation.window[1] / taps;
    }
    depth = taps * channels;
  }

  // Whether each pixel of a convolution's result reads just the same pixel of the input.
  static bool is_pointwise(const Dispatch& dispatch) {
    const hy_operation& operation = dispatch.operation;
    const auto is_plain = [&](size_t axis) {
      return operation.window[axis] == 1 && operation.stride[axis] == 1 &&
             operation.padding[axis] == 0 &&
             dispatch.call.result[1 + axis] <= dispatch.call.input[1 + axis];
    };
    return is_plain(0) && is_plain(1);
  }

  // Takes as many axes for the rows as are evenly spaced in each operand, and share their weights.
  void join_axes(const Dispatch& dispatch) {
    const hy_operation_call& call = dispatch.call;
    const auto continues = [&](uint32_t role, size_t axis) {
      const uint32_t* strides = call.views[role].strides;
      return rows == 1 || dispatch.operation.operands[role].type == 0 ||
             strides[axis] == strides[row_axis] * rows;
    };
    const bool in_panels =
        dispatch.operation.operands[HY_OPERAND_WEIGHT].layout == HY_LAYOUT_PANELS;
    for (size_t axis = 3; axis-- > 0;) {
      if (call.result[axis] == 1) {
        continue;
      }
      const bool shares_weights = is_convolution || axis == 2 ||
                                  (!in_panels && call.views[HY_OPERAND_WEIGHT].strides[axis] == 0);
      if (!shares_weights || !(has_windows || continues(HY_OPERAND_INPUT, axis)) ||
          !continues(HY_OPERAND_RESULT, axis) || !continues(HY_OPERAND_RESIDUAL, axis) ||
          !continues(HY_OPERAND_GATE, axis)) {
        return;
      }
      row_axis = rows == 1 ? axis : row_axis;
      rows *= call.result[axis];
    }
  }

  bool is_convolution;
  bool has_windows;
  size_t groups;
  size_t channels;  // of one group
  size_t columns;
  size_t rows = 1;
  size_t row_axis = 2;  // whose stride is that of the rows
  size_t batches;
  size_t taps = 1;  // the pixels in a segment
  size_t segments = 1;
  size_t depth;
};

// A block of the depth: either some whole segments, or a part of one.
struct DepthBlock {
  size_t first_segment;
  size_t segments;
  size_t offset;
  size_t depth;
};

class DepthBlocks {
 public:
  DepthBlocks(const ProductShape& shape, size_t limit)
      : segments_(shape.depth > 0 ? shape.segments : 1),
        depth_(shape.depth),
        parts_(std::max<size_t>(divide_up(depth_, limit), 1)),
        runs_(divide_up(
            segments_, std::clamp<size_t>(limit / std::max<size_t>(depth_, 1), 1, most_segments))) {
  }

  size_t count() const { return runs_ * parts_; }
  DepthBlock operator[](size_t index) const {
    const Items run = share_of(segments_, runs_, index / parts_);
    const Items part = share_of(depth_, parts_, index % parts_);
    return {run.first, run.end - run.first, part.first, part.end - part.first};
  }

 private:
  size_t segments_;
  size_t depth_;
  size_t parts_;
  size_t runs_;
};

// Points the rows of a convolution's tiles at the pixels under their windows.
class PixelRows {
 public:
  // `edges` takes the segments that are partly in the padding.
  PixelRows(const Dispatch& dispatch, const ProductShape& shape, const Operand& input, size_t group,
            const DepthBlock& block, const Position& first, float* edges)
      : dispatch_(dispatch),
        shape_(shape),
        input_(input),
        block_(block),
        edges_(edges),
        pixel_(first) {
    const hy_operation& operation = dispatch.operation;
    const size_t across = operation.window[1] / shape.taps;
    size_t i = block.first_segment / across;
    size_t j = block.first_segment % across;
    for (size_t segment = 0; segment < block.segments; ++segment) {
      taps_[segment] = {i, j,
                        input.index_of({0, i * operation.dilation[0], j * operation.dilation[1]}) +
                            group * shape.channels + block.offset};
      if (++j == across) {
        j = 0;
        ++i;
      }
    }
  }

  // Sets the starts of the next `count` rows.
  void point(size_t count, const float** starts) {
    const float* const data = input_.row({});
    const size_t step = input_.strides[2] * dispatch_.operation.stride[1];
    for (size_t row = 0; row < count; ++row, advance(pixel_, dispatch_.call.result)) {
      if (inside_ == 0 && point_at_edge(row, starts)) {
        continue;
      }
      for (size_t segment = 0; segment < block_.segments; ++segment) {
        starts[segment * tile_rows + row] = data + (corner_ + taps_[segment].index);
      }
      corner_ += step;
      --inside_;
    }
  }

 private:
  struct Tap {
    size_t i;
    size_t j;
    size_t index;  // from the window's corner
  };

  // Points a row at the next pixel if its window reaches the padding. Otherwise it starts a run of
  // pixels that are inside, and returns false.
  bool point_at_edge(size_t row, const float** starts) {
    const Window down(dispatch_, 0, pixel_[1]);
    const Window across(dispatch_, 1, pixel_[2]);
    corner_ = input_.index_of({pixel_[0], down.start, across.start});
    const uint32_t* window = dispatch_.operation.window;
    if (down.end - down.first == window[0] && across.end - across.first == window[1]) {
      inside_ = end_of_whole_windows(dispatch_) - pixel_[2];
      return false;
    }
    for (size_t segment = 0; segment < block_.segments; ++segment) {
      const size_t slot = segment * tile_rows + row;
      starts[slot] = segment_at_edge(taps_[segment], down, across, edges_ + slot * block_.depth);
    }
    return true;
  }

  const float* segment_at_edge(const Tap& tap, const Window& down, const Window& across,
                               float* copy) const {
    alignas(64) static constexpr float zeros[deepest_block] = {};
    // Where a column of the window starts in this block of the segment.
    const auto place = [&](size_t column) {
      const size_t element =
          (std::clamp(column, tap.j, tap.j + shape_.taps) - tap.j) * shape_.channels;
      return std::clamp(element, block_.offset, block_.offset + block_.depth) - block_.offset;
    };
    const size_t first = place(across.first);
    const size_t end = place(across.end);
    if (tap.i < down.first || tap.i >= down.end || first == end) {
      return zeros;
    }
    const float* inside = input_.row({}) + (corner_ + tap.index + first);
    if (end - first == block_.depth) {
      return inside;
    }
    std::fill_n(copy, block_.depth, 0.0F);
    std::copy_n(inside, end - first, copy + first);
    return copy;
  }

  const Dispatch& dispatch_;
  const ProductShape& shape_;
  const Operand& input_;
  const DepthBlock& block_;
  float* edges_;
  Position pixel_;     // the next one
  size_t inside_ = 0;  // how many pixels from it on are known to have no tap in the padding
  size_t corner_ = 0;  // the index of its window's first tap
  Tap taps_[most_segments];
};

class Product {
 public:
  Product(const Dispatch& dispatch, float* scratch)
      : dispatch_(dispatch),
        shape_(dispatch),
        input_(dispatch, HY_OPERAND_INPUT),
        weight_(dispatch, HY_OPERAND_WEIGHT),
        endings_(dispatch),
        edges_(scratch),
        panels_(scratch + tile_rows * deepest_block) {}

  const ProductShape& shape() const { return shape_; }

  // Computes some columns of one group, for rows of one batch. Rows count from the first batch's.
  void run(size_t group, Items rows, Items columns) const {
    // A block of the input stays in the cache while the blocks of weights pass by.
    const size_t count = rows.end - rows.first;
    const size_t row_floats = std::clamp<size_t>(shape_.segments * shape_.depth, 1, depth_limit());
    const size_t parts = divide_up(count, cache_floats() * 3 / 8 / row_floats);
    for (size_t part = 0; part < parts; ++part) {
      const Items some = share_of(count, parts, part);
      run_rows(group, position_of(rows.first + some.first, dispatch_.call.result),
               some.end - some.first, columns);
    }
  }

 private:
  // A block of weights has about this size, but may have twice as much to save a pass over the
  // result.
  static size_t block_floats() { return cache_floats() / 8; }
  static size_t depth_limit() { return 2 * block_floats() / tile_columns; }

  Matrix weights_of(const Position& position, size_t group) const {
    const size_t depth = shape_.segments * shape_.depth;
    if (dispatch_.operation.operands[HY_OPERAND_WEIGHT].layout == HY_LAYOUT_PANELS) {
      if (shape_.is_convolution) {
        return Matrix::in_panels(weight_.data, weight_.type, depth)
            .from(0, group * round_up(shape_.columns, panel_width));
      }
      const uint32_t* extents = dispatch_.call.result;
      return Matrix::in_panels(weight_.data, weight_.type, depth * extents[0] * extents[1])
          .from((position[0] * extents[1] + position[1]) * depth, 0);
    }
    if (shape_.is_convolution) {
      return Matrix::strided(weight_.data, weight_.type, dispatch_.call.result[3], 1)
          .from(0, group * shape_.columns);
    }
    return Matrix::strided(weight_.address({position[0], position[1], 0}), weight_.type,
                           weight_.strides[2], shape_.columns > 1 ? weight_.strides[3] : 1);
  }

  void run_rows(size_t group, const Position& position, size_t rows, Items range) const {
    const size_t columns = range.end - range.first;
    const Matrix weights = weights_of(position, group).from(0, range.first);
    const Ending ending =
        endings_.at(position, shape_.row_axis).from(0, group * shape_.columns + range.first);

    // One tile reads each weight once, so its blocks only have to follow the order in memory.
    const bool is_one_pass =
        rows <= tile_rows && is_read_in_place(weights, panel_width, rows, step());
    const bool is_column_major = weights.is_padded || weights.column_stride != 1;
    size_t limit = depth_limit();
    if (is_one_pass && (is_column_major || columns > 2 * tile_columns)) {
      limit = is_column_major ? deepest_block : 16;
    }
    const DepthBlocks blocks(shape_, limit);
    const auto weights_at = [&](const DepthBlock& block, size_t column) {
      return weights.from(block.first_segment * shape_.depth + block.offset, column);
    };

    DepthBlock block = blocks[0];
    const size_t deepest = std::max<size_t>(block.segments * block.depth, 1);
    const size_t width =
        is_one_pass && is_column_major
            ? columns
            : std::max<size_t>(block_floats() / deepest / tile_columns, 1) * tile_columns;
    const RowTiles tiles(rows);
    for (size_t index = 0; index < blocks.count(); ++index) {
      const bool is_last = index + 1 == blocks.count();
      const DepthBlock next_block = is_last ? block : blocks[index + 1];
      const size_t depth = block.segments * block.depth;
      const Ending part = ending.for_part(index == 0, is_last);
      for (size_t column = 0; column < columns; column += width) {
        const size_t count = std::min(width, columns - column);
        const size_t next_column = column + width < columns ? column + width : 0;
        Lookahead lookahead;
        if (weights.is_padded && tiles.count() > 1 && (next_column > 0 || !is_last)) {
          const DepthBlock& next = next_column > 0 ? block : next_block;
          lookahead = Lookahead(weights_at(next, next_column), next.segments * next.depth,
                                std::min(width, columns - next_column),
                                tiles.count() * tiles_across(count), depth);
        }
        const Matrix prepared =
            prepare(weights_at(block, column), depth, count, rows, step(), panels_);
        run_block(group, position, tiles, block, prepared, count, part.from(0, column), lookahead);
      }
      block = next_block;
    }
  }

  void run_block(size_t group, const Position& position, const RowTiles& tiles,
                 const DepthBlock& block, const Matrix& weights, size_t columns,
                 const Ending& ending, Lookahead& lookahead) const {
    const float* starts[most_segments * tile_rows];
    Rows rows = {starts, 0, 0, block.depth, step(), block.segments};
    const auto for_each_tile = [&](const auto& point) {
      for (size_t tile = 0; tile < tiles.count(); ++tile) {
        rows.first += rows.count;
        rows.count = tiles.height(tile);
        point();
        if (tiles.count() == 1) {
          multiply_once(rows, weights, columns, ending);
        } else {
          multiply(rows, weights, columns, ending, lookahead);
        }
      }
    };
    if (shape_.has_windows) {
      PixelRows pixels(dispatch_, shape_, input_, group, block, position, edges_);
      for_each_tile([&] { pixels.point(rows.count, starts); });
      return;
    }
    size_t index = input_.index_of(position) + (group * shape_.channels + block.offset) * rows.step;
    for_each_tile([&] {
      for (size_t row = 0; row < rows.count; ++row, index += input_.strides[shape_.row_axis]) {
        starts[row] = input_.row({}) + index;
      }
    });
  }

  size_t step() const { return shape_.is_convolution ? 1 : input_.strides[3]; }

  const Dispatch& dispatch_;
  ProductShape shape_;
  Operand input_;
  Operand weight_;
  Endings endings_;
  float* edges_;
  float* panels_;
};

}  // namespace

Plan plan_product(const Dispatch& dispatch, uint32_t workers) {
  const ProductShape shape(dispatch);
  const size_t panels = divide_up(shape.columns, panel_width);
  // Fetching an element of either factor takes about as long as half a vector's multiply-adds.
  const auto work_of = [&](size_t row_parts, size_t column_parts) {
    const auto rows = static_cast<double>(divide_up(shape.rows, row_parts));
    const auto columns = static_cast<double>(divide_up(panels, column_parts) * panel_width);
    const auto depth = static_cast<double>(shape.segments * shape.depth + 8);
    return depth * (rows * columns + (rows + columns) * lanes / 2) + 1000 * lanes;
  };
  const size_t workgroups =
      workgroups_for(static_cast<double>(shape.batches) * work_of(1, 1), workers);

  // Finds the division whose slowest workgroup ends first.
  Plan best = {};
  double least = INFINITY;
  for (size_t column_parts = 1; column_parts <= std::min(workgroups, panels); ++column_parts) {
    for (const size_t batches : {shape.batches, size_t{1}}) {
      const size_t row_parts = std::min(divide_up(workgroups, batches * column_parts), shape.rows);
      const size_t items = shape.batches * row_parts * column_parts;
      const double work =
          static_cast<double>(divide_up(items, workgroups)) * work_of(row_parts, column_parts);
      if (work < least) {
        least = work;
        best = {items, std::min(items, workgroups), static_cast<uint32_t>(row_parts),
                static_cast<uint32_t>(column_parts)};
      }
    }
  }
  return best;
}

void run_product(const Dispatch& dispatch, const Plan& plan, Items items, float* scratch) {
  const Product product(dispatch, scratch);
  const ProductShape& shape = product.shape();
  const size_t panels = divide_up(shape.columns, panel_width);
  for (size_t item = items.first; item < items.end; ++item) {
    const size_t part = item / plan.column_parts;
    const size_t batch = part / plan.row_parts;
    const size_t first_row = batch / shape.groups * shape.rows;
    const Items rows = share_of(shape.rows, plan.row_parts, part % plan.row_parts);
    const Items some = share_of(panels, plan.column_parts, item % plan.column_parts);
    product.run(batch % shape.groups, {first_row + rows.first, first_row + rows.end},
                {some.first * panel_width, std::min(some.end * panel_width, shape.columns)});
  }
}

void convolve_pixels(const Dispatch& dispatch, Items pixels, Items filters, float* scratch) {
  Product(dispatch, scratch).run(0, pixels, filters);
}

}  // namespace halyard::local_task::operations
