// Runs commands in parts, with the host between them, where a queue cannot do one by itself: an
// indirect dispatch, a timestamp, or a transfer that its copy engine cannot align.
#pragma once

#include "commands/recording.hpp"

namespace halyard::detail {

// Commands with their slots, and what keeps their arguments and kernels valid.
struct BoundCommands {
  std::span<const hy_command> commands;
  std::span<const BoundSlot> slots;
  std::shared_ptr<const void> owner;
  CommandOrigin origin;
};

// `needs` is Encoder::needs. Storage starts on a multiple of the copy alignment, so the slots need
// not have any yet.
bool needs_splitting(const DeviceState& device, uint32_t queue, uint32_t needs,
                     std::span<const hy_command> commands, std::span<const BoundSlot> slots);

// Blocks until all have run, or one has failed.
Status run_in_parts(DeviceState& device, uint32_t queue, const BoundCommands& work);

}  // namespace halyard::detail
