#include "transfers/unaligned.hpp"

#include "memory/mapping.hpp"
#include "schedule/submit_commands.hpp"
#include "transfers/staging.hpp"

namespace halyard::detail {
namespace {

// Staging memory that stands for the lines around some bytes of a buffer. The last line may pass
// the buffer's end, but not that of its storage.
class Lines {
 public:
  Lines(const Buffer& buffer, uint64_t offset, uint64_t length)
      : scheduler_(Scheduler::of(Access::state(buffer)->backend())),
        buffer_(buffer),
        line_(scheduler_.backend().description().limits.copy_alignment),
        lead_(offset % line_),
        start_(offset - lead_),
        length_(round_up(lead_ + length, line_)),
        shares_last_(lead_ + length != length_ && offset + length != buffer.size()) {}

  Status read(std::span<std::byte> bytes) {
    HALYARD_ASSIGN(staging_, allocate_staging_buffer(scheduler_.memory(), length_));
    HALYARD_TRY(run({fetch(0, length_)}, GateMode::shared));
    return copy_out(staging_, lead_, bytes);
  }

  Status write(std::span<const std::byte> bytes) {
    HALYARD_ASSIGN(staging_, allocate_staging_buffer(scheduler_.memory(), length_));
    std::vector<hy_command> edges;
    if (lead_ != 0) {
      edges.push_back(fetch(0, line_));
    }
    if (shares_last_ && (edges.empty() || length_ > line_)) {
      edges.push_back(fetch(length_ - line_, line_));
    }
    const GateMode gate_mode = edges.empty() ? GateMode::shared : GateMode::exclusive;
    std::unique_lock alone(scheduler_.gate(), std::defer_lock);
    if (gate_mode == GateMode::exclusive) {
      alone.lock();
      HALYARD_TRY(run(std::move(edges), gate_mode));
    }
    HALYARD_TRY(write_in_place(staging_, bytes, lead_));
    return run({copy({0, length_, staging_slot}, {0, length_, buffer_slot})}, gate_mode);
  }

  static Status copy_out(const Buffer& source, uint64_t offset, std::span<std::byte> bytes) {
    HALYARD_ASSIGN(const Mapping mapping,
                   map_for_core(source, MapAccess::read, offset, bytes.size()));
    std::ranges::copy(mapping.bytes(), bytes.data());
    return {};
  }

 private:
  enum : uint32_t { buffer_slot, staging_slot };

  static hy_command copy(hy_range source, hy_range target) {
    return {.kind = HY_COMMAND_COPY, .as = {.copy = {source, target}}};
  }

  static hy_command fetch(uint64_t offset, uint64_t length) {
    return copy({offset, length, buffer_slot}, {offset, length, staging_slot});
  }

  Status run(std::vector<hy_command> commands, GateMode gate_mode) const {
    const auto owned = std::make_shared<std::vector<hy_command>>(std::move(commands));
    const std::array slots = {BoundSlot{Access::state(buffer_), start_, length_},
                              BoundSlot{Access::state(staging_), 0, length_}};
    return run_for_core(scheduler_, scheduler_.backend().description().transfer_queue,
                        {*owned, slots, owned}, gate_mode);
  }

  Scheduler& scheduler_;
  const Buffer& buffer_;
  uint64_t line_;
  uint64_t lead_;
  uint64_t start_;
  uint64_t length_;
  bool shares_last_;  // the last line holds other bytes of the buffer
  Buffer staging_;
};

}  // namespace

Status read_unaligned(const Buffer& source, uint64_t offset, std::span<std::byte> bytes) {
  if (Access::state(source)->uses_dma()) {
    return read_for_core(source, bytes, offset);
  }
  if (source.mappable()) {
    return Lines::copy_out(source, offset, bytes);
  }
  return Lines(source, offset, bytes.size()).read(bytes);
}

Status write_unaligned(const Buffer& target, uint64_t offset, std::span<const std::byte> bytes) {
  const BufferState& state = *Access::state(target);
  if (state.uses_dma() || state.safe_to_write(offset, bytes.size())) {
    return write_for_core(target, bytes, offset);
  }
  return Lines(target, offset, bytes.size()).write(bytes);
}

}  // namespace halyard::detail
