// Builds a Recording, one command at a time.
#pragma once

#include <unordered_map>

#include "commands/recording.hpp"

namespace halyard::detail {

class Recorder final : public Encoder {
 public:
  explicit Recorder(Backend& backend) : Encoder(backend) {
    recording_->backend = backend.share(backend);
  }

  const Backend& backend() const { return backend_; }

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

  Status barrier();

  // Writes the start of the range, and then doubles what has been written until the range is full.
  Status fill_by_copies(const Range& target, Pattern pattern);

  // The caller has checked the collective, and has left out the ranges that this rank does not use.
  Status collective(const Channel& channel, Collective used);

  Result<CommandBuffer> finish();

 private:
  static uint32_t table_size_for(const Range& range);

  CommandBuffer seal();

  void end_stage();

  Result<uint32_t> slot_for(const std::shared_ptr<BufferState>& buffer) override;

  Result<uint32_t> slot_for(const Range& range, Use use, uint32_t alignment) override;

  void check_apart_later(hy_range result, hy_range operand) override {
    recording_->operands_through_table[{result.slot, operand.slot}].emplace_back(result, operand);
  }

  void* reserve(size_t bytes) override { return recording_->arguments.allocate(bytes); }

  void keep(const std::shared_ptr<const KernelState>& kernel) override;

  void emit(const hy_command& command) override;

  // A few updates that the driver takes cost less than staging, and keep the commands preparable.
  void emit_in_pieces(const hy_update& update);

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

}  // namespace halyard::detail
