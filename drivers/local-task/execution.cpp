#include "execution.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "host.hpp"
#include "queue.hpp"
#include "transfers.hpp"

namespace halyard::local_task {
namespace {

constexpr uint64_t small_bytes = 32 << 10;  // about a microsecond
constexpr uint32_t small_commands = 32;
// A series holds its thread for no longer than a claim of this many workgroups would.
constexpr size_t longest_series = 32;
constexpr uint64_t tile_bytes = 128 << 10;

std::span<const hy_command> commands_of(const hy_submission& submission) {
  return {submission.commands, submission.command_count};
}

bool is_barrier(const hy_command& command) { return command.kind == HY_COMMAND_BARRIER; }

bool is_dispatch(const hy_command& command) {
  return command.kind == HY_COMMAND_DISPATCH || command.kind == HY_COMMAND_DISPATCH_INDIRECT;
}

// An operation's grid says nothing about its workgroups.
bool is_one_workgroup(const hy_command& command) {
  return command.kind == HY_COMMAND_DISPATCH && !Operation::of(command.as.dispatch) &&
         std::ranges::count(command.as.dispatch.grid.direct, 1U) == 3;
}

// How many of the first commands are single workgroups with a barrier between each two. No second
// thread could help with them, so one job runs them all.
size_t series_length(std::span<const hy_command> commands) {
  size_t length = 0;
  for (size_t next = 0; next < std::min(commands.size(), 2 * longest_series); next += 2) {
    const bool ends_phase = next + 1 == commands.size() || is_barrier(commands[next + 1]);
    if (!is_one_workgroup(commands[next]) || !ends_phase) {
      break;
    }
    length = next + 1;
  }
  return length;
}

}  // namespace

bool is_small(const hy_submission& submission) {
  if (submission.command_count > small_commands) {
    return false;
  }
  uint64_t bytes = 0;
  for (const hy_command& command : commands_of(submission)) {
    bytes += transfer_length(command);
    if (is_dispatch(command) || bytes > small_bytes) {
      return false;
    }
  }
  return true;
}

void run_small(const hy_submission& submission) {
  for (const hy_command& command : commands_of(submission)) {
    if (!is_barrier(command)) {
      run_transfer(submission, command, 0, transfer_length(command));
    }
  }
}

bool Execution::start(const hy_submission& submission) {
  submission_ = &submission;
  next_command_ = 0;
  return start_next_phase();
}

bool Execution::start_next_phase() {
  tasks_.clear();
  try {
    while (tasks_.empty() && !has_failed() && next_command_ < submission_->command_count) {
      plan_phase();
    }
  } catch (const std::bad_alloc&) {
    fail(no_host_memory());
    return false;
  }
  if (tasks_.empty()) {
    return false;
  }
  // Once the last task is posted, another thread may take this object on to its next use.
  tasks_running_.store(in_series_ ? 1 : tasks_.size(), std::memory_order_relaxed);
  hy_crew* const crew = crew_;
  const uint64_t serial = submission_->serial;
  if (in_series_) {
    const hy_job job = {sizeof(hy_job), 0, 1, serial, tasks_.data(), run_series, task_done};
    return host->try_post(crew, &job) || abandon(1);
  }
  const uint64_t operation = submission_->operation;
  size_t unposted = tasks_.size();
  for (Task& task : std::span(tasks_)) {
    const void* entry = is_dispatch(*task.command) ? task.command->as.dispatch.entry : nullptr;
    const hy_job job = {sizeof(hy_job), 0,         task.items, serial,   &task,
                        run_task,       task_done, entry,      operation};
    if (!host->try_post(crew, &job)) {
      return abandon(unposted);
    }
    --unposted;
  }
  return true;
}

// Gives up on jobs that could not be posted. False if no other is left to end the submission.
bool Execution::abandon(size_t jobs) {
  fail(no_host_memory());
  return tasks_running_.fetch_sub(jobs, std::memory_order_acq_rel) != jobs;
}

void Execution::plan_phase() {
  const std::span<const hy_command> rest = commands_of(*submission_).subspan(next_command_);
  const size_t series = series_length(rest);
  in_series_ = series > 1;
  const std::span<const hy_command> phase =
      in_series_ ? rest.first(series)
                 : std::span(rest.begin(), std::ranges::find_if(rest, is_barrier));
  next_command_ += phase.size() + 1;

  // Tasks point into these, so they must not move as they fill.
  size_t bindings = 0;
  for (const hy_command& command : phase) {
    bindings += is_dispatch(command) ? command.as.dispatch.binding_count : 0;
  }
  addresses_.clear();
  addresses_.reserve(bindings);
  lengths_.clear();
  lengths_.reserve(bindings);

  for (const hy_command& command : phase) {
    if (is_dispatch(command)) {
      plan_dispatch(command);
    } else if (command.kind == HY_COMMAND_TIMESTAMP) {
      // At once, as a job would cost more than much of the work that is timed.
      run_transfer(*submission_, command, 0, transfer_length(command));
    } else if (!is_barrier(command)) {
      tasks_.push_back({this, &command, (transfer_length(command) - 1) / tile_bytes + 1});
    }
  }
}

void Execution::plan_dispatch(const hy_command& command) {
  const hy_dispatch& dispatch = command.as.dispatch;
  hy_kernel_call call = {.size = sizeof(hy_kernel_call),
                         .binding_count = dispatch.binding_count,
                         .constant_count = dispatch.constant_count,
                         .bindings = addresses_.data() + addresses_.size(),
                         .binding_lengths = lengths_.data() + lengths_.size(),
                         .constants = dispatch.constants};
  std::memcpy(call.workgroup_count,
              command.kind == HY_COMMAND_DISPATCH
                  ? dispatch.grid.direct
                  : hy_resolve(submission_, dispatch.grid.indirect).host,
              sizeof(call.workgroup_count));
  uint64_t workgroups = 1;
  for (size_t axis = 0; axis < 3; ++axis) {
    if (call.workgroup_count[axis] > max_workgroups[axis]) {
      fail(host->error(
          HY_OUT_OF_RANGE,
          "an indirect dispatch's %u workgroups along %c exceed the device's limit of %u",
          call.workgroup_count[axis], "xyz"[axis], max_workgroups[axis]));
      return;
    }
    workgroups *= call.workgroup_count[axis];
  }
  if (workgroups == 0) {
    return;
  }
  for (const hy_range& binding : std::span(dispatch.bindings, dispatch.binding_count)) {
    const hy_span span = hy_resolve(submission_, binding);
    addresses_.push_back(span.host);
    lengths_.push_back(span.length);
  }
  Task task = {this, &command, workgroups, call};
  if (const Operation* operation = Operation::of(dispatch)) {
    task.plan = operation->plan(call);
    task.items = task.plan.workgroups;
    task.shares = Shares(task.items, operation->workers());
  }
  tasks_.push_back(task);
}

void Execution::run_task(void* context, uint64_t first, uint64_t end, const hy_worker* worker) {
  Task& task = *static_cast<Task*>(context);
  Execution& execution = *task.execution;
  if (execution.has_failed()) {
    return;
  }
  if (!is_dispatch(*task.command)) {
    run_transfer(*execution.submission_, *task.command, first * tile_bytes,
                 std::min(end * tile_bytes, transfer_length(*task.command)));
  } else if (const Operation* operation = Operation::of(task.command->as.dispatch)) {
    for (uint64_t left = end - first; left > 0; --left) {
      const uint64_t workgroup = task.shares.take();
      execution.fail(operation->run_workgroups(task.call, task.plan, workgroup, workgroup + 1));
    }
  } else {
    const auto* kernel = static_cast<const hy_host_kernel*>(task.command->as.dispatch.entry);
    execution.fail(kernel->run(kernel, &task.call, first, end, worker->index));
  }
}

void Execution::run_series(void* context, uint64_t /*first*/, uint64_t /*end*/,
                           const hy_worker* worker) {
  for (Task& task : static_cast<const Task*>(context)->execution->tasks_) {
    run_task(&task, 0, 1, worker);
  }
}

void Execution::task_done(void* context) {
  Execution& execution = *static_cast<const Task*>(context)->execution;
  if (execution.tasks_running_.fetch_sub(1, std::memory_order_acq_rel) == 1 &&
      !execution.start_next_phase()) {
    execution.queue_.finished(execution.submission_->serial, execution.take_outcome());
  }
}

void Execution::fail(hy_status status) {
  hy_status none = HY_OK;
  if (status != HY_OK && !failure_.compare_exchange_strong(none, status)) {
    host->discard(status);
  }
}

}  // namespace halyard::local_task
