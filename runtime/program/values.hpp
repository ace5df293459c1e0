// Between the values of applications and those of the VM.
#pragma once

#include "hal/pending_tensors.hpp"
#include "halyard/program.hpp"
#include "vm/object.hpp"

namespace halyard::detail {

// What a list value, or any other object value, holds.
struct HeldObject {
  vm::Ref<vm::Object> object;
  Fence ready{};  // of the tensors that the caller put in a list
};

// Each of these needs a value of its own kind.
inline const TensorState& tensor_state_of(const Value& value) {
  return *static_cast<const TensorState*>(RuntimeAccess::object(value).get());
}
inline const HeldObject& held_object_of(const Value& value) {
  return *static_cast<const HeldObject*>(RuntimeAccess::object(value).get());
}

// An integer suits a parameter of either width if it fits, and a real number one of either size.
Result<vm::Value> to_argument(const Value& value, ValueKind parameter);

std::vector<Value> from_results(std::span<const vm::Value> values);

}  // namespace halyard::detail
