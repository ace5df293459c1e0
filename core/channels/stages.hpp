// A command buffer with collectives is submitted as a series of operations, so no driver sees one.
#pragma once

#include "commands/recording.hpp"
#include "schedule/operation.hpp"

namespace halyard::detail {

// If it is refused, nothing has changed.
Status submit_stages(const SubmitArgs& args, const Recording& recording, List<Range> table);

}  // namespace halyard::detail
