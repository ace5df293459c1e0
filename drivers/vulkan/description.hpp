// How an adapter appears to the core: its queues, heaps and limits.
#pragma once

#include "adapter.hpp"
#include "properties.hpp"

namespace halyard::vulkan {

class Description {
 public:
  // `allowed_types` has a bit for each memory type that can hold a buffer. Only an open device can
  // tell, so a listing allows them all. The adapter must outlive this.
  Description(const Adapter& adapter, const ShaderSupport& shaders, const Options& options,
              uint32_t allowed_types = ~0U);
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  const hy_device_info& info() const { return info_; }
  uint32_t memory_type(uint32_t heap) const { return memory_types_[heap]; }

 private:
  void add_heap(const Adapter& adapter, const Options& options, uint32_t type, bool mapped);

  Properties properties_;
  std::vector<hy_heap_info> heaps_;
  std::vector<uint32_t> memory_types_;
  hy_device_info info_{};
};

// The fastest for kernels of the memory types that have a bit in `allowed`. Options play no part,
// so that two processes choose alike.
uint32_t best_memory_type(const Adapter& adapter, uint32_t allowed);

// The queue family of each of the core's queues. If they are equal, the queues share one VkQueue.
std::vector<uint32_t> queue_families(const Adapter& adapter, const Options& options);

}  // namespace halyard::vulkan
