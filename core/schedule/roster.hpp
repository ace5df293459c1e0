// A device's unfinished operations, which closing has to see to the end.
#pragma once

#include "async/task_pool.hpp"
#include "schedule/operation.hpp"

namespace halyard::detail {

class Roster {
 public:
  // False if the device is closed.
  bool add(Operation& operation, Order::From from) {
    const std::lock_guard lock(mutex_);
    if (closed() && (from == Order::From::application || operations_.empty())) {
      return false;
    }
    operations_.push_back(operation);
    enter();
    return true;
  }

  // The device may be gone when this returns.
  void remove(Operation& operation) {
    {
      const std::lock_guard lock(mutex_);
      operation.unlink();
    }
    leave();
  }

  // For a thread that goes on using the device after the operation that brought it may have ended.
  void enter() { state_.fetch_add(1, std::memory_order_relaxed); }
  void leave() {
    const std::atomic<uint32_t>* word = &state_;
    if (state_.fetch_sub(1, std::memory_order_acq_rel) == (closed_flag | 1)) {
      futex_wake(word);
    }
  }

  bool closed() const { return state_.load(std::memory_order_relaxed) & closed_flag; }
  // False if it was closed already.
  bool close() { return !(state_.fetch_or(closed_flag) & closed_flag); }

  Ref<> oldest() {
    const std::lock_guard lock(mutex_);
    return operations_.empty() ? Ref<>() : Ref<>(operations_.front());
  }

  std::vector<Ref<>> snapshot() {
    std::vector<Ref<>> all;
    const std::lock_guard lock(mutex_);
    for (Operation& operation : operations_) {
      all.emplace_back(operation);
    }
    return all;
  }

  // After close. False if the deadline came first.
  bool wait_until_empty(Deadline deadline) const {
    for (uint32_t state = state_; state != closed_flag; state = state_) {
      if (has_passed(deadline)) {
        return false;
      }
      const SleepingTask sleeping;
      futex_wait(state_, state, deadline);
    }
    return true;
  }

 private:
  static constexpr uint32_t closed_flag = 1U << 31;

  Mutex mutex_;
  Chain<Operation> operations_;
  std::atomic<uint32_t> state_ = 0;  // the flag, and a count of operations and entered threads
};

}  // namespace halyard::detail
