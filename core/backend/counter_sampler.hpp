// Reads a device's counters for the layers, on a thread of its own, since a driver may block.
#pragma once

#include "backend/backend.hpp"
#include "base/event_count.hpp"
#include "base/mutex.hpp"

namespace halyard::detail {

class CounterSampler {
 public:
  explicit CounterSampler(const Backend& backend) : backend_(backend) {}
  CounterSampler(const CounterSampler&) = delete;
  CounterSampler& operator=(const CounterSampler&) = delete;
  ~CounterSampler() { stop(); }

  // Starts the thread, if the device has counters and a layer wants them. The caller holds no lock.
  void start();
  // Waits for a last sample. Only one thread at a time may call this.
  void stop();

 private:
  const Backend& backend_;
  Mutex mutex_{LockRank::thread_start};
  std::atomic<bool> is_decided_ = false;  // the thread has started, or never will
  EventCount stopped_;
  Thread thread_;
};

}  // namespace halyard::detail
