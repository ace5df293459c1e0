#include "schedule/roster.hpp"

#include "device/device_state.hpp"

namespace halyard::detail {

void Roster::wait_for_ended_count(uint64_t count, Deadline deadline) {
  const SleepingTask sleeping;
  while (!has_passed(deadline)) {
    std::unique_lock lock(mutex_);
    if (ended_count_ >= count) {
      return;
    }
    wake_at_ = std::min(wake_at_, count);
    const uint32_t wakes = wakes_;
    lock.unlock();
    futex_wait(wakes_, wakes, deadline);
  }
}

void Roster::report_end(DeviceState& device, std::unique_lock<Mutex>& lock) {
  const bool retries = std::exchange(reports_next_end_, false);
  const bool wakes = ended_count_ >= wake_at_;
  if (wakes) {
    wake_at_ = UINT64_MAX;
    ++wakes_;
  }
  lock.unlock();
  if (wakes) {
    futex_wake(&wakes_);
  }
  if (retries) {
    device.allocator().retry_waiting();
  }
}

}  // namespace halyard::detail
