// Matches the waits on one semaphore with the signals that end them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace halyard::plugin {

// A wait belongs to the first signal that reached its value, or else to the failure. `Signal` is
// what a layer wants to know of one.
template <class Signal, class Waiter>
class Timeline {
 public:
  static constexpr size_t remembered_signals = 1024;

  explicit Timeline(uint64_t initial) : initial_(initial), value_(initial), forgotten_(initial) {}

  bool is_reached(uint64_t value) const { return value <= value_; }
  // If so, `find` gives a later signal in its place.
  bool is_forgotten(uint64_t value) const { return value <= forgotten_; }

  // Null if it is pending, or was reached from the start.
  Signal* find(uint64_t value) {
    if (!is_reached(value)) {
      return failure_ ? &*failure_ : nullptr;
    }
    return value <= initial_ ? nullptr : &signals_.lower_bound(value)->second;
  }

  void add_waiter(uint64_t value, Waiter waiter) { waiters_.emplace(value, waiter); }
  void remove_waiter(uint64_t value, Waiter waiter) { waiters_.erase({value, waiter}); }

  // Removes each waiter that this satisfies, and calls `release` with it.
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

  // The waiters are told but stay, and a later value undoes it. That is because a signal that races
  // with the failure may reach the semaphore first, and the layer second.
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
