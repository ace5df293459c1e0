// The core's only kind of lock. lock_order.hpp has the rules for using it.
#pragma once

#include <mutex>

#include "base/lock_order.hpp"
#include "base/system.hpp"

namespace halyard::detail {

// Unlike std::mutex, a Mutex takes four bytes in an optimised build. It spins briefly before it
// sleeps, because a sleep costs far more than most critical sections. To wait for a condition, use
// a Mutex with an EventCount.
class Mutex {
 public:
#ifdef HALYARD_CHECKS
  explicit constexpr Mutex(LockRank rank) : rank_(rank) {}
#else
  explicit constexpr Mutex(LockRank /*rank*/) {}
#endif

  void lock() {
    HeldLocks::add(rank_);
    if (!try_lock()) {
      lock_contended();
    }
  }

  void unlock() {
    HeldLocks::remove(rank_);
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
#ifdef HALYARD_CHECKS
  const LockRank rank_;
#else
  static constexpr LockRank rank_{};
#endif
};

}  // namespace halyard::detail
