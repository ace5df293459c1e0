// The core's way to sleep until something changes, with or without a deadline.
#pragma once

#include "base/system.hpp"

namespace halyard::detail {

// An event count is a condition variable that needs no mutex. A waiter reads `current`, checks its
// condition, and then waits with the value that it read, so a notification in between is not lost.
// A notification makes no system call unless a thread is asleep.
class EventCount {
 public:
  uint32_t current() const { return count_; }

  // Returns true once there has been a notification since `seen`, or false at the deadline.
  bool wait(uint32_t seen, Deadline deadline = {}) {
    while (count_ == seen) {
      if (has_passed(deadline)) {
        return false;
      }
      ++sleepers_;
      futex_wait(count_, seen, deadline);
      --sleepers_;
    }
    return true;
  }

  // As std::condition_variable::wait_until, for a condition that the lock guards.
  template <class Lock, class Condition>
  bool wait_until(Lock& lock, Deadline deadline, const Condition& condition) {
    while (!condition()) {
      if (has_passed(deadline)) {
        return false;
      }
      const uint32_t seen = current();
      lock.unlock();
      wait(seen, deadline);
      lock.lock();
    }
    return true;
  }

  // If a waiter may destroy this object, notify under the lock that the waiter uses.
  void notify_one() { notify(1); }
  void notify_all() { notify(INT32_MAX); }

 private:
  void notify(int threads) {
    ++count_;
    if (sleepers_ > 0) {
      futex_wake(&count_, threads);
    }
  }

  std::atomic<uint32_t> count_ = 0;
  std::atomic<uint32_t> sleepers_ = 0;
};

}  // namespace halyard::detail
