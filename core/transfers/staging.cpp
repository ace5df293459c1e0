#include "transfers/staging.hpp"

#include <algorithm>
#include <array>

#include "memory/layer_events.hpp"
#include "memory/mapping.hpp"
#include "schedule/submit_commands.hpp"
#include "sync/wait.hpp"

namespace halyard {
namespace detail {
namespace {

constexpr uint64_t chunk_length = 4 << 20;

// A closed device takes no copies, but its mappable buffers can still be read and written.
bool is_on_closed_device(const BufferState& buffer) {
  return Scheduler::of(buffer.backend()).is_closed();
}

// DMA would still work after closing, but an application should see the same on every device.
// Closing waits for the operations that remain, and their transfers have to go on.
Result<std::shared_ptr<Storage>> storage_for_dma(BufferState& buffer) {
  if (!buffer.mappable() && is_on_closed_device(buffer) &&
      Scheduler::of(buffer.backend()).live_operations().size() == 0) {
    return error(Code::failed_precondition, "the device {} is closed", buffer.backend().uri());
  }
  return buffer.storage();
}

// Two staging buffers, so that the device copies one chunk while the host handles the other.
class StagingRing {
 public:
  StagingRing(Buffer buffer, uint64_t offset, uint64_t length)
      : scheduler_(Scheduler::of(Access::state(buffer)->backend())),
        buffer_(std::move(buffer)),
        offset_(offset),
        length_(length) {}

  Status write(std::span<const std::byte> source) {
    for (uint64_t chunk = 0; chunk < chunk_count(); ++chunk) {
      HALYARD_TRY(await(chunk));
      HALYARD_ASSIGN(const Range staging, staging_for(chunk));
      HALYARD_TRY(
          write_in_place(staging.buffer, source.subspan(chunk * chunk_length, staging.length), 0));
      HALYARD_TRY(start_copy(chunk, staging, range_of(chunk)));
    }
    HALYARD_TRY(await(0));
    return await(1);
  }

  Status read(std::span<std::byte> target) {
    HALYARD_TRY(fetch(0));
    for (uint64_t chunk = 0; chunk < chunk_count(); ++chunk) {
      HALYARD_TRY(fetch(chunk + 1));
      HALYARD_TRY(await(chunk));
      HALYARD_ASSIGN(const Range staging, staging_for(chunk));
      HALYARD_ASSIGN(const Mapping mapping,
                     map_for_core(staging.buffer, MapAccess::read, 0, staging.length));
      std::ranges::copy(mapping.bytes(), &target[chunk * chunk_length]);
    }
    return {};
  }

 private:
  uint64_t chunk_count() const { return (length_ + chunk_length - 1) / chunk_length; }

  Range range_of(uint64_t chunk) const {
    const uint64_t start = chunk * chunk_length;
    return buffer_.range(offset_ + start, std::min(chunk_length, length_ - start));
  }

  Result<Range> staging_for(uint64_t chunk) {
    Buffer& staging = buffers_[chunk % 2];
    const uint64_t length = range_of(chunk).length;
    if (!staging) {
      HALYARD_ASSIGN(staging, allocate_staging_buffer(scheduler_.memory(), length));
    }
    return staging.range(0, length);
  }

  Status fetch(uint64_t chunk) {
    if (chunk == chunk_count()) {
      return {};
    }
    HALYARD_ASSIGN(const Range staging, staging_for(chunk));
    return start_copy(chunk, range_of(chunk), staging);
  }

  Status start_copy(uint64_t chunk, const Range& source, const Range& target) {
    HALYARD_ASSIGN(copies_[chunk % 2], start_staged_copy(scheduler_, source, target));
    return {};
  }

  Status await(uint64_t chunk) { return wait_for_core(copies_[chunk % 2]); }

