// The thread that polls one queue of a driver that has no thread of its own.
#pragma once

#include <mutex>

#include "base/system.hpp"

namespace halyard::detail {

class NativeQueue;

// While the application's threads collect completions through the fence vtable, waking this thread
// too would only take a core from them. So it then naps, and takes over when something else waits,
// or when work has been left uncollected for a whole nap.
class Relay {
 public:
  explicit Relay(NativeQueue& queue) : queue_(queue) {}

  // Before an operation is admitted, so that one that cannot have the thread is only refused.
  Status start() { return ready_.load(std::memory_order_acquire) ? Status() : start_thread(); }
  // By the thread that submits to the queue, after it has offered work.
  void work_accepted();

  void waiter_collected() { lazy_.store(true, std::memory_order_relaxed); }
  void expedite();
  // When nothing submits any more.
  void stop();

 private:
  enum class State { polling, napping, parked };

  Status start_thread();
  void run();
  void wake();

  NativeQueue& queue_;
  std::mutex thread_mutex_;
  Thread thread_;
  std::atomic<bool> ready_ = false;  // the thread has started, or none is needed
  std::atomic<State> state_ = State::polling;
  std::atomic<uint32_t> wakes_ = 0;
  std::atomic<bool> lazy_ = false;
  std::atomic<bool> stopping_ = false;
};

}  // namespace halyard::detail
