// Runs a submission that has more commands than the driver takes at once.
#pragma once

#include "schedule/scheduler.hpp"

namespace halyard::detail {

// Submits the commands in parts of at most max_commands, the first after `wait` and each other
// after the one before, and then calls `ended` in an open cascade. No thread waits meanwhile. The
// commands are in their final form, and `owner` keeps all that `whole` points to.
//
// This needs an open cascade. If it throws std::bad_alloc, nothing has started.
void run_divided(Scheduler& scheduler, const hy_submission& whole, Fence wait,
                 std::shared_ptr<const void> owner, std::function<void(const Status&)> ended);

}  // namespace halyard::detail
