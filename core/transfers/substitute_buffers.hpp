// Runs commands on copies of the buffers that their device has refused to import. A driver may
// refuse any memory, and the core learns that only at hand-over, when it has accepted the commands.
#pragma once

#include "transfers/splitting.hpp"

namespace halyard::detail {

// Blocks until the commands have run, and the bytes that they changed are back in place.
Status run_on_substitutes(Scheduler& scheduler, uint32_t queue, const BoundCommands& work);

}  // namespace halyard::detail
