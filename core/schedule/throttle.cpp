#include "schedule/throttle.hpp"

#include "device/device_state.hpp"
#include "schedule/buffer_users.hpp"
#include "threads/callback_pool.hpp"

namespace halyard::detail {
namespace {

constexpr std::chrono::seconds longest_pause{1};

}  // namespace

bool AllocationThrottle::renew_credit(const Operation* allocation) {
  if (awaited_) {
    if (!pause_is_over()) {
      return false;
    }
    const bool timed_out = has_passed(deadline_);
    awaited_ = {};
    deadline_ = {};
    if (const auto ended = std::exchange(timed_pause_ended_, nullptr)) {
      *ended = 1;
      futex_wake(ended.get());
    }
    if (timed_out) {
      credit_ = bound_.bytes / 3;
      return true;
    }
  }
  // If there is no host memory for the count, the next allocation must not try it again.
  credit_ = bound_.bytes;
  // Before the count, so that a release during the count shortens the pause.
  used_at_start_ = device_.allocator().pool().statistics().used;
  DroppedBuffers dropped = find_dropped_buffers(
      device_, allocation, allocation ? BufferSource::queue : BufferSource::device);
  if (dropped.bytes < bound_.bytes || dropped.last_users < bound_.last_users) {
    credit_ = std::max(bound_.bytes - std::min(dropped.bytes, bound_.bytes), bound_.bytes / 3);
    return true;
  }
  dropped_bytes_ = dropped.bytes;
  if (bound_.yields) {
    start_timer();
    awaited_ = std::move(dropped.first_user);
  } else {
    awaited_ = std::move(dropped.middle_user);
  }
  credit_ = 0;
  awaited_->expedite();
  // If it has ended already, the pause lasts until the next question.
  return pause_is_over();
}

bool AllocationThrottle::pause_is_over() {
  device_.roster().report_next_end();
  // Independent work may release the memory long before the awaited operation ends.
  return !device_.roster().contains(*awaited_) || has_passed(deadline_) ||
         device_.allocator().pool().statistics().used + dropped_bytes_ / 2 <= used_at_start_;
}

void AllocationThrottle::start_timer() {
  const Deadline deadline = longest_pause;
  auto ended = std::make_shared<std::atomic<uint32_t>>(0);
  // A weak reference, so that the driver closes with the device's last handle and not after it.
  post_callback([weak_device = device_.weak_from_this(), deadline, ended] {
    while (*ended == 0 && !has_passed(deadline)) {
      futex_wait(*ended, 0, deadline);
    }
    if (const std::shared_ptr<DeviceState> device = *ended == 0 ? weak_device.lock() : nullptr) {
      const Cascade cascade(Cascade::Origin::driver);
      device->allocator().retry_waiting();
    }
  });
  timed_pause_ended_ = std::move(ended);
  deadline_ = deadline;
}

}  // namespace halyard::detail
