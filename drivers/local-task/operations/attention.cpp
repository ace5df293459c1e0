// Attention in tiles, with a running softmax, so the scores never leave the cache. The heads that
// share keys are taken together: a row is one query of one of those heads.
#include "kernels.hpp"
#include "rows.hpp"
#include "tile.hpp"

namespace halyard::local_task::operations {
namespace {

constexpr size_t most_rows = 288;
constexpr size_t most_keys = 256;
constexpr size_t widest_head = 512;  // a wider one is taken in parts
// A mask this low hides its key, as long as the row has another. Exporters write the lowest float
// as often as minus infinity.
constexpr float hiding_mask = -1e38F;

// Calls visit(load) for a row of the mask, where load(index, count) gives up to a vector of it.
template <class Visit>
HWY_INLINE void with_mask(const Operand& mask, const void* row, const Visit& visit) {
  const auto with = [&, stride = mask.strides[3]](const auto* data) INLINED {
    visit([=](size_t at, size_t count) INLINED {
      if (stride != 1) {
        return gather(data + at * stride, stride, count);
      }
      return count >= lanes ? load(data + at) : Part{count}.load(data + at);
    });
  };
  if (mask.type == HY_TYPE_BOOL) {
    with(static_cast<const uint8_t*>(row));
  } else {
    with(static_cast<const float*>(row));
  }
}

// Computes some rows that share their keys, for up to `widest_head` columns of the result.
class AttentionBlock {
 public:
  AttentionBlock(const Dispatch& dispatch, size_t batch, size_t key_head, Items rows, Items columns,
                 float* scratch)
      : dispatch_(dispatch),
        mask_(dispatch, HY_OPERAND_MASK),
        count_(rows.end - rows.first),
        depth_(dispatch.call.input[3]),
        columns_(columns.end - columns.first),
        width_(round_up(columns_, panel_width)),
        scores_(scratch),
        key_panels_(scores_ + tile_rows * score_stride),
        value_panels_(key_panels_ + most_packed),
        sums_(value_panels_ + most_packed) {
    const Operand query(dispatch, HY_OPERAND_INPUT);
    const Operand key(dispatch, HY_OPERAND_WEIGHT);
    const Operand value(dispatch, HY_OPERAND_VALUE);
    const Operand result(dispatch, HY_OPERAND_RESULT);
    step_ = query.strides[3];
    keys_ = Matrix::strided(key.address({batch, key_head, 0}), key.type, key.strides[3],
                            key.strides[2]);
    values_ = Matrix::strided(value.address({batch, key_head, 0}), value.type, value.strides[2],
                              value.strides[3])
                  .from(0, columns.first);
    const size_t heads = dispatch.call.result[1] / dispatch.call.key_heads;
    size_t head = rows.first % heads;
    size_t index = rows.first / heads;
    for (size_t row = 0; row < count_; ++row) {
      const Position position = {batch, key_head * heads + head, index};
      const void* mask = mask_.address(position);
      rows_[row] = {query.row(position),    mask,      result.row(position) + columns.first,
                    keys_seen(index, mask), -infinity, 0};
      if (++head == heads) {
        head = 0;
        ++index;
      }
    }
  }

  void run() {
    const size_t keys = most_seen(0, count_);
    const size_t fitting =
        std::min(most_packed, cache_floats() / 8) / std::clamp(depth_, width_, widest_head);
    const size_t block = std::clamp(fitting / tile_columns * tile_columns, tile_columns, most_keys);
    for (size_t first = 0; first < keys; first += block) {
      run_keys(first, std::min(block, keys - first));
    }
    for (size_t index = 0; index < count_; ++index) {
      const Row& row = rows_[index];
      const float factor =
          dispatch_.call.keys > 0 ? softmax_factor(dispatch_.operation, row.total) : 0;
      if (row.total == 0) {
        std::fill_n(row.result, columns_, factor);
      } else {
        scale(sums_ + index * width_, factor, columns_, row.result);
      }
    }
  }

