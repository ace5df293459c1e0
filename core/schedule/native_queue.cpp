#include "schedule/native_queue.hpp"

#include "device/device_state.hpp"

namespace halyard::detail {

uint64_t NativeQueue::retired() const { return device_.tracker().retired(axis_); }

QueueStatistics NativeQueue::statistics() const {
  const std::lock_guard lock(mutex_);
  return {submitted_, window_.retired(), native_waits_, implied_waits_};
}

Ref<> NativeQueue::oldest() const {
  const std::lock_guard lock(mutex_);
  return window_.empty() ? Ref<>() : Ref<>(*window_.oldest());
}

void NativeQueue::enqueue(Operation& operation) {
  const std::lock_guard lock(mutex_);
  operation.submission_.serial = ++submitted_;
  operation.queued_.store(true, std::memory_order_release);
  native_waits_ += operation.submission_.wait_count;
  window_.add(operation);
  if (!busy_ || device_.has_failed()) {
    schedule_drain();
  }
}

void NativeQueue::complete(uint64_t serial, const Status& outcome) {
  Lock lock(mutex_);
  if (serial <= window_.retired() || serial > offered_ || !at(serial)) {
    const bool accepted = serial > 0 && serial <= offered_;
    lock.unlock();
    device_.report_broken_rule(
        accepted ? "complete-once" : "complete-accepted",
        fmt::format("it completed serial {} of queue {} {}", serial, index_,
                    accepted ? "a second time" : "without having been given it"));
    return;
  }
  Operation& operation = *std::exchange(at(serial), nullptr);
  // Before the serial retires, so that whoever drops a wait for it also sees its failure.
  operation.own_failure_.set(outcome);
  completed_.store(completed_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  const bool more_to_offer = retire_prefix();
  if (std::exchange(busy_, false) || more_to_offer) {
    schedule_drain();
  }
  lock.unlock();
  operation.executed({});
}

void NativeQueue::flush() {
  const std::lock_guard lock(mutex_);
  if (!window_.empty()) {
    schedule_drain();
  }
}

// True if that has let more operations into the window.
bool NativeQueue::retire_prefix() {
  const bool widened = window_.retire_prefix();
  device_.tracker().retire(axis_, window_.retired());
  return widened;
}

void NativeQueue::schedule_drain() {
  if (!std::exchange(draining_, true)) {
    device_.roster().enter();
    Cascade::schedule(*this);
  }
}

// One batch at a time, so that the cascade signals what has completed before more is offered.
void NativeQueue::run() {
  Roster& roster = device_.roster();
  Lock lock(mutex_);
  const auto has_work = [this] {
    return !device_.has_failed() && !busy_ && accepted_ < window_.last();
  };
  const uint64_t submitted_before = submitted_;
  if (has_work()) {
    offer_batch(lock);
  }
  if (has_work()) {
    // Only other threads can have added work meanwhile, and they must not keep this one for good.
    if (submitted_ > submitted_before && ++rounds_for_others_ % max_rounds_for_others == 0) {
      lock.unlock();
      post_callback(*this);
    } else {
      Cascade::schedule(*this);
    }
    return;
  }
  rounds_for_others_ = 0;
  if (device_.has_failed()) {
    fail_remaining(lock);
  } else {
    draining_ = false;
    lock.unlock();
  }
  roster.leave();
}

void NativeQueue::call() {
  const Cascade cascade;
  Cascade::schedule(*this);
}

void NativeQueue::offer_batch(Lock& lock) {
  const uint64_t first = accepted_ + 1;
  const uint64_t completed_before = completed_;
  const size_t count = std::min<uint64_t>(window_.last() - accepted_, max_batch);
  std::array<Operation*, max_batch> batch;
  bool awaited = false;
  for (size_t i = 0; i < count; ++i) {
    Operation& operation = *at(first + i);
    batch[i] = &operation;
    awaited = awaited || operation.has_waiters();
    if (const Status failure = operation.failure_ahead(); !failure.ok()) {
      operation.drop_commands(failure);
    }
  }
  offered_ = accepted_ + count;
  lock.unlock();

  uint32_t taken = 0;
  Status problem = call_driver(std::span(batch).first(count), taken);

  lock.lock();
  accepted_ = first - 1 + taken;
  if (taken < count) {
    problem = handle_refusal(problem, completed_before);
  }
  offered_ = accepted_;
  if (awaited || busy_) {
    relay_.expedite();
  }
  relay_.work_accepted();
  if (device_.queue_count() > 1) {
    announce_accepted(first, lock);
  }
  if (!problem.ok()) {
    lock.unlock();
    device_.fail(problem, DeviceState::Hardware::running);
    lock.lock();
  }
}

Status NativeQueue::call_driver(std::span<Operation* const> batch, uint32_t& taken) {
  if (const auto submit = device_.abilities().submit_batch) {
    std::array<const hy_submission*, max_batch> submissions;
    std::ranges::transform(batch, submissions.begin(),
                           [](const Operation* operation) { return &operation->submission_; });
    const hy_status status = submit(device_.handle(), submissions.data(), batch.size(), &taken);
    if (taken > batch.size()) {
      device_.report_broken_rule(
          "accept-count", fmt::format("it accepted {} of {} submissions", taken, batch.size()));
      taken = batch.size();
    }
    return adopt(status);
  }
  for (bool busy = false; taken < batch.size(); ++taken) {
    HALYARD_TRY(
        adopt(device_.vtable().submit(device_.handle(), &batch[taken]->submission_, &busy)));
    if (busy) {
      break;
    }
  }
  return {};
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
    operation.drop_commands(refusal);
    return std::exchange(operation.refused_, true) ? refusal : Status();
  }
  if (completed_ == completed_before) {
    if (!has_work_in_flight()) {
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
  const bool halted = device_.has_halted();
  const auto fail = [this](Operation& operation) { operation.executed(device_.failure()); };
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
