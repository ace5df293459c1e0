// The public CommandRecorder, which passes each command to a Recorder.
#include "channels/checking.hpp"
#include "commands/recorder.hpp"
#include "device/device_state.hpp"

namespace halyard {

using detail::Access;

CommandRecorder::CommandRecorder(const Device& device)
    : recorder_(device
                    ? std::make_unique<detail::Recorder>(Access::state(device)->device().backend())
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
    recorder_->record("collective", [&]() -> Status {
      HALYARD_ASSIGN(Collective used,
                     check_for_recording(recorder_->backend(), channel, collective));
      return recorder_->collective(channel, std::move(used));
    });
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
