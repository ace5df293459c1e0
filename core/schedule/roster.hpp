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

  // It needs an open cascade. The device may be gone when this returns.
  void remove(Operation& operation) {
    std::unique_lock lock(mutex_);
    for (Cursor& cursor : cursors_) {
      cursor.avoid(operation);
    }
    operation.unlink();
    if (++ended_count_ >= wake_at_ || reports_next_end_) [[unlikely]] {
      report_end(operation.device(), lock);
    } else {
      lock.unlock();
    }
    leave();
  }

  // The count of operations, and of the few threads that have entered.
  uint32_t size() const { return state_.load(std::memory_order_relaxed) & ~closed_flag; }

  bool contains(const Operation& operation) {
    const std::lock_guard lock(mutex_);
    return operation.linked();
  }

  uint64_t ended_count() {
    const std::lock_guard lock(mutex_);
    return ended_count_;
  }
  void wait_for_ended_count(uint64_t count, Deadline deadline);

  // Has the allocator retry its waiting allocations once, when the next operation is removed.
  void report_next_end() {
    const std::lock_guard lock(mutex_);
    reports_next_end_ = true;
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

  // Oldest first, and only those before `end` if it is given.
  std::vector<Ref<>> snapshot(const Operation* end = nullptr) {
    std::vector<Ref<>> all;
    const std::lock_guard lock(mutex_);
    for (Operation& operation : operations_) {
      if (&operation == end) {
        break;
      }
      all.emplace_back(operation);
    }
    return all;
  }

  // Calls visit(Operation&) for each, oldest first. It holds no lock meanwhile, and takes no
  // memory.
  template <class Visit>
  void for_each(const Visit& visit) {
    Cursor cursor(*this);
    while (const Ref<> operation = cursor.next()) {
      visit(*operation);
    }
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
  // A place in the list that stays valid while operations come and go.
  class Cursor : public Link<Cursor> {
   public:
    explicit Cursor(Roster& roster) : roster_(roster) {
      const std::lock_guard lock(roster_.mutex_);
      place_ = roster_.operations_.begin();
      roster_.cursors_.push_back(*this);
    }
    Cursor(const Cursor&) = delete;
    Cursor& operator=(const Cursor&) = delete;
    ~Cursor() {
      const std::lock_guard lock(roster_.mutex_);
      unlink();
    }

    Ref<> next() {
      const std::lock_guard lock(roster_.mutex_);
      if (place_ == roster_.operations_.end()) {
        return {};
      }
      Ref<> operation(*place_);
      ++place_;
      return operation;
    }

    // Under the lock, before the operation leaves the list.
    void avoid(Operation& operation) {
      if (place_.link == &operation) {
        ++place_;
      }
    }

   private:
    Roster& roster_;
    Chain<Operation>::Iterator place_{};
  };

  static constexpr uint32_t closed_flag = 1U << 31;

  // Releases the lock.
  void report_end(DeviceState& device, std::unique_lock<Mutex>& lock);

  Mutex mutex_;
  bool reports_next_end_ = false;
  Chain<Operation> operations_;
  Chain<Cursor> cursors_;
  uint64_t ended_count_ = 0;
  uint64_t wake_at_ = UINT64_MAX;  // the lowest count that a thread waits for
  std::atomic<uint32_t> wakes_ = 0;
  std::atomic<uint32_t> state_ = 0;  // the flag, and a count of operations and entered threads
};

}  // namespace halyard::detail
