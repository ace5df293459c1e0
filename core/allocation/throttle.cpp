#include "allocation/throttle.hpp"

#include "allocation/buffer_users.hpp"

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
    end_pause();
    if (timed_out) {
      credit_ = bound_.bytes / 3;
      return true;
    }
  }
  // If there is no host memory for the count, the next allocation must not try it again.
  credit_ = bound_.bytes;
  return answer_or(true, [&] { return count_and_pause(allocation); });
}

// Counts the dropped buffers, and returns false if they call for a pause.
bool AllocationThrottle::count_and_pause(const Operation* allocation) {
  // This comes before the count, so that a release during the count shortens the pause.
  used_at_start_ = used_bytes();
  DroppedBuffers dropped = find_dropped_buffers(
      scheduler_, allocation, allocation ? BufferSource::queue : BufferSource::device);
  if (dropped.bytes < bound_.bytes || dropped.last_users < bound_.last_users) {
    credit_ = std::max(bound_.bytes - std::min(dropped.bytes, bound_.bytes), bound_.bytes / 3);
    return true;
  }
  dropped_bytes_ = dropped.bytes;
  const Deadline deadline = bound_.times_out ? longest_pause : Deadline();
  if (on_timeout_) {
    timer_.start(deadline, on_timeout_);
  }
  deadline_ = deadline;
  awaited_ = std::move(bound_.times_out ? dropped.first_user : dropped.middle_user);
  credit_ = 0;
  awaited_->expedite();
  end_pause_if_work_has_ended();
  return !awaited_ || pause_is_over();
}

void AllocationThrottle::end_pause_if_work_has_ended() {
  if (awaited_ && awaited_work_has_ended()) {
    end_pause();
  }
}

void AllocationThrottle::end_pause() {
  awaited_ = {};
  deadline_ = {};
  timer_.cancel();
}

// After a "no", the allocator hears when the next operation ends.
bool AllocationThrottle::awaited_work_has_ended() {
  LiveOperations& live = scheduler_.live_operations();
  live.report_next_end();
  return !live.contains(*awaited_);
}

bool AllocationThrottle::pause_is_over() {
  // Independent work may release the memory long before the awaited operation ends.
  return awaited_work_has_ended() || has_passed(deadline_) ||
         used_bytes() + dropped_bytes_ / 2 <= used_at_start_;
}

}  // namespace halyard::detail
