#include "scratch_memory.hpp"

#include <algorithm>
#include <bit>

namespace halyard::vulkan {
namespace {

constexpr uint64_t first_scratch_length = 4096;
// A queue may have many idle command buffers, so each keeps no more scratch memory than this.
constexpr uint64_t most_scratch_kept = 1 << 20;

}  // namespace

ScratchMemory::Piece ScratchMemory::take(uint64_t length, uint64_t alignment) {
  const uint64_t capacity = blocks_.empty() ? 0 : blocks_.back()->length();
  uint64_t offset = (used_ + alignment - 1) & ~(alignment - 1);
  if (blocks_.empty() || offset + length > capacity) {
    blocks_.push_back(Block::allocate_coherent(
        context_, std::max({first_scratch_length, 2 * capacity, std::bit_ceil(length)})));
    offset = 0;
  }
  used_ = offset + length;
  return {*blocks_.back(), offset};
}

// Keeps the largest block that is within the limit, so that steady work allocates nothing.
void ScratchMemory::reset() {
  used_ = 0;
  while (!blocks_.empty() && blocks_.back()->length() > most_scratch_kept) {
    blocks_.pop_back();
  }
  if (blocks_.size() > 1) {
    blocks_.erase(blocks_.begin(), blocks_.end() - 1);
  }
}

}  // namespace halyard::vulkan
