// Keeps allocations from running ahead of the work that releases earlier buffers. A
// loop that drops a buffer at each step would otherwise hold them all until the device got there.
#pragma once

#include "schedule/operation.hpp"

namespace halyard::detail {

// The allocator's lock guards it, and it needs an open cascade.
class AllocationThrottle {
 public:
  // Allocations pause while dropped buffers of this many bytes wait for this many operations. The
  // count leaves a few steps on the device, however large the buffers are.
  struct Bound {
    uint64_t bytes;
    size_t last_users;
    // Whether the awaited work may need what pauses, as a kernel that polls memory can. Then each
    // second of a pause lets a fixed amount through.
    bool yields;
  };
  static constexpr Bound for_queues = {12 << 20, 4, false};
  // For allocations that operations are ready to use. Only independent work gets this far ahead.
  static constexpr Bound for_ready_work = {24 << 20, 16, true};
  // A pause of Device::allocate blocks a thread, which may be preparing independent requests.
  static constexpr Bound for_threads = {64 << 20, 16, true};

  AllocationThrottle(DeviceState& device, Bound bound) : device_(device), bound_(bound) {}

  // Whether the allocation may take more of the pool now. After a "no", the allocator is told when
  // to ask again. The operation is null for Device::allocate.
  bool admits(const Operation* allocation, uint64_t size) {
    if (size > credit_ && !renew_credit(allocation)) [[unlikely]] {
      return false;
    }
    credit_ -= std::min(size, credit_);
    return true;
  }

 private:
  bool renew_credit(const Operation* allocation);
  bool pause_is_over();
  void start_timer();

  DeviceState& device_;
  const Bound bound_;
  uint64_t credit_ = bound_.bytes / 3;  // what may be allocated before the next count
  // The rest describes a pause.
  Ref<> awaited_;
  uint64_t dropped_bytes_ = 0;
  uint64_t used_at_start_ = 0;
  Deadline deadline_;
  std::shared_ptr<std::atomic<uint32_t>> timed_pause_ended_;  // shared with the timer
};

}  // namespace halyard::detail
