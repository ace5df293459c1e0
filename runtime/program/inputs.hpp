// Keeps a call from changing the inputs that are not meant to change, and explains wrong ones.
#pragma once

#include "hal/interruption.hpp"
#include "halyard/program.hpp"
#include "program/analysis.hpp"
#include "program/declaration.hpp"
#include "support/error.hpp"
#include "vm/list.hpp"

namespace halyard::detail {

// The bytes of a placed tensor, even a donated one, or of a buffer. Empty for any other value.
Range bytes_of(const Value& value);
bool overlap(const Range& a, const Range& b);

// What one call has to do about one of its inputs, or about an item of one that is a list.
struct InputTask {
  size_t index;
  std::string name;
  Range original{};
  Tensor tensor{};  // over those bytes, unless they came as a buffer
  bool is_constant = false;
  bool is_ready = false;  // whatever the call waits for
  bool copies = false;
  bool must_stay_equal = false;  // the copy, for the call to succeed
  bool checks_booleans = false;
  bool opens_list = false;  // to find the tasks for its items, once earlier calls are done with it
  Range copy{};
};

// Puts copies in a caller's lists, and puts the items back when it is destroyed.
class ListLoans {
 public:
  ListLoans() = default;
  ListLoans(const ListLoans&) = delete;
  ListLoans& operator=(const ListLoans&) = delete;
  ~ListLoans();

  // A copy stays for good unless it `returns`.
  Status replace(vm::List& list, int64_t place, const vm::Value& copy, bool returns);

 private:
  struct Loan {
    vm::Value item;
    vm::Value copy;
  };

  // The function may move a copy to another place in its list.
  std::map<vm::List*, std::pair<vm::Ref<vm::List>, std::map<const vm::Object*, Loan>>> lists_;
};

struct PreparedInputs {
  Fence ready;    // what the function has to wait for
  Fence checked;  // the part of that which fails if an input turns out to be wrong
  ListLoans loans;
};

// For a callback. Signals the fence, or fails it with the failure of the wait or of the check.
void end_with(const Fence& fence, const Status& waited, const auto& check) {
  const Status status = waited.ok() ? detail::guarded("the call", check) : waited;
  if (status.ok()) {
    (void)fence.signal();
  } else {
    fence.fail(status);
  }
}

// Refuses a call that changed a copy which had to stay equal. The call must be complete.
Status check_copies(std::span<const InputTask> tasks);

class InputRules {
 public:
  InputRules() = default;
  // There is a use for each input. `declared` is empty, or has an entry for each too.
  InputRules(std::span<const DeclaredValue> declared, std::span<const InputUse> uses);

  // False for most functions, whose calls have nothing to plan.
  bool any() const { return any_; }
  // Whether a call may change the caller's own bytes of that input, or of any.
  bool may_change(size_t index) const;
  bool may_change_any() const { return changes_any_; }
  // Whether the program may go on holding the caller's own tensor.
  bool may_keep(size_t index) const { return rules_[index].kept && !rules_[index].is_value; }
  // Whether a list in that place has its items copied, which needs their bytes to be ready.
  bool opens_list(size_t index) const;
  // Whether the function may read that input without waiting for the fence that it is given.
  bool ignores_wait(size_t index) const { return rules_[index].ignores_wait; }

  // Refuses a host array or constant memory that the function would write.
  Result<std::vector<InputTask>> plan(std::span<const Value> inputs) const;
  // The error for the first argument that is not of its type, if there is one.
  Status check_types(std::span<const vm::Value> arguments) const;
  // Puts copies among the arguments. It waits for `wait` only if there is a list to open.
  Status prepare(std::vector<InputTask>& tasks, std::span<vm::Value> arguments, const Fence& wait,
                 const Device& device, const hal::Interruption& interruption,
                 PreparedInputs& prepared) const;

 private:
  struct Rule : InputUse {
    std::string name;
    bool is_value = false;         // declared as a tensor, and not as the storage of a result
    bool is_list = false;          // declared as one, so its tensors are values too
    bool is_storage = false;       // of a result
    bool receives_writes = false;  // and is known to
    bool ignores_wait = false;
  };

  Status open_list(size_t index, vm::List& outer, const Device& device,
                   const hal::Interruption& interruption, std::vector<InputTask>& tasks,
                   ListLoans& loans) const;
  bool overlaps_a_target(std::span<const Value> inputs, size_t index) const;

  std::vector<Rule> rules_;
  std::vector<size_t> targets_;  // the inputs that receive writes
  bool any_ = false;
  bool changes_any_ = false;
};

}  // namespace halyard::detail
