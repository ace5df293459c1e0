#include "commands/recording.hpp"

#include <unordered_map>

#include "channels/checking.hpp"
#include "device/device_state.hpp"
#include "support/text.hpp"

namespace halyard {
namespace detail {
namespace {

Status bind_entry(const DeviceState& device, const Recording::Slot& slot, const Range& entry,
                  BoundSlot& bound) {
  const std::shared_ptr<BufferState>& buffer = Access::state(entry.buffer);
  if (!buffer) {
    return empty_handle("Buffer");
  }
  HALYARD_TRY(check_usable(device, *buffer));
  if (slot.write) {
    HALYARD_TRY(check_writable(*buffer, *slot.write));
  }
  HALYARD_ASSIGN(const uint64_t length, buffer->check_range(entry.offset, entry.length));
  if (length < slot.min_length) {
    return error(Code::out_of_range, "the commands reach {} bytes into it, but it has only {}",
                 slot.min_length, length);
  }
  HALYARD_TRY(check_alignment(entry.offset, slot.alignment));
  if (slot.open_binding_offset != whole) {
    HALYARD_TRY(check_binding_length(device, length - slot.open_binding_offset));
  }
  bound.buffer = buffer;
  bound.offset = entry.offset;
  bound.length = length;
  return {};
}

}  // namespace

Recording::~Recording() {
  for (void* cell : prepared) {
    if (cell && !device->inherited()) {
      device->abilities().prepared.release(device->handle(), cell);
    }
  }
}

void** Recording::cell_for_submission(uint32_t queue) const {
  return !prepared.empty() && submitted.exchange(true, std::memory_order_relaxed) ? &prepared[queue]
                                                                                  : nullptr;
}

const KernelState* Recording::find_kernel(const void* entry) const {
  std::call_once(indexed, [this] {
    for (const auto& kernel : kernels) {
      kernel_by_entry.emplace(kernel->entry.handle, kernel.get());
    }
  });
  return kernel_by_entry.at(entry);
}

const KernelState* CommandOrigin::kernel_of(const hy_command& command) const {
  if (command.kind != HY_COMMAND_DISPATCH && command.kind != HY_COMMAND_DISPATCH_INDIRECT) {
    return nullptr;
  }
  return recording ? recording->find_kernel(command.as.dispatch.entry) : kernel;
}

Status Recording::bind(List<Range> table, std::span<BoundSlot> bound) const {
  if (table.size() < table_size) {
    return error(Code::invalid_argument, "the commands use {}, but the binding table has {}",
                 counted(table_size, "slot"), table.size());
  }
  for (size_t i = 0; i < slots.size(); ++i) {
    const Slot& slot = slots[i];
    if (slot.buffer) {
      bound[i] = {slot.buffer, 0, slot.buffer->size()};
      continue;
    }
    const Status status = bind_entry(*device, slot, table[slot.table_index], bound[i]);
    if (!status.ok()) {
      return status.with_context(fmt::format("slot {} of the binding table", slot.table_index));
    }
  }
  for (const auto& [source, target] : copies_through_table) {
    if (bound[source.slot].buffer == bound[target.slot].buffer) {
      HALYARD_TRY(check_no_overlap(bound[source.slot].offset + source.offset,
                                   bound[target.slot].offset + target.offset, source.length));
    }
  }
  return {};
}

class Recorder final : public Encoder {
 public:
  explicit Recorder(DeviceState& device) : Encoder(device) {
    recording_->device = device.shared_from_this();
  }

  // After a mistake, later commands are ignored.
  template <class Record>
  void record(std::string_view name, const Record& action) {
    if (mistake_.ok()) {
      if (const Status status = detail::guarded(action); !status.ok()) {
        mistake_ = catch_bad_alloc(
            [&] { return status.with_context(fmt::format("command {} ({})", recorded_, name)); });
      }
      ++recorded_;
    }
  }

  Status barrier() {
    if (!collectives_.empty()) {
      end_stage();
    }
    barrier_due_ = !recording_->commands.empty();
    has_barrier_ = has_barrier_ || barrier_due_;
    return {};
  }

