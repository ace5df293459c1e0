// Explains in words why a wait has not ended.
#pragma once

#include <unordered_set>

#include "diagnostics/wait_graph.hpp"

namespace halyard::detail {

struct Explanation {
  std::string subject;  // `"done" to go from 0 to 1`, or the operation; empty if nothing is pending
  std::string cause;    // a verdict, and then a line for each step of the chain
  std::unordered_set<const Operation*> blamed;  // the operations in the chain
};

Explanation explain_wait(std::span<const Timepoint> entries, bool any);
// As explain_wait, but this examines a limited number of operations, so that a wait ends on time
// and polling stays cheap.
Explanation explain_timeout(std::span<const Timepoint> entries, bool any);
Explanation explain_operation(Operation& operation);

// Names only the semaphore and its two values, for a wait that only polls.
std::string describe_rise(const Timepoint& entry);

}  // namespace halyard::detail