 private:
  static constexpr size_t score_stride = most_keys + panel_width;
  static constexpr size_t most_packed = widest_head * tile_columns;
  static_assert(tile_rows * score_stride + 2 * most_packed + most_rows * widest_head <=
                scratch_floats);

  struct Row {
    const float* query;
    const void* mask;
    float* result;
    size_t keys;    // those from here on are hidden
    float largest;  // of the scores so far
    float total;    // of exp(score - largest) so far
  };

  size_t keys_seen(size_t query, const void* mask) const {
    const hy_operation_call& call = dispatch_.call;
    size_t keys = call.keys;
    if (dispatch_.operation.variants & HY_VARIANT_CAUSAL) {
      keys =
          std::clamp<int64_t>(static_cast<int64_t>(query) + call.causal_offset + 1, 0, call.keys);
    }
    if (!mask) {
      return keys;
    }
    size_t end = keys;
    with_mask(mask_, mask, [&](const auto& load_mask) {
      while (end > 0) {
        const size_t first = (end - 1) / lanes * lanes;
        const Vector values = Part{end - first}.fill_rest(load_mask(first, end - first), -infinity);
        if (!hn::AllTrue(floats, hn::Le(values, splat(hiding_mask)))) {
          return;
        }
        end = first;
      }
    });
    return end > 0 ? end : keys;
  }

  size_t most_seen(size_t first_row, size_t rows) const {
    size_t keys = 0;
    for (size_t row = first_row; row < first_row + rows; ++row) {
      keys = std::max(keys, rows_[row].keys);
    }
    return keys;
  }

  void run_keys(size_t first_key, size_t keys) {
    const auto prepare_keys = [&](size_t offset) {
      return prepare(keys_.from(offset, first_key), std::min(widest_head, depth_ - offset), keys,
                     count_, step_, key_panels_);
    };
    const Matrix values =
        prepare(values_.from(first_key, 0), keys, columns_, count_, 1, value_panels_);
    Matrix key_block = prepare_keys(0);
    const RowTiles tiles(count_);
    Lookahead none;
    const Ending scores = {
        .result = scores_, .result_stride = score_stride, .scale = dispatch_.operation.scale};
    const Ending more_scores = scores.for_part(false, true);
    const Ending sums = Ending{sums_, width_}.for_part(first_key == 0, true);
    for (size_t tile = 0; tile < tiles.count(); ++tile) {
      const size_t first_row = tiles.first(tile);
      const size_t height = tiles.height(tile);
      const size_t seen = keys_in_block(most_seen(first_row, height), first_key, keys);
      if (seen == 0) {
        continue;
      }
      const float* starts[tile_rows];
      for (size_t offset = 0; offset == 0 || offset < depth_; offset += widest_head) {
        key_block = depth_ > widest_head ? prepare_keys(offset) : key_block;
        for (size_t row = 0; row < height; ++row) {
          starts[row] = rows_[first_row + row].query + offset * step_;
        }
        multiply({starts, 0, height, std::min(widest_head, depth_ - offset), step_}, key_block,
                 padded(key_block, seen), offset == 0 ? scores : more_scores, none);
      }

      weigh(first_row, height, first_key, seen);
      for (size_t row = 0; row < height; ++row) {
        starts[row] = scores_ + row * score_stride;
      }
      multiply({starts, first_row, height, seen}, values, padded(values, columns_), sums, none);
    }
  }

