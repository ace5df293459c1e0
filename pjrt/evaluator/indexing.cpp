// The operations that move elements at places which other values give.
#include <algorithm>
#include <cstring>

#include "evaluator/routine.hpp"
#include "evaluator/strided_copy.hpp"

namespace halyard::pjrt {
namespace {

// One axis of the start of a window, which is clamped so that the window lies inside the array.
class WindowStart {
 public:
  WindowStart(const Scalar& index, const ArrayType& array, int64_t axis, int64_t window)
      : read_(with_type(index, []<class T>(T /*zero*/) { return &read_clamped<T>; })),
        highest_(std::max<int64_t>(array.shape.at(axis) - window, 0)),
        stride_(strides_of(array)[axis]) {}

  int64_t offset(const std::byte* index) const { return read_(index, highest_) * stride_; }

 private:
  template <class T>
  static int64_t read_clamped([[maybe_unused]] const std::byte* index,
                              [[maybe_unused]] int64_t highest) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      const T value = *reinterpret_cast<const T*>(index);
      return value <= 0 ? 0 : std::cmp_greater(value, highest) ? highest : int64_t(value);
    }
    return 0;
  }

  int64_t (*read_)(const std::byte*, int64_t);
  int64_t highest_;
  int64_t stride_;
};

// The offset of a window in operand 0, whose starts are the operands from `first` on.
std::function<int64_t(const Frame&)> make_locator(const StepSource& source, size_t first,
                                                  const Integers& window) {
  std::vector<std::pair<ValueId, WindowStart>> starts;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    starts.emplace_back(source.operation.operands.at(first + axis),
                        WindowStart(*source.operand(first + axis).scalar, source.operand(0),
                                    static_cast<int64_t>(axis), window[axis]));
  }
  return [starts](const Frame& frame) {
    int64_t offset = 0;
    for (const auto& [value, start] : starts) {
      offset += start.offset(frame.values[value].get());
    }
    return offset;
  };
}

Step make_dynamic_slice_step(const StepSource& source) {
  return [locate = make_locator(source, 1, source.result().shape),
          copy = StridedCopy(source.result(), strides_of(source.operand(0))),
          length = source.result().length(), operand = source.operation.operands[0],
          result = source.operation.results[0]](Frame& frame) {
    frame.values[result] = allocate_bytes(length);
    copy(frame.values[result].get(), frame.values[operand].get() + locate(frame));
  };
}

Step make_update_step(const StepSource& source) {
  const ArrayType& window = source.operand(1);
  return
      [locate = make_locator(source, 2, window.shape), array = OwnedOperand(source, 0),
       copy = StridedCopy(window.scalar->size(), window.shape, strides_of(source.result()),
                          strides_of(window)),
       update = source.operation.operands[1], result = source.operation.results[0]](Frame& frame) {
        frame.values[result] = array.take_writable(frame);
        copy(frame.values[result].get() + locate(frame), frame.values[update].get());
      };
}

class Gather {
 public:
  explicit Gather(const StepSource& source)
      : operands_(source.operation.operands),
        result_(source.operation.results[0]),
        length_(source.result().length()),
        copy_(make_window_copy(source)) {
    const Operation& operation = source.operation;
    const ArrayType& indices = source.operand(1);
    const int64_t vector_axis = operation.integer("index_vector_dim");
    const Integers index_strides = strides_of(indices);
    for (const int64_t axis : operation.integers("start_index_map")) {
      starts_.emplace_back(*indices.scalar, source.operand(0), axis,
                           operation.integers("slice_sizes").at(axis));
    }
    vector_stride_ = vector_axis < std::ssize(index_strides) ? index_strides[vector_axis] : 0;

    Integers operand_strides(indices.shape.size());
    const Integers& batching = operation.integers("start_indices_batching_dims");
    for (size_t i = 0; i < batching.size(); ++i) {
      operand_strides.at(batching[i]) =
          strides_of(source.operand(0)).at(operation.integers("operand_batching_dims").at(i));
    }
    const Integers result_strides =
        pick(strides_of(source.result()),
             other_axes(source.result().shape.size(), operation.integers("offset_dims")));
    for (const int64_t axis : other_axes(indices.shape.size(), {vector_axis})) {
      axes_.push_back({indices.shape[axis], result_strides.at(axes_.size()), operand_strides[axis],
                       index_strides[axis]});
    }
  }

  void operator()(Frame& frame) const {
    frame.values[result_] = allocate_bytes(length_);
    if (length_ > 0) {
      gather(0, frame.values[result_].get(), frame.values[operands_[0]].get(),
             frame.values[operands_[1]].get());
    }
  }

 private:
  struct BatchAxis {
    int64_t extent, result_stride, operand_stride, index_stride;
  };

  static StridedCopy make_window_copy(const StepSource& source) {
    const Operation& operation = source.operation;
    const Integers kept =
        other_axes(source.operand(0).shape.size(), operation.integers("collapsed_slice_dims"),
                   operation.integers("operand_batching_dims"));
    return {source.result().scalar->size(), pick(operation.integers("slice_sizes"), kept),
            pick(strides_of(source.result()), operation.integers("offset_dims")),
            pick(strides_of(source.operand(0)), kept)};
  }

  void gather(size_t depth, std::byte* result, const std::byte* operand,
              const std::byte* index) const {
    if (depth == axes_.size()) {
      for (size_t i = 0; i < starts_.size(); ++i) {
        operand += starts_[i].offset(index + i * vector_stride_);
      }
      copy_(result, operand);
      return;
    }
    const BatchAxis& axis = axes_[depth];
    for (int64_t i = 0; i < axis.extent; ++i) {
      gather(depth + 1, result + i * axis.result_stride, operand + i * axis.operand_stride,
             index + i * axis.index_stride);
    }
  }

  ValueIds operands_;
  ValueId result_;
  size_t length_;
  StridedCopy copy_;
  std::vector<WindowStart> starts_;
  size_t vector_stride_ = 0;
  std::vector<BatchAxis> axes_;
};

// Combines each row of the updates, in order, with the row of a matrix that its index names.
Step make_scatter_step(const StepSource& source) {
  const ArrayType& matrix = source.result();
  return [combine = Routine(source.graph, source.operation.regions.at(0)),
          array = OwnedOperand(source, 0), rows = matrix.shape.at(0), width = matrix.shape.at(1),
          row_length = strides_of(matrix)[0], count = source.operand(1).count(),
          operands = source.operation.operands,
          result = source.operation.results[0]](Frame& frame) {
    const Bytes target = frame.values[result] = array.take_writable(frame);
    const auto* const indices = reinterpret_cast<const int32_t*>(frame.values[operands[1]].get());
    std::vector<Bytes> pair;
    for (size_t i = 0; i < count; ++i) {
      if (indices[i] >= 0 && indices[i] < rows) {
        pair = {bytes_from(target, indices[i] * row_length),
                bytes_from(frame.values[operands[2]], i * row_length)};
        combine.run_for_each(frame, pair, width);
        std::memmove(target.get() + indices[i] * row_length, pair[0].get(), row_length);
      }
    }
  };
}

}  // namespace

Step make_indexing_step(const StepSource& source) {
  const std::string& name = source.operation.name;
  return name == "dynamic_slice"          ? make_dynamic_slice_step(source)
         : name == "dynamic_update_slice" ? make_update_step(source)
         : name == "gather"               ? Gather(source)
         : name == "scatter"              ? make_scatter_step(source)
                                          : Step();
}

}  // namespace halyard::pjrt
