// Turns a caller's inputs into the arguments of a function.
#pragma once

#include "program/state.hpp"
#include "support/thread_spares.hpp"

namespace halyard::detail {

using VmValues = std::vector<vm::Value, SpareAllocator<vm::Value>>;
using InputValues = std::vector<Value, SpareAllocator<Value>>;

struct Arguments {
  VmValues values;
  std::vector<InputTask> tasks;
};

// Says which function failed. A mistake that may be the caller's shows what the function takes.
Status while_calling(const FunctionState& function, const Status& failure);

// Whether the inputs are all numbers, buffers and tensors that have no fence and are not donated.
// Most calls have such inputs, and need no InputSurvey.
bool are_plain(std::span<const Value> inputs);

struct InputSurvey {
  Fence placed;    // once this is reached, every tensor has its buffer
  Fence ready;     // and once this is too, all their bytes are complete
  Fence at_start;  // the part of `ready` that the function would not wait for by itself
  bool donates = false;
  bool has_objects = false;  // lists or the like, which only one call at a time may use
  bool opens_list = false;
};

// Refuses a wrong number of inputs, or a tensor that was donated to an earlier call.
Result<InputSurvey> survey_inputs(const FunctionState& function, std::span<const Value> inputs);

// Refuses an input of the wrong kind, without waiting for any tensor to be placed.
Status check_kinds(const FunctionState& function, std::span<const Value> inputs);

// The function gets the caller's own tensors, so they must be plain.
Status fill_arguments(const FunctionState& function, std::span<const Value> inputs,
                      Arguments& arguments);
// This takes any inputs that are placed. The function gets new tensors over the same bytes, which a
// later donation does not affect. A donation that cannot be honoured turns into a plain input.
Status fill_with_views(const FunctionState& function, std::span<Value> inputs,
                       Arguments& arguments);

}  // namespace halyard::detail
