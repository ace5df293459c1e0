// What semaphores and waits need to know about an operation. The scheduler implements these
// interfaces, so this folder knows nothing of devices or queues.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "halyard/base.hpp"
#include "threads/waiter.hpp"

namespace halyard::detail {

// A device whose driver lets a waiting thread collect completions itself.
class DeviceWait {
 public:
  // Blocks in the driver. It may return before the waiter is interrupted.
  virtual void wait_in_driver(std::span<const hy_timepoint> timepoints, Deadline deadline,
                              hy_waiter& waiter) = 0;

 protected:
  ~DeviceWait() = default;
};

// Work outside any device that advances only while some thread polls it.
class PolledWait {
 public:
  // Polls until the waiter is interrupted, or until nothing has moved for a while.
  virtual void poll_for(hy_waiter& waiter) = 0;

 protected:
  ~PolledWait() = default;
};

// The ways in which a thread can end its wait sooner than by sleeping.
struct WaitShortcuts {
  std::shared_ptr<DeviceWait> device;      // the first that was offered
  std::array<hy_timepoint, 8> timepoints;  // submissions on that device
  uint32_t timepoint_count = 0;
  PolledWait* polled = nullptr;
};

// How the host has shown that it wants a value: by waiting for it, or only by asking for it.
enum class Interest { waits, polls };

// An operation, as a semaphore sees it. These are called under the lock of a semaphore that the
// operation will signal, which keeps the operation alive, so they must take no lock themselves.
class SubmittedWork {
 public:
  // Wakes the poll thread that collects this work's completion, because something needs the result
  // and no thread is polling for it.
  virtual void expedite() const = 0;
  virtual void offer_shortcut(WaitShortcuts& shortcuts) const = 0;
  // Work that is deferred until something needs it looks again at whether to go on, later in the
  // open cascade. Other work ignores this.
  virtual void reconsider(Interest /*interest*/) {}

 protected:
  ~SubmittedWork() = default;
};

// The count of deferred work in the process. While it is 0, waits need not call `reconsider`.
inline std::atomic<uint32_t> deferred_work_count = 0;

// The work that this thread is running on the host, such as a host call, or null.
inline thread_local constinit SubmittedWork* work_on_this_thread = nullptr;

}  // namespace halyard::detail
