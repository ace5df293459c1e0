// A wait first tries a shortcut that the awaited work offers. If there is none, the thread spins
// briefly. Then it registers with the semaphores and sleeps.
#include "sync/wait.hpp"

#include <thread>

#include "async/delivery.hpp"
#include "async/task_pool.hpp"
#include "sync/blocked_waits.hpp"
#include "sync/fence_poller.hpp"
#include "threads/spin.hpp"

namespace halyard::detail {
namespace {

using namespace std::chrono_literals;

// Asks the work that will signal each of the first few entries for its shortcut.
void gather_shortcuts(std::span<const Timepoint> entries, WaitShortcuts& shortcuts) {
  for (const Timepoint& entry :
       entries.first(std::min(entries.size(), shortcuts.timepoints.size()))) {
    semaphore_of(entry).inspect_producer(entry.value, [&](const Producer* producer) {
      // The producer of a higher value might end long after something else gives this value.
      if (producer && producer->value == entry.value) {
        producer->work->offer_shortcut(shortcuts);
      }
    });
  }
}

// Returns false if there was no shortcut to take.
bool take_shortcut(FencePoller& poller, Deadline deadline) {
  bool taken = false;
  for (size_t left = SIZE_MAX; poller.unreached().size() < left;) {
    left = poller.unreached().size();
    WaitShortcuts shortcuts;
    gather_shortcuts(poller.unreached(), shortcuts);
    if (!shortcuts.device) {
      if (!shortcuts.polled || !deadline.never()) {
        break;
      }
      shortcuts.polled->poll_for(poller);
      return true;
    }
    shortcuts.device->wait_in_driver({shortcuts.timepoints.data(), shortcuts.timepoint_count},
                                     deadline, poller);
    taken = true;
    if (poller.interrupted()) {
      break;
    }
  }
  return taken;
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

void sleep_until_over(FencePoller& poller, Deadline deadline) try {
  const auto watch = std::make_shared<SleepingWatch>();
  watch->start(poller.unreached(), poller.mode());
  watch->sleep(deadline);
  watch->cancel();
} catch (const std::bad_alloc&) {
  // With no memory for a watch, the thread polls. Returning an error instead would make the caller
  // believe that the work has ended.
  const SleepingTask sleeping;
  while (!poller.interrupted() && !has_passed(deadline)) {
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace

Result<size_t> wait_until_over(std::span<const Timepoint> entries, Watch::Mode mode,
                               Deadline deadline, DescribeTimeout describe_timeout) {
  FencePoller poller(entries, mode);
  if (poller.interrupted()) {
    return poller.outcome();
  }
  HALYARD_TRY(check_process(entries));
  HeldLocks::assert_none("a wait for a fence");
  // This comes before the deadline is checked, since a short wait may never get to register.
  show_polling(poller.unreached());
  if (has_passed(deadline)) {
    return describe_timeout(poller.unreached(), poller.mode(), deadline);
  }
  deliver_postponed();
  const BlockedWait blocked(entries, poller.mode() == Watch::Mode::any, deadline);
  // A driver that gave up has waited long enough already. With Mode::any, a shortcut for one entry
  // would keep the thread from seeing another.
  if (poller.mode() == Watch::Mode::any || !take_shortcut(poller, deadline)) {
    spin_briefly(deadline, [&] { return poller.interrupted(); });
  }
  if (!poller.interrupted()) {
    sleep_until_over(poller, deadline);
    if (!poller.interrupted()) {
      return describe_timeout(poller.unreached(), poller.mode(), deadline);
    }
  }
  return poller.outcome();
}

Status wait_for_core(const Fence& fence, Deadline deadline) {
  const auto timed_out = [](auto... /*unused*/) {
    return error(Code::deadline_exceeded, "timed out");
  };
  return wait_until_over(fence.timepoints(), Watch::Mode::all, deadline, timed_out).status();
}

}  // namespace halyard::detail
