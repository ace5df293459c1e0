// Objects that the driver needs for some commands, each made when first asked for.
#pragma once

#include <optional>

#include "block.hpp"
#include "executable.hpp"

namespace halyard::vulkan {

// Vulkan leaves an indirect grid past the limit undefined, so a kernel vets each one first.
struct GuardedGrid {
  uint32_t requested[3];
  uint32_t padding;
  uint32_t allowed[3];  // the same, or zeros if any count is past the limit
};

// Each queue has its own, so it has no lock.
class Builtins {
 public:
  explicit Builtins(const Context& context) : context_(context) {}

  // Binding 0 is a GuardedGrid, and the three constants are the limits.
  const Kernel& grid_guard();
  // Multiplies the uint64_t at binding 0 by the two constants: a whole number and a 32-bit
  // fraction.
  const Kernel& tick_scaler();
  // Vulkan has no empty range, so this stands in for one.
  VkDescriptorBufferInfo empty_binding();
  // A little memory whose contents do not matter.
  const Block& placeholder();

 private:
  const Kernel& compiled(std::optional<Executable>& executable, const char* source);

  const Context& context_;
  std::optional<Executable> grid_guard_;
  std::optional<Executable> tick_scaler_;
  std::unique_ptr<Block> placeholder_;
};

}  // namespace halyard::vulkan
