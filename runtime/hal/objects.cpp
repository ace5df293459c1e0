#include "hal/objects.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace halyard::hal {

Memory AllocatorObject::memory_for(uint32_t memory_types) {
  constexpr uint32_t host_visible = 0x2;
  return (memory_types & host_visible) != 0 ? Memory::mappable : Memory::device;
}

DeviceObject::DeviceObject(const Device& device, std::span<const Device> group,
                           const Device& accelerator)
    : device(device),
      allocator(vm::make<AllocatorObject>(device)),
      has_peers(group.size() > 1),
      accelerator(accelerator ? std::make_unique<Accelerator>(accelerator) : nullptr) {
  const std::vector<QueueInfo>& queues = device.info().queues;
  for (uint32_t i = 0; i < queues.size(); ++i) {
    if (queues[i].dispatch) {
      queues_.push_back(device.queue(i));
    }
  }
  if (queues_.empty()) {
    queues_.push_back(device.queue());
  }
}

const Device& DeviceObject::loader_of(std::string_view format) const {
  return accelerator && format == HY_OPERATIONS_FORMAT ? accelerator->device() : device;
}

const Queue& DeviceObject::queue(uint64_t affinity) const {
  return queues_[affinity == 0 ? 0 : std::countr_zero(affinity) % queues_.size()];
}

Result<Range> BufferObject::part(uint64_t offset, uint64_t length) const {
  if (offset > range.length || (length != whole && length > range.length - offset)) {
    return Status(Code::out_of_range,
                  fmt::format("{} bytes at offset {} reach outside a buffer of {} bytes",
                              length == whole ? 0 : length, offset, range.length));
  }
  return Range(range.buffer, range.offset + offset, std::min(length, range.length - offset));
}

const Fence& fence_of(const FenceObject* object) {
  static const Fence reached;
  return object != nullptr ? object->fence : reached;
}

}  // namespace halyard::hal
