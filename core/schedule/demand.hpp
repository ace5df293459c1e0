// Tells whether anything would go on if a throttled allocation had its storage now.
//
// The allocation is asked to `reconsider` whenever the answer may have changed: when it gains a
// waiter, when a wait of its own or of a waiting operation ends, and when the host polls it.
#pragma once

#include "schedule/operation.hpp"

namespace halyard::detail {

enum class Demand {
  none,
  operation,  // one that waits for nothing but throttled allocations
  host,       // a thread, a callback or a descriptor
};

// The allocation is marked as throttled already, so no later change is missed.
Demand demand_for(Operation& allocation);

// After a wait of an operation that `concerns_throttle` has ended. It needs an open cascade.
void review_demand(Operation& operation);

// The host waits for that value, or asks whether it is reached. Hold no lock.
enum class Interest { waits, polls };
void tell_throttled_producer(SemaphoreState& semaphore, uint64_t value, Interest interest);

// In the whole process. While there are none, waits and polls need not look for one.
extern std::atomic<uint32_t> throttled_allocations;

inline void show_interest(SemaphoreState& semaphore, uint64_t value, Interest interest) {
  if (throttled_allocations.load(std::memory_order_relaxed) > 0) [[unlikely]] {
    tell_throttled_producer(semaphore, value, interest);
  }
}

inline void show_polling(std::span<const Timepoint> entries) {
  for (const Timepoint& entry : entries) {
    show_interest(semaphore_of(entry), entry.value, Interest::polls);
  }
}

}  // namespace halyard::detail
