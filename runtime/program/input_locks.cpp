#include "program/input_locks.hpp"

#include <algorithm>

#include "hal/access.hpp"

namespace halyard::detail {

InputLocks::Hold::Hold(InputLocks& locks, const InputRules& rules, std::span<const Value> inputs)
    : locks_(locks), rules_(rules), inputs_(inputs) {
  std::unique_lock lock(locks.mutex_);
  locks.released_.wait(lock, [&] {
    return std::ranges::none_of(locks.holds_, [&](const Hold* other) {
      return writes_input_of(*other) || other->writes_input_of(*this);
    });
  });
  locks.holds_.push_back(this);
}

InputLocks::Hold::~Hold() {
  const std::lock_guard lock(locks_.mutex_);
  std::erase(locks_.holds_, this);
  locks_.released_.notify_all();
}

// A list could hold any memory.
bool InputLocks::Hold::writes_input_of(const Hold& other) const {
  for (size_t i = 0; rules_.may_change_any() && i < inputs_.size(); ++i) {
    if (!rules_.may_change(i) || RuntimeAccess::is_array(inputs_[i])) {
      continue;
    }
    const Range written = bytes_of(inputs_[i]);
    const auto conflicts = [&](const Value& input) {
      return input.kind() == ValueKind::list || overlap(written, bytes_of(input));
    };
    if (inputs_[i].kind() == ValueKind::list || std::ranges::any_of(other.inputs_, conflicts)) {
      return true;
    }
  }
  return false;
}

}  // namespace halyard::detail
