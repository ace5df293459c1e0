#include "block.hpp"

#include <cstring>

#include "description.hpp"
#include "host_pages.hpp"

namespace halyard::vulkan {
namespace {

constexpr auto host_pointer = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;

VkBufferUsageFlags block_usage(const Context& context) {
  constexpr VkBufferUsageFlags always =
      VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
      VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
      VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT;
  return context.features.addresses ? always | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : always;
}

}  // namespace

Block::Block(const Context& context, uint64_t length, VkExternalMemoryHandleTypeFlags external,
             const SharedType* shared_type)
    : context_(context), id_(++context.last_block_id), length_(length), shared_type_(shared_type) {
  if (length > context.adapter.max_allocation) {
    throw Error(shared_type ? HY_OUT_OF_MEMORY : HY_UNSUPPORTED,
                "the device cannot take {} bytes at once, as its limit is {}", length,
                context.adapter.max_allocation);
  }
  const VkExternalMemoryBufferCreateInfo handles{
      VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, nullptr, external};
  // Concurrent sharing spares the queues from transferring ownership of whole blocks. A shared
  // block changes hands at each submission anyway, and has to be made alike in every process.
  const bool concurrent = context.families.size() > 1 && !shared_type;
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .pNext = external ? &handles : nullptr,
      .size = length,
      .usage = block_usage(context),
      .sharingMode = concurrent ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
      .queueFamilyIndexCount = static_cast<uint32_t>(context.families.size()),
      .pQueueFamilyIndices = context.families.data()};
  buffer_ =
      context.create(context.vk.CreateBuffer, context.vk.DestroyBuffer, info, "create a buffer");
  context.vk.GetBufferMemoryRequirements(context.device, buffer(), &requirements_);
  ++context.allocation_count;
}

Block::~Block() {
  buffer_.reset();
  memory_.reset();
  --context_.allocation_count;
}

uint32_t Block::allowed_types(const Context& context) {
  return Block(context, 1).requirements_.memoryTypeBits;
}

