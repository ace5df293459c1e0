#include "halyard/runner.hpp"

#include "async/task_pool.hpp"
#include "base/log.hpp"
#include "support/access.hpp"
#include "support/error.hpp"
#include "threads/topology.hpp"

namespace halyard {
namespace detail {

class RunnerState {
 public:
  virtual void post(const Runner& self, Task task) const = 0;

 protected:
  ~RunnerState() = default;
};

namespace {

// The runner of the task that this thread is running. Null means the pool.
thread_local const Runner* current_runner = nullptr;

void run_on_behalf_of(const Runner& runner, Task& task) {
  const Runner* outer = std::exchange(current_runner, &runner);
  task.run();
  current_runner = outer;
}

struct PoolRunner final : RunnerState {
  void post(const Runner& /*self*/, Task task) const override { post_to_pool(std::move(task)); }
};

struct InlineRunner final : RunnerState {
  void post(const Runner& /*self*/, Task task) const override {
    run_on_behalf_of(Runner::inlined(), task);
  }
};

class ApplicationRunner final : public RunnerState {
 public:
  explicit ApplicationRunner(std::function<void(Task)> post) : post_(std::move(post)) {}

  void post(const Runner& self, Task task) const override {
    // This copy keeps the runner alive until `post_` returns. The task may run before then, and
    // drop every other handle.
    const Runner kept = self;  // NOLINT(performance-unnecessary-copy-initialization)
    post_([kept, task = std::move(task)]() mutable { run_on_behalf_of(kept, task); });
  }

 private:
  std::function<void(Task)> post_;
};

// Returns a handle that owns nothing, so copying the handle touches no shared reference count.
template <class State>
Runner built_in() {
  static constinit State state;
  return Access::wrap<Runner>(std::shared_ptr<RunnerState>(std::shared_ptr<void>(), &state));
}

}  // namespace
}  // namespace detail

void Task::run() noexcept {
  if (const auto finish = std::exchange(finish_, nullptr)) {
    // The bytes are copied, because the function may overwrite or destroy this task.
    alignas(void*) Bytes bytes = bytes_;
    detail::log_exceptions(LogLevel::warning, "a task threw an exception",
                           [&] { finish(bytes.data(), true); });
  }
}

Runner Runner::pool() { return detail::built_in<detail::PoolRunner>(); }

Runner Runner::inlined() { return detail::built_in<detail::InlineRunner>(); }

Runner Runner::create(std::function<void(Task)> post) {
  if (!post) {
    return {};
  }
  return detail::Access::wrap<Runner, detail::RunnerState>(
      std::make_shared<detail::ApplicationRunner>(std::move(post)));
}

Runner Runner::current() { return detail::current_runner ? *detail::current_runner : pool(); }

void Runner::post(Task task) const noexcept {
  if (*this && task) {
    detail::log_exceptions(LogLevel::warning, "a runner threw an exception",
                           [&] { detail::Access::state(*this)->post(*this, std::move(task)); });
  }
}

uint32_t Runner::pool_size() { return detail::topology().default_workers(); }

}  // namespace halyard
