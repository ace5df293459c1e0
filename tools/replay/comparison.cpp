#include "replay/comparison.hpp"

#include <algorithm>

#include "console.hpp"
#include "formats/capture/footprint.hpp"
#include "replay/wording.hpp"

namespace halyard::tools::replay {
namespace {

// This many bytes around each range are compared too, because a write out of bounds is usually near
// its range. Comparing whole buffers would make many small operations on a large one take quadratic
// time.
constexpr uint64_t compared_margin = 64 << 10;

std::string outcome_text(const Status& outcome) {
  return outcome.ok() ? "it succeeds" : "it fails: " + printable(outcome.message());
}

}  // namespace

std::optional<std::string> Comparison::run() {
  const std::vector<capture::Command>& commands = operation_.list->commands;
  const std::string name = describe_operation(reader_, operation_);
  const Ranges ranges = surroundings(commands);
  if (const auto found = compare_bytes(ranges, false)) {
    return fmt::format(
        "the devices first differ before {}, after a write by the host or out of bounds\n{}", name,
        *found);
  }
  std::vector<std::string> before;
  if (commands.size() > 1) {
    for (const capture::BufferRange& range : ranges) {
      before.push_back(first_.read(range));
    }
  }

  outcome_ = run_on(first_);
  std::optional<std::string> found = compare_outcomes(outcome_, run_on(second_));
  const bool tolerant = std::ranges::any_of(commands, &capture::Command::dispatches);
  if (!found && outcome_.ok()) {
    found = compare_bytes(ranges, tolerant);
  }
  if (!found) {
    if (!outcome_.ok() || (tolerant && tolerance_.amount > 0)) {
      copy_to_second(ranges);
    }
    return std::nullopt;
  }
  if (commands.size() <= 1) {
    return fmt::format("the devices first differ at {}\n{}", name, *found);
  }

  try {
    for (size_t i = 0; i < ranges.size(); ++i) {
      first_.write(ranges[i].buffer, ranges[i].offset, before[i]);
      second_.write(ranges[i].buffer, ranges[i].offset, before[i]);
    }
    if (const auto command = find_command()) {
      return fmt::format("the devices first differ at {}, {}", name, *command);
    }
  } catch (const Exception& error) {
    return fmt::format("the devices first differ at {}\n{}  its commands cannot run again: {}\n",
                       name, *found, printable(error.what()));
  }
  return fmt::format(
      "the devices first differ at {}\n{}  run one at a time, its commands agree: suspect a "
      "barrier, "
      "a race or the reuse of a command buffer\n",
      name, *found);
}

void Comparison::run_unchecked() {
  outcome_ = run_on(first_);
  if (Status on_second = run_on(second_); outcome_.ok()) {
    outcome_ = std::move(on_second);
  }
  copy_to_second(surroundings(operation_.list->commands));
}

Status Comparison::run_on(Player& player) const {
  player.start(operation_);
  return player.finish(operation_.id);
}

void Comparison::copy_to_second(const Ranges& ranges) {
  for (const capture::BufferRange& range : ranges) {
    second_.write(range.buffer, range.offset, first_.read(range));
  }
}

std::optional<std::string> Comparison::find_command() {
  const std::vector<capture::Command>& commands = operation_.list->commands;
  // Once a kernel has run, a later copy may carry a difference that was within the tolerance.
  bool tolerant = false;
  for (size_t index = 0; index < commands.size(); ++index) {
    const capture::Command& command = commands[index];
    tolerant = tolerant || command.dispatches();
    const Status on_first = first_.run_alone(operation_, command);
    auto found = compare_outcomes(on_first, second_.run_alone(operation_, command));
    if (!found) {
      found = compare_bytes(surroundings({&command, 1}), tolerant);
    }
    if (found) {
      return fmt::format("command {} ({})\n{}", index, describe_command(reader_, command), *found);
    }
  }
  return std::nullopt;
}

Comparison::Ranges Comparison::surroundings(std::span<const capture::Command> commands) const {
  Ranges ranges;
  for (const capture::Command& command : commands) {
    for (const capture::SlotRange& each : command.ranges) {
      const capture::BufferRange range = resolve(each, operation_.slots);
      const capture::Buffer& buffer = reader_.buffer(range.buffer);
      if (!buffer.constant) {
        // Rounding to 16 bytes keeps elements whole.
        const uint64_t begin = (range.offset - std::min(range.offset, compared_margin)) / 16 * 16;
        const uint64_t end =
            std::min(buffer.length, (range.offset + range.length + compared_margin) / 16 * 16);
        ranges.push_back({range.buffer, begin, end - begin});
      }
    }
  }
  Ranges pieces;
  for (const auto& [buffer, offset, length] : merged(std::move(ranges))) {
    for (uint64_t done = 0; done < length; done += capture::max_piece_length) {
      pieces.push_back({buffer, offset + done, std::min(capture::max_piece_length, length - done)});
    }
  }
  return pieces;
}

std::optional<std::string> Comparison::compare_outcomes(const Status& on_first,
                                                        const Status& on_second) const {
  if (on_first.ok() == on_second.ok()) {
    return std::nullopt;
  }
  return sides(outcome_text(on_first), outcome_text(on_second));
}

std::optional<std::string> Comparison::compare_bytes(const Ranges& ranges, bool tolerant) {
  const FloatTolerance tolerance{tolerant ? tolerance_.amount : 0, tolerance_.type};
  for (const capture::BufferRange& range : ranges) {
    if (const auto found =
            first_difference(first_.read(range), second_.read(range), range.offset, tolerance)) {
      return fmt::format("  in {} at offset {}\n{}", describe_buffer(reader_, range.buffer),
                         found->offset, sides(found->expected, found->actual));
    }
  }
  return std::nullopt;
}

std::string Comparison::sides(std::string_view on_first, std::string_view on_second) const {
  return fmt::format("  on {}: {}\n  on {}: {}\n", first_.environment().uri(operation_.device),
                     on_first, second_.environment().uri(operation_.device), on_second);
}

}  // namespace halyard::tools::replay
