// Runs one submission's commands on the crew, with all those between two barriers in parallel.
#pragma once

#include <atomic>
#include <vector>

#include "halyard/driver.h"
#include "halyard/kernel.h"
#include "operation.hpp"
#include "shares.hpp"

namespace halyard::local_task {

class Queue;

// Whether its commands are transfers that take less time than handing them to another thread.
bool is_small(const hy_submission& submission);
void run_small(const hy_submission& submission);

// It keeps its memory from one submission to the next.
class Execution {
 public:
  Execution(Queue& queue, hy_crew* crew) : queue_(queue), crew_(crew) {}

  // False if it has ended already. Otherwise a thread of the crew calls Queue::finished at the end.
  bool start(const hy_submission& submission);
  hy_status take_outcome() { return failure_.exchange(HY_OK); }

 private:
  struct Task {
    Execution* execution;
    const hy_command* command;
    uint64_t items;
    hy_kernel_call call;
    operations::Plan plan;  // this and the next are for an operation
    Shares shares;
  };

  static void run_task(void* context, uint64_t first, uint64_t end, const hy_worker* worker);
  static void run_series(void* context, uint64_t first, uint64_t end, const hy_worker* worker);
  static void task_done(void* context);

  bool start_next_phase();
  bool abandon(size_t jobs);
  void plan_phase();
  void plan_dispatch(const hy_command& command);
  void fail(hy_status status);
  bool has_failed() const { return failure_.load(std::memory_order_relaxed) != HY_OK; }

  Queue& queue_;
  hy_crew* crew_;
  const hy_submission* submission_ = nullptr;
  uint32_t next_command_ = 0;
  std::atomic<size_t> tasks_running_ = 0;
  std::atomic<hy_status> failure_ = HY_OK;

  // The phase that is running.
  std::vector<Task> tasks_;
  bool in_series_ = false;  // its tasks have barriers between them, and are one job
  std::vector<void*> addresses_;
  std::vector<uint64_t> lengths_;
};

}  // namespace halyard::local_task
