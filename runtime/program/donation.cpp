#include "program/donation.hpp"

#include <algorithm>

#include "program/values.hpp"

namespace halyard::detail {
namespace {

bool is_donated_input(const Value& value) {
  return RuntimeAccess::input_mode(value) == InputMode::donated;
}

// Finds the values that overlap, by sorting, since a training step can have hundreds.
class OverlapFinder {
 public:
  void add(const Value& value) {
    const Range range = bytes_of(value);
    if (range.length > 0) {
      spans_.push_back({reinterpret_cast<uintptr_t>(Access::state(range.buffer).get()),
                        range.offset, range.offset + range.length, &value});
    }
  }

  // It may visit a value more than once.
  void visit_overlapping(const auto& visit) {
    std::ranges::sort(spans_, {},
                      [](const Span& each) { return std::pair(each.buffer, each.start); });
    const Span* furthest = nullptr;
    for (const Span& each : spans_) {
      const bool same_buffer = furthest != nullptr && furthest->buffer == each.buffer;
      if (same_buffer && each.start < furthest->end) {
        visit(*furthest->value);
        visit(*each.value);
      }
      furthest = same_buffer && furthest->end >= each.end ? furthest : &each;
    }
  }

 private:
  struct Span {
    uintptr_t buffer;
    uint64_t start;
    uint64_t end;
    const Value* value;
  };

  std::vector<Span> spans_;
};

void mark_shared(const Value& value) {
  if (value.kind() == ValueKind::tensor) {
    tensor_state_of(value).shares_bytes = true;
  }
}

}  // namespace

void withdraw_unsafe_donations(std::span<Value> inputs) {
  const auto withdraw = [&](const Value& input) {
    if (is_donated_input(input)) {
      inputs[&input - inputs.data()] = *input.tensor();
    }
  };
  OverlapFinder finder;
  for (const Value& input : inputs) {
    finder.add(input);
    if (is_donated_input(input)) {
      // A reader marks the tensor before it stops being one, so the readers come first.
      const TensorState& tensor = tensor_state_of(input);
      if (tensor.unfinished_readers > 0 || tensor.shares_bytes ||
          tensor.range.buffer.is_constant() || tensor.range.buffer.imported_address() != nullptr) {
        withdraw(input);
      }
    }
  }
  finder.visit_overlapping(withdraw);
}

void accept_donations(std::span<const Value> inputs) {
  for (const Value& input : inputs) {
    if (!is_donated_input(input)) {
      continue;
    }
    // A program or a list may hold this very tensor, unless it is a pending one.
    const TensorState& tensor = tensor_state_of(input);
    if (tensor.pending || !tensor.shares_bytes) {
      tensor.is_donated = true;
    }
  }
}

void mark_shared_bytes(const FunctionState& function, std::span<const Value> inputs,
                       std::span<const Value> results) {
  const std::vector<ResultUse>& uses = function.uses->results;
  const bool may_return_input = std::ranges::any_of(uses, &ResultUse::may_be_input);
  OverlapFinder finder;
  for (size_t i = 0; i < results.size(); ++i) {
    finder.add(results[i]);
    if (uses[i].may_be_held) {
      mark_shared(results[i]);
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (function.input_rules.may_keep(i)) {
      mark_shared(inputs[i]);
    }
    if (may_return_input && !is_donated_input(inputs[i])) {
      finder.add(inputs[i]);
    }
  }
  finder.visit_overlapping(mark_shared);
}

}  // namespace halyard::detail