  // Turns a tile's scores into exponentials, and brings the earlier sums to the same scale.
  void weigh(size_t first_row, size_t height, size_t first_key, size_t keys) {
    float largest[tile_rows];
    for (size_t index = 0; index < height; ++index) {
      const Row& row = rows_[first_row + index];
      float* scores = scores_ + index * score_stride;
      const size_t seen = keys_in_block(row.keys, first_key, keys);
      // Whole vectors are written, so that the passes below need no partial ones.
      if (row.mask) {
        with_mask(mask_, row.mask, [&](const auto& load_mask) {
          for (size_t at = 0; at < seen; at += lanes) {
            store(hn::Add(load(scores + at), load_mask(first_key + at, seen - at)), scores + at);
          }
        });
      }
      for (size_t at = seen / lanes * lanes; at < round_up(keys, lanes); at += lanes) {
        store(Part{at < seen ? seen - at : 0}.fill_rest(load(scores + at), -infinity), scores + at);
      }
      largest[index] = std::max(row.largest, largest_of(scores, round_up(keys, lanes)));
    }
    for (size_t index = 0; index < height; ++index) {
      Row& row = rows_[first_row + index];
      if (first_key > 0 && largest[index] > row.largest) {
        const float factor = hn::GetLane(exp_of_negative(splat(row.largest - largest[index])));
        float* sums = sums_ + (first_row + index) * width_;
        scale(sums, factor, width_, sums);
        row.total *= factor;
      }
      float* scores = scores_ + index * score_stride;
      row.largest = largest[index];
      row.total += exponentiate(scores, round_up(keys, lanes), row.largest, scores);
    }
  }

  static size_t keys_in_block(size_t seen, size_t first_key, size_t keys) {
    return std::clamp(seen, first_key, first_key + keys) - first_key;
  }

  // Whole panels are quickest, and the scratch has room for them.
  static size_t padded(const Matrix& prepared, size_t columns) {
    return prepared.column_stride == 1 ? round_up(columns, panel_width) : columns;
  }

  const Dispatch& dispatch_;
  Operand mask_;
  size_t count_;
  size_t depth_;
  size_t columns_;
  size_t width_;  // the columns, in whole panels
  size_t step_;   // between the elements of a query
  Matrix keys_;   // transposed, so each key is a column
  Matrix values_;
  float* scores_;  // [tile_rows][score_stride]
  float* key_panels_;
  float* value_panels_;
  float* sums_;  // [rows][width]
  Row rows_[most_rows];
};

size_t rows_per_key_head(const hy_operation_call& call) {
  return size_t{call.result[1]} / call.key_heads * call.result[2];
}

}  // namespace

Plan plan_attention(const Dispatch& dispatch, uint32_t workers) {
  const hy_operation_call& call = dispatch.call;
  const size_t heads = size_t{call.result[0]} * call.key_heads;
  const size_t rows = rows_per_key_head(call);
  // In multiply-adds. Fetching and packing the keys and values costs about as much as 12 rows.
  const double per_row = call.keys * (20.0 + call.input[3] + call.result[3]) + 200 * lanes;
  const auto work_of = [&](size_t parts) {
    return static_cast<double>(divide_up(rows, parts) + 12) * per_row;
  };
  const size_t workgroups = workgroups_for(static_cast<double>(heads) * work_of(1), workers);
  const size_t threads = std::clamp<size_t>(workers, 1, workgroups);
  const auto time_of = [&](size_t parts) {
    return static_cast<double>(divide_up(heads * parts, threads)) * work_of(parts);
  };

  const size_t fewest = divide_up(rows, most_rows);
  size_t best = fewest;
  for (size_t parts = fewest + 1; parts < std::min(fewest + threads, rows + 1); ++parts) {
    best = time_of(parts) < time_of(best) ? parts : best;
  }
  // Masks make the items unequal, so they are dealt out one by one.
  return {heads * best, workgroups > 1 ? heads * best : 1, static_cast<uint32_t>(best)};
}

void run_attention(const Dispatch& dispatch, const Plan& plan, Items items, float* scratch) {
  const hy_operation_call& call = dispatch.call;
  for (size_t item = items.first; item < items.end; ++item) {
    // The last queries come first, as they see the most keys.
    const Items rows = share_of(rows_per_key_head(call), plan.row_parts,
                                plan.row_parts - 1 - item % plan.row_parts);
    const size_t head = item / plan.row_parts;
    for (size_t column = 0; column < call.result[3]; column += widest_head) {
      AttentionBlock(dispatch, head / call.key_heads, head % call.key_heads, rows,
                     {column, std::min<size_t>(column + widest_head, call.result[3])}, scratch)
          .run();
    }
  }
}

}  // namespace halyard::local_task::operations
