// Runs commands in parts, with the host between them, where a queue cannot do one by itself: an
// indirect dispatch, a timestamp, or a transfer that its copy engine cannot align.
#pragma once

#include "schedule/scheduler.hpp"

namespace halyard::detail {

// Blocks until all the commands have run, or one has failed.
Status run_in_parts(Scheduler& scheduler, uint32_t queue, const BoundCommands& work);

}  // namespace halyard::detail
