// The templates behind halyard/async.hpp, which includes this file. Applications compile this code,
// but must not use its names.
#pragma once

namespace halyard {
namespace detail {

// A callback that is registered with a completion. A listener holds no handle of that completion,
// so the core can notice when a pending completion loses its last handle, and fail it.
class HALYARD_API Listener {
 public:
  // Called once, with no lock held, when the source completes. The call may destroy the listener.
  virtual void resolve(const Completion& source) noexcept = 0;

  Listener* next = nullptr;

 protected:
  ~Listener() = default;
};

// The functions of libhalyard that the templates below call.
struct HALYARD_API AsyncAccess {
  static Completion create();
  // Completes the target. Returns an error if the target has completed already.
  static Status settle(const Completion& target, const Status& outcome);
  // As `settle`, but does nothing if the target has completed already.
  static void offer(const Completion& target, const Status& outcome) noexcept;
  // The listener must stay alive until it is resolved, which may happen inside this call.
  static void listen(const Completion& source, Listener& listener) noexcept;

  // On success, the value owns the object, and later frees it with `destroy`.
  static Status give_storage(const Completion& value, void* object, void (*destroy)(void*));
  static void* storage(const Completion& value);
  // Claims the right to move the object out of the value. Only the first call succeeds.
  static Status take_storage(const Completion& value);

  static Status start_thread(Task task);
  // Converts the exception that is being handled into an error.
  static Status current_exception();
  // Returns the error for the result of a task that is destroyed before it has run.
  static Status dropped_task();

  static AsyncState* state(const Completion& handle) { return handle.state_; }
};

// Converts a completion back to its Token or AsyncValue<T> type.
template <class Public>
Public downcast(Completion completion) {
  Public handle;
  static_cast<Completion&>(handle) = std::move(completion);
  return handle;
}

// Returns the outcome of a source that has completed.
inline Status read(const Completion& source) { return source.query().status(); }

template <class T>
Result<T> read(const AsyncValue<T>& source) {
  HALYARD_TRY(source.query().status());
  if constexpr (std::is_copy_constructible_v<T>) {
    return *source.storage();
  } else {
    HALYARD_TRY(AsyncAccess::take_storage(source));
    return std::move(*source.storage());
  }
}

// Makes sure that a token or a value completes. If the guard is destroyed before `finish` is
// called, it fails the target.
template <class Target>
class CompletionGuard {
 public:
  explicit CompletionGuard(Target target) : target_(std::move(target)) {}
  CompletionGuard(CompletionGuard&&) noexcept = default;
  ~CompletionGuard() {
    if (target_) {
      finish(AsyncAccess::dropped_task());
    }
  }

  const Target& target() const { return target_; }
  void finish(const Status& outcome) { AsyncAccess::offer(std::exchange(target_, {}), outcome); }

 private:
  Target target_;
};

// Stores a function's result in the target, unless the target is a Token, and returns the outcome.
inline Status store(const Token& /*target*/, Status outcome) { return outcome; }

template <class T>
Status store(const AsyncValue<T>& target, std::type_identity_t<Result<T>> result) {
  return result.ok() ? target.allocate(std::move(result).value()).status() : result.status();
}

// Creates the pending Token or AsyncValue for a function that returns `Returned`.
template <class Returned>
auto target_for() {
  // NOLINTNEXTLINE(bugprone-branch-clone): void has to be ruled out before the next two tests.
  if constexpr (std::is_void_v<Returned> || std::is_same_v<Returned, Status>) {
    return Token::create();
  } else if constexpr (requires(Returned result) { []<class T>(Result<T>&) {}(result); }) {
    return AsyncValue<std::remove_cvref_t<decltype(std::declval<Returned>().value())>>::create();
  } else if constexpr (requires(Returned value) { []<class T>(AsyncValue<T>&) {}(value); }) {
    return Returned::create();
  } else if constexpr (std::is_base_of_v<Completion, Returned>) {
    return Token::create();
  } else {
    return AsyncValue<Returned>::create();
  }
}

template <class Source, class Function>
class CallListener final : public Listener {
 public:
  explicit CallListener(Function function) : function_(std::move(function)) {}

  void resolve(const Completion& source) noexcept override {
    const std::unique_ptr<CallListener> self(this);
    try {
      function_(downcast<Source>(source));
    } catch (const std::bad_alloc&) {
      return;  // the task is dropped, which cancels its result
    }
  }

