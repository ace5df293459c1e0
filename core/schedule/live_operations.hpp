// A device's unfinished operations, oldest first. Closing waits until there are none.
#pragma once

#include "async/task_pool.hpp"
#include "base/event_count.hpp"
#include "schedule/operation.hpp"

namespace halyard::detail {

class LiveOperations {
 public:
  class EndListener {
   public:
    // Called in a cascade, with no lock held. See report_next_end.
    virtual void operation_ended() = 0;

   protected:
    ~EndListener() = default;
  };

  // Call this before any operation is added.
  void set_end_listener(EndListener& listener) { listener_ = &listener; }

  // Returns false if the device is closed.
  bool add(Operation& operation, SubmitArgs::From from) {
    const std::lock_guard lock(mutex_);
    if (closed() && (from == SubmitArgs::From::application || operations_.empty())) {
      return false;
    }
    operations_.push_back(operation);
    enter();
    return true;
  }

  // This needs an open cascade. The device may be gone when this returns.
  void remove(Operation& operation) {
    Cascade::assert_open();
    std::unique_lock lock(mutex_);
    for (Cursor& cursor : cursors_) {
      cursor.avoid(operation);
    }
    operation.unlink();
    if (++ended_count_ >= wake_at_ || reports_next_end_) [[unlikely]] {
      report_end(lock);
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

  // Has the listener called once, when the next operation is removed.
  void report_next_end() {
    const std::lock_guard lock(mutex_);
    reports_next_end_ = true;
  }

  // Closing waits for a thread between these two calls. A thread enters if it goes on using the
  // device after the operation that brought it there may have ended.
  void enter() { state_.fetch_add(1, std::memory_order_relaxed); }
  void leave() {
    const std::atomic<uint32_t>* word = &state_;
    if (state_.fetch_sub(1, std::memory_order_acq_rel) == (closed_flag | 1)) {
      futex_wake(word);
    }
  }

  bool closed() const { return state_.load(std::memory_order_relaxed) & closed_flag; }
  // Returns false if it was closed already.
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

  // Call this after `close`. Returns false if the deadline came first.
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
    explicit Cursor(LiveOperations& list) : list_(list) {
      const std::lock_guard lock(list_.mutex_);
      place_ = list_.operations_.begin();
      list_.cursors_.push_back(*this);
    }
    Cursor(const Cursor&) = delete;
    Cursor& operator=(const Cursor&) = delete;
    ~Cursor() {
      const std::lock_guard lock(list_.mutex_);
      unlink();
    }

    Ref<> next() {
      const std::lock_guard lock(list_.mutex_);
      if (place_ == list_.operations_.end()) {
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
    LiveOperations& list_;
    Chain<Operation>::Iterator place_{};
  };

  static constexpr uint32_t closed_flag = 1U << 31;

  // Releases the lock.
  void report_end(std::unique_lock<Mutex>& lock);

  Mutex mutex_{LockRank::live_operations};
  EndListener* listener_ = nullptr;
  bool reports_next_end_ = false;
  Chain<Operation> operations_;
  Chain<Cursor> cursors_;
  uint64_t ended_count_ = 0;
  uint64_t wake_at_ = UINT64_MAX;  // the lowest count that a thread waits for
  EventCount count_reached_;
  std::atomic<uint32_t> state_ = 0;  // the flag, and a count of operations and entered threads
};

}  // namespace halyard::detail
