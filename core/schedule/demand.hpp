// Tells whether anything would go on if a deferred operation, such as a throttled allocation, ran
// now. The operation is asked to `reconsider` whenever the answer may have changed: when it gains a
// waiter, when one of its own waits or of its waiters' waits ends, and when the host polls it.
#pragma once

#include "schedule/operation.hpp"

namespace halyard::detail {

enum class Demand {
  none,
  operation,  // an operation that waits for nothing but deferred work
  host,       // a thread, a callback or a descriptor
};

// The operation is marked as deferred already, so no later change is missed.
Demand demand_for(Operation& deferred);

// Call this after a wait has ended, if the operation watches for demand. It needs an open cascade.
void review_demand(Operation& operation);

}  // namespace halyard::detail
