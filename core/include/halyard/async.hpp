// Async values are results that a host task sets once. Each converts to a Fence, so device work can
// wait for host tasks, and host tasks for device work.
#pragma once

#include <coroutine>
#include <future>

#include "halyard/fence.hpp"
#include "halyard/runner.hpp"

namespace halyard {

class Completion;
class Token;
template <class T>
class AsyncValue;

namespace detail {
class AsyncState;
class GroupState;
struct AsyncAccess;
template <class Source>
class Awaiter;
class TokenPromise;
template <class T>
class ValuePromise;
}  // namespace detail

// The base of Token, AsyncValue and Group. A completion starts as pending, and then becomes either
// available or failed, permanently. It is a reference-counted handle that any thread may use. If
// the last handle of a pending completion is dropped, everything that depends on the completion
// fails with Code::cancelled.
class HALYARD_API Completion {
 public:
  Completion() = default;
  Completion(const Completion& other) noexcept;
  Completion(Completion&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  Completion& operator=(Completion other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Completion() {
    if (state_) {
      release();
    }
  }

  explicit operator bool() const { return state_ != nullptr; }
  friend bool operator==(const Completion&, const Completion&) = default;

  // Returns true if the completion is available, false if it is pending, or its error.
  Result<bool> query() const;
  // Blocks until the completion is available, or returns its error. A timeout returns
  // Code::deadline_exceeded, and leaves the completion unchanged.
  Status wait(Deadline deadline = {}) const;
  // The fence is reached when the completion is available, and fails with the completion's error.
  operator Fence() const;

  // Posts function(const Status&) to the runner once the completion is available or has failed.
  // Returns a Token or an AsyncValue for the function's result, as `execute` does.
  template <class Function>
  auto then(Function function, Runner runner = Runner::current()) const;

  // Runs the task on the inline runner once the completion is available or has failed. This is
  // cheaper than `then`, because the task gets no outcome and gives no result.
  void on_done(Task task) const;

  // These two pass a handle through a C interface. into_pointer moves the handle's reference into
  // the pointer. from_pointer takes that reference back, and `Handle` must be the original Token or
  // AsyncValue<T> type.
  void* into_pointer() && { return std::exchange(state_, nullptr); }
  template <class Handle>
  static Handle from_pointer(void* pointer) {
    Handle handle;
    handle.state_ = static_cast<detail::AsyncState*>(pointer);
    return handle;
  }

 private:
  friend struct detail::AsyncAccess;
  void release() noexcept;

  detail::AsyncState* state_ = nullptr;
};

// A completion that carries no value. A coroutine that returns a Token ends with `co_return` of a
// Status.
class HALYARD_API Token : public Completion {
 public:
  using promise_type = detail::TokenPromise;

  // Returns a pending token. Complete it with set_available or set_error.
  static Token create();
  // Returns a token that is available already, or that has failed with the outcome.
  static Token from(const Status& outcome);
  // Returns a token that is available once the fence is reached, and fails if the fence does.
  static Token from(const Fence& fence);
  // If the future is not ready, this starts a thread that waits for it.
  static Token from(std::future<void> future);

  // These complete the token. Only the first call of either succeeds, and later calls return
  // Code::failed_precondition. An ok `cause` counts as Code::cancelled.
  Status set_available() const;
  Status set_error(const Status& cause) const;
};

// A completion that carries a T. A coroutine that returns an AsyncValue<T> ends with `co_return` of
// a T, a Result<T> or an error. Each reader gets a copy of the T. If T cannot be copied, the first
// reader takes the T, and later readers get Code::failed_precondition.
template <class T>
class AsyncValue : public Completion {
 public:
  using promise_type = detail::ValuePromise<T>;

  // Returns a pending value, which holds no T until `allocate` or `set` is called.
  static AsyncValue create();
  static AsyncValue from(Result<T> result);
  // If the future is not ready, this starts a thread that waits for it.
  static AsyncValue from(std::future<T> future);
  // Returns an async value that holds `value`, and becomes available once the fence is reached.
  static AsyncValue from(const Fence& fence, T value);

  // Constructs the T, which the producer fills in before it calls set_available. The async value
  // owns the T. A second call fails, as does a call after the value has completed.
  template <class... Arguments>
  Result<T*> allocate(Arguments&&... arguments) const;
  // Returns the T itself, or null before it is allocated. The T lives as long as any handle does.
  T* storage() const;

  // These complete the value, and only the first completion succeeds. set_available needs an
  // earlier `allocate`.
  Status set(T value) const;
  Status set_available() const;
  Status set_error(const Status& cause) const;

  // Waits as Completion::wait does, and then returns the T.
  Result<T> get(Deadline deadline = {}) const;
  // As Completion::then, but the function takes a Result<T>.
  template <class Function>
  auto then(Function function, Runner runner = Runner::current()) const;
};

// A completion that joins others. The group completes once `size` members have been added and all
// of them have completed. If any failed, the group fails with the first error. Dropping the last
// Group handle before all members are added fails the group with Code::cancelled.
class HALYARD_API Group : public Completion {
 public:
  static Group create(size_t size);

  // Adds a member, and returns its position in the group, counted from 0. Returns
  // Code::out_of_range if the group is full.
  Result<size_t> add(const Completion& member) const;
  Result<size_t> add(const Fence& member) const try {
    return add(Token::from(member));
  } catch (const std::bad_alloc&) {
    return Status::out_of_host_memory();
  }

 private:
  std::shared_ptr<detail::GroupState> members_;
};

// Posts function() to the runner as a task. If the function returns void, a Status or a Token, this
// returns a Token. If it returns a T, a Result<T> or an AsyncValue<T>, this returns an
// AsyncValue<T>. An exception from the function becomes the error of that result.
template <class Function>
auto execute(Function function, const Runner& runner = Runner::current());

// `co_await` yields a Status, or a Result<T> for an AsyncValue<T>. A coroutine that suspends is
// resumed on the runner that was current when it suspended. Anything that converts to a Fence can
// be awaited too.
inline detail::Awaiter<Completion> operator co_await(Completion completion);
inline detail::Awaiter<Completion> operator co_await(const Fence & fence);
template <class T>
detail::Awaiter<AsyncValue<T>> operator co_await(AsyncValue<T> value);

}  // namespace halyard

#include "halyard/async_detail.hpp"
