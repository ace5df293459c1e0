// Submits commands for a driver to run. They are either a recording, or a single command that is
// kept inside its operation.
#pragma once

#include "schedule/scheduler.hpp"

namespace halyard::detail {

// For a recording of this device that has no stages. check_recording gives the error that
// submit_unstaged would give, and submits nothing.
Status submit_unstaged(const SubmitArgs& args, const std::shared_ptr<const Recording>& recording,
                       List<Range> table);
Status check_recording(const SubmitArgs& args, const Recording& recording, List<Range> table);
Status submit_barrier(const SubmitArgs& args);
Status submit_fill(const SubmitArgs& args, const Range& target, Pattern pattern);
Status submit_update(const SubmitArgs& args, const Range& target, std::span<const std::byte> data);
Status submit_copy(const SubmitArgs& args, const Range& source, const Range& target);
Status submit_dispatch(const SubmitArgs& args, const Kernel& kernel, Grid grid,
                       List<Range> bindings, List<Constant> constants);
Status submit_dispatch_indirect(const SubmitArgs& args, const Kernel& kernel, const Range& grid,
                                List<Range> bindings, List<Constant> constants);

// The token is one from the driver's import_sync, and is dropped when the operation ends.
Status submit_await(const SubmitArgs& args, std::shared_ptr<void> token);

// Runs commands that the core made, which need no checks and no splitting, and waits for them.
Status run_for_core(Scheduler& scheduler, uint32_t queue, const BoundCommands& work,
                    GateMode gate_mode);

}  // namespace halyard::detail
