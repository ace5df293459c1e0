#include "transfers/emulation.hpp"

#include "transfers/splitting.hpp"
#include "transfers/staging.hpp"
#include "transfers/substitute_buffers.hpp"

namespace halyard::detail {
namespace {

// Waits for each command in turn, and reports the host's times to the layers.
Status run_one_by_one(Scheduler& scheduler, uint32_t queue, const BoundCommands& work,
                      uint64_t operation) {
  std::vector<hy_layer_interval> intervals;
  for (const hy_command& command : work.commands) {
    const uint64_t begin = layers::now();
    HALYARD_TRY(
        run_in_parts(scheduler, queue, {{&command, 1}, work.slots, work.owner, work.origin}));
    intervals.push_back({begin, command.kind == HY_COMMAND_BARRIER ? begin : layers::now()});
  }
  if (operation != 0) {
    layers::timed(operation, intervals);
  }
  return {};
}

class HostEmulator final : public CommandEmulator {
 public:
  Status run(const Operation& operation, const BoundCommands& work, Reason reason) const override {
    Scheduler& scheduler = operation.scheduler();
    switch (reason) {
      case Reason::timed_on_host:
        return run_one_by_one(scheduler, operation.queue(), work, operation.layer_id());
      case Reason::refused_import:
        return run_on_substitutes(scheduler, operation.queue(), work);
      case Reason::buffer_in_rewrite:
        for (const BoundSlot& slot : work.slots) {
          slot.buffer->wait_for_rewrite();
        }
        break;
      case Reason::unsupported_command:
        break;
    }
    return run_in_parts(scheduler, operation.queue(), work);
  }

  Status copy_through_host(const Range& source, const Range& target) const override {
    return detail::copy_through_host(source, target);
  }
};

}  // namespace

const CommandEmulator& host_emulator() {
  static constexpr HostEmulator emulator;
  return emulator;
}

}  // namespace halyard::detail
