// What happens to unfinished file writes and to layers when the process ends.
#pragma once

#include "objects.hpp"

namespace halyard::python {

// Waits for the file writes that can finish, and gives up the rest. Ctrl-C ends the wait. It needs
// the GIL, and raises nothing.
void finish_writes();

// For when the process gets something to finish. A worker of multiprocessing then arranges to.
void watch_for_worker_end();

}  // namespace halyard::python
