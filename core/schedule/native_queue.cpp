#include "schedule/native_queue.hpp"

#include <algorithm>
#include <array>

#include "threads/spin.hpp"

namespace halyard::detail {
namespace {

// This bounds how long closing takes when the hardware hangs.
constexpr std::chrono::milliseconds poll_time{100};
// A waiter polls in short slices, since something else may end its wait. After this long, the wake
// that it saves no longer matters.
constexpr std::chrono::milliseconds waiter_slice{1};
constexpr std::chrono::milliseconds waiter_poll_time{10};

// The operation will fail, but the driver still gets its serial, with no commands.
void drop_commands(Operation& operation, const Status& cause) {
  operation.record_failure(cause);
  operation.queue_entry().submission.command_count = 0;
  operation.queue_entry().submission.prepared = nullptr;
}

}  // namespace

void NativeQueue::poll() {
  if (backend_.abilities().waiters_poll) {
    poll_in_turn(poll_time, turns_ended_.current());
  } else {
    backend_.poll(index_, poll_time);
  }
}

void NativeQueue::poll_in_turn(std::chrono::nanoseconds timeout, uint32_t turns_seen) {
  if (turn_is_taken_.exchange(true)) {
    turns_ended_.wait(turns_seen, timeout);
    return;
  }
  if (has_unfinished_work()) {
    backend_.poll(index_, timeout);
  }
  turn_is_taken_ = false;
  turns_ended_.notify_all();
}

void NativeQueue::poll_for(hy_waiter& waiter, Deadline deadline) {
  Clock::time_point now = Clock::now();
  const Clock::time_point end = std::min(
      now + waiter_poll_time, deadline.never() ? Clock::time_point::max() : deadline.time());
  ++polling_waiters_;
  spin_briefly(deadline, [&] {
    poll_in_turn({}, turns_ended_.current());
    return waiter.interrupted();
  });
  for (; now < end && has_unfinished_work(); now = Clock::now()) {
    const uint32_t turns_seen = turns_ended_.current();
    if (waiter.interrupted()) {
      break;
    }
    poll_in_turn(std::min<Clock::duration>(waiter_slice, end - now), turns_seen);
  }
  --polling_waiters_;
  if (has_unfinished_work()) {
    poll_thread_.work_started();
  }
}

bool NativeQueue::is_idle() const {
  const std::lock_guard lock(mutex_);
  return window_.empty();
}

QueueStatistics NativeQueue::statistics() const {
  const std::lock_guard lock(mutex_);
  return {submitted_, window_.retired(), native_waits_, implied_waits_};
}

Ref<> NativeQueue::oldest() const {
  const std::lock_guard lock(mutex_);
  return window_.empty() ? Ref<>() : Ref<>(*window_.oldest());
}

void NativeQueue::enqueue(Operation& operation) {
  Cascade::assert_open();
  QueueEntry& entry = operation.queue_entry();
  const std::lock_guard lock(mutex_);
  entry.submission.serial = ++submitted_;
  entry.queued.store(true, std::memory_order_release);
  native_waits_ += entry.submission.wait_count;
  window_.add(operation);
  if (!busy_ || backend_.has_failed()) {
    schedule_drain();
  }
}

void NativeQueue::complete(uint64_t serial, const Status& outcome) {
  Cascade::assert_open();
  Lock lock(mutex_);
  if (serial <= window_.retired() || serial > offered_ || !at(serial)) {
    const bool accepted = serial > 0 && serial <= offered_;
    lock.unlock();
    backend_.report_broken_rule(
        accepted ? "complete-once" : "complete-accepted",
        fmt::format("it completed serial {} of queue {} {}", serial, index_,
                    accepted ? "a second time" : "without having been given it"));
    return;
  }
  Operation& operation = *std::exchange(at(serial), nullptr);
  // This comes before the serial retires, so that an operation which drops its native wait for a
  // retired serial also sees the failure.
  operation.record_failure(outcome);
  completed_.store(completed_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  const bool more_to_offer = retire_prefix();
  if (std::exchange(busy_, false) || more_to_offer) {
    schedule_drain();
  }
  lock.unlock();
  operation.executed({});
}

void NativeQueue::flush() {
  Cascade::assert_open();
  const std::lock_guard lock(mutex_);
  if (!window_.empty()) {
    schedule_drain();
  }
}

// Retires the completed serials at the front. Returns true if that has let more operations into
// the window.
bool NativeQueue::retire_prefix() {
  const bool widened = window_.retire_prefix();
  tracker_.retire(axis_, window_.retired());
  return widened;
}

void NativeQueue::schedule_drain() {
  if (!std::exchange(draining_, true)) {
    live_.enter();
    Cascade::schedule(*this);
  }
}

// One batch at a time, so that the cascade signals what has completed before more is offered.
void NativeQueue::run() {
  Lock lock(mutex_);
  const auto has_work = [this] {
    return !backend_.has_failed() && !busy_ && accepted_ < window_.last();
  };
  const uint64_t submitted_before = submitted_;
  if (has_work()) {
    offer_batch(lock);
  }
  if (has_work()) {
    // Only other threads can have added work meanwhile. They must not keep this thread submitting
    // for ever, so a callback thread takes over from time to time.
    if (submitted_ > submitted_before && ++rounds_for_others_ % max_rounds_for_others == 0) {
      lock.unlock();
      post_callback(*this);
    } else {
      Cascade::schedule(*this);
    }
    return;
  }
  rounds_for_others_ = 0;
  if (backend_.has_failed()) {
    fail_remaining(lock);
  } else {
    draining_ = false;
    lock.unlock();
  }
  live_.leave();
}

void NativeQueue::call() {
  const Cascade cascade;
  Cascade::schedule(*this);
}

void NativeQueue::offer_batch(Lock& lock) {
  HALYARD_ASSERT(draining_ && offered_ == accepted_, "calls of submit for one queue never overlap");
  const uint64_t first = accepted_ + 1;
  const uint64_t completed_before = completed_;
  const size_t count = std::min<uint64_t>(window_.last() - accepted_, max_batch);
  std::array<const hy_submission*, max_batch> batch;
  bool awaited = false;
  for (size_t i = 0; i < count; ++i) {
    Operation& operation = *at(first + i);
    batch[i] = &operation.queue_entry().submission;
    awaited = awaited || operation.has_waiters();
    if (const Status failure = operation.failure_ahead(); !failure.ok()) {
      drop_commands(operation, failure);
    }
  }
  offered_ = accepted_ + count;
  lock.unlock();

  uint32_t taken = 0;
  Status problem = backend_.submit(std::span(batch).first(count), taken);

  lock.lock();
  accepted_ = first - 1 + taken;
  if (taken < count) {
    problem = handle_refusal(problem, completed_before);
  }
  offered_ = accepted_;
  if (awaited || busy_) {
    poll_thread_.expedite();
  }
  poll_thread_.work_started();
  if (backend_.queue_count() > 1) {
    announce_accepted(first, lock);
  }
  if (!problem.ok()) {
    lock.unlock();
    backend_.fail(problem, Backend::Hardware::running);
    lock.lock();
  }
}

// Returns an error if the queue cannot go on.
Status NativeQueue::handle_refusal(const Status& refusal, uint64_t completed_before) {
  for (uint64_t serial = accepted_ + 1; serial <= offered_; ++serial) {
    if (serial <= window_.retired() || !at(serial)) {
      return broken_rule("complete-accepted",
                         fmt::format("it completed serial {} without accepting it", serial));
    }
  }
  if (!refusal.ok()) {
    // The serial has to reach the driver all the same, or its timeline would have a gap.
    Operation& operation = *at(accepted_ + 1);
    drop_commands(operation, refusal);
    return std::exchange(operation.queue_entry().refused, true) ? refusal : Status();
  }
  if (completed_ == completed_before) {
    if (!has_unfinished_work()) {
      return broken_rule("busy-in-flight", "it answered busy with no work in flight");
    }
    busy_ = true;
  }
  return {};
}

// Work on the device's other queues may now wait natively for these.
void NativeQueue::announce_accepted(uint64_t first, Lock& lock) {
  for (uint64_t serial = first; serial <= accepted_; ++serial) {
    if (serial > window_.retired() && at(serial) && at(serial)->has_waiters()) {
      const Ref<> operation(*at(serial));
      lock.unlock();
      operation->announce();
      lock.lock();
    }
  }
}

void NativeQueue::fail_remaining(Lock& lock) {
  // While the hardware runs, what it accepted keeps its resources until the driver completes it.
  const bool halted = backend_.has_halted();
  const auto fail = [this](Operation& operation) { operation.executed(backend_.failure()); };
  while (Operation* operation = window_.take_outside()) {
    fail(*operation);
  }
  const uint64_t last_kept = std::max(window_.retired(), halted ? 0 : accepted());
  for (uint64_t serial = window_.last(); serial > last_kept; --serial) {
    if (Operation* operation = std::exchange(at(serial), nullptr)) {
      fail(*operation);
    }
  }
  if (halted) {
    completed_ = accepted();
  }
  retire_prefix();
  draining_ = false;
  lock.unlock();
}

}  // namespace halyard::detail
