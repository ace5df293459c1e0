// Operations on an accelerator: a device that offers operations, but runs no compiled kernels.
//
// The program sees only the CPU, which holds its tensors and runs its kernels. A command buffer is
// cut at each operation, whose operands go to the accelerator and whose result comes back.
#pragma once

#include <map>
#include <mutex>

#include "halyard/device.hpp"
#include "halyard/operations.h"

namespace halyard::hal {

// One dispatch on the accelerator, and the CPU's commands that come before it.
struct OffloadedDispatch {
  struct Operand {
    Range range;  // of the CPU's memory, or of a slot
    bool is_weight;
  };

  CommandBuffer before;           // empty if there are none
  CommandBuffer dispatch;         // operand i is its slot i
  std::vector<Operand> operands;  // the result first
  // The bytes of the result that the operation writes, or nothing if they have gaps.
  std::optional<std::pair<uint64_t, uint64_t>> written;
};

// Calls of a program, and of its forks, may use one at the same time.
class Accelerator {
 public:
  explicit Accelerator(Device device);

  const Device& device() const { return device_; }

  // Leaves `before` empty.
  Result<OffloadedDispatch> record(const Kernel& kernel,
                                   std::vector<OffloadedDispatch::Operand> operands,
                                   std::span<const Constant> constants) const;

  // The binding table of one execution.
  struct Table {
    std::span<const Range> ranges;
    std::vector<bool> is_weight;
  };

  // Runs the dispatches in order, and then `last`. It never blocks.
  Status execute(const Queue& host, const Fence& wait, const Fence& signal,
                 std::span<const OffloadedDispatch> dispatches, const CommandBuffer& last,
                 const Table& table);

 private:
  class Execution;
  struct Weight;

  Result<std::shared_ptr<Weight>> weight_for(const Range& source);

  const Device device_;
  Queue queue_;
  std::mutex mutex_;  // for weights_
  // By the source's offset and length. Each stays on the accelerator as long as the program lives.
  std::multimap<std::pair<uint64_t, uint64_t>, std::shared_ptr<Weight>> weights_;
};

}  // namespace halyard::hal
