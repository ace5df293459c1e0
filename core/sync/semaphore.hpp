// A semaphore's value, who waits for it, and which submitted operations will signal it.
#pragma once

#include "base/mutex.hpp"
#include "base/process.hpp"
#include "halyard/fence.hpp"
#include "hooks/identity.hpp"
#include "support/access.hpp"
#include "support/error.hpp"
#include "sync/submitted_work.hpp"
#include "sync/value_tree.hpp"

namespace halyard::detail {

// A wait for one value, which is registered with the semaphore.
class Waiter : public ValueNode {
 public:
  // Called once, in a cascade and outside the lock, unless remove_waiter succeeds first.
  virtual void resolve(const Status& outcome) = 0;
  // Called under the lock, when the work that signals exactly this value is on a native queue.
  virtual void producer_queued(SubmittedWork& /*producer*/) {}
  // Null if the host is what waits.
  virtual SubmittedWork* waiting_work() const { return nullptr; }

 protected:
  ~Waiter() = default;
};

// A signal that submitted work will give. While it is registered with the semaphore, the work is
// unfinished, so the work and its device are alive.
struct Producer : ValueNode {
  SubmittedWork* work = nullptr;
};

// Rises whenever any semaphore fails, so that a thread that watches many need not scan them.
extern std::atomic<uint64_t> semaphore_failures;

class SemaphoreState {
 public:
  explicit SemaphoreState(uint64_t initial) : value_(initial) {}

  const Identity& identity() const { return identity_; }
  // Marks, for hang reports, a new semaphore that is signalled when all ranks have made a call.
  void stand_for_ranks() { stands_for_ranks_ = true; }
  bool stands_for_ranks() const { return stands_for_ranks_; }
  Status check_process() const { return process_.check("semaphore"); }

  uint64_t value() const { return value_.load(std::memory_order_acquire); }
  bool reached(uint64_t value) const { return this->value() >= value; }
  Status failure() const { return failure_.get(); }
  // Whether a wait for the value has failed. The value stops at a failure, so it is read second.
  bool failed_before(uint64_t value) const { return failure_.has_value() && !reached(value); }
  bool is_over(uint64_t value) const { return reached(value) || failure_.has_value(); }
  bool has_waiters() const { return has_waiters_.load(std::memory_order_relaxed); }

  // Returns an error if a signal of this value, now or later, could not raise the semaphore.
  Status check_signal(uint64_t value) const {
    HALYARD_TRY(check_process());
    return reached(value) ? would_not_rise(value) : Status();
  }

  // These three need an open cascade.
  Status signal(uint64_t value);
  void fail(const Status& cause);
  // Producers may finish in any order. One that succeeds changes nothing if its value was passed
  // already. One that fails always fails the semaphore, so that the error is not lost.
  void finish(Producer& producer, const Status& outcome);

  void add_producer(Producer& producer);

  // Returns false, with nothing registered, if the wait is over already. Otherwise it calls
  // `inspect` under the lock, with the producer of the lowest value that would meet the wait, or
  // null.
  template <class Inspect>
  bool add_waiter(Waiter& waiter, const Inspect& inspect) {
    const std::lock_guard lock(mutex_);
    if (is_over(waiter.value)) {
      return false;
    }
    waiters_.insert(waiter);
    has_waiters_.store(true, std::memory_order_relaxed);
    inspect(producer_for(waiter.value));
    return true;
  }

  // Returns false if the waiter was never added, or if `resolve` has been or is about to be called.
  bool remove_waiter(Waiter& waiter);

  // As add_waiter, but registers nothing.
  template <class Inspect>
  bool inspect_producer(uint64_t value, const Inspect& inspect) {
    const std::lock_guard lock(mutex_);
    if (is_over(value)) {
      return false;
    }
    inspect(producer_for(value));
    return true;
  }

  // Under the lock, gives `inspect` each producer that can still raise the value, lowest first,
  // until it returns false.
  template <class Inspect>
  void inspect_producers(const Inspect& inspect) {
    const std::lock_guard lock(mutex_);
    ValueNode* node = is_over(UINT64_MAX) ? nullptr : producers_.first_from(value() + 1);
    while (node && inspect(static_cast<const Producer&>(*node))) {
      node = producers_.after(*node);
    }
  }

  // Under the lock, gives `inspect` each waiter that this producer is the first to satisfy.
  template <class Inspect>
  void inspect_waiters(const Producer& producer, const Inspect& inspect) {
    const std::lock_guard lock(mutex_);
    const ValueNode* lower = producers_.last_below(producer.value);
    for (ValueNode* node = waiters_.first_from(lower ? lower->value + 1 : 0);
         node && node->value <= producer.value; node = waiters_.after(*node)) {
      inspect(static_cast<const Waiter&>(*node));
    }
  }

  // Asks the producer of the value to `reconsider`, in case it is deferred. Hold no lock.
  void show_interest(uint64_t value, Interest interest) {
    if (deferred_work_count.load(std::memory_order_relaxed) > 0) [[unlikely]] {
      tell_producer(value, interest);
    }
  }

  // Calls producer_queued on those who wait for exactly the producer's value.
  void announce(Producer& producer);

 private:
  Status would_not_rise(uint64_t value) const;
  void tell_producer(uint64_t value, Interest interest);
  Producer* producer_for(uint64_t value) {
    return static_cast<Producer*>(producers_.first_from(value));
  }
  void raise(uint64_t value, std::unique_lock<Mutex>& lock);
  void set_failure(const Status& cause, std::unique_lock<Mutex>& lock);
  void unlock_and_resolve(uint64_t up_to, const Status& outcome, std::unique_lock<Mutex>& lock);

  std::atomic<uint64_t> value_;
  FirstError failure_;
  Mutex mutex_{LockRank::semaphore};
  std::atomic<bool> has_waiters_ = false;
  bool stands_for_ranks_ = false;
  ValueTree waiters_;
  ValueTree producers_;
  ProcessTag process_;
  Identity identity_;
};

// The entries of a Fence are never empty handles.
inline SemaphoreState& semaphore_of(const Timepoint& entry) {
  return *Access::state(entry.semaphore);
}

inline void show_polling(std::span<const Timepoint> entries) {
  for (const Timepoint& entry : entries) {
    semaphore_of(entry).show_interest(entry.value, Interest::polls);
  }
}

}  // namespace halyard::detail