  Scheduler& scheduler_;
  Buffer buffer_;
  uint64_t offset_;
  uint64_t length_;
  std::array<Buffer, 2> buffers_;
  std::array<Fence, 2> copies_;
};

}  // namespace

Status check_transfer(const Buffer& buffer, uint64_t offset, uint64_t length) {
  if (!buffer) {
    return empty_handle("Buffer");
  }
  HALYARD_TRY(Access::state(buffer)->backend().check_process());
  return Access::state(buffer)->check_range(offset, length).status();
}

void report_transfer(const Buffer& buffer, uint32_t kind, std::span<const std::byte> bytes,
                     uint64_t offset) {
  if (layers::active()) {
    layers::access(*Access::state(buffer),
                   {.kind = kind,
                    .range = {0, offset, bytes.size()},
                    .bytes = bytes.data(),
                    .access = kind == HY_HOST_WRITE ? HY_ACCESS_WRITE : HY_ACCESS_READ});
  }
}

Status write_in_place(const Buffer& buffer, std::span<const std::byte> source, uint64_t offset) {
  HALYARD_ASSIGN(const Mapping mapping, map_to_overwrite(buffer, offset, source.size()));
  if (!Access::state(buffer)->safe_to_write(offset, source.size())) {
    HALYARD_TRY(mapping.invalidate());  // the flush will write the neighbouring bytes too
  }
  std::ranges::copy(source, mapping.bytes().data());
  return mapping.flush();
}

Result<Fence> start_staged_copy(Scheduler& scheduler, const Range& source, const Range& target) {
  const Fence nothing;
  Fence done = Semaphore::create().at(1);
  HALYARD_TRY(submit_copy({scheduler, scheduler.backend().description().transfer_queue, nothing,
                           done, SubmitArgs::From::core},
                          source, target));
  return done;
}

Status copy_through_host(const Range& source, const Range& target) {
  if (Access::state(source.buffer)->best_read_in_place()) {
    HALYARD_ASSIGN(const Mapping from,
                   map_for_core(source.buffer, MapAccess::read, source.offset, source.length));
    return write_for_core(target.buffer, from.bytes(), target.offset);
  }
  if (Access::state(target.buffer)->safe_to_write(target.offset, target.length)) {
    HALYARD_ASSIGN(const Mapping to, map_to_overwrite(target.buffer, target.offset, target.length));
    HALYARD_TRY(read_for_core(source.buffer, to.bytes(), source.offset));
    return to.flush();
  }
  std::vector<std::byte> bounce(std::min(source.length, 4 * chunk_length));
  for (uint64_t done = 0; done < source.length; done += bounce.size()) {
    const auto part = std::span(bounce).first(std::min(bounce.size(), source.length - done));
    HALYARD_TRY(read_for_core(source.buffer, part, source.offset + done));
    HALYARD_TRY(write_for_core(target.buffer, part, target.offset + done));
  }
  return {};
}

Status write_for_core(const Buffer& buffer, std::span<const std::byte> source, uint64_t offset) {
  HALYARD_TRY(check_transfer(buffer, offset, source.size()));
  BufferState& state = *Access::state(buffer);
  if (state.uses_dma() && !state.mappable()) {
    HALYARD_ASSIGN(const auto storage, storage_for_dma(state));
    return storage->write_by_dma(offset, source);
  }
  if (state.safe_to_write(offset, source.size()) ||
      (state.mappable() && is_on_closed_device(state))) {
    return write_in_place(buffer, source, offset);
  }
  return StagingRing(buffer, offset, source.size()).write(source);
}

Status read_for_core(const Buffer& buffer, std::span<std::byte> target, uint64_t offset) {
  HALYARD_TRY(check_transfer(buffer, offset, target.size()));
  BufferState& state = *Access::state(buffer);
  if (state.uses_dma()) {
    HALYARD_ASSIGN(const auto storage, storage_for_dma(state));
    return storage->read_by_dma(offset, target);
  }
  // Reading uncached memory across a bus is slower than a copy, unless there is little of it.
  const bool direct = state.best_read_in_place() ||
                      (state.mappable() && (target.size() <= 4096 || is_on_closed_device(state)));
  if (!direct) {
    return StagingRing(buffer, offset, target.size()).read(target);
  }
  HALYARD_ASSIGN(const Mapping mapping,
                 map_for_core(buffer, MapAccess::read, offset, target.size()));
  std::ranges::copy(mapping.bytes(), target.data());
  return {};
}

}  // namespace detail

Status Buffer::write(std::span<const std::byte> source, uint64_t offset) const try {
  if (*this) {
    HALYARD_TRY(detail::Access::state(*this)->check_host_write());
  }
  HALYARD_TRY(detail::write_for_core(*this, source, offset));
  detail::report_transfer(*this, HY_HOST_WRITE, source, offset);
  return {};
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Status Buffer::read(std::span<std::byte> target, uint64_t offset) const try {
  HALYARD_TRY(detail::read_for_core(*this, target, offset));
  detail::report_transfer(*this, HY_HOST_READ, target, offset);
  return {};
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
