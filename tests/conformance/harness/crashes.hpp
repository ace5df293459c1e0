// Prints the stack of a thread that crashes.
#pragma once

namespace halyard::conformance {

// The process still dies of the same signal. A sanitizer prints its own report, so with one this
// does nothing.
void print_stacks_on_crashes();

}  // namespace halyard::conformance
