// A thread's wait for a fence: the driver's shortcut, then a short spin, then a futex.
#include <array>
#include <thread>

#include "async/delivery.hpp"
#include "async/task_pool.hpp"
#include "channels/progress.hpp"
#include "debug/blocked_waits.hpp"
#include "debug/hang_report.hpp"
#include "device/device_state.hpp"
#include "plugins/layers.hpp"
#include "schedule/demand.hpp"
#include "sync/watch.hpp"
#include "threads/topology.hpp"
#include "threads/worker_pool.hpp"

namespace halyard {
namespace detail {
namespace {

using namespace std::chrono_literals;

// About what a sleep and a wake-up cost, so spinning at most doubles the cost of any wait.
constexpr auto spin_time = 30us;

// Looks at the entries without registering. On average, a look at a wait for all takes constant
// time.
class Poller final : public hy_waiter {
 public:
  Poller(std::span<const Timepoint> entries, Watch::Mode mode)
      : entries_(entries), mode_(entries.size() > 1 ? mode : Watch::Mode::all) {}

  bool interrupted() override { return mode_ == Watch::Mode::all ? all_is_over() : any_is_over(); }

  Watch::Mode mode() const { return mode_; }
  std::span<const Timepoint> entries() const { return entries_; }
  std::span<const Timepoint> unreached() const { return entries_.subspan(cursor_); }

  // Once interrupted: for `any`, the entry that was reached.
  Result<size_t> outcome() const {
    if (failed_) {
      return failed_->failure();
    }
    return cursor_ < entries_.size() ? cursor_ : 0;
  }

 private:
  static bool is_reached(const Timepoint& entry) {
    return semaphore_of(entry).reached(entry.value);
  }

  bool all_is_over() {
    while (cursor_ < entries_.size() && is_reached(entries_[cursor_])) {
      ++cursor_;
    }
    return cursor_ == entries_.size() || has_failed();
  }

  bool any_is_over() {
    const bool failed = has_failed();
    const auto reached = std::ranges::find_if(entries_, is_reached);
    if (reached == entries_.end()) {
      return failed;
    }
    cursor_ = reached - entries_.begin();
    failed_ = nullptr;
    return true;
  }

  bool has_failed() {
    if (const uint64_t failures = semaphore_failures; !failed_ && failures != failures_seen_) {
      failures_seen_ = failures;
      for (const Timepoint& entry : unreached()) {
        if (semaphore_of(entry).failed_before(entry.value)) {
          failed_ = &semaphore_of(entry);
          break;
        }
      }
    }
    return failed_ != nullptr;
  }

  std::span<const Timepoint> entries_;
  Watch::Mode mode_;
  size_t cursor_ = 0;
  uint64_t failures_seen_ = UINT64_MAX;
  const SemaphoreState* failed_ = nullptr;
};

// The first few unreached entries, as far as one device is running their producers.
struct NativeWait {
  explicit NativeWait(std::span<const Timepoint> entries) {
    for (const Timepoint& entry : entries.first(std::min(entries.size(), timepoints.size()))) {
      semaphore_of(entry).inspect_producer(entry.value, [&](const Producer* producer) {
        // The producer of a higher value might end long after something else gives this one.
        if (producer && producer->value == entry.value) {
          add(*producer->operation);
        }
      });
    }
  }

  void add(const Operation& producer) {
    progress = progress ? progress : producer.progress();
    DeviceState& owner = producer.device();
    if (!owner.abilities().fence.wait || !producer.is_accepted() ||
        (device && &owner != device.get())) {
      return;
    }
    if (!device) {
      device = owner.shared_from_this();
    }
    timepoints[count++] = producer.timepoint();
  }