  // Writes the start of the range, and then doubles what has been written until the range is full.
  Status fill_by_copies(const Range& target, Pattern pattern) {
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

  Status collective(const Channel& channel, const Collective& collective) {
    HALYARD_ASSIGN(Collective used, normalise(device_, channel, collective));
    const uint32_t table_size = std::max(table_size_for(used.from), table_size_for(used.to));
    if (table_size == 0) {
      HALYARD_TRY(check_collective(device_, channel, used).status());
    }
    table_size_ = std::max(table_size_, table_size);
    // This also puts it after the commands since the last barrier, which costs only overlap.
    if (has_barrier_) {
      end_stage();
    }
    collectives_.emplace_back(channel, std::move(used));
    return {};
  }

  Result<CommandBuffer> finish() {
    HALYARD_TRY(mistake_);
    if (!stages_.empty() || !collectives_.empty()) {
      end_stage();
      recording_->stages = std::move(stages_);
      recording_->table_size = table_size_;
    }
    return seal();
  }

 private:
  static uint32_t table_size_for(const Range& range) {
    return range.buffer || range.slot == Range::no_slot ? 0 : range.slot + 1;
  }

  CommandBuffer seal() {
    recording_->needs = take_needs();
    if (device_.abilities().prepared.release && !recording_->commands.empty()) {
      recording_->prepared.resize(device_.queue_count());
    }
    return Access::wrap<CommandBuffer>(std::move(recording_));
  }

  void end_stage() {
    CommandBuffer commands;
    table_size_ = std::max(table_size_, recording_->table_size);
    if (!recording_->commands.empty()) {
      std::shared_ptr<DeviceState> device = recording_->device;
      commands = seal();
      recording_ = std::make_shared<Recording>();
      recording_->device = std::move(device);
      slot_by_buffer_.clear();
      slot_by_index_.clear();
    }
    if (commands || !collectives_.empty()) {
      stages_.push_back({std::move(commands), std::exchange(collectives_, {})});
    }
    barrier_due_ = has_barrier_ = false;
  }

  Result<uint32_t> slot_for(const std::shared_ptr<BufferState>& buffer) override {
    HALYARD_TRY(check_usable(device_, *buffer));
    const auto [entry, is_new] = slot_by_buffer_.emplace(buffer.get(), recording_->slots.size());
    if (is_new) {
      recording_->slots.push_back({buffer});
    }
    return entry->second;
  }

  Result<uint32_t> slot_for(const Range& range, Use use) override {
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
    slot.alignment = std::max(slot.alignment, alignment_for(device_, use));
    slot.min_length = std::max(slot.min_length, range.offset + length);
    if (is_write(use)) {
      slot.write = use;
    }
    if (open_ended) {
      slot.open_binding_offset = std::min(slot.open_binding_offset, range.offset);
    }
    return entry->second;
  }

  void* reserve(size_t bytes) override { return recording_->arguments.allocate(bytes); }

  void keep(const std::shared_ptr<const KernelState>& kernel) override {
    recording_->kernels.insert(kernel);
  }

  void emit(const hy_command& command) override {
    // A barrier with no command on one side of it orders nothing, so drivers never see one.
    if (std::exchange(barrier_due_, false)) {
      recording_->commands.push_back({.kind = HY_COMMAND_BARRIER});
    }
    if (command.kind == HY_COMMAND_UPDATE) {
      emit_in_pieces(command.as.update);
      return;
    }
    recording_->commands.push_back(command);
    if (command.kind == HY_COMMAND_COPY &&
        (!recording_->slots[command.as.copy.source.slot].buffer ||
         !recording_->slots[command.as.copy.target.slot].buffer)) {
      recording_->copies_through_table.push_back(command.as.copy);
    }
  }

  // A few updates that the driver takes cost less than staging, and keep the commands preparable.
  void emit_in_pieces(const hy_update& update) {
    constexpr uint64_t max_pieces = 32;
    const uint64_t limit = device_.description().limits.max_update_length;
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

  std::shared_ptr<Recording> recording_ = std::make_shared<Recording>();
  std::unordered_map<const BufferState*, uint32_t> slot_by_buffer_;
  std::unordered_map<uint32_t, uint32_t> slot_by_index_;
  Status mistake_;
  uint64_t recorded_ = 0;
  bool barrier_due_ = false;
  // Once there are collectives, `recording_` holds only the commands of the present stage.
  std::vector<Recording::Stage> stages_;
  std::vector<std::pair<Channel, Collective>> collectives_;
  uint32_t table_size_ = 0;
  bool has_barrier_ = false;
};

}  // namespace detail

using detail::Access;

uint32_t CommandBuffer::slot_count() const { return *this ? Access::state(*this)->table_size : 0; }

CommandRecorder::CommandRecorder(const Device& device)
    : recorder_(device ? std::make_unique<detail::Recorder>(Access::state(device)->device())
                       : nullptr) {}

CommandRecorder::CommandRecorder(CommandRecorder&& other) noexcept = default;
CommandRecorder& CommandRecorder::operator=(CommandRecorder&& other) noexcept = default;
CommandRecorder::~CommandRecorder() = default;

CommandRecorder& CommandRecorder::fill(const Range& target, Pattern pattern) {
  if (recorder_) {
    recorder_->record("fill", [&] {
      return detail::needs_copies(pattern) ? recorder_->fill_by_copies(target, pattern)
                                           : recorder_->fill(target, pattern);
    });
  }
  return *this;
}

CommandRecorder& CommandRecorder::update(const Range& target, std::span<const std::byte> data) {
  if (recorder_) {
    recorder_->record("update", [&] { return recorder_->update(target, data); });
  }
  return *this;
}

CommandRecorder& CommandRecorder::copy(const Range& source, const Range& target) {
  if (recorder_) {
    recorder_->record("copy", [&] { return recorder_->copy(source, target); });
  }
  return *this;
}

CommandRecorder& CommandRecorder::dispatch(const Kernel& kernel, Grid grid, List<Range> bindings,
                                           List<Constant> constants) {
  if (recorder_) {
    recorder_->record("dispatch",
                      [&] { return recorder_->dispatch(kernel, grid, bindings, constants); });
  }
  return *this;
}

CommandRecorder& CommandRecorder::dispatch_indirect(const Kernel& kernel, const Range& grid,
                                                    List<Range> bindings,
                                                    List<Constant> constants) {
  if (recorder_) {
    recorder_->record("indirect dispatch", [&] {
      return recorder_->dispatch_indirect(kernel, grid, bindings, constants);
    });
  }
  return *this;
}

CommandRecorder& CommandRecorder::timestamp(const Range& target) {
  if (recorder_) {
    recorder_->record("timestamp", [&] { return recorder_->timestamp(target); });
  }
  return *this;
}

CommandRecorder& CommandRecorder::collective(const Channel& channel, const Collective& collective) {
  if (recorder_) {
    recorder_->record("collective", [&] { return recorder_->collective(channel, collective); });
  }
  return *this;
}

CommandRecorder& CommandRecorder::barrier() {
  if (recorder_) {
    recorder_->record("barrier", [&] { return recorder_->barrier(); });
  }
  return *this;
}

Result<CommandBuffer> CommandRecorder::finish() try {
  if (!recorder_) {
    return Status(Code::failed_precondition,
                  "the recorder has finished already, or was made from an empty Device handle");
  }
  return std::exchange(recorder_, nullptr)->finish();
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
