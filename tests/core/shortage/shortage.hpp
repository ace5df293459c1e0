// Makes host allocations and the starts of threads fail, in a process of their own.
#pragma once

#include <functional>

#include "core/fixtures.hpp"

namespace halyard::testing {

// Runs the checks in a child that has none of Halyard's threads or caches, and gives its exit
// status: what they return, or -1 if an assertion failed, or the child crashed or hung.
int run_in_new_process(const std::function<int()>& checks);

// After `allowed` more calls of operator new, on any thread, the next `failures` calls fail.
void fail_allocations(int64_t allowed, int64_t failures);
// Ends that, and says whether any did fail.
bool restore_allocations();

// After this many more threads, pthread_create fails as it does under RLIMIT_NPROC.
void limit_new_threads(int allowed);

}  // namespace halyard::testing
