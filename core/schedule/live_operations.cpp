#include "schedule/live_operations.hpp"

namespace halyard::detail {

void LiveOperations::wait_for_ended_count(uint64_t count, Deadline deadline) {
  const SleepingTask sleeping;
  std::unique_lock lock(mutex_);
  count_reached_.wait_until(lock, deadline, [&] {
    if (ended_count_ < count) {
      wake_at_ = std::min(wake_at_, count);
    }
    return ended_count_ >= count;
  });
}

void LiveOperations::report_end(std::unique_lock<Mutex>& lock) {
  const bool tells_listener = std::exchange(reports_next_end_, false);
  const bool wakes = ended_count_ >= wake_at_;
  if (wakes) {
    wake_at_ = UINT64_MAX;
  }
  lock.unlock();
  if (wakes) {
    count_reached_.notify_all();
  }
  if (tells_listener) {
    listener_->operation_ended();
  }
}

}  // namespace halyard::detail
