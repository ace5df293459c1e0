#include "transfers/splitting.hpp"

#include "commands/queue_support.hpp"
#include "schedule/submit_commands.hpp"
#include "transfers/staging.hpp"
#include "transfers/unaligned.hpp"

namespace halyard::detail {
namespace {

constexpr uint64_t host_chunk = 4 << 20;

hy_range part_of(hy_range range, uint64_t start, uint64_t length) {
  return {range.offset + start, length, range.slot};
}

hy_range target_of(const hy_command& transfer) {
  if (transfer.kind == HY_COMMAND_COPY) {
    return transfer.as.copy.target;
  }
  return transfer.kind == HY_COMMAND_FILL ? transfer.as.fill.target : transfer.as.update.target;
}

hy_command part_of(hy_command transfer, uint64_t start, uint64_t length) {
  if (transfer.kind == HY_COMMAND_FILL) {
    transfer.as.fill = detail::part_of(transfer.as.fill, start, length);
  } else if (transfer.kind == HY_COMMAND_UPDATE) {
    hy_update& update = transfer.as.update;
    update = {part_of(update.target, start, length), static_cast<const char*>(update.data) + start};
  } else {
    hy_copy& copy = transfer.as.copy;
    copy = {part_of(copy.source, start, length), part_of(copy.target, start, length)};
  }
  return transfer;
}

class Splitter {
 public:
  Splitter(Scheduler& scheduler, uint32_t queue, const BoundCommands& work)
      : scheduler_(scheduler),
        queue_(queue),
        work_(work),
        support_(scheduler.backend(), queue, work.slots) {}

  Status run() {
    for (const hy_command& command : work_.commands) {
      if (!support_.is_direct(command)) {
        HALYARD_TRY(emulate(command));
      } else if (command.kind != HY_COMMAND_BARRIER || !gathered_.empty()) {
        gathered_.push_back(command);
      }
    }
    return run_gathered();
  }

 private:
  Status run_gathered() {
    while (!gathered_.empty() && gathered_.back().kind == HY_COMMAND_BARRIER) {
      gathered_.pop_back();
    }
    if (gathered_.empty()) {
      return {};
    }
    const auto part = std::make_shared<std::pair<std::vector<hy_command>, decltype(work_.owner)>>(
        std::exchange(gathered_, {}), work_.owner);
    return run_for_core(scheduler_, queue_, {part->first, work_.slots, part, work_.origin},
                        GateMode::shared);
  }

  Status emulate(const hy_command& command) {
    // The host acts at once, so whatever a barrier puts first has to have ended.
    if (std::ranges::count(gathered_, uint32_t{HY_COMMAND_BARRIER}, &hy_command::kind) > 0) {
      HALYARD_TRY(run_gathered());
    }
    if (command.kind == HY_COMMAND_DISPATCH_INDIRECT) {
      return gather_as_direct(command.as.dispatch);
    }
    if (command.kind == HY_COMMAND_TIMESTAMP) {
      const uint64_t now = std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
      const Range target = range_of(command.as.timestamp);
      return write_for_core(target.buffer, std::as_bytes(std::span(&now, 1)), target.offset);
    }
    return split_transfer(command);
  }

  Status gather_as_direct(hy_dispatch dispatch) {
    std::array<uint32_t, 3> counts{};
    const Range grid = range_of(dispatch.grid.indirect);
    HALYARD_TRY(read_for_core(grid.buffer, std::as_writable_bytes(std::span(counts)), grid.offset));
    HALYARD_TRY(check_grid(scheduler_.backend(), counts).with_context("an indirect dispatch"));
    if (std::ranges::count(counts, 0U) == 0) {
      dispatch.grid = {.direct = {counts[0], counts[1], counts[2]}};
      gathered_.push_back({.kind = HY_COMMAND_DISPATCH, .as = {.dispatch = dispatch}});
    }
    return {};
  }

  // The device does the aligned middle, if there is one, and the host the rest.
  Status split_transfer(const hy_command& transfer) {
    const uint64_t line = scheduler_.backend().description().limits.copy_alignment;
    const hy_span target = support_.span_of(target_of(transfer));
    const uint64_t head = std::min(target.length, round_up(target.offset, line) - target.offset);
    const uint64_t middle = (target.length - head) / line * line;
    if (middle == 0 || !support_.is_direct(part_of(transfer, head, middle))) {
      return transfer_on_host(transfer, 0, target.length);
    }
    gathered_.push_back(part_of(transfer, head, middle));
    HALYARD_TRY(transfer_on_host(transfer, 0, head));
    return transfer_on_host(transfer, head + middle, target.length);
  }

  Status transfer_on_host(const hy_command& transfer, uint64_t start, uint64_t end) {
    std::vector<std::byte> bytes;
    for (; start < end; start += bytes.size()) {
      bytes.resize(std::min(end - start, host_chunk));
      const hy_command part = part_of(transfer, start, bytes.size());
      if (part.kind == HY_COMMAND_COPY) {
        const Range source = range_of(part.as.copy.source);
        HALYARD_TRY(read_unaligned(source.buffer, source.offset, bytes));
      } else if (part.kind == HY_COMMAND_UPDATE) {
        std::memcpy(bytes.data(), part.as.update.data, bytes.size());
      } else {
        write_pattern(part.as.fill.pattern, bytes);
      }
      const Range target = range_of(target_of(part));
      HALYARD_TRY(write_unaligned(target.buffer, target.offset, bytes));
    }
    return {};
  }

  Range range_of(hy_range range) const {
    return {Access::wrap<Buffer>(work_.slots[range.slot].buffer), support_.span_of(range).offset,
            range.length};
  }

  Scheduler& scheduler_;
  uint32_t queue_;
  const BoundCommands& work_;
  QueueSupport support_;
  std::vector<hy_command> gathered_;
};

}  // namespace

Status run_in_parts(Scheduler& scheduler, uint32_t queue, const BoundCommands& work) {
  return Splitter(scheduler, queue, work).run();
}

}  // namespace halyard::detail
