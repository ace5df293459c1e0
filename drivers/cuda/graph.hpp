// A command buffer as a CUDA graph. It belongs to one queue, whose calls never overlap.
#pragma once

#include "launches.hpp"

namespace halyard::cuda {

class Graph {
 public:
  Graph(const Context& context, Launches& launches, const hy_submission& submission);

  // For the same commands. It changes only the nodes whose slots have moved, which does not affect
  // launches that are in flight. It gives false if CUDA refuses that, and a new graph is needed.
  bool update(Launches& launches, const hy_submission& submission);
  void launch(CUstream stream) const;

 private:
  struct Slot {
    CUdeviceptr address = 0;  // 0 while the nodes may disagree about it
    bool moved = false;
  };

  bool uses_moved_slot(const hy_command& command) const;
  void remember_slots(const hy_submission& submission);

  OwnedGraph graph_;  // updates name its nodes
  Owned<CUgraphExec, &Api::GraphExecDestroy> executable_;
  std::vector<CUgraphNode> nodes_;  // by command; null for a barrier
  std::vector<Slot> slots_;
};

}  // namespace halyard::cuda
