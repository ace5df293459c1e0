#include "schedule/throttle.hpp"

#include "device/device_state.hpp"
#include "schedule/buffer_users.hpp"
#include "schedule/prospects.hpp"
#include "threads/callback_pool.hpp"

namespace halyard::detail {

bool AllocationThrottle::renew_credit(const Operation* allocation) {
  if (awaited_) {
    if (!pause_is_over()) {
      return false;
    }
    const bool timed_out = has_passed(deadline_);
    awaited_ = {};
    ++pauses_ended_;
    if (!std::exchange(deadline_, {}).never()) {
      futex_wake(&pauses_ended_);
    }
    if (timed_out) {
      // Doubling keeps the pauses few, if the awaited work does wait for these allocations.
      credit_ = dropped_bytes_;
      return true;
    }
  }
  // If there is no host memory for the count, the next allocation must not try it again.
  credit_ = bound_.bytes;
  // Before the count, so that a release during the count shortens the pause.
  used_at_start_ = device_.allocator().pool().statistics().used;
  DroppedBuffers dropped = find_dropped_buffers(device_, allocation);
  if (dropped.bytes < bound_.bytes || dropped.last_users < bound_.last_users) {
    credit_ = std::max(bound_.bytes - std::min(dropped.bytes, bound_.bytes), bound_.bytes / 3);
    return true;
  }
  dropped_bytes_ = dropped.bytes;
  Prospects sure(Prospects::Starved::finish, Prospects::OpenEnded::never_finish);
  // Even a kernel may wait for a blocked thread, by polling memory.
  if (allocation && sure.will_finish(*dropped.middle_user)) {
    awaited_ = std::move(dropped.middle_user);
  } else {
    start_timer();
    awaited_ = std::move(dropped.first_user);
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
  const Deadline deadline = Allocator::open_ended_patience;
  post_callback(
      [this, device = device_.shared_from_this(), deadline, pause = pauses_ended_.load()] {
        while (pauses_ended_ == pause && !has_passed(deadline)) {
          futex_wait(pauses_ended_, pause, deadline);
        }
        const Cascade cascade(Cascade::Origin::driver);
        device->allocator().retry_waiting();
      });
  deadline_ = deadline;
}

}  // namespace halyard::detail
