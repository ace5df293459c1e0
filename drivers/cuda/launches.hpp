// Turns any command into a kernel's launch, for a stream or for a graph.
#pragma once

#include "description.hpp"
#include "executable.hpp"
#include "multiplier.hpp"

namespace halyard::cuda {

// Transfers are kernels because memsets need alignment, and because a graph can always change a
// kernel's arguments, but not the kind of memory that a copy node uses.
struct Builtins {
  explicit Builtins(const Context& context);

  Module module;
  CUfunction fill;
  CUfunction copy;
  CUfunction update;
  CUfunction timestamp;
};

// For one thread at a time.
class Launches {
 public:
  Launches(const Builtins& builtins, Multiplier& multiplier, uint32_t multiprocessors)
      : builtins_(builtins), multiplier_(multiplier), max_transfer_blocks_(8 * multiprocessors) {}

  Multiplier& multiplier() const { return multiplier_; }

  // Of any command but a barrier, a wait or an operation. It is valid until the next call.
  CUDA_KERNEL_NODE_PARAMS describe(const hy_submission& submission, const hy_command& command);

 private:
  CUDA_KERNEL_NODE_PARAMS dispatch(const hy_submission& submission, const hy_dispatch& dispatch);
  CUDA_KERNEL_NODE_PARAMS transfer(CUfunction function, uint64_t length);

  const Builtins& builtins_;
  Multiplier& multiplier_;
  uint32_t max_transfer_blocks_;
  std::array<uint64_t, max_bindings> wide_;
  std::array<uint32_t, max_constants> narrow_;
  std::array<std::byte, max_update_length> data_{};
  std::array<void*, max_bindings + max_constants> parameters_;
};

}  // namespace halyard::cuda
