// A buffer is a name for storage. A queue-ordered buffer gets its storage when its allocation runs,
// and loses the storage when its free runs.
#pragma once

#include "halyard/layer.h"
#include "hooks/identity.hpp"
#include "memory/storage.hpp"
#include "support/access.hpp"

namespace halyard::detail {

// What layers are told of how a buffer came about.
struct BufferOrigin {
  uint32_t flags = 0;  // of hy_layer_object
  const void* host = nullptr;
};

class BufferState {
 public:
  BufferState(Backend& backend, uint64_t size, uint32_t heap_flags,
              std::shared_ptr<Storage> storage, BufferOrigin origin);

  Backend& backend() const { return *backend_; }
  const Identity& identity() const { return identity_; }
  BufferOrigin origin() const { return origin_; }
  // Constant memory may be mapped read-only, where a write would end the process.
  bool is_constant() const { return origin_.flags & HY_OBJECT_CONSTANT; }
  Status check_host_write() const {
    return is_constant() ? Status(Code::failed_precondition,
                                  "the buffer was imported as constant, and cannot be written")
                         : Status();
  }
  uint64_t size() const { return size_; }
  bool mappable() const { return heap_flags_ & HY_HEAP_MAPPABLE; }
  bool fast_to_read() const { return mappable() && (heap_flags_ & HY_HEAP_CACHED); }
  // Whether the host should read through a mapping, because staging the bytes would gain nothing.
  bool best_read_in_place() const {
    return fast_to_read() || (mappable() && !backend_->description().has_cached_staging());
  }
  // Whether the driver's dma extension reaches the bytes. If the buffer is also mappable, its
  // mappings are of a shadow in host memory.
  bool uses_dma() const { return heap_flags_ & HY_HEAP_DMA; }
  bool maps_coherently() const { return mappable() && !(heap_flags_ & HY_HEAP_NON_COHERENT); }
  // Flushing writes whole atoms, so a range that shares one could undo other work on its
  // neighbours.
  bool safe_to_write(uint64_t offset, uint64_t length) const;
  bool usable_on(const Backend& backend) const;

  // The length that `whole` stands for, or an error if the range leaves the buffer.
  Result<uint64_t> check_range(uint64_t offset, uint64_t length) const;

  bool has_storage();
  // Returns 0 if there is no storage. Storage that was taken over from a free may be longer than
  // the buffer.
  uint64_t storage_length();
  Result<std::shared_ptr<Storage>> storage();
  // Returns null during a rewrite, which the commands then have to wait for.
  Result<std::shared_ptr<Storage>> storage_for_commands();
  // Also counts a mapping, in one step, so that a free cannot pass the storage on in between.
  Result<std::shared_ptr<Storage>> storage_for_mapping();
  void bind(std::shared_ptr<Storage> storage);
  void bind_failed(const Status& cause);
  Result<std::shared_ptr<Storage>> unbind();

  // A rewrite is a read-modify-write by the core, during which new commands stay off the buffer.
  // `begin_rewrite` blocks while another rewrite is in progress.
  void begin_rewrite();
  // The storage, if no command or mapping is using it, and otherwise null.
  std::shared_ptr<Storage> storage_if_unused();
  void end_rewrite();
  void wait_for_rewrite() const;

  // Whether a queue-ordered allocation has a reference to it.
  bool held_by_allocation() const { return held_by_allocation_.load(std::memory_order_relaxed); }
  void allocation_ended() { held_by_allocation_.store(false, std::memory_order_relaxed); }
  // Whether a new buffer has taken over its freed storage. The allocator's lock guards this.
  bool was_handed_on() const { return handed_on_; }
  void set_handed_on() { handed_on_ = true; }

 private:
  Status why_unbound() const;

  std::shared_ptr<Backend> backend_;
  uint64_t size_;
  BufferOrigin origin_;
  uint32_t heap_flags_;
  Mutex mutex_{LockRank::buffer};
  std::shared_ptr<Storage> storage_;
  Status allocation_failure_;
  bool freed_ = false;
  bool handed_on_ = false;
  std::atomic<uint32_t> rewriting_ = 0;  // set under the lock
  std::atomic<bool> held_by_allocation_ = (origin_.flags & HY_OBJECT_QUEUE_ORDERED) != 0;
  Identity identity_;  // last, so that it goes before the storage and the device
};

// The storage is null if an operation is to provide it.
Buffer make_buffer(Backend& backend, uint64_t size, uint32_t heap_flags,
                   std::shared_ptr<Storage> storage, BufferOrigin origin);

// A mappable buffer for the core's own transfers.
Result<Buffer> allocate_staging_buffer(DeviceMemory& memory, uint64_t length);

}  // namespace halyard::detail
