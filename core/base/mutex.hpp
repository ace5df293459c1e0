// The core's lock for short sections.
//
// Lock order, outermost first: Allocator; a Storage's imports; Pool, Imports or NativeQueue; and
// then the leaves, which are a semaphore, a buffer, a roster, a proactor's inbox and the
// two thread pools. The locks of the layers come after all of these.
//
// No lock is held while a driver submits, or while application code runs, the log's sink and layers
// excepted. A driver may lose the device from any function, so whoever calls one under a lock opens
// a cascade first: the consequences then wait until the lock is released.
#pragma once

#include <mutex>

#include "base/system.hpp"

namespace halyard::detail {

// Unlike std::mutex it takes four bytes, and spins briefly: a sleep costs far more than a section.
class Mutex {
 public:
  void lock() {
    if (!try_lock()) {
      lock_contended();
    }
  }

  void unlock() {
    if (state_.exchange(open, std::memory_order_release) == has_sleepers) {
      futex_wake(&state_, 1);
    }
  }

 private:
  enum : uint32_t { open, held, has_sleepers };

  bool try_lock() {
    uint32_t expected = open;
    return state_.compare_exchange_strong(expected, held, std::memory_order_acquire);
  }

  [[gnu::noinline]] void lock_contended() {
    for (int spins = 0; spins < 200; ++spins) {
      cpu_relax();
      if (state_.load(std::memory_order_relaxed) == open && try_lock()) {
        return;
      }
    }
    while (state_.exchange(has_sleepers, std::memory_order_acquire) != open) {
      futex_wait(state_, has_sleepers);
    }
  }

  std::atomic<uint32_t> state_ = open;
};

}  // namespace halyard::detail
