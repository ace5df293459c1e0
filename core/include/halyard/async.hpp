// Async values: results that host tasks set once, and that join the graph of device work as fences.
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

// What tokens, values and groups share: it is pending, and then for good either available or
// failed. It is a reference-counted handle like the others. If the last handle of a pending one
// goes, whatever follows it gets Code::cancelled.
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

  // Whether it is available, or its error.
  Result<bool> query() const;
  // Running out of time is Code::deadline_exceeded, and harms nothing.
  Status wait(Deadline deadline = {}) const;
  // Reached when this is available, and failed with its error.
  operator Fence() const;

  // Once this is no longer pending, executes function(const Status&), and returns as execute does.
  template <class Function>
  auto then(Function function, Runner runner = Runner::current()) const;

  // A cheaper `then` on the inline runner, which passes nothing to the task and returns nothing.
  void on_done(Task task) const;

  // For C interfaces: a handle as a pointer, and back again as the Token or AsyncValue<T> that it
  // was.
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

// A completion with no payload. As a coroutine's return type, it takes `co_return Status`.
class HALYARD_API Token : public Completion {
 public:
  using promise_type = detail::TokenPromise;

  static Token create();
  static Token from(const Status& outcome);
  static Token from(const Fence& fence);
  // A future that is not ready takes a thread until it is.
  static Token from(std::future<void> future);

  // Only the first call of either succeeds. An ok cause counts as Code::cancelled.
  Status set_available() const;
  Status set_error(const Status& cause) const;
};

// A completion with a T. As a coroutine's return type, it takes a T, a Result<T> or an error.
// Each reader gets a copy of the T; if it cannot be copied, the first reader takes it.
template <class T>
class AsyncValue : public Completion {
 public:
  using promise_type = detail::ValuePromise<T>;

  // It has no storage until `allocate` or `set`.
  static AsyncValue create();
  static AsyncValue from(Result<T> result);
  static AsyncValue from(std::future<T> future);
  // Holds `value`, and is available once the fence is reached.
  static AsyncValue from(const Fence& fence, T value);

  // Constructs the T, once, for the producer to fill in before set_available.
  template <class... Arguments>
  Result<T*> allocate(Arguments&&... arguments) const;
  // The T itself, or null before it is allocated. It lives as long as any handle.
  T* storage() const;

  // Only the first call of these three succeeds.
  Status set(T value) const;
  Status set_available() const;
  Status set_error(const Status& cause) const;

  Result<T> get(Deadline deadline = {}) const;
  // As Completion::then, for function(Result<T>).
  template <class Function>
  auto then(Function function, Runner runner = Runner::current()) const;
};

// Completes when `size` members have been added and all have completed, with the first error.
class HALYARD_API Group : public Completion {
 public:
  static Group create(size_t size);

  // Returns the member's rank, counted from 0. An error if the group is full.
  Result<size_t> add(const Completion& member) const;
  Result<size_t> add(const Fence& member) const try {
    return add(Token::from(member));
  } catch (const std::bad_alloc&) {
    return Status::out_of_host_memory();
  }

 private:
  std::shared_ptr<detail::GroupState> members_;
};

// Runs function() as a task. One that returns void, Status or Token gives a Token, and one that
// returns T, Result<T> or AsyncValue<T> gives a AsyncValue<T>. An exception becomes the error.
template <class Function>
auto execute(Function function, const Runner& runner = Runner::current());

// Awaiting yields a Status, or a value's Result<T>. A coroutine that has to wait resumes on the
// runner that was current. Whatever converts to a Fence can be awaited too.
inline detail::Awaiter<Completion> operator co_await(Completion completion);
inline detail::Awaiter<Completion> operator co_await(const Fence & fence);
template <class T>
detail::Awaiter<AsyncValue<T>> operator co_await(AsyncValue<T> value);

}  // namespace halyard

#include "halyard/async_detail.hpp"
