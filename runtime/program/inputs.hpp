// Keeps a call from changing the inputs that are not meant to change, and explains wrong ones.
#pragma once

#include "hal/interruption.hpp"
#include "halyard/program.hpp"
#include "program/analysis.hpp"

namespace halyard::detail {

// What one call has to do about one of its inputs.
struct InputTask {
  size_t index;
  Tensor original;
  bool copies = false;
  bool must_stay_equal = false;  // the copy, for the call to succeed
  bool checks_booleans = false;
  Range copy{};
};

class InputRules {
 public:
  InputRules() = default;
  // `declaration` is the export's, or empty. There is a use for each input.
  InputRules(std::string_view declaration, std::span<const InputUse> uses);

  // False for most functions, whose calls have nothing to plan.
  bool any() const { return any_; }
  // Refuses a host array or constant memory that the function would write.
  Result<std::vector<InputTask>> plan(std::span<const Value> inputs) const;
  // The error for the first argument that is not of its type, if there is one.
  Status check_types(std::span<const vm::Value> arguments) const;
  // These use the bytes of the inputs, once `wait` is reached. The first puts copies among the
  // arguments, and gives the fence that the function has to wait for in place of `wait`.
  Result<Fence> prepare(std::span<InputTask> tasks, std::span<vm::Value> arguments,
                        const Fence& wait, const Device& device,
                        const hal::Interruption& interruption) const;
  Status check_copies(std::span<const InputTask> tasks) const;

 private:
  struct Rule : InputUse {
    std::string name;
    bool is_value = false;         // declared as a tensor, and not as the storage of a result
    bool receives_writes = false;  // and is known to
  };

  bool overlaps_a_target(std::span<const Value> inputs, size_t index) const;

  std::vector<Rule> rules_;
  std::vector<size_t> targets_;  // the inputs that receive writes
  bool any_ = false;
};

}  // namespace halyard::detail
