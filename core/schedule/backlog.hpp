// Bounds the unfinished operations of a device, and so the host memory that they take.
#pragma once

#include "schedule/roster.hpp"

namespace halyard::detail {

class Backlog {
 public:
  // Enough to keep any device busy, and far more than one call of a model submits.
  static constexpr uint32_t usual_limit = 2048;

  explicit Backlog(DeviceState& device);

  // Before the application submits. Past the limit, this sleeps until the device has caught up.
  // The sleep always ends: work that waits for a signal from the host does not count, and the limit
  // doubles if nothing finishes for a while, since running work may be waiting for this thread.
  void admit() {
    if (roster_.size() >= limit_.load(std::memory_order_relaxed)) [[unlikely]] {
      let_device_catch_up();
    }
  }

 private:
  void let_device_catch_up();

  DeviceState& device_;
  Roster& roster_;
  std::atomic<uint64_t> limit_ = usual_limit;
};

}  // namespace halyard::detail
