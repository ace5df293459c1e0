#include "sync/semaphore.hpp"

#include "hooks/layers.hpp"
#include "support/thread_spares.hpp"
#include "sync/layer_events.hpp"
#include "threads/cascade.hpp"

namespace halyard {
namespace detail {

std::atomic<uint64_t> semaphore_failures = 0;

Status SemaphoreState::signal(uint64_t value) {
  Cascade::assert_open();
  std::unique_lock lock(mutex_);
  if (failure_.has_value()) {
    return failure().with_context("the semaphore has failed");
  }
  if (reached(value)) {
    return would_not_rise(value);
  }
  raise(value, lock);
  return {};
}

Status SemaphoreState::would_not_rise(uint64_t value) const {
  return error(Code::invalid_argument, "cannot signal {}: the value must rise, and is {} already",
               value, this->value());
}

void SemaphoreState::fail(const Status& cause) {
  Cascade::assert_open();
  std::unique_lock lock(mutex_);
  set_failure(cause, lock);
}

void SemaphoreState::finish(Producer& producer, const Status& outcome) {
  Cascade::assert_open();
  std::unique_lock lock(mutex_);
  HALYARD_ASSERT(producer.arrival != 0, "a producer is added once, and then finishes once");
  producers_.erase(producer);
  if (!outcome.ok()) {
    set_failure(outcome, lock);
  } else if (!is_over(producer.value)) {
    raise(producer.value, lock);
  }
}

void SemaphoreState::add_producer(Producer& producer) {
  const std::lock_guard lock(mutex_);
  producers_.insert(producer);
}

bool SemaphoreState::remove_waiter(Waiter& waiter) {
  const std::lock_guard lock(mutex_);
  const bool removed = waiters_.erase(waiter);
  has_waiters_.store(!waiters_.empty(), std::memory_order_relaxed);
  return removed;
}

void SemaphoreState::announce(Producer& producer) {
  const std::lock_guard lock(mutex_);
  if (producer.arrival == 0) {
    return;
  }
  for (ValueNode* node = waiters_.first_from(producer.value); node && node->value == producer.value;
       node = waiters_.after(*node)) {
    static_cast<Waiter*>(node)->producer_queued(*producer.work);
  }
}

void SemaphoreState::tell_producer(uint64_t value, Interest interest) {
  if (process_.inherited()) {
    return;
  }
  // The caller may only be asking for a value, so what this releases must not run kernels here.
  const Cascade cascade(Cascade::Origin::driver);
  inspect_producer(value, [&](const Producer* producer) {
    if (producer) {
      producer->work->reconsider(interest);
    }
  });
}

void SemaphoreState::raise(uint64_t value, std::unique_lock<Mutex>& lock) {
  value_.store(value, std::memory_order_release);
  unlock_and_resolve(value, {}, lock);
}

void SemaphoreState::set_failure(const Status& cause, std::unique_lock<Mutex>& lock) {
  if (failure_.set(cause)) {
    ++semaphore_failures;
    unlock_and_resolve(UINT64_MAX, cause, lock);
  }
}

void SemaphoreState::unlock_and_resolve(uint64_t up_to, const Status& outcome,
                                        std::unique_lock<Mutex>& lock) {
  // Out of the tree, the nodes form a list through `right`.
  ValueNode* due = nullptr;
  ValueNode** end = &due;
  while (!waiters_.empty()) {
    ValueNode* node = waiters_.first_from(0);
    if (node->value > up_to) {
      break;
    }
    waiters_.erase(*node);
    *end = node;
    end = &node->right;
  }
  *end = nullptr;
  has_waiters_.store(!waiters_.empty(), std::memory_order_relaxed);
  lock.unlock();
  while (due) {
    static_cast<Waiter*>(std::exchange(due, due->right))->resolve(outcome);
  }
}

}  // namespace detail

using detail::Access;

Semaphore Semaphore::create(uint64_t initial) {
  return Access::wrap<Semaphore>(detail::make_shared_from_spares<detail::SemaphoreState>(initial));
}

void Semaphore::set_name(std::string_view name) const {
  if (*this) {
    Access::state(*this)->identity().set_name(name);
  }
}

Timepoint Semaphore::at(uint64_t value) const { return {*this, value}; }

Result<uint64_t> Semaphore::query() const {
  if (!*this) {
    return detail::empty_handle("Semaphore");
  }
  const auto& state = Access::state(*this);
  const Status failure = state->failure();
  const uint64_t value = state->value();
  if (detail::layers::active() && (value > 0 || !failure.ok())) {
    const Timepoint seen = at(failure.ok() ? value : value + 1);
    detail::layers::observed({&seen, 1}, failure);
  }
  HALYARD_TRY(failure);
  state->show_interest(value + 1, detail::Interest::polls);
  return value;
}

Status Semaphore::signal(uint64_t value) const try {
  // A copy, because a waiter may destroy this handle as soon as it sees the value.
  const auto state = Access::state(*this);  // NOLINT(performance-unnecessary-copy-initialization)
  if (!state) {
    return detail::empty_handle("Semaphore");
  }
  HALYARD_TRY(state->check_process());
  if (detail::layers::active() && value > state->value() && state->failure().ok()) {
    detail::layers::host_signal(*state, value, {});
  }
  const detail::Cascade cascade;
  return state->signal(value);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

void Semaphore::fail(const Status& cause) const {
  const auto state = Access::state(*this);  // NOLINT(performance-unnecessary-copy-initialization)
  if (!state || !state->check_process().ok()) {
    return;
  }
  const Status failure =
      cause.ok() ? detail::error(Code::cancelled, "failed with no cause given") : cause;
  if (detail::layers::active()) {
    detail::layers::host_signal(*state, state->value(), failure);
  }
  const detail::Cascade cascade;
  state->fail(failure);
}

}  // namespace halyard
