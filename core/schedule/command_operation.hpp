// Submits commands for a driver to run: a recording, or one that is kept inside its operation.
#pragma once

#include "commands/splitting.hpp"
#include "schedule/operation.hpp"

namespace halyard::detail {

Status submit_recording(const Order& order, const CommandBuffer& commands, List<Range> table);
// The same for a recording of this device that has no stages, and what that would refuse.
Status submit_unstaged(const Order& order, const std::shared_ptr<const Recording>& recording,
                       List<Range> table);
Status check_recording(const Order& order, const Recording& recording, List<Range> table);
Status submit_barrier(const Order& order);
Status submit_fill(const Order& order, const Range& target, Pattern pattern);
Status submit_update(const Order& order, const Range& target, std::span<const std::byte> data);
Status submit_copy(const Order& order, const Range& source, const Range& target);
Status submit_dispatch(const Order& order, const Kernel& kernel, Grid grid, List<Range> bindings,
                       List<Constant> constants);
Status submit_dispatch_indirect(const Order& order, const Kernel& kernel, const Range& grid,
                                List<Range> bindings, List<Constant> constants);

// The token is one from the driver's import_sync, and is dropped when the operation ends.
Status submit_await(const Order& order, std::shared_ptr<void> token);

// What else may be on the device: `none` is for whoever has locked its gate.
enum class Company { any, none };

// Runs commands that the core made, which need no checks and no splitting, and waits for them.
Status run_for_core(DeviceState& device, uint32_t queue, const BoundCommands& work,
                    Company company);

}  // namespace halyard::detail
