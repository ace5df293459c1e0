// Between the values of applications and those of the VM.
#pragma once

#include "halyard/program.hpp"
#include "vm/object.hpp"

namespace halyard::detail {

// An integer suits a parameter of either width if it fits, and a real number one of either size.
Result<vm::Value> to_argument(const Value& value, ValueKind parameter);

std::vector<Value> from_results(std::span<const vm::Value> values);

// As programs call it: "i32", "hal.buffer_view", "vm.list" or "null".
std::string_view type_name_of(const Value& value);

}  // namespace halyard::detail
