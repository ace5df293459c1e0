#include "commands/splitting.hpp"

#include "commands/lowering.hpp"
#include "device/device_state.hpp"
#include "memory/staging.hpp"
#include "memory/unaligned.hpp"
#include "schedule/command_operation.hpp"

namespace halyard::detail {
namespace {

constexpr uint64_t host_chunk = 4 << 20;

class Judge {
 public:
  Judge(const DeviceState& device, uint32_t queue, std::span<const BoundSlot> slots)
      : limits_(device.description().limits),
        slots_(slots),
        offers_(device.description().queues[queue].flags |
                (device.abilities().timestamps.size != 0 ? Encoder::needs_timestamps : 0)) {}

  bool offers(uint32_t needs) const { return (needs & ~offers_) == 0; }

  // Whether the driver can take it, perhaps after lowering.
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

  // Within its buffer.
  hy_span span_of(hy_range range) const {
    return {.offset = slots_[range.slot].offset + range.offset, .length = range.length};
  }

 private:
  bool can_copy(hy_range range) const { return is_aligned(span_of(range), limits_.copy_alignment); }

  const hy_device_info& limits_;
  std::span<const BoundSlot> slots_;
  uint32_t offers_;
};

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
  Splitter(DeviceState& device, uint32_t queue, const BoundCommands& work)
      : device_(device), queue_(queue), work_(work), judge_(device, queue, work.slots) {}

  Status run() {
    for (const hy_command& command : work_.commands) {
      if (!judge_.is_direct(command)) {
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
    return run_for_core(device_, queue_, {part->first, work_.slots, part, work_.origin},
                        Company::any);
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
    HALYARD_TRY(check_grid(device_, counts).with_context("an indirect dispatch"));
    if (std::ranges::count(counts, 0U) == 0) {
      dispatch.grid = {.direct = {counts[0], counts[1], counts[2]}};
      gathered_.push_back({.kind = HY_COMMAND_DISPATCH, .as = {.dispatch = dispatch}});
    }
    return {};
  }

  // The device does the aligned middle, if there is one, and the host the rest.
  Status split_transfer(const hy_command& transfer) {
    const uint64_t line = device_.description().limits.copy_alignment;
    const hy_span target = judge_.span_of(target_of(transfer));
    const uint64_t head = std::min(target.length, round_up(target.offset, line) - target.offset);
    const uint64_t middle = (target.length - head) / line * line;
    if (middle == 0 || !judge_.is_direct(part_of(transfer, head, middle))) {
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
    return {Access::wrap<Buffer>(work_.slots[range.slot].buffer), judge_.span_of(range).offset,
            range.length};
  }

  DeviceState& device_;
  uint32_t queue_;
  const BoundCommands& work_;
  Judge judge_;
  std::vector<hy_command> gathered_;
};

}  // namespace

bool needs_splitting(const DeviceState& device, uint32_t queue, uint32_t needs,
                     std::span<const hy_command> commands, std::span<const BoundSlot> slots) {
  const Judge judge(device, queue, slots);
  if (device.description().limits.copy_alignment == 1) {
    return !judge.offers(needs);
  }
  return !std::ranges::all_of(commands,
                              [&](const hy_command& command) { return judge.is_direct(command); });
}

Status run_in_parts(DeviceState& device, uint32_t queue, const BoundCommands& work) {
  return Splitter(device, queue, work).run();
}

}  // namespace halyard::detail
