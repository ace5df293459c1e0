// Numbers the operations that are ready for one of a driver's queues, and hands them over in order.
#pragma once

#include "backend/backend.hpp"
#include "halyard/device.hpp"
#include "schedule/live_operations.hpp"
#include "schedule/operation.hpp"
#include "schedule/serial_window.hpp"
#include "threads/callback_pool.hpp"
#include "threads/poll_thread.hpp"

namespace halyard::detail {

// The thread that finds the queue idle submits for all threads, until nothing is left or the driver
// is busy. Operations that gather meanwhile go as one batch. If other threads keep adding work, a
// callback thread takes over, so that no caller is kept for ever.
class NativeQueue final : private CascadeStep, private Callback, private PollThread::Source {
 public:
  // This adds the queue's axis to the tracker.
  NativeQueue(Backend& backend, LiveOperations& live, FrontierTracker& tracker, uint32_t index)
      : backend_(backend),
        live_(live),
        tracker_(tracker),
        index_(index),
        axis_(tracker.add_axis()) {}

  uint32_t axis() const { return axis_; }
  PollThread& poll_thread() { return poll_thread_; }
  // Starts the poll thread, if the driver needs one and it has not started.
  Status start_polling() { return backend_.needs_polling() ? poll_thread_.start() : Status(); }

  // Has a waiting thread call the driver's `poll`, for a limited time.
  void poll_for(hy_waiter& waiter, Deadline deadline);
  // How many submissions the driver has completed, and whether any is waiting or running.
  uint64_t completed() const { return completed_; }
  bool is_idle() const;

  // The last serial that the driver has taken.
  uint64_t accepted() const { return accepted_; }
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
  // Ends the work that the driver will not complete, after the device has failed.
  void flush();

 private:
  static constexpr size_t max_batch = 64;
  static constexpr uint32_t max_rounds_for_others = 8;
  using Lock = std::unique_lock<Mutex>;

  uint64_t started_count() const override { return accepted_; }
  uint64_t finished_count() const override { return tracker_.retired(axis_); }
  bool has_unfinished_work() const override { return completed_ < accepted_; }
  bool waiter_is_polling() const override { return polling_waiters_ > 0; }
  void poll() override;
  void poll_in_turn(std::chrono::nanoseconds timeout, uint32_t turns_seen);

  Operation*& at(uint64_t serial) { return window_.at(serial); }
  void schedule_drain();
  void run() override;
  void call() override;
  void offer_batch(Lock& lock);
  Status handle_refusal(const Status& refusal, uint64_t completed_before);
  void announce_accepted(uint64_t first, Lock& lock);
  void fail_remaining(Lock& lock);
  bool retire_prefix();

  Backend& backend_;
  LiveOperations& live_;
  FrontierTracker& tracker_;
  const uint32_t index_;
  const uint32_t axis_;

  mutable Mutex mutex_{LockRank::native_queue};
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
  // With waiters_poll, one thread at a time has the turn to call the driver's `poll`.
  std::atomic<bool> turn_is_taken_ = false;
  std::atomic<uint32_t> polling_waiters_ = 0;
  EventCount turns_ended_;
  PollThread poll_thread_{*this, "halyard-poll"};
};

}  // namespace halyard::detail
