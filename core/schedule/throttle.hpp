// Keeps queue-ordered allocations from running ahead of the work that releases earlier buffers. A
// loop that drops a buffer at each step would otherwise hold them all until the device got there.
#pragma once

#include "schedule/operation.hpp"

namespace halyard::detail {

// The allocator's lock guards it, and it needs an open cascade.
class AllocationThrottle {
 public:
  explicit AllocationThrottle(DeviceState& device) : device_(device) {}

  // Whether the allocation may take more of the pool now. After a "no", the allocator is told when
  // to ask again.
  bool admits(const Operation& allocation, uint64_t size) {
    if (size > credit_ && !renew_credit(allocation)) [[unlikely]] {
      return false;
    }
    credit_ -= std::min(size, credit_);
    return true;
  }

 private:
  // Allocations pause while dropped buffers of this many bytes wait for this many operations. The
  // count leaves a few steps on the device, however large the buffers are.
  static constexpr uint64_t max_dropped_bytes = 12 << 20;
  static constexpr size_t max_last_users = 4;

  bool renew_credit(const Operation& allocation);
  bool pause_is_over();
  void start_timer();

  DeviceState& device_;
  uint64_t credit_ = max_dropped_bytes;  // what may be allocated before the next count
  // The rest describes a pause.
  Ref<> awaited_;
  uint64_t dropped_bytes_ = 0;
  uint64_t used_at_start_ = 0;
  Deadline deadline_;
  std::atomic<uint32_t> pauses_ended_ = 0;
};

}  // namespace halyard::detail