  std::shared_ptr<DeviceState> device;
  std::array<hy_timepoint, 8> timepoints;
  uint32_t count = 0;
  Progress* progress = nullptr;  // if a collective is among them
};

// False if no driver could be asked.
bool take_shortcut(Poller& poller, Deadline deadline) {
  bool taken = false;
  for (size_t left = SIZE_MAX; poller.unreached().size() < left;) {
    left = poller.unreached().size();
    const NativeWait native(poller.unreached());
    if (!native.device) {
      if (!native.progress || !deadline.never()) {
        break;
      }
      native.progress->help(poller);
      return true;
    }
    uint64_t timeout = UINT64_MAX;
    if (!deadline.never()) {
      timeout = std::max(std::chrono::nanoseconds(deadline.time() - Clock::now()), 0ns).count();
    }
    native.device->abilities().fence.wait(native.device->handle(), native.timepoints.data(),
                                          native.count, deadline.never() ? HY_WAIT_MAY_HELP : 0,
                                          timeout, &poller);
    taken = true;
    if (poller.interrupted()) {
      native.device->queue(native.timepoints[0].queue).relay().waiter_collected();
      break;
    }
  }
  return taken;
}

void spin(Poller& poller, Deadline deadline) {
  const auto until = std::min(Clock::now() + spin_time, deadline.time());
  while (!poller.interrupted() && !topology().has_one_cpu() && Clock::now() < until) {
    cpu_relax();
  }
}

class SleepingWatch final : public Watch {
 public:
  void sleep(Deadline deadline) {
    const SleepingTask sleeping;
    while (woken_ == 0 && !has_passed(deadline)) {
      futex_wait(woken_, 0, deadline);
    }
  }

 private:
  void settled(const Status& /*outcome*/) override {
    woken_ = 1;
    futex_wake(&woken_);
  }

  std::atomic<uint32_t> woken_ = 0;
};

void sleep_until_over(Poller& poller, Deadline deadline) try {
  const auto watch = std::make_shared<SleepingWatch>();
  watch->start(poller.unreached(), poller.mode());
  watch->sleep(deadline);
  watch->cancel();
} catch (const std::bad_alloc&) {
  // An error would tell the caller that the work has ended.
  const SleepingTask sleeping;
  while (!poller.interrupted() && !has_passed(deadline)) {
    std::this_thread::sleep_for(1ms);
  }
}

Status timed_out(const Poller& poller, Deadline deadline) try {
  const bool only_polls = deadline.time() == Clock::time_point::min();
  const Explanation why =
      only_polls ? Explanation()
                 : explain_timeout(poller.unreached(), poller.mode() == Watch::Mode::any);
  if (why.subject.empty()) {
    return error(Code::deadline_exceeded, "timed out waiting for {}",
                 describe_rise(poller.unreached().front()));
  }
  return error(Code::deadline_exceeded, "timed out waiting for {}: {}", why.subject, why.cause);
} catch (const std::bad_alloc&) {
  return Status(Code::deadline_exceeded, "timed out");
}

Result<size_t> wait_until_over(std::span<const Timepoint> entries, Watch::Mode mode,
                               Deadline deadline) {
  Poller poller(entries, mode);
  if (poller.interrupted()) {
    return poller.outcome();
  }
  HALYARD_TRY(check_process(entries));
  // Before the deadline is looked at, since a short wait may never get as far as registering.
  show_polling(poller.unreached());
  if (has_passed(deadline)) {
    return timed_out(poller, deadline);
  }
  deliver_postponed();
  const BlockedWait blocked(entries, poller.mode() == Watch::Mode::any, deadline);
  // A driver that gave up has waited long enough already, and one entry of `any` must not keep the
  // thread from seeing another.
  if (poller.mode() == Watch::Mode::any || !take_shortcut(poller, deadline)) {
    spin(poller, deadline);
  }
  if (!poller.interrupted()) {
    sleep_until_over(poller, deadline);
    if (!poller.interrupted()) {
      return timed_out(poller, deadline);
    }
  }
  return poller.outcome();
}

Result<size_t> wait_for(std::span<const Timepoint> entries, Watch::Mode mode, Deadline deadline) {
  if (!layers::active()) {
    return wait_until_over(entries, mode, deadline);
  }
  layers::wait_begin(entries, mode == Watch::Mode::any);
  Result<size_t> outcome = wait_until_over(entries, mode, deadline);
  const bool only_one = mode == Watch::Mode::any && outcome.ok() && !entries.empty();
  layers::observed(only_one ? entries.subspan(*outcome, 1) : entries, outcome.status());
  layers::wait_end(outcome.status());
  return outcome;
}

}  // namespace

Status wait_for_core(const Fence& fence, Deadline deadline) {
  return wait_until_over(fence.timepoints(), Watch::Mode::all, deadline).status();
}

}  // namespace detail

Status Fence::wait(Deadline deadline) const try {
  return detail::wait_for(timepoints(), detail::Watch::Mode::all, deadline).status();
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<size_t> Fence::wait_any(Deadline deadline) const try {
  return detail::wait_for(timepoints(), detail::Watch::Mode::any, deadline);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
