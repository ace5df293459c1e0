// One device's queues and unfinished operations.
#pragma once

#include "backend/counter_sampler.hpp"
#include "memory/device_memory.hpp"
#include "schedule/backlog.hpp"
#include "schedule/command_emulator.hpp"
#include "schedule/device_gate.hpp"
#include "schedule/live_operations.hpp"
#include "schedule/native_queue.hpp"

namespace halyard::detail {

// Operations do not keep the device in memory. The device waits for them as it closes instead.
class Scheduler final : private Backend::Client, public DeviceWait {
 public:
  // The tracker has room for an axis for each of the device's queues.
  Scheduler(DeviceMemory& memory, std::shared_ptr<FrontierTracker> tracker,
            const CommandEmulator& emulator);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // The scheduler of the device that a buffer or the like belongs to.
  static Scheduler& of(const Backend& backend) { return static_cast<Scheduler&>(backend.client()); }

  Backend& backend() const { return backend_; }
  DeviceMemory& memory() const { return memory_; }
  const CommandEmulator& emulator() const { return emulator_; }
  FrontierTracker& tracker() const { return *tracker_; }
  NativeQueue& queue(uint32_t index) const { return *queues_[index]; }
  LiveOperations& live_operations() { return live_; }
  Backlog& backlog() { return backlog_; }
  CounterSampler& counter_sampler() { return counter_sampler_; }
  DeviceGate& gate() { return gate_; }

  // Returns an error if the device is inherited through a fork, has failed or is closed.
  Status check_usable() const;
  bool is_closed() const { return live_.closed(); }
  // Adds the operation to the unfinished ones, unless the device refuses it. This needs an open
  // cascade.
  Status admit(Operation& operation, SubmitArgs::From from);
  // As SubmittedWork::expedite, for all of the device's queues.
  void expedite() const;

  void wait_in_driver(std::span<const hy_timepoint> timepoints, Deadline deadline,
                      hy_waiter& waiter) override;

  // Fails the signals of all unfinished work, although it may be running, refuses any more, and
  // asks the driver to abort.
  void give_up(const Status& cause);

  // ---- Closing, in this order. Several threads may close a device at once. ----

  // Refuses the application's later work. Returns false if that had been done already.
  bool close() { return live_.close(); }
  // Cancels the work that waits for a signal that nothing submitted will give.
  void cancel_work_that_cannot_start();
  // Waits for the remaining work. At the deadline, this gives up on it. Returns false if some work
  // is still running even so.
  bool drain(Deadline deadline);
  // The cause that `give_up` was given, or success.
  Status drain_failure() const { return drain_failure_.get(); }
  // One thread calls this, after `drain` has returned true.
  void stop_threads();

 private:
  void work_completed(uint32_t index, uint64_t serial, const Status& outcome) override {
    queue(index).complete(serial, outcome);
  }
  void backend_failed(bool is_first_failure) override;
  Status closed_error() const;
  Status loss() const;

  Backend& backend_;
  DeviceMemory& memory_;
  const CommandEmulator& emulator_;
  const std::shared_ptr<FrontierTracker> tracker_;
  std::vector<std::unique_ptr<NativeQueue>> queues_;
  LiveOperations live_;
  Backlog backlog_{*this, live_};
  DeviceGate gate_;
  CounterSampler counter_sampler_{backend_};
  FirstError drain_failure_;
};

}  // namespace halyard::detail
