// The state behind tokens, values and groups. It takes no lock.
//
//   pending -> settling -> available
//                       -> failed
#include "async/delivery.hpp"
#include "async/task_pool.hpp"
#include "base/process.hpp"
#include "base/system.hpp"
#include "halyard/async.hpp"
#include "support/error.hpp"
#include "support/thread_spares.hpp"
#include "threads/spin.hpp"

namespace halyard {
namespace detail {

class AsyncState final : public AllocatedFromSpares {
 public:
  enum Flag : uint32_t {
    settling = 1,     // one thread has won the right to write `failure`
    has_storage = 2,  // one thread has won the right to write `storage`
    storage_taken = 4,
    sleepers_woken = 8,
  };
  // Special values for `followers`. has_sleepers is a bit that is stored with the list's pointer,
  // and `complete` replaces both.
  static constexpr uintptr_t has_sleepers = 1;
  static constexpr uintptr_t complete = 2;

  AsyncState() = default;
  AsyncState(const AsyncState&) = delete;
  AsyncState& operator=(const AsyncState&) = delete;
  ~AsyncState() {
    if (destroy_storage) {
      destroy_storage(storage.load(std::memory_order_relaxed));
    }
  }

  bool is_complete() const { return followers.load(std::memory_order_acquire) == complete; }
  // Sets the flag, and returns true for the one caller that found it clear.
  bool claim(Flag flag) { return !(flags.fetch_or(flag) & flag); }
  Status check_process() const { return process.check("async value"); }

  std::atomic<uint32_t> handles = 1;
  std::atomic<uint32_t> flags = 0;       // also the futex on which waiters sleep
  std::atomic<uintptr_t> followers = 0;  // the listeners, newest first
  Status failure;
  std::atomic<void*> storage = nullptr;
  void (*destroy_storage)(void*) = nullptr;
  ProcessTag process;
};

namespace {

Listener* listeners_in(uintptr_t followers) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<Listener*>(followers &
                                     ~(AsyncState::has_sleepers | AsyncState::complete));
}

Listener* reversed(Listener* list) {
  Listener* result = nullptr;
  while (list) {
    Listener* rest = std::exchange(list->next, result);
    result = std::exchange(list, rest);
  }
  return result;
}

bool try_settle(const Completion& target, const Status& outcome) {
  AsyncState& state = *AsyncAccess::state(target);
  if (!state.claim(AsyncState::settling)) {
    return false;
  }
  state.failure = outcome;
  // A waiter may destroy the caller's handle as soon as the value is complete. So a value with
  // followers is kept alive by a copy of the handle.
  if (uintptr_t none = 0; state.followers.compare_exchange_strong(none, AsyncState::complete)) {
    return true;
  }
  const Completion kept = target;  // NOLINT(performance-unnecessary-copy-initialization)
  const uintptr_t followers = state.followers.exchange(AsyncState::complete);
  if (followers & AsyncState::has_sleepers) {
    state.flags |= AsyncState::sleepers_woken;
    futex_wake(&state.flags);
  }
  if (Listener* listeners = listeners_in(followers)) {
    deliver(kept, reversed(listeners));
  }
  return true;
}

Status check_completion(const AsyncState* state) {
  return state ? state->check_process() : empty_handle("async value");
}

struct TaskListener final : Listener, AllocatedFromSpares {
  explicit TaskListener(Task to_run) : task(std::move(to_run)) {}
  void resolve(const Completion& /*source*/) noexcept override {
    const std::unique_ptr<TaskListener> self(this);
    Runner::inlined().post(std::move(task));
  }

