// Where host tasks run. halyard/async.hpp gives them results and dependencies.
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

// A function to be called once. Destroying a task that has not run cancels what it would produce.
class HALYARD_API Task {
 public:
  Task() = default;
  // Allocates nothing for a function that captures only two pointers or so.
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
  // Leaves the task empty, and does nothing if it is. An exception from the function is logged.
  void run() noexcept;

 private:
  using Bytes = std::array<std::byte, 2 * sizeof(void*)>;

  void (*finish_)(void* bytes, bool run) = nullptr;
  alignas(void*) Bytes bytes_{};
};

class HALYARD_API Runner : public detail::Handle<detail::RunnerState> {
 public:
  // The workers that also run CPU kernels. One that sleeps on a value or a fence is replaced.
  static Runner pool();
  // The thread that posts the task, or that sets the value that it follows.
  static Runner inlined();
  // The application's own. `post` is called from any thread, and sees to it that the task runs.
  static Runner create(std::function<void(Task)> post);
  // The runner of the task that is calling, and otherwise the pool.
  static Runner current();

  // An empty handle drops the task.
  void post(Task task) const noexcept;
  // How many tasks the pool runs at once.
  static uint32_t pool_size();
};

}  // namespace halyard
