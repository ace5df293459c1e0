// Writes the bytes that differ between two versions of a range, and disturbs no other.
#include <algorithm>
#include <array>
#include <cstring>

#include "memory/mapping.hpp"
#include "schedule/submit_commands.hpp"
#include "transfers/splitting.hpp"
#include "transfers/staging.hpp"

namespace halyard {
namespace detail {
namespace {

constexpr size_t changes_chunk = 1 << 20;
constexpr size_t max_copies_of_changes = 4096;  // in one submission
// With more runs of changes than this, rewriting whole lines is quicker than a copy for each.
constexpr size_t few_changes = 16;
// About what one small copy costs, which is the time that it is worth waiting to save it.
constexpr std::chrono::microseconds time_of_a_copy{5};

// Calls `visit` with the start and the length of each run of bytes that differ.
template <class Visit>
Status for_each_change(std::span<const std::byte> before, std::span<const std::byte> after,
                       const Visit& visit) {
  for (size_t end = 0; end < after.size();) {
    size_t start = end;
    while (start < after.size() && before[start] == after[start]) {
      ++start;
    }
    for (end = start; end < after.size() && before[end] != after[end];) {
      ++end;
    }
    if (end > start) {
      HALYARD_TRY(visit(start, end - start));
    }
  }
  return {};
}

void apply_changes(std::span<const std::byte> before, std::span<const std::byte> after,
                   std::span<std::byte> target) {
  std::ignore = for_each_change(before, after, [&](size_t start, size_t length) {
    std::ranges::copy(after.subspan(start, length), &target[start]);
    return Status();
  });
}

// Writes changes to a buffer that the host cannot map coherently, by having the device copy them.
class StagedChanges {
 public:
  StagedChanges(const Buffer& buffer, std::span<const std::byte> before,
                std::span<const std::byte> after, uint64_t offset)
      : buffer_(Access::state(buffer)),
        scheduler_(Scheduler::of(buffer_->backend())),
        before_(before),
        after_(after),
        line_(line_of(*buffer_)),
        lead_(offset % line_),
        start_(offset - lead_),
        length_(round_up(lead_ + after.size(), line_)) {}

  Status write() {
    size_t runs = 0;
    HALYARD_TRY(for_each_change(before_, after_, [&](size_t start, size_t length) {
      ++runs;
      report_transfer(Access::wrap<Buffer>(buffer_), HY_HOST_WRITE, after_.subspan(start, length),
                      start_ + lead_ + start);
      return Status();
    }));
    HALYARD_ASSIGN(staging_, allocate_staging_buffer(scheduler_.memory(), length_));
    // Only the pool's storage is sure to end on a line. A driver's collectives wait for no rewrite.
    if (runs <= few_changes || !is_pooled() ||
        scheduler_.backend().abilities().collectives.size != 0) {
      return copy_each_run();
    }
    if (scheduler_.backend().description().limits.copy_alignment > 1) {
      const std::lock_guard alone(scheduler_.gate());
      return rewrite_lines(buffer_, GateMode::exclusive);
    }
    std::shared_ptr<Storage> storage = begin_rewrite(runs * time_of_a_copy);
    if (!storage) {
      return copy_each_run();
    }
    // The rewrite's own commands use a second buffer over the same storage, which is not blocked.
    Status rewritten = catch_bad_alloc([&] {
      const Buffer alias =
          make_buffer(buffer_->backend(), buffer_->size(), 0, storage, {HY_OBJECT_BY_CORE});
      return rewrite_lines(Access::state(alias), GateMode::shared);
    });
    storage = nullptr;
    buffer_->end_rewrite();
    return rewritten;
  }

 private:
  enum : uint32_t { buffer_slot, staging_slot };

  // A mapping writes whole atoms, so it cannot be writing in an atom that has a change.
  static uint64_t line_of(const BufferState& buffer) {
    const Description& description = buffer.backend().description();
    const uint64_t atom = std::ranges::max(description.heaps, {}, &hy_heap_info::atom).atom;
    return std::max<uint64_t>(description.limits.copy_alignment,
                              buffer.mappable() ? std::max<uint64_t>(atom, 1) : 64);
  }

  // Keeps new commands off the buffer, and returns its storage once the present users have left.
  // If they stay past the deadline, this returns null, and no rewrite has begun.
  std::shared_ptr<Storage> begin_rewrite(Deadline deadline) const {
    buffer_->begin_rewrite();
    LiveOperations& live = scheduler_.live_operations();
    do {
      const uint64_t ended = live.ended_count();
      if (std::shared_ptr<Storage> storage = buffer_->storage_if_unused()) {
        return storage;
      }
      live.wait_for_ended_count(ended + 1, deadline);
    } while (!has_passed(deadline));
    buffer_->end_rewrite();
    return nullptr;
  }