VkExternalMemoryFeatureFlags Block::external_features(const Context& context,
                                                      VkExternalMemoryHandleTypeFlagBits kind) {
  const VkPhysicalDeviceExternalBufferInfo query{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO,
      .usage = block_usage(context),
      .handleType = kind};
  VkExternalBufferProperties answer{VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
  context.instance.vk.GetPhysicalDeviceExternalBufferProperties(context.adapter.handle, &query,
                                                                &answer);
  const VkExternalMemoryProperties& memory = answer.externalMemoryProperties;
  return memory.compatibleHandleTypes & kind ? memory.externalMemoryFeatures : 0;
}

// SwiftShader has the extension, but allows no buffer in such memory.
uint32_t Block::import_alignment(const Context& context) {
  const uint32_t alignment = context.adapter.import_alignment;
  return alignment != 0 && (external_features(context, host_pointer) &
                            VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT)
             ? alignment
             : 0;
}

std::unique_ptr<Block> Block::allocate(const Context& context, uint32_t memory_type,
                                       uint64_t length, Mapping mapping) {
  std::unique_ptr<Block> block(new Block(context, length));
  block->check_budget(memory_type);
  block->bind_memory(memory_type);
  if (mapping != Mapping::none) {
    block->map();
  }
  if (mapping == Mapping::shadowed) {
    constexpr size_t page = 4096;
    void* shadow = std::aligned_alloc(page, (length + page - 1) / page * page);
    if (!shadow) {
      throw std::bad_alloc();
    }
    block->shadow_.reset(static_cast<std::byte*>(shadow));
  }
  return block;
}

std::unique_ptr<Block> Block::allocate_coherent(const Context& context, uint64_t length) {
  std::unique_ptr<Block> block(new Block(context, length));
  block->bind_memory(block->coherent_type(~0U));
  block->map();
  return block;
}

std::unique_ptr<Block> Block::import(const Context& context, void* address, uint64_t length) {
  if (!context.adapter.is_software()) {
    check_pinnable(address, length);
  }
  VkMemoryHostPointerPropertiesEXT properties{VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
  check(context.vk.GetMemoryHostPointerPropertiesEXT(context.device, host_pointer, address,
                                                     &properties),
        "import host memory");

  std::unique_ptr<Block> block(new Block(context, length, host_pointer));
  if (block->requirements_.size > length) {
    throw Error(HY_UNSUPPORTED, "the device needs {} bytes of memory to import {}",
                block->requirements_.size, length);
  }
  const VkImportMemoryHostPointerInfoEXT source{
      .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
      .handleType = host_pointer,
      .pHostPointer = address};
  try {
    block->bind_memory(block->coherent_type(properties.memoryTypeBits), &source);
  } catch (const Error& error) {
    if (error.code() != HY_OUT_OF_MEMORY && error.code() != HY_INTERNAL) {
      throw;
    }
    // For pages that it cannot pin, NVIDIA's driver answers "out of memory" and AMD's "unknown".
    throw Error(HY_UNSUPPORTED, "the device could not pin the pages, which may be too many ({})",
                error.what());
  }
  return block;
}

std::unique_ptr<Block> Block::share(const Context& context, const SharedType& type, uint64_t length,
                                    int fd) {
  std::unique_ptr<Block> block(new Block(context, length, type.bit, &type));
  block->exportable_ = fd < 0;
  const bool opaque = type.bit == VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
  // An opaque descriptor cannot be asked. It needs its exporter's size and memory type, which the
  // same steps give.
  VkMemoryFdPropertiesKHR source{VK_STRUCTURE_TYPE_MEMORY_FD_PROPERTIES_KHR, nullptr, ~0U};
  if (fd >= 0 && !opaque) {
    check(context.vk.GetMemoryFdPropertiesKHR(context.device, type.bit, fd, &source),
          "import memory");
  }
  const uint32_t memory_type = best_memory_type(
      context.adapter, source.memoryTypeBits & block->requirements_.memoryTypeBits);
  if (fd < 0) {
    block->check_budget(memory_type);
  }

  const VkMemoryDedicatedAllocateInfo only_buffer{
      .sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, .buffer = block->buffer()};
  const void* next = type.dedicated ? &only_buffer : nullptr;
  const VkExportMemoryAllocateInfo fresh{VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, next,
                                         type.bit};
  const VkImportMemoryFdInfoKHR given{VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, next, type.bit,
                                      fd};
  block->bind_memory(memory_type, fd < 0 ? static_cast<const void*>(&fresh) : &given);

  // A mapping of a dma-buf need not be coherent with other devices, and staging beats uncached
  // reads.
  constexpr auto direct = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  if (opaque && !context.options.force_staging &&
      (context.adapter.memory.memoryTypes[memory_type].propertyFlags & direct) == direct) {
    block->map();
  }
  return block;
}

int Block::export_descriptor(const SharedType& type) const {
  if (!exportable_ || shared_type_ != &type) {
    throw Error(HY_FAILED_PRECONDITION, "the buffer has no '{}'; make it with allocate_shared",
                type.name);
  }
  const VkMemoryGetFdInfoKHR info{VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, nullptr, memory(),
                                  type.bit};
  int fd = -1;
  check(context_.vk.GetMemoryFdKHR(context_.device, &info, &fd), "export memory");
  // Lavapipe reports success when the process is out of descriptors.
  check(fd < 0 ? VK_ERROR_TOO_MANY_OBJECTS : VK_SUCCESS, "export memory");
  return fd;
}

uint32_t Block::coherent_type(uint32_t allowed) const {
  const VkPhysicalDeviceMemoryProperties& memory = context_.adapter.memory;
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
    if (((allowed & requirements_.memoryTypeBits) >> type & 1) &&
        (memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)) {
      return type;
    }
  }
  throw Error(HY_UNSUPPORTED, "the device cannot share that memory coherently with the host");
}

// RADV and ANV grant more memory than is free, and lose the device when a submission cannot make it
// all resident. A software device has only the host's memory, which the kernel accounts for.
void Block::check_budget(uint32_t type) const {
  const Adapter& adapter = context_.adapter;
  if (adapter.is_software() || !adapter.has_extension(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME)) {
    return;
  }
  const auto [allowed, used] = read_budget(context_.instance, adapter, type);
  if (requirements_.size > allowed - std::min(used, allowed)) {
    throw Error(HY_OUT_OF_MEMORY,
                "the device is out of memory: this process uses {} bytes of its budget of {}, and "
                "{} more do not fit; free buffers, or stop other programs that use the device",
                used, allowed, requirements_.size);
  }
}

void Block::bind_memory(uint32_t type, const void* allocation_extension) {
  if (context_.allocation_count > context_.limits().maxMemoryAllocationCount) {
    throw Error(HY_OUT_OF_MEMORY, "the device is at its limit of {} memory allocations",
                context_.limits().maxMemoryAllocationCount);
  }
  const VkPhysicalDeviceMemoryProperties& memory = context_.adapter.memory;
  if (requirements_.size > memory.memoryHeaps[memory.memoryTypes[type].heapIndex].size) {
    check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "allocate memory");  // asking would be undefined
  }
  memory_type_ = type;
  const bool addressed = context_.features.addresses;
  const VkMemoryAllocateFlagsInfo flags{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        allocation_extension,
                                        VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                  .pNext = addressed ? &flags : allocation_extension,
                                  .allocationSize = requirements_.size,
                                  .memoryTypeIndex = type};
  memory_ =
      context_.create(context_.vk.AllocateMemory, context_.vk.FreeMemory, info, "allocate memory");
  check(context_.vk.BindBufferMemory(context_.device, buffer(), memory_.get(), 0), "bind memory");
  if (addressed) {
    const VkBufferDeviceAddressInfo query{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr,
                                          buffer()};
    address_ = context_.vk.GetBufferDeviceAddress(context_.device, &query);
  }
}

void Block::map() {
  void* address = nullptr;
  check(context_.vk.MapMemory(context_.device, memory_.get(), 0, VK_WHOLE_SIZE, 0, &address),
        "map memory");
  mapped_ = static_cast<std::byte*>(address);
}

VkMappedMemoryRange Block::range(uint64_t offset, uint64_t length) const {
  return {VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr, memory_.get(), offset, length};
}

void Block::flush(uint64_t offset, uint64_t length) const {
  if (shadow_) {
    std::memcpy(mapped_ + offset, shadow_.get() + offset, length);
  }
  const VkMappedMemoryRange written = range(offset, length);
  check(context_.vk.FlushMappedMemoryRanges(context_.device, 1, &written), "flush memory");
}

void Block::invalidate(uint64_t offset, uint64_t length) const {
  const VkMappedMemoryRange stale = range(offset, length);
  check(context_.vk.InvalidateMappedMemoryRanges(context_.device, 1, &stale), "invalidate memory");
  if (shadow_) {
    // Readers of neighbouring bytes share an atom, and the slower must not put older bytes back.
    const std::lock_guard lock(shadow_mutex_);
    std::memcpy(shadow_.get() + offset, mapped_ + offset, length);
  }
}

}  // namespace halyard::vulkan
