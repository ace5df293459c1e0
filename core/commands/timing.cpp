#include "commands/timing.hpp"

#include <algorithm>
#include <cstring>

#include "hooks/layers.hpp"

namespace halyard::detail {

std::unique_ptr<Timing> Timing::add_to(DeviceMemory& memory, hy_submission& submission,
                                       uint64_t operation) {
  const uint32_t fineness = layers::timing();
  // An await has to stay alone in its submission.
  if (fineness == HY_TIMING_NONE || memory.backend().abilities().timestamps.size == 0 ||
      submission.command_count == 0 || submission.commands->kind == HY_COMMAND_AWAIT) {
    return nullptr;
  }
  auto timing = std::make_unique<Timing>();
  timing->rewrite(submission, fineness);
  const auto times = Storage::allocate_staging(memory, timing->stamp_count_ * sizeof(uint64_t));
  if (!times.ok()) {
    return nullptr;
  }
  timing->times_ = *times;
  timing->slots_.reserve(submission.slot_count + 1);
  timing->slots_.assign(submission.slots, submission.slots + submission.slot_count);
  timing->slots_.push_back(*timing->times_->span_on(memory));
  submission.commands = timing->commands_.data();
  submission.command_count = timing->commands_.size();
  submission.slots = timing->slots_.data();
  submission.slot_count = timing->slots_.size();
  submission.prepared = nullptr;
  submission.operation = operation;
  return timing;
}

bool Timing::falls_to_host(const Backend& backend) {
  return layers::timing() >= HY_TIMING_COMMANDS && backend.abilities().timestamps.size == 0;
}

// The times take the slot after the submission's own.
void Timing::rewrite(const hy_submission& submission, uint32_t fineness) {
  const std::span commands(submission.commands, submission.command_count);
  stamps_.reserve(commands.size());
  // A stamp is three commands.
  const size_t barriers =
      std::ranges::count(commands, uint32_t{HY_COMMAND_BARRIER}, &hy_command::kind);
  const size_t stamps =
      2 + (fineness >= HY_TIMING_COMMANDS ? commands.size() - barriers : barriers);
  commands_.reserve(commands.size() - barriers + 3 * stamps);
  add_stamp(submission.slot_count);
  for (const hy_command& command : commands) {
    const bool is_barrier = command.kind == HY_COMMAND_BARRIER;
    if (is_barrier && fineness != HY_TIMING_OPERATIONS) {
      if (fineness == HY_TIMING_STAGES) {
        add_stamp(submission.slot_count);
      }
      stamps_.push_back({stamp_count_ - 1, stamp_count_ - 1});
      continue;
    }
    stamps_.push_back({stamp_count_ - 1, stamp_count_});
    commands_.push_back(command);
    if (fineness >= HY_TIMING_COMMANDS) {
      add_stamp(submission.slot_count);
    }
  }
  if (fineness < HY_TIMING_COMMANDS) {
    add_stamp(submission.slot_count);
  }
  commands_.pop_back();  // drivers never see a barrier with nothing after it
}

void Timing::add_stamp(uint32_t slot) {
  if (!commands_.empty()) {
    commands_.push_back({.kind = HY_COMMAND_BARRIER});
  }
  const hy_range target = {stamp_count_++ * sizeof(uint64_t), sizeof(uint64_t), slot};
  commands_.push_back({.kind = HY_COMMAND_TIMESTAMP, .as = {.timestamp = target}});
  commands_.push_back({.kind = HY_COMMAND_BARRIER});
}

void Timing::report(uint64_t operation) const {
  std::vector<uint64_t> times(stamp_count_);
  if (!times_->invalidate(0, std::span(times).size_bytes()).ok()) {
    return;
  }
  std::memcpy(times.data(), times_->host(), std::span(times).size_bytes());
  std::vector<hy_layer_interval> intervals;
  intervals.reserve(stamps_.size());
  for (const Stamps& stamps : stamps_) {
    intervals.push_back({times[stamps.before], times[stamps.after]});
  }
  layers::timed(operation, intervals);
}

}  // namespace halyard::detail
