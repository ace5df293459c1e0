// Moves a range of a buffer from or to a file, in chunks, several at a time.
#pragma once

#include "halyard/buffer.hpp"
#include "io/proactor.hpp"
#include "schedule/scheduler.hpp"

namespace halyard::detail {

// Each lane takes the next chunk when it has finished one. A chunk goes straight to mappable
// memory, and otherwise through staging, so that one lane's I/O overlaps another's device copy.
// With DMA, plain host memory takes the place of staging. No step waits for other work, and each
// runs in a cascade on whichever thread ended the step before.
class FileTransfer : public std::enable_shared_from_this<FileTransfer> {
 public:
  // The range is valid and has an explicit length. `kind` is HY_IO_READ or HY_IO_WRITE. Layers
  // know the operation by `layer_id`, unless that is 0.
  FileTransfer(uint32_t kind, std::shared_ptr<FileState> file, uint64_t offset, Range range,
               uint64_t layer_id);

  // Once nothing touches their memory, the transfer drops the file and the buffer and calls `done`.
  void start(std::function<void(const Status&)> done);
  // Ends the transfer early with this cause, even before it starts.
  void stop(const Status& cause);

 private:
  struct Chunk {
    uint64_t start = 0;  // within the range
    uint64_t length = 0;
    uint64_t budget = 0;
    Range staging;
    Mapping mapping;
    std::unique_ptr<std::byte[]> host_memory;  // for DMA, in place of those two
    std::span<std::byte> bytes;                // the part of either that the file's I/O uses
  };
  using ChunkPointer = std::shared_ptr<Chunk>;
  using Continuation = void (FileTransfer::*)(const ChunkPointer&, const Status&);

  void next_chunk();
  void start_chunk(const ChunkPointer& chunk);
  void stage(const ChunkPointer& chunk);
  Status allocate_staging(Chunk& chunk);
  bool uses_dma() const;
  void start_io(const ChunkPointer& chunk, std::span<std::byte> bytes, Continuation next);
  void report(const Chunk& chunk, std::span<const std::byte> bytes) const;
  void start_copy(const ChunkPointer& chunk, Continuation next);
  void after_staged_read(const ChunkPointer& chunk, const Status& outcome);
  void after_read_for_dma(const ChunkPointer& chunk, const Status& outcome);
  void start_write_by_dma(const ChunkPointer& chunk);
  void before_staged_write(const ChunkPointer& chunk, const Status& outcome);
  void end_chunk(const ChunkPointer& chunk, const Status& outcome);
  void fail_chunk(Chunk& chunk, const Status& cause);
  void drop_staging(Chunk& chunk);
  void end_lane();

  const uint32_t kind_;
  std::shared_ptr<FileState> file_;
  const uint64_t offset_;
  const uint64_t layer_id_;
  Range range_;
  Scheduler& scheduler_;  // the buffer's, which the range keeps alive
  ProactorState& proactor_;
  Mapping mapping_;  // empty if it is staged
  std::function<void(const Status&)> done_;
  uint64_t chunk_length_ = 0;
  std::atomic<uint64_t> next_start_ = 0;
  std::atomic<uint64_t> lanes_ = 0;
  FirstError failure_;
  Mutex mutex_{LockRank::file_transfer};
  std::map<const Chunk*, std::shared_ptr<Request>> requests_;
};

}  // namespace halyard::detail
