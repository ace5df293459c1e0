// Runs host tasks on workers borrowed from the worker pool.
#pragma once

#include "halyard/status.hpp"

namespace halyard {
class Task;
}

namespace halyard::detail {

void post_to_pool(Task task);
// The error for what a task would have produced, which this thread is destroying before it has run.
Status why_task_is_dropped();

// Surrounds a sleep. If the thread is running a task of the pool, another may take its place, so
// that what it waits for can run even in a pool of one.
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
