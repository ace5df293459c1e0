// Keeps allocations from running ahead of the work that releases earlier buffers. A buffer whose
// handles have all gone keeps its storage until its last operation ends, so a loop that drops a
// buffer at each step would otherwise hold all of them until the device got there.
#pragma once

#include "schedule/scheduler.hpp"
#include "threads/timer.hpp"

namespace halyard::detail {

// The allocator's lock guards a throttle, and `admits` needs an open cascade.
class AllocationThrottle {
 public:
  // Allocations pause once dropped buffers of this many bytes wait for this many operations. The
  // count of operations leaves a few steps on the device, however large the buffers are. Buffers
  // that the application keeps do not count, nor do those whose work waits for the host.
  struct Bound {
    uint64_t bytes;
    size_t last_users;
    // Whether the awaited work may need an allocation that is paused, as a kernel that polls memory
    // can. Then a pause times out, and lets through a third of the bound, or one larger buffer.
    bool times_out;
  };
  // A pause of Queue::allocate blocks no thread, and lasts until about half the bytes are released.
  static constexpr Bound for_queues = {12 << 20, 4, false};
  // For allocations that operations are ready to use. Only independent work gets this far ahead.
  static constexpr Bound for_ready_work = {24 << 20, 16, true};
  // A pause of Device::allocate blocks a thread, which may be preparing independent requests.
  static constexpr Bound for_threads = {64 << 20, 16, true};

  // If `on_timeout` is given, it runs on a callback thread when a pause times out.
  AllocationThrottle(Scheduler& scheduler, Bound bound, std::function<void()> on_timeout = {})
      : scheduler_(scheduler), bound_(bound), on_timeout_(std::move(on_timeout)) {}

  // Whether the allocation may take more of the pool now. After a "no", the allocator hears when
  // the next operation ends. `allocation` is null for Device::allocate. This throws nothing.
  bool admits(const Operation* allocation, uint64_t size) {
    if (size > credit_ && !renew_credit(allocation)) [[unlikely]] {
      return false;
    }
    credit_ -= std::min(size, credit_);
    return true;
  }

  // After a "no": when the pause times out.
  Deadline pause_deadline() const { return deadline_; }
  // Call this whenever the allocator hears that an operation has ended, even if no allocation
  // waits. A pause refers to an operation, and a collective keeps its channel and its device in
  // memory.
  void end_pause_if_work_has_ended();

 private:
  bool renew_credit(const Operation* allocation);
  bool count_and_pause(const Operation* allocation);
  bool pause_is_over();
  bool awaited_work_has_ended();
  void end_pause();
  uint64_t used_bytes() const { return scheduler_.memory().pool().statistics().used; }

  Scheduler& scheduler_;
  const Bound bound_;
  const std::function<void()> on_timeout_;
  uint64_t credit_ = bound_.bytes / 3;  // what may be allocated before the next count
  // The rest describes a pause.
  Ref<> awaited_;
  uint64_t dropped_bytes_ = 0;
  uint64_t used_at_start_ = 0;
  Deadline deadline_;
  Timer timer_;
};

}  // namespace halyard::detail
