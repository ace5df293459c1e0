// Workers that take tasks from the queue are *active*. While there could be more of those, one
// further worker is on *standby*, and joins them if tasks are kept waiting. Tiny tasks thus stay
// on one worker, where they run faster than on several that contend for them.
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

// Looking no more often than this lets a batch gather, and leaves the poster its cache lines.
constexpr auto task_look_interval = 2us;
// How long the last active worker looks for more tasks.
constexpr auto linger_time = 20us;
// When tasks start more often than this, another worker would only slow them.
constexpr auto tiny_task_time = 500ns;
// The standby worker's pause while that lasts.
constexpr auto standby_nap_time = 100us;

void spin_for(Clock::duration time) {
  for (const auto until = Clock::now() + time; Clock::now() < until;) {
    cpu_relax();
  }
}

// A worker's time among the active ones.
struct ActivePeriod {
  bool replaced = false;  // it slept, and another thread has its place now
  ProcessTag process;
};

thread_local ActivePeriod* current_period = nullptr;

// Set while this thread drops tasks for which no thread can start.
thread_local const Status* refusal_of_tasks = nullptr;

class TaskPool final : private BlockingJob {
 public:
  void post(Task task) {
    queue_.push(std::move(task));
    recruit();
  }

  void join() { ++active_; }

  // A poster that saw the old count has left its task for this thread to find.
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
    // A thread starts in its creator's mode, which may flush denormals.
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
  std::atomic<bool> has_standby_ = false;  // from the moment that one is asked for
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
