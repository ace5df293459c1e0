// Operations that run on a callback thread.
#pragma once

#include <functional>

#include "schedule/operation.hpp"

namespace halyard::detail {

Status submit_host_call(const SubmitArgs& args, std::function<Status()> function);

// Runs `work` for a started operation, destroys it, and then reports the operation executed.
// If no thread can start, the operation fails with the cause. It may throw std::bad_alloc.
void execute_on_host(Operation& operation, std::function<Status()> work);

// The operation that this thread is running on the host, which a blocking call must not wait for.
Operation* current_host_operation();

}  // namespace halyard::detail
