// Records the updates of one command buffer, as copies from staging memory on a copy engine.
#pragma once

#include "block.hpp"

namespace halyard::vulkan {

// On NVIDIA's copy engine, vkCmdUpdateBuffer has been seen to land after a later fill despite a
// barrier between them. No vendor's copy engine is given that command.
class UpdateRecorder {
 public:
  UpdateRecorder(const Context& context, uint32_t queue_family)
      : context_(context), stages_(queue_family != context.adapter.compute_family) {}

  // Takes a copy of the bytes, which lasts until `reset`.
  void record(VkCommandBuffer commands, const hy_span& target, const void* bytes);
  // The device must be done with everything that was recorded.
  void reset();

 private:
  const Context& context_;
  const bool stages_;
  std::vector<std::unique_ptr<Block>> staging_;  // each larger than the one before
  uint64_t used_ = 0;                            // bytes of the last block
};

}  // namespace halyard::vulkan
