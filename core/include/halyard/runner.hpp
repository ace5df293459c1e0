// Runners, which decide where host tasks run. halyard/async.hpp adds results and dependencies to
// tasks.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>

#include "halyard/base.hpp"

namespace halyard {

namespace detail {
class RunnerState;
}  // namespace detail

// A move-only function that is called at most once. Destroying a task that has not run cancels the
// token or value that the task would have produced.
class HALYARD_API Task {
 public:
  Task() = default;
  // This allocates nothing if the function is trivially copyable and no larger than two pointers.
  template <class Function>
    requires std::is_invocable_r_v<void, Function&>
  Task(Function function) {
    if constexpr (std::is_trivially_copyable_v<Function> && sizeof(Function) <= sizeof(Bytes) &&
                  alignof(Function) <= alignof(void*)) {
      new (bytes_.data()) Function(std::move(function));
      finish_ = [](void* bytes, bool run) {
        if (run) {
          (*static_cast<Function*>(bytes))();
        }
      };
    } else {
      new (bytes_.data()) Function*(new Function(std::move(function)));
      finish_ = [](void* bytes, bool run) {
        const std::unique_ptr<Function> owned(*static_cast<Function**>(bytes));
        if (run) {
          (*owned)();
        }
      };
    }
  }
  Task(Task&& other) noexcept
      : finish_(std::exchange(other.finish_, nullptr)), bytes_(other.bytes_) {}
  Task& operator=(Task other) noexcept {
    std::swap(finish_, other.finish_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Task() {
    if (finish_) {
      finish_(bytes_.data(), false);
    }
  }

  explicit operator bool() const { return finish_ != nullptr; }
  // Calls the function, and leaves the task empty. An empty task does nothing. An exception from
  // the function is logged.
  void run() noexcept;

 private:
  using Bytes = std::array<std::byte, 2 * sizeof(void*)>;

  void (*finish_)(void* bytes, bool run) = nullptr;
  alignas(void*) Bytes bytes_{};
};

// A place where tasks run. Any thread may post to a runner.
class HALYARD_API Runner : public detail::Handle<detail::RunnerState> {
 public:
  // Runs tasks on the workers that also run CPU kernels. While a task sleeps in a wait for a value
  // or a fence, another thread takes its worker's place.
  static Runner pool();
  // Runs a task on the thread that posts it. For a continuation, that is the thread which completes
  // the value.
  static Runner inlined();
  // Returns a runner that hands each task to the application's `post`. Any thread may call `post`,
  // which must arrange for the task to be run.
  static Runner create(std::function<void(Task)> post);
  // Returns the runner of the calling task, or the pool if the caller is not a task.
  static Runner current();

  // If this handle is empty, the task is destroyed without running.
  void post(Task task) const noexcept;
  // The number of tasks that the pool runs at once.
  static uint32_t pool_size();
};

}  // namespace halyard
