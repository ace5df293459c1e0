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
  enum class Mapping {
    none,
    direct,
    // The host works on a copy that only flush and invalidate touch, so that a missing call gives
    // wrong bytes even where all memory is coherent.
    shadowed,
  };

  static std::unique_ptr<Block> allocate(const Context& context, uint32_t memory_type,
                                         uint64_t length, Mapping mapping);
  // Mapped and coherent, for the driver's own use. These blocks are small, and are exempt from the
  // memory budget so that work can still be submitted to a full device.
  static std::unique_ptr<Block> allocate_coherent(const Context& context, uint64_t length);
  static std::unique_ptr<Block> import(const Context& context, void* address, uint64_t length);
  // New memory that can be exported, or that of `fd` unless it is -1. The type must outlive it.
  static std::unique_ptr<Block> share(const Context& context, const SharedType& type,
                                      uint64_t length, int fd);
  // A bit for each memory type that `allocate` accepts.
  static uint32_t allowed_types(const Context& context);
  // What the device can do with a block's memory through that kind of handle.
  static VkExternalMemoryFeatureFlags external_features(const Context& context,
                                                        VkExternalMemoryHandleTypeFlagBits kind);
  // The alignment that `import` needs, or 0 if the device cannot import host memory.
  static uint32_t import_alignment(const Context& context);

  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  // Unlike its address and its handles, this is never given to another block.
  uint64_t id() const { return id_; }
  VkBuffer buffer() const { return buffer_.get(); }
  // Where a shader finds the first byte, or 0 on a device without bufferDeviceAddress.
  VkDeviceAddress address() const { return address_; }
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
  void check_budget(uint32_t type) const;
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
  VkDeviceAddress address_ = 0;
  std::byte* mapped_ = nullptr;
  std::unique_ptr<std::byte, decltype(&std::free)> shadow_{nullptr, std::free};
  mutable std::mutex shadow_mutex_;
};

inline const Block& block_of(const hy_span& span) { return *static_cast<Block*>(span.memory); }

// The device address of the span's first byte, or 0 for an empty span. The device must have
// bufferDeviceAddress.
inline VkDeviceAddress address_of(const hy_span& span) {
  return span.length == 0 ? 0 : block_of(span).address() + span.offset;
}

}  // namespace halyard::vulkan
