// A buffer is a name for storage, which a queue-ordered one gains and loses as the work proceeds.
#pragma once

#include "debug/identity.hpp"
#include "halyard/layer.h"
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
  BufferState(DeviceState& device, uint64_t size, uint32_t heap_flags,
              std::shared_ptr<Storage> storage, BufferOrigin origin);

  DeviceState& device() const { return *device_; }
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
  bool maps_coherently() const { return mappable() && !(heap_flags_ & HY_HEAP_NON_COHERENT); }
  // Flushing writes whole atoms, so a range that shares one could undo other work on its
  // neighbours.
  bool safe_to_write(uint64_t offset, uint64_t length) const;
  bool usable_on(const DeviceState& device) const;

  // The length that `whole` stands for, or an error if the range leaves the buffer.
  Result<uint64_t> check_range(uint64_t offset, uint64_t length) const;

  bool has_storage();
  // 0 with none. Storage that was taken over from a free may be longer than the buffer.
  uint64_t storage_length();
  Result<std::shared_ptr<Storage>> storage();
  // Null during a rewrite, which the commands then have to wait for.
  Result<std::shared_ptr<Storage>> storage_for_commands();
  // Also counts a mapping, in one step, so that a free cannot pass the storage on in between.
  Result<std::shared_ptr<Storage>> storage_for_mapping();
  void bind(std::shared_ptr<Storage> storage);
  void bind_failed(const Status& cause);
  Result<std::shared_ptr<Storage>> unbind();

  // A rewrite reads bytes and writes them back, so it keeps new commands off the buffer. These
  // block. `begin_rewrite` gives the storage once its users have left. It gives null, and no
  // rewrite has begun, if they stay past the deadline.
  std::shared_ptr<Storage> begin_rewrite(Deadline deadline);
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

  std::shared_ptr<DeviceState> device_;
  uint64_t size_;
  BufferOrigin origin_;
  uint32_t heap_flags_;
  Mutex mutex_;
  std::shared_ptr<Storage> storage_;
  Status allocation_failure_;
  bool freed_ = false;
  bool handed_on_ = false;
  std::atomic<uint32_t> rewriting_ = 0;  // set under the lock
  std::atomic<bool> held_by_allocation_ = (origin_.flags & HY_OBJECT_QUEUE_ORDERED) != 0;
  Identity identity_;  // last, so that it goes before the storage and the device
};

// The storage is null if an operation is to provide it.
Buffer make_buffer(DeviceState& device, uint64_t size, uint32_t heap_flags,
                   std::shared_ptr<Storage> storage, BufferOrigin origin);

// As Buffer::map, but unseen by layers.
Result<Mapping> map_for_core(const Buffer& handle, MapAccess access, uint64_t offset,
                             uint64_t length);

}  // namespace halyard::detail
