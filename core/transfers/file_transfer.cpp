#include "transfers/file_transfer.hpp"

#include <bit>

#include "memory/layer_events.hpp"
#include "memory/mapping.hpp"
#include "schedule/submit_commands.hpp"
#include "sync/watch.hpp"
#include "threads/topology.hpp"
#include "transfers/staging.hpp"

namespace halyard::detail {
namespace {

// Long chunks take fewer wake-ups, and short ones let a small transfer use every lane.
constexpr uint64_t shortest_chunk = 1 << 20;
constexpr uint64_t longest_staged_chunk = 4 << 20;
constexpr uint64_t longest_mapped_chunk = 8 << 20;
// A stream may keep its chunk for good, so that is small, and is outside the staging budget.
constexpr uint64_t stream_chunk_length = 64 << 10;
// Enough to keep a disk's queue deep even on a small machine.
constexpr uint64_t fewest_lanes = 8;
constexpr uint64_t most_lanes = 64;

}  // namespace

FileTransfer::FileTransfer(uint32_t kind, std::shared_ptr<FileState> file, uint64_t offset,
                           Range range, uint64_t layer_id)
    : kind_(kind),
      file_(std::move(file)),
      offset_(offset),
      layer_id_(layer_id),
      range_(std::move(range)),
      scheduler_(Scheduler::of(Access::state(range_.buffer)->backend())),
      proactor_(ProactorState::of_node(scheduler_.backend().description().io_node)) {}

void FileTransfer::start(std::function<void(const Status&)> done) {
  done_ = std::move(done);
  BufferState& buffer = *Access::state(range_.buffer);
  if (kind_ == HY_IO_READ ? buffer.safe_to_write(range_.offset, range_.length)
                          : buffer.best_read_in_place()) {
    Result<Mapping> mapping =
        kind_ == HY_IO_READ
            ? map_to_overwrite(range_.buffer, range_.offset, range_.length)
            : map_for_core(range_.buffer, MapAccess::read, range_.offset, range_.length);
    failure_.set(mapping.status());
    mapping_ = mapping.ok() ? *std::move(mapping) : Mapping();
  } else {
    failure_.set(buffer.storage().status());
  }

  uint64_t lanes = 1;
  chunk_length_ = stream_chunk_length;
  if (!file_->is_stream()) {
    lanes = std::clamp<uint64_t>(topology().default_workers(), fewest_lanes, most_lanes);
    chunk_length_ = std::clamp(std::bit_floor(range_.length / (2 * lanes)), shortest_chunk,
                               mapping_ ? longest_mapped_chunk : longest_staged_chunk);
    lanes = std::min(lanes, range_.length / chunk_length_ + 1);
  }
  lanes_ = lanes;
  for (uint64_t lane = 0; lane < lanes; ++lane) {
    next_chunk();
  }
}

void FileTransfer::stop(const Status& cause) {
  if (failure_.set(cause)) {
    const std::lock_guard lock(mutex_);
    for (const auto& [chunk, request] : requests_) {
      proactor_.cancel(request);
    }
  }
}

void FileTransfer::next_chunk() {
  const uint64_t start = next_start_.fetch_add(chunk_length_);
  if (start >= range_.length || failure_.has_value()) {
    end_lane();
    return;
  }
  try {
    start_chunk(
        std::make_shared<Chunk>(Chunk{start, std::min(chunk_length_, range_.length - start)}));
  } catch (const std::bad_alloc&) {
    stop(Status::out_of_host_memory());
    end_lane();
  }
}

// It may throw std::bad_alloc, while the chunk holds nothing.
void FileTransfer::start_chunk(const ChunkPointer& chunk) {
  if (mapping_) {
    start_io(chunk, mapping_.bytes().subspan(chunk->start, chunk->length),
             &FileTransfer::end_chunk);
    return;
  }
  if (file_->is_stream()) {
    stage(chunk);
    return;
  }
  // The spare block lets the bytes lie in step with the file, as direct I/O needs.
  chunk->budget = chunk->length + (file_->direct_fd() >= 0 ? FileState::direct_alignment() : 0);
  scheduler_.memory().staging_budget().take(
      chunk->budget, [self = shared_from_this(), chunk] { self->stage(chunk); });
}

void FileTransfer::stage(const ChunkPointer& chunk) {
  if (const Status staged = failure_.has_value() ? failure_.get() : allocate_staging(*chunk);
      !staged.ok()) {
    fail_chunk(*chunk, staged);
  } else if (kind_ == HY_IO_READ) {
    start_io(chunk, chunk->bytes,
             uses_dma() ? &FileTransfer::after_read_for_dma : &FileTransfer::after_staged_read);
  } else if (uses_dma()) {
    start_write_by_dma(chunk);
  } else {
    start_copy(chunk, &FileTransfer::before_staged_write);
  }
}

bool FileTransfer::uses_dma() const { return Access::state(range_.buffer)->uses_dma(); }

Status FileTransfer::allocate_staging(Chunk& chunk) try {
  const uint64_t length = std::max(chunk.budget, chunk.length);
  const auto offset_in_step = [&](const std::byte* memory) {
    const uint64_t gap = offset_ + chunk.start - reinterpret_cast<uintptr_t>(memory);
    return chunk.budget > chunk.length ? gap % FileState::direct_alignment() : 0;
  };
  if (uses_dma()) {
    chunk.host_memory = std::make_unique_for_overwrite<std::byte[]>(length);
    chunk.bytes = {&chunk.host_memory[offset_in_step(chunk.host_memory.get())], chunk.length};
    return {};
  }
  HALYARD_ASSIGN(const Buffer buffer, allocate_staging_buffer(scheduler_.memory(), length));
  HALYARD_ASSIGN(const auto storage, Access::state(buffer)->storage());
  chunk.staging = buffer.range(offset_in_step(storage->host()), chunk.length);
  HALYARD_ASSIGN(chunk.mapping,
                 kind_ == HY_IO_READ
                     ? map_to_overwrite(buffer, chunk.staging.offset, chunk.length)
                     : map_for_core(buffer, MapAccess::read, chunk.staging.offset, chunk.length));
  chunk.bytes = chunk.mapping.bytes();
  return {};
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

void FileTransfer::start_io(const ChunkPointer& chunk, std::span<std::byte> bytes,
                            Continuation next) {
  const auto resume = [self = shared_from_this(), chunk, bytes, next](const Status& outcome) {
    {
      const std::lock_guard lock(self->mutex_);
      self->requests_.erase(chunk.get());
    }
    if (outcome.ok()) {
      self->report(*chunk, bytes);
    }
    (*self.*next)(chunk, outcome);
  };
  const Status started = catch_bad_alloc([&] {
    const std::shared_ptr<Request> request = std::make_shared<CallbackRequest>(
        IoTask{kind_, file_, bytes, offset_ + chunk->start}, resume);
    {
      const std::lock_guard lock(mutex_);
      requests_.emplace(chunk.get(), request);
    }
    // A stop at this very moment may have missed it.
    return failure_.has_value() ? failure_.get() : proactor_.submit(request);
  });
  if (!started.ok()) {
    resume(started);
  }
}

void FileTransfer::report(const Chunk& chunk, std::span<const std::byte> bytes) const {
  if (layer_id_ != 0) {
    layers::access(*Access::state(range_.buffer),
                   {.kind = HY_HOST_TRANSFER,
                    .range = {0, range_.offset + chunk.start, chunk.length},
                    .bytes = bytes.data(),
                    .operation = layer_id_,
                    .access = kind_ == HY_IO_READ ? HY_ACCESS_WRITE : HY_ACCESS_READ});
  }
}

void FileTransfer::start_copy(const ChunkPointer& chunk, Continuation next) {
  // The continuation comes first, as a copy that had started could not be taken back.
  Fence copied;
  try {
    copied = Semaphore::create().at(1);
    continue_after(copied, [self = shared_from_this(), chunk, next](const Status& outcome) {
      (*self.*next)(chunk, outcome);
    });
  } catch (const std::bad_alloc&) {
    fail_chunk(*chunk, Status::out_of_host_memory());
    return;
  }
  const Status started = catch_bad_alloc([&] {
    const Fence nothing;
    const SubmitArgs args = {scheduler_, scheduler_.backend().description().transfer_queue, nothing,
                             copied, SubmitArgs::From::core};
    const Range part = range_.buffer.range(range_.offset + chunk->start, chunk->length);
    const Range staging = chunk->staging;
    return kind_ == HY_IO_READ ? submit_copy(args, staging, part)
                               : submit_copy(args, part, staging);
  });
  if (!started.ok()) {
    const Cascade cascade;
    semaphore_of(copied.timepoints().front()).fail(started);
  }
}

void FileTransfer::after_staged_read(const ChunkPointer& chunk, const Status& outcome) {
  if (const Status ready = outcome.ok() ? chunk->mapping.flush() : outcome; !ready.ok()) {
    fail_chunk(*chunk, ready);
    return;
  }
  chunk->mapping = {};
  start_copy(chunk, &FileTransfer::end_chunk);
}

void FileTransfer::after_read_for_dma(const ChunkPointer& chunk, const Status& outcome) {
  end_chunk(chunk, catch_bad_alloc([&] {
              HALYARD_TRY(outcome);
              return write_for_core(range_.buffer, chunk->bytes, range_.offset + chunk->start);
            }));
}

void FileTransfer::start_write_by_dma(const ChunkPointer& chunk) {
  const Status fetched = catch_bad_alloc(
      [&] { return read_for_core(range_.buffer, chunk->bytes, range_.offset + chunk->start); });
  if (fetched.ok()) {
    start_io(chunk, chunk->bytes, &FileTransfer::end_chunk);
  } else {
    fail_chunk(*chunk, fetched);
  }
}

void FileTransfer::before_staged_write(const ChunkPointer& chunk, const Status& outcome) {
  if (const Status ready = outcome.ok() ? chunk->mapping.invalidate() : outcome; !ready.ok()) {
    fail_chunk(*chunk, ready);
    return;
  }
  start_io(chunk, chunk->bytes, &FileTransfer::end_chunk);
}

void FileTransfer::end_chunk(const ChunkPointer& chunk, const Status& outcome) {
  stop(outcome);
  drop_staging(*chunk);
  next_chunk();
}

void FileTransfer::fail_chunk(Chunk& chunk, const Status& cause) {
  stop(cause);
  drop_staging(chunk);
  end_lane();
}

void FileTransfer::drop_staging(Chunk& chunk) {
  chunk.mapping = {};
  chunk.staging = {};
  chunk.host_memory = nullptr;
  if (chunk.budget > 0) {
    scheduler_.memory().staging_budget().give_back(chunk.budget);
  }
}

void FileTransfer::end_lane() {
  if (--lanes_ > 0) {
    return;
  }
  if (mapping_) {
    failure_.set(mapping_.flush());
  }
  mapping_ = {};
  range_ = {};
  file_ = nullptr;
  std::exchange(done_, nullptr)(failure_.get());
}

}  // namespace halyard::detail