 private:
  Function function_;
};

// Calls function(Source) on the thread that completes the source.
template <class Source, class Function>
void listen(const Source& source, Function function) {
  AsyncAccess::listen(source, *new CallListener<Source, Function>(std::move(function)));
}

// A function together with the token or value that receives its result. The function is destroyed
// before that target completes.
template <class Function, class... Arguments>
class Call {
 public:
  using Returned = std::remove_cvref_t<std::invoke_result_t<Function&, Arguments...>>;
  using Target = decltype(target_for<Returned>());

  explicit Call(Function function)
      : guard_(target_for<Returned>()), function_(hold(std::move(function))) {}

  const Target& target() const { return guard_.target(); }

  // Reading a source copies its value, which may throw, so the reads are guarded too.
  template <class... Sources>
  void operator()(const Sources&... sources) {
    if constexpr (std::is_base_of_v<Completion, Returned>) {
      guarded([&] { follow((*function_)(read(sources)...)); });
    } else if constexpr (std::is_void_v<Returned>) {
      guarded([&] {
        (*function_)(read(sources)...);
        finish({});
      });
    } else {
      guarded([&] { finish(store(target(), (*function_)(read(sources)...))); });
    }
  }

 private:
  // A function that returns a completion may be a coroutine, whose captures must not move while it
  // is suspended. Such a function is kept on the heap.
  static auto hold(Function function) {
    if constexpr (std::is_base_of_v<Completion, Returned>) {
      return std::make_unique<Function>(std::move(function));
    } else {
      return std::optional<Function>(std::move(function));
    }
  }

  // Completes the target when the completion that the function returned does.
  void follow(const Target& inner) {
    listen(inner, [call = std::move(*this)](const Target& source) mutable {
      call.guarded([&] { call.finish(store(call.target(), read(source))); });
    });
  }
  void follow(const Group& inner) { follow(downcast<Token>(inner)); }

  template <class Step>
  void guarded(const Step& step) {
    Status failure;
    try {
      step();
      return;
    } catch (...) {
      failure = AsyncAccess::current_exception();
    }
    finish(failure);
  }

  void finish(const Status& outcome) {
    function_.reset();
    guard_.finish(outcome);
  }

  CompletionGuard<Target> guard_;
  decltype(hold(std::declval<Function>())) function_;
};

template <class Source, class Function>
auto continue_with(const Source& source, Function function, Runner runner) {
  Call<Function, decltype(read(source))> call(std::move(function));
  auto target = call.target();
  listen(source, [call = std::move(call), runner = std::move(runner)](Source done) mutable {
    runner.post([call = std::move(call), done = std::move(done)]() mutable { call(done); });
  });
  return target;
}

template <class T>
auto from_future(std::future<T> future) {
  const bool pending =
      future.valid() && future.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
  auto get = [future = std::move(future)]() mutable {
    if (!future.valid()) {
      throw Exception({Code::invalid_argument, "the future is empty"});
    }
    return future.get();
  };
  auto call = std::make_shared<Call<decltype(get)>>(std::move(get));
  auto target = call->target();
  if (!pending) {
    (*call)();
  } else if (const Status started = AsyncAccess::start_thread([call] { (*call)(); });
             !started.ok()) {
    AsyncAccess::offer(target, started);
  }
  return target;
}

template <class Source>
class Awaiter final : Listener {
 public:
  explicit Awaiter(Source source) : source_(std::move(source)) {}

  bool await_ready() const {
    const Result<bool> available = source_.query();
    return !available.ok() || *available;
  }

  void await_suspend(std::coroutine_handle<> coroutine) {
    coroutine_ = coroutine;
    runner_ = Runner::current();
    // Once the awaiter is registered, another thread may resume the coroutine and destroy the
    // awaiter. So the handle moves to a local variable first.
    const Source source = std::move(source_);
    AsyncAccess::listen(source, *this);
  }

  auto await_resume() const { return read(source_); }

 private:
  struct Destroy {
    void operator()(void* frame) const { std::coroutine_handle<>::from_address(frame).destroy(); }
  };

  void resolve(const Completion& source) noexcept override {
    source_ = downcast<Source>(source);
    const Runner runner = std::move(runner_);
    try {
      runner.post([frame = std::unique_ptr<void, Destroy>(coroutine_.address())]() mutable {
        std::coroutine_handle<>::from_address(frame.release()).resume();
      });
    } catch (const std::bad_alloc&) {
      return;  // the coroutine has been destroyed, which cancels its result
    }
  }

