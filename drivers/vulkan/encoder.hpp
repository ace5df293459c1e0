// One reusable Vulkan command buffer, and the translation of the core's commands into it.
#pragma once

#include <mutex>

#include "builtins.hpp"
#include "descriptors.hpp"
#include "scratch_memory.hpp"

namespace halyard::vulkan {

// A VkQueue, as one of the core's queues uses it.
struct Engine {
  VkQueue queue = VK_NULL_HANDLE;
  std::mutex* mutex = nullptr;  // for submitting, shared with its other users
  uint32_t family = 0;
  Owned<VkCommandPool> pool;
};

class Encoder {
 public:
  // The engine's pool owns the command buffer.
  Encoder(const Context& context, Builtins& builtins, const Engine& engine);

  const Engine& engine() const { return engine_; }
  const VkCommandBuffer& handle() const { return commands_; }

  // The device must be done with the previous recording.
  void begin(bool reusable);
  // Orders all later work of the queue after all earlier work.
  void barrier();
  // At most one submission of a recording may have indirect dispatches or timestamps.
  void record(const hy_submission& submission);
  void end();

  // Once the recording has run: an error if it skipped an indirect grid.
  hy_status outcome() const;

 private:
  void reserve_cells(const hy_submission& submission);
  VkDescriptorBufferInfo cell(uint64_t index) const;
  void acquire_shared(const hy_submission& submission);
  void release_shared();
  void update(const hy_span& target, const void* bytes);
  void write_timestamp(const hy_span& target);
  void dispatch_indirect(const hy_submission& submission, const hy_dispatch& dispatch);
  void bind_arguments(const hy_submission& submission, const hy_dispatch& dispatch);
  VkDescriptorBufferInfo describe_binding(const spirv::Binding& binding, const hy_span& span);
  VkDescriptorBufferInfo aligned_copy(const VkDescriptorBufferInfo& uniform);
  void bind_address_table(const Kernel& kernel, const hy_submission& submission,
                          const hy_dispatch& dispatch);
  void bind(const Kernel& kernel, std::span<const VkDescriptorBufferInfo> buffers,
            std::span<const uint32_t> constants);
  void memory_barrier(VkPipelineStageFlags stages, VkAccessFlags accesses);
  void pipeline_barrier(VkPipelineStageFlags from, VkPipelineStageFlags to,
                        const VkBufferMemoryBarrier& barrier);
  uint64_t cell_stride() const;

  const Context& context_;
  const DeviceFunctions& vk_;
  Builtins& builtins_;
  const Engine& engine_;
  // What its barriers wait for. Those of a copy engine are few, and wait for everything.
  const VkPipelineStageFlags stages_;
  const VkAccessFlags writes_;
  ScratchMemory scratch_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  const Kernel* bound_ = nullptr;
  DescriptorArena descriptors_;
  std::vector<VkDescriptorBufferInfo> buffers_;  // these two are reused by each dispatch
  std::vector<uint32_t> constants_;
  std::vector<VkBufferMemoryBarrier> shared_;  // one for each shared block of the submission
  Owned<VkQueryPool> query_;
  std::unique_ptr<Block> cells_;  // a time to scale, then a GuardedGrid for each indirect dispatch
  uint64_t cell_capacity_ = 0;
  uint64_t grid_count_ = 0;
};

}  // namespace halyard::vulkan
