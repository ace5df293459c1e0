// One allocation of Vulkan memory, with a buffer that spans it.
#pragma once

#include <cstdlib>
#include <mutex>

#include "context.hpp"

namespace halyard::vulkan {

// A kind of descriptor through which the device can both export and import memory.
struct SharedType {
  std::string_view name;
  VkExternalMemoryHandleTypeFlagBits bit;
  uint32_t outside_family;  // owns such memory between submissions
  bool dedicated;
};

class Block {
 public:
  static constexpr VkBufferUsageFlags usage =
      VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
      VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
      VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT;

  enum class Mapping {
    none,
    direct,
    // The host works on a copy that only flush and invalidate touch, so that a missing call gives
    // wrong bytes even where all memory is coherent.
    shadowed,
  };

  static std::unique_ptr<Block> allocate(const Context& context, uint32_t memory_type,
                                         uint64_t length, Mapping mapping);
  // Mapped and coherent, for the driver's own use.
  static std::unique_ptr<Block> allocate_coherent(const Context& context, uint64_t length);
  static std::unique_ptr<Block> import(const Context& context, void* address, uint64_t length);
  // New memory that can be exported, or that of `fd` unless it is -1. The type must outlive it.
  static std::unique_ptr<Block> share(const Context& context, const SharedType& type,
                                      uint64_t length, int fd);
  // A bit for each memory type that `allocate` accepts.
  static uint32_t allowed_types(const Context& context);

  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  // Unlike its address and its handles, this is never given to another block.
  uint64_t id() const { return id_; }
  VkBuffer buffer() const { return buffer_.get(); }
  uint64_t length() const { return length_; }
  VkDeviceMemory memory() const { return memory_.get(); }
  uint64_t allocation_size() const { return requirements_.size; }
  uint32_t memory_type() const { return memory_type_; }
  const SharedType* shared_type() const { return shared_type_; }
  int export_descriptor(const SharedType& type) const;
  std::byte* host_address() const { return shadow_ ? shadow_.get() : mapped_; }
  void flush(uint64_t offset, uint64_t length) const;
  void invalidate(uint64_t offset, uint64_t length) const;

 private:
  Block(const Context& context, uint64_t length, VkExternalMemoryHandleTypeFlags external = 0,
        const SharedType* shared_type = nullptr);
  uint32_t coherent_type(uint32_t allowed) const;
  void bind_memory(uint32_t type, const void* allocation_extension = nullptr);
  void map();
  VkMappedMemoryRange range(uint64_t offset, uint64_t length) const;

  const Context& context_;
  const uint64_t id_;
  const uint64_t length_;
  const SharedType* const shared_type_;
  bool exportable_ = false;
  uint32_t memory_type_ = 0;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  VkMemoryRequirements requirements_{};
  std::byte* mapped_ = nullptr;
  std::unique_ptr<std::byte, decltype(&std::free)> shadow_{nullptr, std::free};
  mutable std::mutex shadow_mutex_;
};

inline const Block& block_of(const hy_span& span) { return *static_cast<Block*>(span.memory); }

}  // namespace halyard::vulkan
