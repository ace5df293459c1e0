// Loses a device that makes no progress, for the URI option watchdog_ms.
#pragma once

#include "schedule/scheduler.hpp"

namespace halyard::detail {

// A thread of its own takes samples, so the work pays nothing. The device has stalled if it has had
// work and completed none for the whole timeout, or if one call into its driver has lasted as long.
class ProgressWatchdog {
 public:
  ProgressWatchdog() = default;
  ProgressWatchdog(const ProgressWatchdog&) = delete;
  ProgressWatchdog& operator=(const ProgressWatchdog&) = delete;
  ~ProgressWatchdog() { stop(); }

  Status start(Scheduler& scheduler, std::chrono::milliseconds timeout);
  // Only one thread at a time may call this.
  void stop();

 private:
  void run();
  std::string find_stall();

  Scheduler* scheduler_ = nullptr;  // null unless the thread has started
  std::chrono::milliseconds timeout_{};
  uint64_t completed_ = 0;
  Clock::time_point progressed_;
  EventCount stopped_;
  Thread thread_;
};

}  // namespace halyard::detail
