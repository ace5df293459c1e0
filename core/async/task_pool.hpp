// Runs host tasks on workers borrowed from the worker pool.
#pragma once

#include "halyard/status.hpp"

namespace halyard {
class Task;
}

namespace halyard::detail {

void post_to_pool(Task task);
// Returns the error for the result of a task that this thread is destroying before it has run.
Status why_task_is_dropped();

// Keep one of these alive while the thread sleeps. If the thread is running a task of the pool,
// another thread may take its place meanwhile. So the awaited work can run even in a pool of one
// worker.
class SleepingTask {
 public:
  SleepingTask();
  SleepingTask(const SleepingTask&) = delete;
  SleepingTask& operator=(const SleepingTask&) = delete;
  ~SleepingTask();

 private:
  bool stepped_aside_;
};

}  // namespace halyard::detail
