#include "capi/values.hpp"

#include <cstring>

namespace halyard::capi {
namespace {

template <class Bits>
Pattern pattern_as(const void* bytes) {
  Bits bits = 0;
  std::memcpy(&bits, bytes, sizeof(bits));
  return bits;
}

Value value_of(const halyard_value& value, const char* noun, size_t index) {
  const bool is_tensor = value.kind == HALYARD_VALUE_TENSOR;
  check_flags(value.flags, flag_if(is_tensor, HALYARD_VALUE_DONATED), "halyard_value of this kind");
  const auto need_handle = [&](const auto* handle) -> const auto& {
    if (!handle) [[unlikely]] {
      refuse(Code::invalid_argument, "the handle in {} {} is NULL", noun, index);
    }
    return handle->object;
  };
  switch (value.kind) {
    case HALYARD_VALUE_NULL:
      return {};
    case HALYARD_VALUE_I32:
      return value.of.i32;
    case HALYARD_VALUE_I64:
      return value.of.i64;
    case HALYARD_VALUE_F32:
      return value.of.f32;
    case HALYARD_VALUE_F64:
      return value.of.f64;
    case HALYARD_VALUE_TENSOR: {
      const Tensor& tensor = need_handle(value.of.tensor);
      return value.flags & HALYARD_VALUE_DONATED ? Value::donate(tensor) : Value(tensor);
    }
    case HALYARD_VALUE_BUFFER:
      return range_of(&value.of.range, "a value's range");
    case HALYARD_VALUE_LIST:
    case HALYARD_VALUE_OBJECT:
      return need_handle(value.of.object);
    default:
      refuse(Code::invalid_argument, "{} {} has the kind {}, which no value can have", noun, index,
             value.kind);
  }
}

halyard_value new_value(const Value& value) {
  halyard_value made{static_cast<halyard_value_kind>(value.kind())};
  switch (made.kind) {
    case HALYARD_VALUE_NULL:
      break;
    case HALYARD_VALUE_I32:
      made.of.i32 = static_cast<int32_t>(*value.integer());
      break;
    case HALYARD_VALUE_I64:
      made.of.i64 = *value.integer();
      break;
    case HALYARD_VALUE_F32:
      made.of.f32 = static_cast<float>(*value.real());
      break;
    case HALYARD_VALUE_F64:
      made.of.f64 = *value.real();
      break;
    case HALYARD_VALUE_TENSOR:
      made.of.tensor = new halyard_tensor{*value.tensor()};
      break;
    case HALYARD_VALUE_BUFFER:
      made.of.range = new_range(*value.buffer());
      break;
    default:
      made.of.object = new halyard_object{value};
  }
  return made;
}

}  // namespace

const Fence& fence_or_none(const halyard_fence* fence) {
  // Never destroyed, because callbacks may submit work while the process exits.
  static const Fence& none = *new Fence;
  return fence ? fence->object : none;
}

Deadline deadline_of(int64_t timeout) {
  return timeout == HALYARD_FOREVER ? Deadline() : Deadline(std::chrono::nanoseconds(timeout));
}

Memory memory_of(halyard_memory memory) {
  return choice_of(memory, Memory::device, Memory::mappable, "halyard_memory");
}

uint64_t length_of(int64_t length) {
  if (length < HALYARD_WHOLE) {
    refuse(Code::invalid_argument, "the length {} is negative, and is not HALYARD_WHOLE", length);
  }
  return length == HALYARD_WHOLE ? whole : static_cast<uint64_t>(length);
}

Range range_of(const halyard_range* range, const char* what) {
  const auto& [buffer, offset, length, is_slot, slot] = need(range, what);
  if (!is_slot) {
    if (!buffer) {
      refuse(Code::invalid_argument, "the buffer of {} is NULL; for a slot, set is_slot", what);
    }
    return {buffer->object, offset, length_of(length)};
  }
  if (buffer) {
    refuse(Code::invalid_argument, "{} has both a buffer and a slot; give only one", what);
  }
  return Range::of_slot(slot, offset, length_of(length));
}

Scratch<Range> ranges_of(const halyard_range* first, uint32_t count, const char* what) {
  const std::span given = array_of(first, count, what);
  Scratch<Range> ranges;
  ranges.reserve(count);
  for (const halyard_range& range : given) {
    ranges.push_back(range_of(&range, "a range"));
  }
  return ranges;
}

halyard_range new_range(const Range& range) {
  return {new halyard_buffer{range.buffer}, range.offset, static_cast<int64_t>(range.length)};
}

Pattern pattern_of(const void* bytes, uint32_t length) {
  need(static_cast<const std::byte*>(bytes), "the pattern");
  switch (length) {
    case 1:
      return pattern_as<uint8_t>(bytes);
    case 2:
      return pattern_as<uint16_t>(bytes);
    case 4:
      return pattern_as<uint32_t>(bytes);
    case 8:
      return pattern_as<uint64_t>(bytes);
    default:
      refuse(Code::invalid_argument, "the pattern has {} bytes, but needs 1, 2, 4 or 8", length);
  }
}

Scratch<Constant> constants_of(const halyard_value* first, uint32_t count) {
  const std::span given = array_of(first, count, "the constants");
  Scratch<Constant> constants;
  constants.reserve(count);
  for (const halyard_value& value : given) {
    check_flags(value.flags, 0, "constant");
    switch (value.kind) {
      case HALYARD_VALUE_I32:
        constants.emplace_back(value.of.i32);
        break;
      case HALYARD_VALUE_I64:
        constants.emplace_back(value.of.i64);
        break;
      case HALYARD_VALUE_F32:
        constants.emplace_back(value.of.f32);
        break;
      case HALYARD_VALUE_F64:
        constants.emplace_back(value.of.f64);
        break;
      default:
        refuse(Code::invalid_argument, "constant {} is not a number; set its `kind`",
               constants.size());
    }
  }
  return constants;
}

Scratch<Value> values_of(const halyard_value* first, uint32_t count, const char* noun) {
  const std::span given = array_of(first, count, "the values");
  Scratch<Value> values;
  values.reserve(count);
  for (const halyard_value& value : given) {
    values.push_back(value_of(value, noun, values.size()));
  }
  return values;
}

void check_room(size_t needed, size_t room, const char* noun) {
  if (needed != room) [[unlikely]] {
    refuse(Code::invalid_argument, "the number of {}s is {}, but the count given is {}", noun,
           needed, room);
  }
}

void write_values(std::span<const Value> values, std::span<halyard_value> targets,
                  const char* noun) {
  check_room(values.size(), targets.size(), noun);
  uint32_t written = 0;
  try {
    for (; written < values.size(); ++written) {
      targets[written] = new_value(values[written]);
    }
  } catch (...) {
    halyard_values_release(targets.data(), written);
    throw;
  }
}

}  // namespace halyard::capi

