// The runtime's way into its public handles and values.
#pragma once

#include <fmt/format.h>

#include "base/access.hpp"
#include "base/error.hpp"
#include "halyard/program.hpp"

namespace halyard::detail {

struct RuntimeAccess : Access {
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
