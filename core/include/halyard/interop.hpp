// Shares memory and synchronisation with other libraries and processes, on a device that has the
// interop ability. Any thread may call these functions.
//
// A `type` is the backend's own name for a handle, such as "CUstream", or a kind of file
// descriptor, such as "opaque_fd". A type that the device does not know is Code::unsupported. The
// caller keeps ownership of the handles that it passes in, and must close the descriptors that it
// gets back.
#pragma once

#include "halyard/device.hpp"

namespace halyard {

// Returns a backend object of the device or of one of its queues. The device owns the object, which
// is valid while the device is open.
HALYARD_API Result<uint64_t> native_handle(const Device& device, std::string_view type,
                                           uint32_t queue = 0);

// Returns a buffer that can be exported as `type`, which is one of DeviceInfo::shared_types. The
// buffer gets a block of its own, outside the pool and the pool's limit.
HALYARD_API Result<Buffer> allocate_shared(const Device& device, std::string_view type,
                                           uint64_t size);

// Returns a buffer that uses `size` bytes of the handle's memory, without a copy. For a GPU's
// descriptor, `size` must be the size that the memory was allocated with. `owner` is dropped,
// possibly on a core thread, once neither the buffer nor any work needs the bytes.
HALYARD_API Result<Buffer> import_memory(const Device& device, std::string_view type,
                                         uint64_t handle, uint64_t size,
                                         std::shared_ptr<void> owner = {});

struct ExportedMemory {
  uint64_t handle = 0;
  uint64_t offset = 0;  // where the buffer's first byte lies in the handle's memory
};

// Returns a handle for the buffer's memory. Unless the handle is a descriptor, it is valid only
// while the buffer has its storage.
HALYARD_API Result<ExportedMemory> export_memory(const Buffer& buffer, std::string_view type);

// Returns a fence for the work that the handle represents now, such as all work on a stream. The
// queue waits for that work with no round trip to the host, which may delay later submissions to
// the queue. Every device also accepts the type "sync_fd", which is any descriptor that becomes
// readable. The host does the waiting for that type.
HALYARD_API Result<Fence> import_sync(const Device& device, std::string_view type, uint64_t handle,
                                      uint32_t queue = 0);

// Makes the handle's later work wait for the fence, and returns the handle. For a descriptor type,
// this returns a new descriptor that represents the fence.
//
// The call first blocks, until the deadline, for those entries whose work this device's driver does
// not have yet. If the fence fails after the call, the other side is not told. For "sync_fd", both
// here and in import_sync, UINT64_MAX represents work that has already ended.
HALYARD_API Result<uint64_t> export_sync(const Device& device, const Fence& fence,
                                         std::string_view type, uint64_t handle = 0,
                                         Deadline deadline = {});

}  // namespace halyard
