// The exit of a process destroys the state of every library, a driver's backend included. A
// device's last reference may go on any thread, so closing its driver must not overlap that.
#pragma once

#include <functional>

namespace halyard::detail {

// Before a driver opens. From then on, exit waits for the drivers that are closing.
void guard_exit();

// Calls `close` and gives true, unless another thread is already running the process's exit.
bool close_unless_exiting(const std::function<void()>& close);

}  // namespace halyard::detail