  Source source_;
  Runner runner_;
  std::coroutine_handle<> coroutine_;
};

template <class Target>
class Promise {
 public:
  Target get_return_object() const { return guard_.target(); }
  std::suspend_never initial_suspend() const noexcept { return {}; }
  auto final_suspend() noexcept { return Finish{{}, this}; }
  void unhandled_exception() { outcome_ = AsyncAccess::current_exception(); }

 protected:
  template <class Returned>
  void keep(Returned returned) {
    outcome_ = store(guard_.target(), std::move(returned));
  }

 private:
  // Destroys the coroutine's frame before its result completes, so that a waiter finds the
  // coroutine's arguments released.
  struct Finish : std::suspend_always {
    void await_suspend(std::coroutine_handle<> coroutine) const noexcept {
      CompletionGuard<Target> guard = std::move(promise->guard_);
      const Status outcome = std::move(promise->outcome_);
      coroutine.destroy();
      guard.finish(outcome);
    }

    Promise* promise;
  };

  CompletionGuard<Target> guard_{Target::create()};
  Status outcome_;
};

class TokenPromise : public Promise<Token> {
 public:
  TokenPromise() = default;
  void return_value(Status outcome) { keep(std::move(outcome)); }
};

template <class T>
class ValuePromise : public Promise<AsyncValue<T>> {
 public:
  ValuePromise() = default;
  void return_value(T value) { this->keep(Result<T>(std::move(value))); }
  void return_value(Result<T> result) { this->keep(std::move(result)); }
};

}  // namespace detail

template <class Function>
auto Completion::then(Function function, Runner runner) const {
  return detail::continue_with(*this, std::move(function), std::move(runner));
}

template <class T>
AsyncValue<T> AsyncValue<T>::create() {
  return detail::downcast<AsyncValue>(detail::AsyncAccess::create());
}

template <class T>
AsyncValue<T> AsyncValue<T>::from(Result<T> result) {
  AsyncValue value = create();
  detail::AsyncAccess::offer(value, detail::store(value, std::move(result)));
  return value;
}

template <class T>
AsyncValue<T> AsyncValue<T>::from(std::future<T> future) {
  return detail::from_future(std::move(future));
}

template <class T>
AsyncValue<T> AsyncValue<T>::from(const Fence& fence, T value) {
  return Token::from(fence).then(
      [value = std::move(value)](const Status& outcome) mutable -> Result<T> {
        HALYARD_TRY(outcome);
        return std::move(value);
      },
      Runner::inlined());
}

template <class T>
template <class... Arguments>
Result<T*> AsyncValue<T>::allocate(Arguments&&... arguments) const try {
  auto object = std::make_unique<T>(std::forward<Arguments>(arguments)...);
  HALYARD_TRY(detail::AsyncAccess::give_storage(
      *this, object.get(), [](void* owned) { delete static_cast<T*>(owned); }));
  return object.release();
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

template <class T>
T* AsyncValue<T>::storage() const {
  return static_cast<T*>(detail::AsyncAccess::storage(*this));
}

template <class T>
Status AsyncValue<T>::set(T value) const {
  HALYARD_TRY(allocate(std::move(value)).status());
  return set_available();
}

template <class T>
Status AsyncValue<T>::set_available() const try {
  if (*this && !storage()) {
    return {Code::failed_precondition, "the value has no storage, so allocate it or use set"};
  }
  return detail::AsyncAccess::settle(*this, {});
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

template <class T>
Status AsyncValue<T>::set_error(const Status& cause) const {
  return detail::downcast<Token>(*this).set_error(cause);
}

template <class T>
Result<T> AsyncValue<T>::get(Deadline deadline) const try {
  HALYARD_TRY(wait(deadline));
  return detail::read(*this);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

template <class T>
template <class Function>
auto AsyncValue<T>::then(Function function, Runner runner) const {
  return detail::continue_with(*this, std::move(function), std::move(runner));
}

template <class Function>
auto execute(Function function, const Runner& runner) {
  detail::Call<Function> call(std::move(function));
  auto target = call.target();
  runner.post(std::move(call));
  return target;
}

inline detail::Awaiter<Completion> operator co_await(Completion completion) {
  return detail::Awaiter<Completion>(std::move(completion));
}

inline detail::Awaiter<Completion> operator co_await(const Fence & fence) {
  return detail::Awaiter<Completion>(Token::from(fence));
}

template <class T>
detail::Awaiter<AsyncValue<T>> operator co_await(AsyncValue<T> value) {
  return detail::Awaiter<AsyncValue<T>>(std::move(value));
}

}  // namespace halyard
