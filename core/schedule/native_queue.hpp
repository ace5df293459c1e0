// Numbers the operations that are ready for one of a driver's queues, and hands them over in order.
#pragma once

#include "halyard/device.hpp"
#include "schedule/operation.hpp"
#include "schedule/relay.hpp"
#include "schedule/serial_window.hpp"
#include "threads/callback_pool.hpp"

namespace halyard::detail {

// Whichever thread finds it idle submits, for all threads, until nothing is left or the driver is
// busy. What gathers meanwhile goes as one batch. If that goes on, a core thread takes over.
class NativeQueue final : private Step, private Callback {
 public:
  NativeQueue(DeviceState& device, uint32_t index, uint32_t axis)
      : device_(device), index_(index), axis_(axis) {}

  DeviceState& device() const { return device_; }
  uint32_t index() const { return index_; }
  uint32_t axis() const { return axis_; }
  Relay& relay() { return relay_; }

  uint64_t accepted() const { return accepted_; }
  uint64_t retired() const;
  bool has_work_in_flight() const { return completed_ < accepted_; }
  QueueStatistics statistics() const;
  // The operation of the lowest serial that has not completed, if any.
  Ref<> oldest() const;
  void count_implied(uint32_t waits) {
    if (waits > 0) {
      implied_waits_.fetch_add(waits, std::memory_order_relaxed);
    }
  }

  // These need an open cascade.
  void enqueue(Operation& operation);
  void complete(uint64_t serial, const Status& outcome);
  // After the device has failed: ends the work that the driver will not complete.
  void flush();

 private:
  static constexpr size_t max_batch = 64;
  static constexpr uint32_t max_rounds_for_others = 8;
  using Lock = std::unique_lock<Mutex>;

  Operation*& at(uint64_t serial) { return window_.at(serial); }
  void schedule_drain();
  void run() override;
  void call() override;
  void offer_batch(Lock& lock);
  Status call_driver(std::span<Operation* const> batch, uint32_t& taken);
  Status handle_refusal(const Status& refusal, uint64_t completed_before);
  void announce_accepted(uint64_t first, Lock& lock);
  void fail_remaining(Lock& lock);
  bool retire_prefix();

  DeviceState& device_;
  const uint32_t index_;
  const uint32_t axis_;

  mutable Mutex mutex_;
  SerialWindow window_;
  uint64_t offered_ = 0;  // past accepted_ only while the driver's submit runs
  uint64_t submitted_ = 0;
  uint64_t native_waits_ = 0;
  std::atomic<uint64_t> accepted_ = 0;
  std::atomic<uint64_t> completed_ = 0;  // a count, since completions come in any order
  std::atomic<uint64_t> implied_waits_ = 0;
  uint32_t rounds_for_others_ = 0;
  bool draining_ = false;
  bool busy_ = false;
  Relay relay_{*this};
};

}  // namespace halyard::detail