  Task task;
};

void sleep(AsyncState& state, Deadline deadline) {
  for (uintptr_t seen = state.followers; seen != AsyncState::complete;) {
    if (state.followers.compare_exchange_weak(seen, seen | AsyncState::has_sleepers)) {
      break;
    }
  }
  const SleepingTask sleeping;
  for (uint32_t flags = state.flags; !state.is_complete() && !has_passed(deadline);
       flags = state.flags) {
    futex_wait(state.flags, flags, deadline);
  }
}

}  // namespace

Completion AsyncAccess::create() {
  Completion handle;
  handle.state_ = new AsyncState;
  return handle;
}

Status AsyncAccess::settle(const Completion& target, const Status& outcome) {
  HALYARD_TRY(check_completion(target.state_));
  if (!try_settle(target, outcome)) {
    return error(Code::failed_precondition, "the async value has been set already");
  }
  return {};
}

void AsyncAccess::offer(const Completion& target, const Status& outcome) noexcept {
  if (target && !target.state_->process.inherited()) {
    try_settle(target, outcome);
  }
}

void AsyncAccess::listen(const Completion& source, Listener& listener) noexcept {
  listener.next = nullptr;
  if (const Status usable = check_completion(source.state_);
      !usable.ok() && !(source && source.state_->is_complete())) {
    deliver(Token::from(usable), &listener);
    return;
  }
  AsyncState& state = *source.state_;
  for (uintptr_t seen = state.followers; seen != AsyncState::complete;) {
    listener.next = listeners_in(seen);
    if (state.followers.compare_exchange_weak(
            seen, reinterpret_cast<uintptr_t>(&listener) | (seen & AsyncState::has_sleepers))) {
      return;
    }
  }
  listener.next = nullptr;
  deliver(source, &listener);
}

Status AsyncAccess::give_storage(const Completion& value, void* object, void (*destroy)(void*)) {
  HALYARD_TRY(check_completion(value.state_));
  AsyncState& state = *value.state_;
  if (state.is_complete()) {
    return error(Code::failed_precondition, "the async value has been set already");
  }
  if (!state.claim(AsyncState::has_storage)) {
    return error(Code::failed_precondition, "the async value has its storage already");
  }
  state.destroy_storage = destroy;
  state.storage.store(object, std::memory_order_release);
  return {};
}

void* AsyncAccess::storage(const Completion& value) {
  return value ? value.state_->storage.load(std::memory_order_acquire) : nullptr;
}

Status AsyncAccess::take_storage(const Completion& value) {
  if (!value.state_->claim(AsyncState::storage_taken)) {
    return error(Code::failed_precondition,
                 "the async value cannot be copied, and an earlier reader has taken it");
  }
  return {};
}

}  // namespace detail

using detail::AsyncAccess;

Completion::Completion(const Completion& other) noexcept : state_(other.state_) {
  if (state_) {
    state_->handles.fetch_add(1, std::memory_order_relaxed);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): a value that has been failed here has no listeners left
void Completion::release() noexcept {
  if (state_->handles.load(std::memory_order_acquire) != 1 &&
      state_->handles.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  if (!detail::listeners_in(state_->followers) || state_->process.inherited()) {
    delete state_;
    return;
  }
  state_->handles.store(1, std::memory_order_relaxed);
  const Completion last = std::move(*this);
  AsyncAccess::offer(
      last, detail::error(Code::cancelled, "the async value was dropped before it was set"));
}

Result<bool> Completion::query() const {
  if (state_ && state_->is_complete()) {
    HALYARD_TRY(state_->failure);
    return true;
  }
  HALYARD_TRY(detail::check_completion(state_));
  return false;
}

Status Completion::wait(Deadline deadline) const try {
  if (state_ && state_->is_complete()) {
    return state_->failure;
  }
  HALYARD_TRY(detail::check_completion(state_));
  detail::deliver_postponed();
  detail::spin_briefly(deadline, [this] { return state_->is_complete(); });
  if (!state_->is_complete() && !detail::has_passed(deadline)) {
    detail::sleep(*state_, deadline);
  }
  if (!state_->is_complete()) {
    return detail::error(Code::deadline_exceeded, "timed out waiting for an async value");
  }
  return state_->failure;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

void Completion::on_done(Task task) const {
  AsyncAccess::listen(*this, *new detail::TaskListener(std::move(task)));
}

Token Token::create() { return detail::downcast<Token>(AsyncAccess::create()); }

Status Token::set_available() const { return AsyncAccess::settle(*this, {}); }

Status Token::set_error(const Status& cause) const {
  return AsyncAccess::settle(
      *this, cause.ok() ? detail::error(Code::cancelled, "the async value was cancelled") : cause);
}

}  // namespace halyard
