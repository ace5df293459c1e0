#include "update_recorder.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace halyard::vulkan {
namespace {

constexpr uint64_t first_staging_length = 4096;
// A queue may have many idle command buffers, so each keeps no more staging memory than this.
constexpr uint64_t most_staging_kept = 1 << 20;

}  // namespace

void UpdateRecorder::record(VkCommandBuffer commands, const hy_span& target, const void* bytes) {
  VkBuffer buffer = block_of(target).buffer();
  if (!stages_) {
    context_.vk.CmdUpdateBuffer(commands, buffer, target.offset, target.length, bytes);
    return;
  }
  const uint64_t capacity = staging_.empty() ? 0 : staging_.back()->length();
  if (target.length > capacity - used_) {
    staging_.push_back(Block::allocate_coherent(
        context_, std::max({first_staging_length, 2 * capacity, std::bit_ceil(target.length)})));
    used_ = 0;
  }
  // Submitting the command buffer makes this write visible to the device.
  const Block& source = *staging_.back();
  std::memcpy(source.host_address() + used_, bytes, target.length);
  const VkBufferCopy region{used_, target.offset, target.length};
  context_.vk.CmdCopyBuffer(commands, source.buffer(), buffer, 1, &region);
  used_ += target.length;
}

// Keeps the largest block that is within the limit, so that steady work allocates nothing.
void UpdateRecorder::reset() {
  used_ = 0;
  while (!staging_.empty() && staging_.back()->length() > most_staging_kept) {
    staging_.pop_back();
  }
  if (staging_.size() > 1) {
    staging_.erase(staging_.begin(), staging_.end() - 1);
  }
}

}  // namespace halyard::vulkan
