// The runtime's way into its public handles and values.
#pragma once

#include <fmt/format.h>

#include "halyard/program.hpp"
#include "support/access.hpp"
#include "support/error.hpp"

namespace halyard::detail {

// How a tensor was given as an input. A Value keeps this in its integer.
enum class InputMode : uint8_t {
  tensor,
  donated,       // Value::donate
  shared_array,  // Value::host_array
  copied_array,  // Value::host_array, with `is_copy`
};

struct RuntimeAccess : Access {
  static InputMode input_mode(const Value& value) {
    return value.kind_ == ValueKind::tensor ? static_cast<InputMode>(value.integer_)
                                            : InputMode::tensor;
  }

  static bool is_array(const Value& value) { return input_mode(value) >= InputMode::shared_array; }

  static Value value(const Tensor& tensor, InputMode mode) {
    Value value(tensor);
    value.integer_ = static_cast<int64_t>(mode);
    return value;
  }

  // What a value holds depends on its kind: a TensorState, a Range, or a HeldObject.
  static const std::shared_ptr<const void>& object(const Value& value) { return value.object_; }

  static Value value(ValueKind kind, std::shared_ptr<const void> object) {
    Value value;
    value.kind_ = kind;
    value.object_ = std::move(object);
    return value;
  }
};

}  // namespace halyard::detail
