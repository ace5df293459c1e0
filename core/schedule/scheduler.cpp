#include "schedule/scheduler.hpp"

#include <algorithm>

#include "schedule/progress_analysis.hpp"

namespace halyard::detail {
namespace {

// How long abandoned work gets to end, after the driver has been asked to abort it.
constexpr std::chrono::seconds abort_time{1};

// Whether each of the operation's waits is over, or has a producer that is running or is known to
// end.
bool follows_only_work_that_ends(const Operation& operation) {
  return std::ranges::all_of(operation.waits(), [](const Operation::Wait& wait) {
    bool ends = true;
    wait.semaphore->inspect_producer(wait.value, [&](const Producer* producer) {
      ends = producer &&
             (Operation::of(*producer).is_queued() || Operation::of(*producer).known_to_end());
    });
    return ends;
  });
}

}  // namespace

Scheduler::Scheduler(DeviceMemory& memory, std::shared_ptr<FrontierTracker> tracker,
                     const CommandEmulator& emulator)
    : backend_(memory.backend()),
      memory_(memory),
      emulator_(emulator),
      tracker_(std::move(tracker)) {
  for (uint32_t index = 0; index < backend_.queue_count(); ++index) {
    queues_.push_back(std::make_unique<NativeQueue>(backend_, live_, *tracker_, index));
  }
  backend_.set_client(*this);
}

Status Scheduler::closed_error() const {
  return error(Code::failed_precondition, "the device {} is closed", backend_.uri());
}

// A close that gave up has failed the device too, but the application should hear that it closed.
Status Scheduler::loss() const {
  Status failure = backend_.failure();
  return failure.ok() || drain_failure().code() == Code::deadline_exceeded ? Status() : failure;
}

Status Scheduler::check_usable() const {
  HALYARD_TRY(backend_.check_process());
  HALYARD_TRY(loss());
  return is_closed() ? closed_error() : Status();
}

Status Scheduler::admit(Operation& operation, SubmitArgs::From from) {
  Cascade::assert_open();
  HALYARD_TRY(loss());
  HALYARD_TRY(drain_failure());
  // This comes first, so that an operation for which no poll thread can start is only refused.
  HALYARD_TRY(queue(operation.queue()).start_polling());
  if (!live_.add(operation, from)) {
    return closed_error();
  }
  // A failure at this very moment may have missed the operation.
  if (backend_.has_failed()) {
    operation.cancel(backend_.failure());
  }
  return {};
}

void Scheduler::expedite() const {
  for (const auto& queue : queues_) {
    queue->poll_thread().expedite();
  }
}

void Scheduler::wait_in_driver(std::span<const hy_timepoint> timepoints, Deadline deadline,
                               hy_waiter& waiter) {
  if (backend_.abilities().waiters_poll) {
    queue(timepoints.front().queue).poll_for(waiter, deadline);
  } else {
    uint64_t timeout = UINT64_MAX;
    if (!deadline.never()) {
      timeout =
          std::max<int64_t>(std::chrono::nanoseconds(deadline.time() - Clock::now()).count(), 0);
    }
    backend_.call(backend_.abilities().fence.wait, timepoints.data(), timepoints.size(),
                  deadline.never() ? HY_WAIT_MAY_HELP : 0, timeout, &waiter);
  }
  if (waiter.interrupted()) {
    queue(timepoints.front().queue).poll_thread().waiter_collected();
  }
}

void Scheduler::backend_failed(bool is_first_failure) {
  if (is_first_failure) {
    live_.for_each([this](Operation& operation) { operation.cancel(backend_.failure()); });
  }
  for (const auto& queue : queues_) {
    queue->flush();
  }
}

void Scheduler::cancel_work_that_cannot_start() {
  const Cascade cascade;
  const Status cause =
      error(Code::cancelled, "the device {} closed before the work could start", backend_.uri());
  try {
    std::vector<Ref<>> stuck;
    ProgressAnalysis analysis(ProgressAnalysis::MemoryWaits::finish);
    live_.for_each([&](Operation& operation) {
      if (!analysis.will_finish(operation)) {
        stuck.emplace_back(operation);
      }
    });
    for (const Ref<>& operation : stuck) {
      operation->cancel(cause);
    }
  } catch (const std::bad_alloc&) {
    // This makes one pass, oldest first, so it also cancels work that was submitted before its
    // producer.
    live_.for_each([](Operation& operation) {
      if (!follows_only_work_that_ends(operation)) {
        operation.cancel(Status::out_of_host_memory());
      }
      operation.set_known_to_end();
    });
  }
}

bool Scheduler::drain(Deadline deadline) {
  HALYARD_ASSERT(is_closed(), "a device refuses new work before it drains");
  expedite();
  if (!drain_failure_.has_value() && !live_.wait_until_empty(deadline)) {
    give_up(error(Code::deadline_exceeded,
                  "the device {} closed with work that did not finish in time", backend_.uri()));
  }
  return live_.wait_until_empty(abort_time);
}

void Scheduler::give_up(const Status& cause) {
  drain_failure_.set(cause);
  // The failed work drops its resources when this cascade ends, which may call the driver, and so
  // must come after the abort that frees a stuck driver.
  const Cascade cascade;
  live_.for_each([this](Operation& operation) { operation.abandon(drain_failure()); });
  if (backend_.abilities().abort.abort) {
    backend_.fail(cause, Backend::Hardware::running);
    backend_.abort();
  }
}

void Scheduler::stop_threads() {
  counter_sampler_.stop();
  for (const auto& queue : queues_) {
    queue->poll_thread().stop();
  }
}

}  // namespace halyard::detail
