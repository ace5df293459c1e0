// A command buffer with collectives is submitted as a series of operations, so no driver sees a
// collective among its commands.
#pragma once

#include "commands/recording.hpp"
#include "schedule/operation.hpp"

namespace halyard::detail {

// If this returns an error, nothing has changed, except that a lost or closed device also breaks
// the collectives' channels.
Status submit_stages(const SubmitArgs& args, const Recording& recording, List<Range> table);

}  // namespace halyard::detail
