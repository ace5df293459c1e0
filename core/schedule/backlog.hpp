// Bounds the unfinished operations of a device, and so the host memory that they take.
#pragma once

#include "schedule/live_operations.hpp"

namespace halyard::detail {

class Backlog {
 public:
  // Enough to keep any device busy, and far more than one call of a model submits.
  static constexpr uint32_t usual_limit = 2048;

  Backlog(Scheduler& scheduler, LiveOperations& live) : scheduler_(scheduler), live_(live) {}

  // Call this before the application submits. Past the limit, it sleeps until a quarter of the
  // usual limit is left. The sleep always ends, because work that waits for a signal from the host
  // does not count, and because the sleep has a deadline. If none of the older half finishes in
  // that time, the limit doubles, since running work may be waiting for this very thread.
  void admit() {
    if (live_.size() >= limit_.load(std::memory_order_relaxed)) [[unlikely]] {
      let_device_catch_up();
    }
  }

 private:
  void let_device_catch_up();

  Scheduler& scheduler_;
  LiveOperations& live_;
  std::atomic<uint64_t> limit_ = usual_limit;
};

}  // namespace halyard::detail