using namespace halyard;
using namespace halyard::capi;

HALYARD_API void halyard_values_release(halyard_value* values, uint32_t count) {
  for (halyard_value& value : std::span(values, values ? count : 0)) {
    if (value.kind == HALYARD_VALUE_TENSOR) {
      delete value.of.tensor;
    } else if (value.kind == HALYARD_VALUE_BUFFER) {
      delete value.of.range.buffer;
    } else if (value.kind == HALYARD_VALUE_LIST || value.kind == HALYARD_VALUE_OBJECT) {
      delete value.of.object;
    }
    value = {};
  }
}

HALYARD_API halyard_error* halyard_list_create(const halyard_value* items, uint32_t count,
                                               halyard_object** list) {
  return give(__func__, list, [&] { return Value::list(values_of(items, count, "item")); });
}

HALYARD_API halyard_error* halyard_list_get_count(halyard_object* list, uint32_t* count) {
  return answer(__func__, count, [&] { return object_of(list).items()->size(); });
}

HALYARD_API halyard_error* halyard_list_get_items(halyard_object* list, halyard_value* items,
                                                  uint32_t count) {
  return give_values(__func__, items, count, "item", [&] { return object_of(list).items(); });
}

HALYARD_API void halyard_object_release(halyard_object* object) { delete object; }
