#include "description.hpp"

#include <algorithm>
#include <tuple>

namespace halyard::vulkan {
namespace {

constexpr const char* ids[] = {"vulkan", nullptr};
constexpr const char* formats[] = {"spirv", nullptr};
constexpr const char* formats_with_addresses[] = {"spirv", "spirv-bda-v1", nullptr};
constexpr hy_queue_info queues[] = {
    {sizeof(hy_queue_info), HY_QUEUE_DISPATCH | HY_QUEUE_DISPATCH_INDIRECT},
    {sizeof(hy_queue_info), 0}};

struct MemoryType {
  uint32_t index;
  uint64_t heap_size;
  bool local;
  bool visible;
  bool cached;
  bool coherent;
};

MemoryType memory_type_at(const VkPhysicalDeviceMemoryProperties& memory, uint32_t index) {
  const VkMemoryType& type = memory.memoryTypes[index];
  const auto has = [&](VkMemoryPropertyFlags flag) { return (type.propertyFlags & flag) != 0; };
  return {index,
          memory.memoryHeaps[type.heapIndex].size,
          has(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT),
          has(VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT),
          has(VK_MEMORY_PROPERTY_HOST_CACHED_BIT),
          has(VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)};
}

// Leaves out protected, lazily allocated and vendors' special types.
std::vector<MemoryType> ordinary_types(const VkPhysicalDeviceMemoryProperties& memory,
                                       uint32_t allowed) {
  constexpr VkMemoryPropertyFlags ordinary =
      VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
      VK_MEMORY_PROPERTY_HOST_CACHED_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  std::vector<MemoryType> types;
  for (uint32_t index = 0; index < memory.memoryTypeCount; ++index) {
    if ((allowed >> index & 1) && (memory.memoryTypes[index].propertyFlags & ~ordinary) == 0) {
      types.push_back(memory_type_at(memory, index));
    }
  }
  if (types.empty()) {
    throw Error(HY_UNSUPPORTED, "the device has no type of memory that suits");
  }
  return types;
}

// Size comes before visibility, since the visible part of a GPU's memory may be a 256 MiB window.
auto merit_for_kernels(const MemoryType& type) {
  return std::tuple(type.local, type.heap_size, type.visible, type.coherent, type.cached);
}

auto merit_for_host(const MemoryType& type) {
  return std::tuple(type.visible, type.cached, type.coherent, !type.local, type.heap_size);
}

uint32_t kind_of(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
      return HY_KIND_DISCRETE;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
      return HY_KIND_INTEGRATED;
    case VK_PHYSICAL_DEVICE_TYPE_CPU:
      return HY_KIND_CPU;
    default:
      return HY_KIND_OTHER;
  }
}

}  // namespace

uint32_t best_memory_type(const Adapter& adapter, uint32_t allowed) {
  return std::ranges::max(ordinary_types(adapter.memory, allowed), {}, merit_for_kernels).index;
}

std::vector<uint32_t> queue_families(const Adapter& adapter, const Options& options) {
  if (options.queues == 2 || (options.queues == 0 && adapter.transfer_family)) {
    return {adapter.compute_family, adapter.transfer_family.value_or(adapter.compute_family)};
  }
  return {adapter.compute_family};
}

Description::Description(const Adapter& adapter, const ShaderSupport& shaders,
                         const Options& options, uint32_t allowed_types)
    : properties_(adapter, shaders, options) {
  const std::vector<MemoryType> types = ordinary_types(adapter.memory, allowed_types);
  const MemoryType for_kernels = std::ranges::max(types, {}, merit_for_kernels);
  const MemoryType for_host = std::ranges::max(types, {}, merit_for_host);
  if (!for_host.visible) {
    throw Error(HY_UNSUPPORTED, "the device has no memory that the host can map");
  }
  add_heap(adapter, options, for_kernels.index, for_kernels.visible && !options.force_staging);
  if (for_host.index != for_kernels.index || options.force_staging) {
    add_heap(adapter, options, for_host.index, true);
  }

  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  info_ = {.size = sizeof(hy_device_info),
           .kind = kind_of(adapter.properties.deviceType),
           .name = adapter.properties.deviceName,
           .ids = ids,
           .formats = shaders.has("bufferDeviceAddress") ? formats_with_addresses : formats,
           .queues = queues,
           .heaps = heaps_.data(),
           .queue_count = static_cast<uint32_t>(queue_families(adapter, options).size()),
           .heap_count = static_cast<uint32_t>(heaps_.size()),
           .numa_node = adapter.numa_node,
           .max_bindings = adapter.max_bindings(),
           .max_constants = limits.maxPushConstantsSize / 4,
           .binding_alignment = adapter.binding_alignment(),
           .max_binding_length = limits.maxStorageBufferRange,
           .fill_alignment = 4,
           .update_alignment = 4,
           .max_update_length = 65536,
           .flags = HY_DEVICE_WIDE_SPECIALIZATIONS,
           .properties = properties_.list(),
           .driver_version = adapter.properties12.driverInfo};
  std::ranges::copy(adapter.properties11.deviceUUID, info_.uuid);
  std::ranges::copy(limits.maxComputeWorkGroupCount, info_.max_workgroups);
}

void Description::add_heap(const Adapter& adapter, const Options& options, uint32_t type,
                           bool mapped) {
  const MemoryType memory = memory_type_at(adapter.memory, type);
  // Rounded down, because Vulkan may round a buffer's size up.
  const uint64_t max_allocation = std::min(memory.heap_size, adapter.max_allocation) & ~0xffffULL;
  hy_heap_info heap{
      .size = sizeof(hy_heap_info), .capacity = memory.heap_size, .max_allocation = max_allocation};
  if (heaps_.empty()) {
    heap.flags |= HY_HEAP_DEVICE_LOCAL;
  } else if (adapter.memory.memoryTypes[type].heapIndex ==
             adapter.memory.memoryTypes[memory_types_.front()].heapIndex) {
    heap.flags |= HY_HEAP_SHARES_CAPACITY;
  }
  if (mapped) {
    heap.flags |= HY_HEAP_MAPPABLE | (memory.cached ? HY_HEAP_CACHED : 0);
  }
  if (mapped && (!memory.coherent || options.force_non_coherent)) {
    heap.flags |= HY_HEAP_NON_COHERENT;
    heap.atom = adapter.properties.limits.nonCoherentAtomSize;
  }
  heaps_.push_back(heap);
  memory_types_.push_back(type);
}

}  // namespace halyard::vulkan
