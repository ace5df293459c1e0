#pragma once

#include <algorithm>

#include "schedule/command_operation.hpp"
#include "schedule/host_operation.hpp"

namespace halyard::detail {

// A copy from or to another device's buffer. If this device cannot import that buffer, the bytes go
// through the host.
class ForeignCopy final : public CommandOperation {
 public:
  ForeignCopy(const SubmitArgs& args, Arena& arena, size_t slot_count, Arena& rest)
      : CommandOperation(args, arena, slot_count, rest) {
    wait_on_host();
  }

 private:
  void start() override {
    if (submission().command_count == 0) {
      executed({});
      return;
    }
    const auto importable = [this](const BoundSlot& slot) {
      return slot.buffer->usable_on(backend());
    };
    const hy_copy& copy = submission().commands->as.copy;
    if (!needs_emulation() && std::ranges::all_of(bound_slots(), importable) &&
        prepare_submission().ok()) {
      send_to_queue();
      return;
    }
    execute_on_host(*this, [this, source = range_of(copy.source), target = range_of(copy.target)] {
      return scheduler().emulator().copy_through_host(source, target);
    });
  }

  Range range_of(hy_range range) {
    return {Access::wrap<Buffer>(bound_slots()[range.slot].buffer), range.offset, range.length};
  }
};

}  // namespace halyard::detail
