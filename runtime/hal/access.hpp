// The runtime's way into its public handles and values.
#pragma once

#include <fmt/format.h>

#include "halyard/program.hpp"
#include "support/access.hpp"
#include "support/error.hpp"

namespace halyard::detail {

// What a tensor value stands for. It is kept in the value's integer.
enum class ArrayKind : uint8_t { none, shared, copied };

struct RuntimeAccess : Access {
  static ArrayKind array_kind(const Value& tensor) {
    return static_cast<ArrayKind>(tensor.integer_);
  }

  // What a value holds depends on its kind: a TensorState, a Range, or a reference of the VM.
  static const std::shared_ptr<const void>& object(const Value& value) { return value.object_; }

  static Value value(ValueKind kind, std::shared_ptr<const void> object) {
    Value value;
    value.kind_ = kind;
    value.object_ = std::move(object);
    return value;
  }
};

}  // namespace halyard::detail