  bool is_pooled() const {
    const Result<std::shared_ptr<Storage>> storage = buffer_->storage();
    return storage.ok() && (*storage)->is_pooled();
  }

  static hy_command copy(uint32_t from, uint32_t to, uint64_t start, uint64_t length) {
    return {.kind = HY_COMMAND_COPY, .as = {.copy = {{start, length, from}, {start, length, to}}}};
  }

  std::array<BoundSlot, 2> slots(const std::shared_ptr<BufferState>& target) const {
    return {BoundSlot{target, start_, length_}, BoundSlot{Access::state(staging_), 0, length_}};
  }

  Status copy_each_run() const {
    HALYARD_TRY(write_in_place(staging_, after_, lead_));
    std::vector<hy_command> copies;
    const auto submit = [&] {
      const std::vector<hy_command> batch = std::exchange(copies, {});
      return run_in_parts(scheduler_, scheduler_.backend().description().transfer_queue,
                          {batch, slots(buffer_)});
    };
    HALYARD_TRY(for_each_change(before_, after_, [&](size_t start, size_t length) {
      copies.push_back(copy(staging_slot, buffer_slot, lead_ + start, length));
      return copies.size() == max_copies_of_changes ? submit() : Status();
    }));
    return submit();
  }

  // No other command may use the buffer meanwhile.
  Status rewrite_lines(const std::shared_ptr<BufferState>& target, GateMode gate_mode) const {
    const auto run = [&](std::vector<hy_command> commands) {
      const auto owned = std::make_shared<std::vector<hy_command>>(std::move(commands));
      return run_for_core(scheduler_, scheduler_.backend().description().transfer_queue,
                          {*owned, slots(target), owned}, gate_mode);
    };
    HALYARD_TRY(run({copy(buffer_slot, staging_slot, 0, length_)}));
    {
      HALYARD_ASSIGN(const Mapping current,
                     map_for_core(staging_, MapAccess::read_write, lead_, after_.size()));
      apply_changes(before_, after_, current.bytes());
      HALYARD_TRY(current.flush());
    }
    std::vector<hy_command> copies;
    uint64_t first = 0;
    uint64_t end = 0;
    HALYARD_TRY(for_each_change(before_, after_, [&](size_t start, size_t length) {
      if (const uint64_t line_start = (lead_ + start) / line_ * line_;
          copies.empty() || line_start > end) {
        first = line_start;
        copies.emplace_back();
      }
      end = round_up(lead_ + start + length, line_);
      copies.back() = copy(staging_slot, buffer_slot, first, end - first);
      return Status();
    }));
    return run(std::move(copies));
  }

  const std::shared_ptr<BufferState> buffer_;
  Scheduler& scheduler_;
  const std::span<const std::byte> before_;
  const std::span<const std::byte> after_;
  // Staging holds the whole lines around the range, which starts `lead_` bytes into them.
  const uint64_t line_;
  const uint64_t lead_;
  const uint64_t start_;
  const uint64_t length_;
  Buffer staging_;
};

Status write_chunk_of_changes(const Buffer& buffer, std::span<const std::byte> before,
                              std::span<const std::byte> after, uint64_t offset) {
  const BufferState& state = *Access::state(buffer);
  HALYARD_TRY(state.check_host_write());
  // A rewrite of whole lines keeps only commands off the buffer, so it could undo a write by DMA.
  if (state.uses_dma()) {
    return for_each_change(before, after, [&](size_t start, size_t length) {
      return buffer.write(after.subspan(start, length), offset + start);
    });
  }
  if (!state.maps_coherently()) {
    return StagedChanges(buffer, before, after, offset).write();
  }
  HALYARD_ASSIGN(const Mapping mapping, buffer.map(MapAccess::read_write, offset, after.size()));
  apply_changes(before, after, mapping.bytes());
  return {};
}

}  // namespace
}  // namespace detail

Status Buffer::write_changes(std::span<const std::byte> before, std::span<const std::byte> after,
                             uint64_t offset) const {
  return detail::catch_bad_alloc([&]() -> Status {
    HALYARD_TRY(detail::check_transfer(*this, offset, after.size()));
    if (before.size() != after.size()) {
      return detail::error(Code::invalid_argument,
                           "the two versions must have the same length, but have {} and {} bytes",
                           before.size(), after.size());
    }
    for (size_t done = 0; done < after.size(); done += detail::changes_chunk) {
      const size_t length = std::min(detail::changes_chunk, after.size() - done);
      if (std::memcmp(&before[done], &after[done], length) != 0) {
        HALYARD_TRY(detail::write_chunk_of_changes(*this, before.subspan(done, length),
                                                   after.subspan(done, length), offset + done));
      }
    }
    return {};
  });
}

}  // namespace halyard
