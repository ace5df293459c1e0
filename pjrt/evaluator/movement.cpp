// The operations that make or move elements, at places that are known beforehand.
#include <numeric>

#include "evaluator/loops.hpp"
#include "evaluator/routine.hpp"
#include "evaluator/strided_copy.hpp"

namespace halyard::pjrt {
namespace {

Step make_constant_step(const StepSource& source) {
  return [bytes = source.operation.constant, size = source.result().scalar->size(),
          result = source.operation.results[0]](Frame& frame) {
    frame.values[result] = frame.lanes == 1 ? bytes : allocate_bytes(size * frame.lanes);
    if (frame.lanes != 1) {
      repeat(frame.values[result].get(), bytes.get(), size, frame.lanes);
    }
  };
}

Step make_iota_step(const StepSource& source) {
  const ArrayType& type = source.result();
  const int64_t axis = source.operation.integer("iota_dimension");
  Integers strides(type.shape.size());
  strides.at(axis) = static_cast<int64_t>(type.scalar->size());
  return
      [spread = StridedCopy(type, strides), extent = type.shape[axis], size = type.scalar->size(),
       convert = find_conversion_loop(*scalar_named("i64"), *type.scalar),
       result = source.operation.results[0]](Frame& frame) {
        const Bytes line = allocate_bytes(extent * size);
        std::array<int64_t, 256> numbers;
        for (int64_t first = 0; first < extent; first += std::ssize(numbers)) {
          const int64_t count = std::min<int64_t>(std::ssize(numbers), extent - first);
          std::iota(numbers.begin(), numbers.begin() + count, first);
          convert(count, line.get() + first * size, numbers.data(), nullptr);
        }
        frame.values[result] = spread(line);
      };
}

// The result is a view of the operand, with these strides from this offset.
Step make_view_step(const StepSource& source, const Integers& strides, int64_t offset = 0) {
  const size_t length = source.result().length();
  // A part is always copied, so that it does not keep the whole alive.
  const bool is_whole = length == source.operand(0).length() && offset == 0;
  return [copy = StridedCopy(source.result(), strides), length, is_whole,
          offset = length == 0 ? 0 : offset, operand = source.operation.operands[0],
          result = source.operation.results[0]](Frame& frame) {
    std::vector<Bytes>& values = frame.values;
    values[result] = is_whole ? copy(values[operand]) : allocate_bytes(length);
    if (!is_whole) {
      copy(values[result].get(), values[operand].get() + offset);
    }
  };
}

Step make_broadcast_step(const StepSource& source) {
  const Integers& axes = source.operation.integers("broadcast_dimensions");
  const Integers own = strides_of(source.operand(0));
  Integers strides(source.result().shape.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    strides.at(axes[axis]) = source.operand(0).shape[axis] == 1 ? 0 : own[axis];
  }
  return make_view_step(source, strides);
}

Step make_slice_step(const StepSource& source) {
  Integers strides = strides_of(source.operand(0));
  int64_t offset = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    offset += source.operation.integers("start_indices").at(axis) * strides[axis];
    strides[axis] *= source.operation.integers("strides").at(axis);
  }
  return make_view_step(source, strides, offset);
}

Step make_reverse_step(const StepSource& source) {
  Integers strides = strides_of(source.result());
  int64_t offset = 0;
  for (const int64_t axis : source.operation.integers("dimensions")) {
    offset += (source.result().shape.at(axis) - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return make_view_step(source, strides, offset);
}

Step make_concatenate_step(const StepSource& source) {
  struct Part {
    ValueId operand;
    int64_t offset;
    StridedCopy copy;
  };
  const int64_t axis = source.operation.integer("dimension");
  const Integers strides = strides_of(source.result());
  std::vector<Part> parts;
  int64_t offset = 0;
  for (const ValueId operand : source.operation.operands) {
    const ArrayType& type = source.graph.types[operand];
    parts.push_back(
        {operand, offset, {type.scalar->size(), type.shape, strides, strides_of(type)}});
    offset += type.count() == 0 ? 0 : type.shape.at(axis) * strides[axis];
  }
  return [parts, length = source.result().length(),
          result = source.operation.results[0]](Frame& frame) {
    frame.values[result] = allocate_bytes(length);
    for (const Part& part : parts) {
      part.copy(frame.values[result].get() + part.offset, frame.values[part.operand].get());
    }
  };
}

// The bytes stay as they are.
Step make_reshape_step(const StepSource& source) {
  if (source.operation.name == "bitcast_convert" &&
      std::min(source.operand(0).scalar->bits, source.result().scalar->bits) < 8) {
    return {};
  }
  return [operand = source.operation.operands[0], result = source.operation.results[0]](
             Frame& frame) { frame.values[result] = frame.values[operand]; };
}

}  // namespace

std::function<Bytes(const Bytes&, const Bytes&)> make_padder(const ArrayType& type,
                                                             const Integers& low,
                                                             const Integers& interior,
                                                             const ArrayType& padded) {
  const Integers source_strides = strides_of(type);
  Integers target_strides = strides_of(padded);
  Integers extents;
  int64_t source_offset = 0, target_offset = 0;
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    // Element i lands at low + i * step. These are the first that does so inside, and the end.
    const int64_t step = interior.at(axis) + 1;
    const auto first_from = [&](int64_t place) {
      return std::clamp<int64_t>((place - low.at(axis) + step - 1) / step, 0, type.shape[axis]);
    };
    const int64_t first = first_from(0);
    extents.push_back(first_from(padded.shape[axis]) - first);
    source_offset += first * source_strides[axis];
    target_offset += (low[axis] + first * step) * target_strides[axis];
    target_strides[axis] *= step;
  }
  const size_t size = type.scalar->size();
  return [copy = StridedCopy(size, extents, target_strides, source_strides), size, source_offset,
          target_offset, is_all_padding = product(extents) == 0,
          count = padded.count()](const Bytes& array, const Bytes& padding) {
    Bytes result = allocate_bytes(count * size);
    repeat(result.get(), padding.get(), size, count);
    if (!is_all_padding) {
      copy(result.get() + target_offset, array.get() + source_offset);
    }
    return result;
  };
}

Step make_movement_step(const StepSource& source) {
  const Operation& operation = source.operation;
  if (operation.name == "transpose") {
    return make_view_step(source,
                          pick(strides_of(source.operand(0)), operation.integers("permutation")));
  }
  if (operation.name == "pad") {
    return [pad = make_padder(source.operand(0), operation.integers("edge_padding_low"),
                              operation.integers("interior_padding"), source.result()),
            operands = operation.operands, result = operation.results[0]](Frame& frame) {
      frame.values[result] = pad(frame.values[operands[0]], frame.values[operands[1]]);
    };
  }
  static const std::map<std::string_view, Step (*)(const StepSource&)> makers = {
      {"constant", make_constant_step},
      {"iota", make_iota_step},
      {"broadcast_in_dim", make_broadcast_step},
      {"slice", make_slice_step},
      {"reverse", make_reverse_step},
      {"concatenate", make_concatenate_step},
      {"reshape", make_reshape_step},
      {"bitcast_convert", make_reshape_step}};
  const auto found = makers.find(operation.name);
  return found == makers.end() ? Step() : found->second(source);
}

}  // namespace halyard::pjrt
