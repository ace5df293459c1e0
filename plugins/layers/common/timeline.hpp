// Matches the waits on one semaphore with the signals that end them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace halyard::plugin {

// A wait is matched with the first signal that reached its value, or with the semaphore's failure
// if no signal did. `Signal` is whatever the layer records about a signal.
template <class Signal, class Waiter>
class Timeline {
 public:
  static constexpr size_t remembered_signals = 1024;

  explicit Timeline(uint64_t initial) : initial_(initial), value_(initial), forgotten_(initial) {}

  bool is_reached(uint64_t value) const { return value <= value_; }
  // Whether the signal for this value is too old to be remembered. `find` then returns a later one.
  bool is_forgotten(uint64_t value) const { return value <= forgotten_; }

  // The signal that ended a wait for this value. It is null if the value has not been reached, or
  // if the semaphore started at or above the value.
  Signal* find(uint64_t value) {
    if (!is_reached(value)) {
      return failure_ ? &*failure_ : nullptr;
    }
    return value <= initial_ ? nullptr : &signals_.lower_bound(value)->second;
  }

  void add_waiter(uint64_t value, Waiter waiter) { waiters_.emplace(value, waiter); }
  void remove_waiter(uint64_t value, Waiter waiter) { waiters_.erase({value, waiter}); }

  // Records a signal. Each waiter that it satisfies is removed and passed to `release`.
  template <class Release>
  void reach(uint64_t value, const Signal& signal, const Release& release) {
    if (is_reached(value)) {
      return;
    }
    value_ = value;
    failure_.reset();
    signals_.emplace_hint(signals_.end(), value, signal);
    if (signals_.size() > remembered_signals) {
      forgotten_ = signals_.extract(signals_.begin()).key();
    }
    while (!waiters_.empty() && is_reached(waiters_.begin()->first)) {
      release(waiters_.extract(waiters_.begin()).value().second);
    }
  }

  // Records a failure, and passes each waiter to `tell`. The waiters stay, and a later `reach`
  // clears the failure, because a signal that races with the failure may reach the semaphore first
  // and the layer second.
  template <class Tell>
  void fail(const Signal& signal, const Tell& tell) {
    if (failure_) {
      return;
    }
    failure_ = signal;
    for (const auto& [value, waiter] : waiters_) {
      tell(waiter);
    }
  }

 private:
  uint64_t initial_;
  uint64_t value_;
  uint64_t forgotten_;
  std::map<uint64_t, Signal> signals_;
  std::optional<Signal> failure_;
  std::set<std::pair<uint64_t, Waiter>> waiters_;
};

}  // namespace halyard::plugin
