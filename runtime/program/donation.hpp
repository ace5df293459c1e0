// Decides when a call may reuse the memory of a donated input.
//
// Compiled code can return one of its inputs, a constant, or part of its state, and it can return
// one tensor twice. So each call marks the tensors that it leaves sharing their bytes, and a later
// donation of such a tensor gets the usual protective copy.
#pragma once

#include "program/state.hpp"
#include "program/values.hpp"

namespace halyard::detail {

// Counts a synchronous call among the readers of its tensors, in case another thread donates one of
// them meanwhile. Unlike hal::TensorReaders it allocates nothing, so the inputs must outlive it.
class ScopedReader {
 public:
  explicit ScopedReader(std::span<const Value> inputs) : inputs_(inputs) {
    visit_tensors([](const TensorState& tensor) { ++tensor.unfinished_readers; });
  }
  ScopedReader(const ScopedReader&) = delete;
  ScopedReader& operator=(const ScopedReader&) = delete;
  ~ScopedReader() {
    visit_tensors([](const TensorState& tensor) { --tensor.unfinished_readers; });
  }

 private:
  void visit_tensors(const auto& visit) const {
    for (const Value& input : inputs_) {
      if (input.kind() == ValueKind::tensor &&
          RuntimeAccess::input_mode(input) == InputMode::tensor) {
        visit(tensor_state_of(input));
      }
    }
  }

  const std::span<const Value> inputs_;
};

// Turns each donation whose bytes something else may use into a plain input. All must be placed.
void withdraw_unsafe_donations(std::span<Value> inputs);

// Makes later uses of the donated tensors errors.
void accept_donations(std::span<const Value> inputs);

// For a function that has just returned these results.
void mark_shared_bytes(const FunctionState& function, std::span<const Value> inputs,
                       std::span<const Value> results);

}  // namespace halyard::detail
