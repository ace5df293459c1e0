// Tells which commands a queue can run by itself, and which the core has to emulate.
#pragma once

#include <algorithm>

#include "commands/lowering.hpp"
#include "commands/recording.hpp"

namespace halyard::detail {

class QueueSupport {
 public:
  QueueSupport(const Backend& backend, uint32_t queue, std::span<const BoundSlot> slots)
      : limits_(backend.description().limits),
        slots_(slots),
        offers_(backend.description().queues[queue].flags |
                (backend.abilities().timestamps.size != 0 ? Encoder::needs_timestamps : 0)) {}

  bool offers(uint32_t needs) const { return (needs & ~offers_) == 0; }

  // Whether the driver can take the command, perhaps after lowering.
  bool is_direct(const hy_command& command) const {
    switch (command.kind) {
      case HY_COMMAND_FILL:
        return can_copy(command.as.fill.target) ||
               can_fill(limits_, span_of(command.as.fill.target));
      case HY_COMMAND_UPDATE:
        return can_copy(command.as.update.target) ||
               can_update(limits_, span_of(command.as.update.target));
      case HY_COMMAND_COPY:
        return can_copy(command.as.copy.source) && can_copy(command.as.copy.target);
      case HY_COMMAND_DISPATCH_INDIRECT:
        return offers(HY_QUEUE_DISPATCH_INDIRECT);
      case HY_COMMAND_TIMESTAMP:
        return offers(Encoder::needs_timestamps);
      default:
        return true;
    }
  }

  // The offset is from the start of the buffer.
  hy_span span_of(hy_range range) const {
    return {.offset = slots_[range.slot].offset + range.offset, .length = range.length};
  }

 private:
  bool can_copy(hy_range range) const { return is_aligned(span_of(range), limits_.copy_alignment); }

  const hy_device_info& limits_;
  std::span<const BoundSlot> slots_;
  uint32_t offers_;
};

// `needs` is Encoder::needs. Storage starts on a multiple of the copy alignment, so the slots need
// not have any storage yet.
inline bool needs_splitting(const Backend& backend, uint32_t queue, uint32_t needs,
                            std::span<const hy_command> commands,
                            std::span<const BoundSlot> slots) {
  const QueueSupport support(backend, queue, slots);
  if (backend.description().limits.copy_alignment == 1) {
    return !support.offers(needs);
  }
  return !std::ranges::all_of(
      commands, [&](const hy_command& command) { return support.is_direct(command); });
}

}  // namespace halyard::detail
