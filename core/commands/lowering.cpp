#include "commands/lowering.hpp"

#include <algorithm>
#include <cstring>

namespace halyard::detail {
namespace {

// The most staging that one run of a pattern takes. A multiple of 4, so that repeats stay in phase.
constexpr uint64_t pattern_chunk = 1 << 20;

bool is_native(const hy_device_info& limits, const hy_submission& submission,
               const hy_command& command) {
  if (command.kind == HY_COMMAND_FILL) {
    return can_fill(limits, hy_resolve(&submission, command.as.fill.target));
  }
  return command.kind != HY_COMMAND_UPDATE ||
         can_update(limits, hy_resolve(&submission, command.as.update.target));
}

class Rewriter {
 public:
  Rewriter(const hy_device_info& limits, const hy_submission& submission)
      : limits_(limits), submission_(submission) {
    for (const hy_command& command : std::span(submission.commands, submission.command_count)) {
      if (is_native(limits, submission, command)) {
        commands.push_back(command);
      } else if (command.kind == HY_COMMAND_FILL) {
        rewrite_fill(command.as.fill);
      } else {
        const hy_update& update = command.as.update;
        copy_from(stage({update.data, {}, update.target.length}), update.target);
      }
    }
  }

  void write_staging(std::byte* staging) const {
    for (const Piece& piece : pieces_) {
      if (piece.data) {
        std::memcpy(staging, piece.data, piece.length);
      } else {
        write_pattern(piece.pattern.data(), {staging, piece.length});
      }
      staging += piece.length;
    }
  }

  std::vector<hy_command> commands;
  uint64_t staging_length = 0;

 private:
  struct Piece {
    const void* data;
    std::array<uint8_t, 4> pattern;  // if there is no data
    uint64_t length;
  };

  // Fills the aligned middle natively and copies the edges. It never rounds outward.
  void rewrite_fill(const hy_fill& fill) {
    const hy_span target = hy_resolve(&submission_, fill.target);
    const uint64_t alignment = limits_.fill_alignment;
    if (alignment == 0) {
      copy_pattern(fill);
      return;
    }
    const uint64_t head =
        std::min(target.length, round_up(target.offset, alignment) - target.offset);
    const uint64_t middle = (target.length - head) / alignment * alignment;
    copy_pattern(part_of(fill, 0, head));
    if (middle > 0) {
      commands.push_back({.kind = HY_COMMAND_FILL, .as = {.fill = part_of(fill, head, middle)}});
    }
    copy_pattern(part_of(fill, head + middle, target.length - head - middle));
  }

  void copy_pattern(const hy_fill& fill) {
    const uint64_t length = fill.target.length;
    const uint64_t source =
        stage({nullptr, std::to_array(fill.pattern), std::min(length, pattern_chunk)});
    for (uint64_t done = 0; done < length; done += pattern_chunk) {
      copy_from(source, part_of(fill, done, std::min(length - done, pattern_chunk)).target);
    }
  }

  uint64_t stage(const Piece& piece) {
    pieces_.push_back(piece);
    return std::exchange(staging_length, staging_length + piece.length);
  }

  // The staging memory takes the slot after the submission's own.
  void copy_from(uint64_t staging_offset, hy_range target) {
    const hy_range source = {staging_offset, target.length, submission_.slot_count};
    commands.push_back({.kind = HY_COMMAND_COPY, .as = {.copy = {source, target}}});
  }

  const hy_device_info& limits_;
  const hy_submission& submission_;
  std::vector<Piece> pieces_;
};

}  // namespace

hy_fill part_of(const hy_fill& fill, uint64_t start, uint64_t length) {
  hy_fill part = {{fill.target.offset + start, length, fill.target.slot}};
  for (uint64_t i = 0; i < 4; ++i) {
    part.pattern[i] = fill.pattern[(start + i) % 4];
  }
  return part;
}

void write_pattern(const uint8_t* pattern, std::span<std::byte> target) {
  for (size_t i = 0; i < target.size(); ++i) {
    target[i] = std::byte{pattern[i % 4]};
  }
}

bool needs_lowering(const hy_device_info& limits, const hy_submission& submission) {
  if (limits.fill_alignment == 1 && limits.update_alignment == 1 &&
      limits.max_update_length == UINT64_MAX) {
    return false;
  }
  return !std::ranges::all_of(
      std::span(submission.commands, submission.command_count),
      [&](const hy_command& command) { return is_native(limits, submission, command); });
}

Result<std::unique_ptr<Lowered>> lower(DeviceMemory& memory, hy_submission& submission) {
  Rewriter rewriter(memory.backend().description().limits, submission);
  auto lowered = std::make_unique<Lowered>();
  HALYARD_ASSIGN(lowered->staging, Storage::allocate_staging(memory, rewriter.staging_length));
  rewriter.write_staging(lowered->staging->host());
  HALYARD_TRY(lowered->staging->flush(0, rewriter.staging_length));
  HALYARD_ASSIGN(const hy_span staging, lowered->staging->span_on(memory));

  lowered->commands = std::move(rewriter.commands);
  lowered->slots.assign(submission.slots, submission.slots + submission.slot_count);
  lowered->slots.push_back(staging);
  submission.commands = lowered->commands.data();
  submission.command_count = lowered->commands.size();
  submission.slots = lowered->slots.data();
  submission.slot_count = lowered->slots.size();
  submission.prepared = nullptr;
  return lowered;
}

}  // namespace halyard::detail
