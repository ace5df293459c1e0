// A worker that takes tasks from the queue is *active*. While there is room for more active
// workers, one further worker is on *standby*, and becomes active if tasks are kept waiting. So
// tiny tasks stay on one worker, where they run faster than on several workers that contend for
// them.
#include "async/task_pool.hpp"

#include <cfenv>
#include <thread>

#include "async/task_queue.hpp"
#include "base/process.hpp"
#include "hooks/layers.hpp"
#include "support/error.hpp"
#include "threads/topology.hpp"
#include "threads/worker_pool.hpp"

namespace halyard::detail {
namespace {

using namespace std::chrono_literals;

// An idle worker checks the queue this often. The gap lets a batch of tasks gather, and avoids
// taking cache lines from the posting thread.
constexpr auto task_look_interval = 2us;
// How long the last active worker keeps checking for more tasks.
constexpr auto linger_time = 20us;
// If tasks start at shorter intervals than this, another worker would only slow them down.
constexpr auto tiny_task_time = 500ns;
// How long the standby worker sleeps between checks while such tiny tasks keep coming.
constexpr auto standby_nap_time = 100us;

void spin_for(Clock::duration time) {
  for (const auto until = Clock::now() + time; Clock::now() < until;) {
    cpu_relax();
  }
}

// The state of a worker for as long as it is active.
struct ActivePeriod {
  bool replaced = false;  // the worker slept, and another thread has taken its place
  ProcessTag process;
};

thread_local ActivePeriod* current_period = nullptr;

// Holds the cause while this thread drops tasks for which no thread can start.
thread_local const Status* refusal_of_tasks = nullptr;

class TaskPool final : private BlockingJob {
 public:
  void post(Task task) {
    queue_.push(std::move(task));
    recruit();
  }

  void join() { ++active_; }

  // A poster that saw the old count recruited no worker, so this thread checks the queue again.
  void leave() {
    --active_;
    recruit_if_needed();
  }

 private:
  void recruit() {
    if (!has_standby_ && active_ < topology_.default_workers() && !has_standby_.exchange(true)) {
      workers_.post(*this);
    }
  }

  void recruit_if_needed() {
    if (!queue_.empty()) {
      recruit();
    }
  }

  void refuse(const Status& cause) override {
    const Status* outer = std::exchange(refusal_of_tasks, &cause);
    while (const Task dropped = queue_.pop()) {
    }
    refusal_of_tasks = outer;
    has_standby_ = false;
    recruit_if_needed();
  }

  void run() override {
    const bool needed = stand_by();
    if (needed) {
      join();
    }
    has_standby_ = false;
    recruit_if_needed();
    if (needed) {
      run_tasks();
    }
  }

  // Watches the queue, and returns whether this worker should become active.
  bool stand_by() const {
    for (bool tasks_flow = false; active_ > 0; tasks_flow = true) {
      const auto start = Clock::now();
      const uint64_t popped = queue_.popped();
      const uint64_t pushed = queue_.pushed();
      if (tasks_flow) {
        std::this_thread::sleep_for(standby_nap_time);
      } else {
        spin_for(task_look_interval);
      }
      const auto started = static_cast<int64_t>(queue_.popped() - popped);
      const bool kept_waiting = queue_.popped() < pushed;
      if (kept_waiting && started * tiny_task_time < Clock::now() - start) {
        return true;
      }
      if ((started == 0 && queue_.empty()) || workers_.parallel_jobs_are_waiting()) {
        return false;
      }
    }
    return true;
  }

  void run_tasks() {
    // A thread inherits its creator's floating-point mode, which may flush denormals.
    std::fesetenv(FE_DFL_ENV);
    ActivePeriod period;
    current_period = &period;
    const layers::Activity activity(HY_ACTIVITY_TASK, worker_number());
    uint64_t count = 0;
    while (Task task = next_task()) {
      task.run();
      ++count;
      if (period.replaced || workers_.parallel_jobs_are_waiting()) {
        break;
      }
    }
    if (count > 0) {
      activity.end(count);
    }
    current_period = nullptr;
    if (!period.replaced) {
      leave();
    }
  }

  Task next_task() {
    Task task = queue_.pop();
    for (auto looks = linger_time / task_look_interval; !task && looks > 0 && may_linger();
         --looks) {
      spin_for(task_look_interval);
      task = queue_.pop();
    }
    return task;
  }

  bool may_linger() const {
    return active_ == 1 && !topology_.has_one_cpu() && !workers_.parallel_jobs_are_waiting();
  }

  WorkerPool& workers_ = WorkerPool::instance();
  const Topology& topology_ = topology();
  std::atomic<uint32_t> active_ = 0;
  std::atomic<bool> has_standby_ = false;  // true from the moment that a standby is requested
  TaskQueue queue_;
};

}  // namespace

void post_to_pool(Task task) { per_process<TaskPool>().post(std::move(task)); }

Status why_task_is_dropped() {
  return refusal_of_tasks
             ? *refusal_of_tasks
             : error(Code::cancelled, "the task was dropped by its runner before it ran");
}

SleepingTask::SleepingTask()
    : stepped_aside_(current_period && !current_period->replaced &&
                     !current_period->process.inherited()) {
  if (stepped_aside_) {
    WorkerPool::instance().vacate_worker();
    per_process<TaskPool>().leave();
  }
}

SleepingTask::~SleepingTask() {
  if (!stepped_aside_) {
    return;
  }
  if (WorkerPool::instance().reclaim_worker()) {
    per_process<TaskPool>().join();
  } else {
    current_period->replaced = true;
  }
}

}  // namespace halyard::detail
