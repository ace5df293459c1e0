// Sharing memory and ordering with other libraries and processes, on a device with the interop
// ability. A type is the backend's own name for a handle, such as "CUstream", or a kind of file
// descriptor, such as "opaque_fd". One that the device does not know is Code::unsupported.
// Handles that you give stay yours, and descriptors that you get are yours to close.
#pragma once

#include "halyard/device.hpp"

namespace halyard {

// An object of the device or of one of its queues, valid while the device is open.
HALYARD_API Result<uint64_t> native_handle(const Device& device, std::string_view type,
                                           uint32_t queue = 0);

// A buffer with a block of its own, outside the pool and its limit, that can be exported as one of
// DeviceInfo::shared_types.
HALYARD_API Result<Buffer> allocate_shared(const Device& device, std::string_view type,
                                           uint64_t size);

// A buffer over `size` bytes of the handle, with no copy. A GPU's descriptor needs the size that it
// was allocated with. `owner` is dropped, perhaps on a core thread, once neither the buffer nor any
// work needs the bytes.
HALYARD_API Result<Buffer> import_memory(const Device& device, std::string_view type,
                                         uint64_t handle, uint64_t size,
                                         std::shared_ptr<void> owner = {});

struct ExportedMemory {
  uint64_t handle = 0;
  uint64_t offset = 0;  // of the buffer's first byte
};

// A handle that is not a descriptor is valid only while the buffer has its storage.
HALYARD_API Result<ExportedMemory> export_memory(const Buffer& buffer, std::string_view type);

// A fence for the work that the handle stands for now, such as all that is on a stream. The queue
// waits for it with no host round trip, which may delay what is submitted to it later. Every device
// takes the type "sync_fd", which is any descriptor that turns readable, and waits on the host.
HALYARD_API Result<Fence> import_sync(const Device& device, std::string_view type, uint64_t handle,
                                      uint32_t queue = 0);

// Orders the handle's later work after the fence and returns the handle, or returns a descriptor
// that stands for the fence. It first waits for the entries whose work is not on this device yet.
// A failure that comes later does not travel to the other side. As a "sync_fd", here and above,
// UINT64_MAX stands for work that has ended.
HALYARD_API Result<uint64_t> export_sync(const Device& device, const Fence& fence,
                                         std::string_view type, uint64_t handle = 0,
                                         Deadline deadline = {});

}  // namespace halyard
