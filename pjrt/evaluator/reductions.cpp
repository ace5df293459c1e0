// A reduction lays its terms out as rows, and halves them until one is left. So the reducer runs
// only a few times, each over many lanes, and a long sum loses little accuracy.
#include "evaluator/routine.hpp"
#include "evaluator/strided_copy.hpp"

namespace halyard::pjrt {
namespace {

// Gives the rows of one input, from it and its initial value.
using MakeRows = std::function<Bytes(const Bytes& input, const Bytes& initial)>;

MakeRows rows_of_axes(const Operation& operation, const ArrayType& input) {
  const Integers& axes = operation.integers("dimensions");
  return [copy = StridedCopy::transposing(
              input, concatenated(axes, other_axes(input.shape.size(), axes)))](
             const Bytes& array, const Bytes& /*initial*/) { return copy(array); };
}

MakeRows rows_of_windows(const Operation& operation, const ArrayType& input,
                         const Integers& result) {
  const Integers& padding = operation.integers("padding");
  ArrayType padded = input;
  Integers low, interior;
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    low.push_back(padding.at(2 * axis));
    interior.push_back(operation.integers("base_dilations").at(axis) - 1);
    const int64_t gaps = std::max<int64_t>(input.shape[axis] - 1, 0) * interior[axis];
    padded.shape[axis] =
        std::max<int64_t>(input.shape[axis] + gaps + low[axis] + padding.at(2 * axis + 1), 0);
  }
  Integers within = strides_of(padded), between = within;
  for (size_t axis = 0; axis < within.size(); ++axis) {
    within[axis] *= operation.integers("window_dilations").at(axis);
    between[axis] *= operation.integers("window_strides").at(axis);
  }
  const ArrayType rows =
      checked_type(input.scalar, concatenated(operation.integers("window_dimensions"), result));
  return [pad = make_padder(input, low, interior, padded),
          copy = StridedCopy(rows, concatenated(within, between))](
             const Bytes& array, const Bytes& initial) { return copy(pad(array, initial)); };
}

class Reduction {
 public:
  explicit Reduction(const StepSource& source)
      : reducer_(source.graph, source.operation.regions.at(0)),
        operands_(source.operation.operands),
        results_(source.operation.results),
        width_(source.result().count()) {
    const Operation& operation = source.operation;
    const bool has_windows = operation.name == "reduce_window";
    row_count_ =
        product(has_windows ? operation.integers("window_dimensions")
                            : pick(source.operand(0).shape, operation.integers("dimensions")));
    for (size_t i = 0; i < results_.size(); ++i) {
      const ArrayType& input = source.operand(i);
      if (input.scalar != source.graph.types[results_[i]].scalar) {
        fail(Code::unsupported, "Halyard does not support a reduction that changes the type");
      }
      sizes_.push_back(input.scalar->size());
      make_rows_.push_back(has_windows ? rows_of_windows(operation, input, source.result().shape)
                                       : rows_of_axes(operation, input));
    }
  }

  void operator()(Frame& frame) const {
    const size_t inputs = results_.size();
    std::vector<Bytes> rows(inputs), totals(inputs);
    for (size_t i = 0; i < inputs; ++i) {
      const Bytes& initial = frame.values[operands_[inputs + i]];
      rows[i] = make_rows_[i](frame.values[operands_[i]], initial);
      totals[i] = allocate_bytes(width_ * sizes_[i]);
      repeat(totals[i].get(), initial.get(), sizes_[i], width_);
    }
    for (size_t count = row_count_; count > 0; count /= 2) {
      if (count % 2 != 0) {
        for (size_t i = inputs; i-- > 0;) {
          totals.insert(totals.begin(), bytes_from(rows[i], (count - 1) * width_ * sizes_[i]));
        }
        reducer_.run_for_each(frame, totals, width_);
      }
      if (count > 1) {
        split(rows, count / 2);
        reducer_.run_for_each(frame, rows, count / 2 * width_);
      }
    }
    for (size_t i = 0; i < inputs; ++i) {
      frame.values[results_[i]] = std::move(totals[i]);
    }
  }

 private:
  // Makes two lists of `half` rows of each input. Only an arg max and its like have several inputs.
  // They pair neighbours, since their order decides which of two NaNs wins.
  void split(std::vector<Bytes>& rows, size_t half) const {
    const size_t inputs = rows.size();
    for (size_t i = 0; i < inputs; ++i) {
      const size_t length = width_ * sizes_[i];
      if (inputs > 1 && half > 1) {
        const auto stride = static_cast<int64_t>(length);
        const auto pairs = static_cast<int64_t>(half);
        rows[i] = StridedCopy(length, {2, pairs}, {pairs * stride, stride},
                              {stride, 2 * stride})(rows[i]);
      }
      rows.push_back(bytes_from(rows[i], half * length));
    }
  }

  Routine reducer_;
  ValueIds operands_, results_;
  size_t width_;
  size_t row_count_ = 0;
  std::vector<size_t> sizes_;
  std::vector<MakeRows> make_rows_;
};

}  // namespace

Step make_reduction_step(const StepSource& source) {
  const std::string& name = source.operation.name;
  return name == "reduce" || name == "reduce_window" ? Reduction(source) : Step();
}

}  // namespace halyard::pjrt
