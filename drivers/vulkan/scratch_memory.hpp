// Memory that belongs to one recording of a command buffer, and that the host can write.
#pragma once

#include "block.hpp"

namespace halyard::vulkan {

// Submitting the command buffer makes the host's writes visible to the device.
class ScratchMemory {
 public:
  struct Piece {
    const Block& block;
    uint64_t offset;

    std::byte* host_address() const { return block.host_address() + offset; }
  };

  explicit ScratchMemory(const Context& context) : context_(context) {}

  // The bytes last until `reset`. The alignment is a power of two.
  Piece take(uint64_t length, uint64_t alignment);
  // The device must be done with every piece.
  void reset();

 private:
  const Context& context_;
  std::vector<std::unique_ptr<Block>> blocks_;  // each larger than the one before
  uint64_t used_ = 0;                           // bytes of the last block
};

}  // namespace halyard::vulkan
