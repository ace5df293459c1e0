#include "graph.hpp"

#include <algorithm>
#include <span>

#include "memory.hpp"

namespace halyard::cuda {

Graph::Graph(const Context& context, Launches& launches, const hy_submission& submission)
    : nodes_(submission.command_count), slots_(submission.slot_count) {
  CUgraph graph = nullptr;
  check(cu.GraphCreate(&graph, 0), "create a graph");
  graph_ = {graph, {&context}};

  // Each command depends on all between the two barriers before it.
  const std::span commands(submission.commands, submission.command_count);
  std::span<const CUgraphNode> earlier;
  CUgraphNode junction = nullptr;
  std::vector<CUgraphNode> dependencies;
  for (size_t first = 0; first < commands.size();) {
    const auto rest = commands.subspan(first);
    const size_t count =
        std::ranges::find(rest, uint32_t{HY_COMMAND_BARRIER}, &hy_command::kind) - rest.begin();
    // Without a junction, two wide stages would need the product of their widths in edges.
    if (earlier.size() > 1 && count > 1) {
      check(cu.GraphAddEmptyNode(&junction, graph, earlier.data(), earlier.size()),
            "add a barrier to a graph");
      earlier = {&junction, 1};
    }
    // Operations share a workspace, so each also depends on the one before it.
    dependencies.assign(earlier.begin(), earlier.end());
    for (size_t i = first; i < first + count; ++i) {
      if (is_operation(commands[i])) {
        const OwnedGraph child = launches.multiplier().capture(submission, commands[i].as.dispatch);
        check(cu.GraphAddChildGraphNode(&nodes_[i], graph, dependencies.data(), dependencies.size(),
                                        child.get()),
              "add a multiply to a graph");
        dependencies.assign(1, nodes_[i]);
        continue;
      }
      const CUDA_KERNEL_NODE_PARAMS launch = launches.describe(submission, commands[i]);
      check(cu.GraphAddKernelNode(&nodes_[i], graph, earlier.data(), earlier.size(), &launch),
            "add a kernel to a graph");
    }
    if (count > 0) {
      earlier = {&nodes_[first], count};
    }
    first += count + 1;
  }

  CUgraphExec executable = nullptr;
  check(cu.GraphInstantiateWithFlags(&executable, graph, 0), "instantiate a graph");
  executable_ = {executable, {&context}};
  remember_slots(submission);
}

bool Graph::update(Launches& launches, const hy_submission& submission) {
  bool any_moved = false;
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].address != address_of(submission.slots[i])) {
      slots_[i] = {.address = 0, .moved = true};
      any_moved = true;
    }
  }
  if (!any_moved) {
    return true;
  }
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const hy_command& command = submission.commands[i];
    if (!uses_moved_slot(command)) {
      continue;
    }
    if (is_operation(command)) {
      // For other addresses, cuBLAS may choose another number of kernels.
      const OwnedGraph child = launches.multiplier().capture(submission, command.as.dispatch);
      if (cu.GraphExecChildGraphNodeSetParams(executable_.get(), nodes_[i], child.get()) !=
          CUDA_SUCCESS) {
        return false;
      }
    } else {
      const CUDA_KERNEL_NODE_PARAMS launch = launches.describe(submission, command);
      check(cu.GraphExecKernelNodeSetParams(executable_.get(), nodes_[i], &launch),
            "update a graph");
    }
  }
  remember_slots(submission);
  return true;
}

void Graph::launch(CUstream stream) const {
  check(cu.GraphLaunch(executable_.get(), stream), "launch a graph");
}

bool Graph::uses_moved_slot(const hy_command& command) const {
  const auto moved = [this](hy_range range) { return slots_[range.slot].moved; };
  switch (command.kind) {
    case HY_COMMAND_FILL:
      return moved(command.as.fill.target);
    case HY_COMMAND_UPDATE:
      return moved(command.as.update.target);
    case HY_COMMAND_COPY:
      return moved(command.as.copy.source) || moved(command.as.copy.target);
    case HY_COMMAND_DISPATCH:
      return std::ranges::any_of(
          std::span(command.as.dispatch.bindings, command.as.dispatch.binding_count), moved);
    case HY_COMMAND_TIMESTAMP:
      return moved(command.as.timestamp);
    default:
      return false;
  }
}

void Graph::remember_slots(const hy_submission& submission) {
  for (size_t i = 0; i < slots_.size(); ++i) {
    slots_[i] = {address_of(submission.slots[i])};
  }
}

}  // namespace halyard::cuda
