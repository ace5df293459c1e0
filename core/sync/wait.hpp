// Blocks a thread until a fence is over.
#pragma once

#include "sync/watch.hpp"

namespace halyard::detail {

// Makes the error for a wait that has run out of time. `unreached` is not empty.
using DescribeTimeout = Status (*)(std::span<const Timepoint> unreached, Watch::Mode mode,
                                   Deadline deadline);

// Returns the index of a reached entry for Mode::any. Layers do not see this wait.
Result<size_t> wait_until_over(std::span<const Timepoint> entries, Watch::Mode mode,
                               Deadline deadline, DescribeTimeout describe_timeout);

// As Fence::wait, for the core's own work. Layers do not see it, and a timeout is not explained.
Status wait_for_core(const Fence& fence, Deadline deadline = {});

}  // namespace halyard::detail
