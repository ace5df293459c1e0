#include "commands/recorder.hpp"

#include <algorithm>

namespace halyard::detail {

Status Recorder::barrier() {
  if (!collectives_.empty()) {
    end_stage();
  }
  barrier_due_ = !recording_->commands.empty();
  has_barrier_ = has_barrier_ || barrier_due_;
  return {};
}

Status Recorder::fill_by_copies(const Range& target, Pattern pattern) {
  constexpr uint64_t longest_update = 4096;
  HALYARD_ASSIGN(const hy_range all, encode_fill_target(target, pattern));
  const auto part = [&](uint64_t offset, uint64_t length) {
    return hy_range{all.offset + offset, length, all.slot};
  };
  uint64_t done = std::min(all.length, longest_update);
  if (done == 0) {
    return {};
  }
  auto* const start = static_cast<uint8_t*>(reserve(done));
  for (uint64_t i = 0; i < done; i += pattern.size) {
    std::ranges::copy(pattern.bytes, start + i);
  }
  emit({.kind = HY_COMMAND_UPDATE, .as = {.update = {part(0, done), start}}});
  while (done < all.length) {
    const uint64_t length = std::min(done, all.length - done);
    // This is not `barrier`, which would also part the collectives on either side of the fill.
    barrier_due_ = true;
    emit({.kind = HY_COMMAND_COPY, .as = {.copy = {part(0, length), part(done, length)}}});
    done += length;
  }
  return {};
}

Status Recorder::collective(const Channel& channel, Collective used) {
  table_size_ = std::max({table_size_, table_size_for(used.from), table_size_for(used.to)});
  // This also puts it after the commands since the last barrier, which costs only overlap.
  if (has_barrier_) {
    end_stage();
  }
  collectives_.emplace_back(channel, std::move(used));
  return {};
}

Result<CommandBuffer> Recorder::finish() {
  HALYARD_TRY(mistake_);
  if (!stages_.empty() || !collectives_.empty()) {
    end_stage();
    recording_->stages = std::move(stages_);
    recording_->table_size = table_size_;
  }
  return seal();
}

uint32_t Recorder::table_size_for(const Range& range) {
  return range.buffer || range.slot == Range::no_slot ? 0 : range.slot + 1;
}

CommandBuffer Recorder::seal() {
  recording_->needs = take_needs();
  if (backend_.abilities().prepared.release && !recording_->commands.empty()) {
    recording_->prepared.resize(backend_.queue_count());
  }
  return Access::wrap<CommandBuffer>(std::move(recording_));
}

void Recorder::end_stage() {
  CommandBuffer commands;
  table_size_ = std::max(table_size_, recording_->table_size);
  if (!recording_->commands.empty()) {
    std::shared_ptr<Backend> backend = recording_->backend;
    commands = seal();
    recording_ = std::make_shared<Recording>();
    recording_->backend = std::move(backend);
    slot_by_buffer_.clear();
    slot_by_index_.clear();
  }
  if (commands || !collectives_.empty()) {
    stages_.push_back({std::move(commands), std::exchange(collectives_, {})});
  }
  barrier_due_ = has_barrier_ = false;
}

Result<uint32_t> Recorder::slot_for(const std::shared_ptr<BufferState>& buffer) {
  HALYARD_TRY(check_usable(backend_, *buffer));
  const auto [entry, is_new] = slot_by_buffer_.emplace(buffer.get(), recording_->slots.size());
  if (is_new) {
    recording_->slots.push_back({buffer});
  }
  return entry->second;
}

Result<uint32_t> Recorder::slot_for(const Range& range, Use use, uint32_t alignment) {
  const bool open_ended = range.length == whole;
  if (open_ended && !is_binding(use)) {
    return error(Code::invalid_argument, "a transfer on slot {} needs an explicit length",
                 range.slot);
  }
  const uint64_t length = open_ended ? 0 : range.length;
  if (range.offset >= whole - length) {
    return error(Code::out_of_range, "{} bytes at offset {} reach outside any buffer", length,
                 range.offset);
  }
  const auto [entry, is_new] = slot_by_index_.emplace(range.slot, recording_->slots.size());
  if (is_new) {
    recording_->slots.push_back({.table_index = range.slot});
    recording_->table_size = std::max(recording_->table_size, range.slot + 1);
  }
  Recording::Slot& slot = recording_->slots[entry->second];
  slot.alignment = std::max(slot.alignment, alignment);
  slot.min_length = std::max(slot.min_length, range.offset + length);
  if (is_write(use)) {
    slot.write = use;
  }
  if (open_ended) {
    slot.open_binding_offset = std::min(slot.open_binding_offset, range.offset);
  }
  return entry->second;
}

void Recorder::keep(const std::shared_ptr<const KernelState>& kernel) {
  recording_->kernels.insert(kernel);
}

void Recorder::emit(const hy_command& command) {
  // A barrier with no command on one side of it orders nothing, so drivers never see one.
  if (std::exchange(barrier_due_, false)) {
    recording_->commands.push_back({.kind = HY_COMMAND_BARRIER});
  }
  if (command.kind == HY_COMMAND_UPDATE) {
    emit_in_pieces(command.as.update);
    return;
  }
  recording_->commands.push_back(command);
  if (command.kind == HY_COMMAND_COPY && (!recording_->slots[command.as.copy.source.slot].buffer ||
                                          !recording_->slots[command.as.copy.target.slot].buffer)) {
    recording_->copies_through_table.push_back(command.as.copy);
  }
}

void Recorder::emit_in_pieces(const hy_update& update) {
  constexpr uint64_t max_pieces = 32;
  const uint64_t limit = backend_.description().limits.max_update_length;
  const uint64_t length = update.target.length;
  const uint64_t step = length / max_pieces < limit ? limit : length;
  for (uint64_t done = 0; done < length; done += std::min(step, length - done)) {
    const hy_range piece = {update.target.offset + done, std::min(step, length - done),
                            update.target.slot};
    recording_->commands.push_back(
        {.kind = HY_COMMAND_UPDATE,
         .as = {.update = {piece, static_cast<const char*>(update.data) + done}}});
  }
}

}  // namespace halyard::detail
