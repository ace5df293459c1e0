// Runs commands on copies of the buffers that their device has refused to import. A driver may
// refuse any memory, and only an attempt tells, by when the commands have been accepted.
#pragma once

#include "transfers/splitting.hpp"

namespace halyard::detail {

// Blocks until the commands have run, and the bytes that they changed are back in place.
Status run_on_substitutes(Scheduler& scheduler, uint32_t queue, const BoundCommands& work);

}  // namespace halyard::detail
