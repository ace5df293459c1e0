// Graphs of kernels, and of work that was captured from a stream.
#include <algorithm>
#include <set>

#include "engine.hpp"
#include "launch.hpp"

using namespace cuda_double;

namespace {

struct Node {
  std::shared_ptr<const Launch> launch;  // null for an empty node
  std::vector<size_t> successors;
  size_t dependency_count = 0;
  std::vector<Work> child{};  // of a node that holds a captured graph
};

using Nodes = std::vector<Node>;

struct Graph : Object {
  static constexpr const char* name = "graph";
  const char* kind() const override { return name; }
  Nodes nodes;
  std::map<CUgraphNode, size_t> indices;
  std::vector<Work> captured;  // in place of nodes
};

struct Executable : Object {
  static constexpr const char* name = "executable graph";
  const char* kind() const override { return name; }
  std::weak_ptr<Graph> origin;
  std::shared_ptr<Nodes> nodes;  // shared with the launches that have not run
  Mark last_launch;
};

struct {
  std::mutex mutex;
  std::array<const void*, 1024> handles = {};
} in_use;

// Graph objects have no lock of their own. This notices two threads in one, and comes before the
// double's lock, which would keep them apart.
template <class Body>
CUresult graph_call(const char* function, Needs needs, const void* handle, const Body& body) {
  std::unique_lock lock(in_use.mutex);
  const bool shared = handle && std::ranges::count(in_use.handles, handle) > 0;
  const void** const slot = std::ranges::find(in_use.handles, nullptr);
  *slot = handle;
  lock.unlock();
  const CUresult result = call(function, needs, [&](Call& call) {
    if (shared) {
      refuse("graph-threads", CUDA_ERROR_UNKNOWN, "another thread is using this graph");
    }
    body(call);
  });
  lock.lock();
  *slot = nullptr;
  return result;
}

size_t index_in(const Graph& graph, CUgraphNode node) {
  const auto found = graph.indices.find(node);
  if (found == graph.indices.end()) {
    refuse("graph-nodes", CUDA_ERROR_INVALID_VALUE, "the node is not one of this graph's");
  }
  return found->second;
}

CUgraphNode add_node(Graph& graph, const CUgraphNode* dependencies, size_t count,
                     std::shared_ptr<const Launch> launch) {
  std::set<size_t> earlier;
  for (size_t i = 0; i < count; ++i) {
    if (!earlier.insert(index_in(graph, dependencies[i])).second) {
      refuse("graph-nodes", CUDA_ERROR_INVALID_VALUE, "a dependency is given twice");
    }
  }
  for (const size_t index : earlier) {
    graph.nodes[index].successors.push_back(graph.nodes.size());
  }
  auto* const handle = reinterpret_cast<CUgraphNode>(state().last_handle += 16);
  graph.indices[handle] = graph.nodes.size();
  graph.nodes.push_back({std::move(launch), {}, count});
  return handle;
}

// Nodes are in an order that suits their dependencies, so each user of a workspace must follow
// from the one before it.
void check_workspaces(const Nodes& nodes) {
  std::vector<bool> follows;  // from the last user
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (std::ranges::any_of(nodes[i].child, &Work::workspace)) {
      if (!follows.empty() && !follows[i]) {
        refuse("blas-workspace", CUDA_ERROR_INVALID_VALUE, "two multiplies may run at once");
      }
      follows.assign(nodes.size(), false);
      follows[i] = true;
    }
    for (const size_t next : nodes[i].successors) {
      if (!follows.empty() && follows[i]) {
        follows[next] = true;
      }
    }
  }
}

const std::vector<Work>& captured_work(Call& call, CUgraph handle) {
  const std::vector<Work>& work = call.own<Graph>(handle)->captured;
  if (work.empty()) {
    refuse("modelled", CUDA_ERROR_INVALID_VALUE, "a child graph must come from a capture");
  }
  return work;
}

// Gives the executable nodes of its own, so that launches in flight keep theirs.
Node& node_to_update(Executable& executable, CUgraphNode handle) {
  const std::shared_ptr<Graph> origin = executable.origin.lock();
  if (!origin) {
    refuse("graph-nodes", CUDA_ERROR_INVALID_VALUE, "the node's graph was destroyed");
  }
  const size_t index = index_in(*origin, handle);
  if (index >= executable.nodes->size()) {
    refuse("graph-nodes", CUDA_ERROR_INVALID_VALUE, "the node was not instantiated");
  }
  if (executable.nodes.use_count() > 1) {
    executable.nodes = std::make_shared<Nodes>(*executable.nodes);
  }
  return (*executable.nodes)[index];
}

void run_in_any_order(const Nodes& nodes) {
  std::vector<size_t> unmet(nodes.size());
  std::vector<size_t> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    unmet[i] = nodes[i].dependency_count;
    if (unmet[i] == 0) {
      ready.push_back(i);
    }
  }
  while (!ready.empty()) {
    std::swap(ready[state().random_below(ready.size())], ready.back());
    const Node& node = nodes[ready.back()];
    ready.pop_back();
    if (node.launch) {
      run_launch(*node.launch);
    }
    for (const Work& work : node.child) {
      work.run();
    }
    for (const size_t next : node.successors) {
      if (--unmet[next] == 0) {
        ready.push_back(next);
      }
    }
  }
}

}  // namespace

CUresult cuGraphCreate(CUgraph* phGraph, unsigned flags) {
  return call("cuGraphCreate", Needs::sound_context, [&](Call& call) {
    require(flags == 0, "the flags must be 0");
    *phGraph = add_object<CUgraph_st>(std::make_shared<Graph>(), &call.context());
  });
}

CUresult cuGraphDestroy(CUgraph hGraph) {
  return graph_call("cuGraphDestroy", Needs::any_context, hGraph, [&](Call& call) {
    call.own<Graph>(hGraph);
    remove_object(hGraph);
  });
}

CUresult cuGraphAddKernelNode(CUgraphNode* phGraphNode, CUgraph hGraph,
                              const CUgraphNode* dependencies, size_t numDependencies,
                              const CUDA_KERNEL_NODE_PARAMS* nodeParams) {
  return graph_call("cuGraphAddKernelNode", Needs::sound_context, hGraph, [&](Call& call) {
    const std::shared_ptr<Graph> graph = call.own<Graph>(hGraph);
    *phGraphNode = add_node(*graph, dependencies, numDependencies, make_launch(call, *nodeParams));
  });
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
  return call("cuStreamBeginCapture", Needs::sound_context, [&](Call& call) {
    const std::shared_ptr<Stream> stream = call.own<Stream>(hStream);
    require(!stream->captured, "the stream is being captured already");
    if (mode != CU_STREAM_CAPTURE_MODE_RELAXED || stream->blocking) {
      refuse("capture-mode", CUDA_ERROR_INVALID_VALUE, "other threads' calls would fail meanwhile");
    }
    stream->captured.emplace();
  });
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph* phGraph) {
  // A capture ends even if the call then fails.
  std::optional<std::vector<Work>> work;
  call("the end of a capture", Needs::any_context,
       [&](Call& call) { work.swap(call.own<Stream>(hStream)->captured); });
  return call("cuStreamEndCapture", Needs::sound_context, [&](Call& call) {
    require(work.has_value(), "the stream is not being captured");
    auto graph = std::make_shared<Graph>();
    graph->captured = std::move(work).value_or(std::vector<Work>());
    *phGraph = add_object<CUgraph_st>(graph, &call.context());
  });
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* phGraphNode, CUgraph hGraph,
                                  const CUgraphNode* dependencies, size_t numDependencies,
                                  CUgraph childGraph) {
  return graph_call("cuGraphAddChildGraphNode", Needs::sound_context, hGraph, [&](Call& call) {
    const std::shared_ptr<Graph> graph = call.own<Graph>(hGraph);
    *phGraphNode = add_node(*graph, dependencies, numDependencies, nullptr);
    graph->nodes.back().child = captured_work(call, childGraph);
  });
}

CUresult cuGraphAddEmptyNode(CUgraphNode* phGraphNode, CUgraph hGraph,
                             const CUgraphNode* dependencies, size_t numDependencies) {
  return graph_call("cuGraphAddEmptyNode", Needs::sound_context, hGraph, [&](Call& call) {
    *phGraphNode = add_node(*call.own<Graph>(hGraph), dependencies, numDependencies, nullptr);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* phGraphExec, CUgraph hGraph,
                                     unsigned long long flags) {
  return graph_call("cuGraphInstantiateWithFlags", Needs::sound_context, hGraph, [&](Call& call) {
    if (flags != 0) {
      refuse("modelled", CUDA_ERROR_INVALID_VALUE, "the double lacks these flags");
    }
    const std::shared_ptr<Graph> graph = call.own<Graph>(hGraph);
    check_workspaces(graph->nodes);
    auto executable = std::make_shared<Executable>();
    executable->origin = graph;
    executable->nodes = std::make_shared<Nodes>(graph->nodes);
    *phGraphExec = add_object<CUgraphExec_st>(executable, &call.context());
  });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_KERNEL_NODE_PARAMS* nodeParams) {
  return graph_call(
      "cuGraphExecKernelNodeSetParams", Needs::sound_context, hGraphExec, [&](Call& call) {
        Node& node = node_to_update(*call.own<Executable>(hGraphExec), hNode);
        if (!node.launch) {
          refuse("graph-nodes", CUDA_ERROR_INVALID_VALUE, "no kernel was instantiated from it");
        }
        node.launch = make_launch(call, *nodeParams);
      });
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                            CUgraph childGraph) {
  return graph_call(
      "cuGraphExecChildGraphNodeSetParams", Needs::sound_context, hGraphExec, [&](Call& call) {
        Node& node = node_to_update(*call.own<Executable>(hGraphExec), hNode);
        const std::vector<Work>& work = captured_work(call, childGraph);
        if (node.child.size() != work.size()) {
          refuse("graph-nodes", CUDA_ERROR_INVALID_VALUE, "the child has another topology");
        }
        node.child = work;
      });
}

CUresult cuGraphUpload(CUgraphExec hGraphExec, CUstream hStream) {
  return graph_call("cuGraphUpload", Needs::sound_context, hGraphExec, [&](Call& call) {
    const std::shared_ptr<Executable> executable = call.own<Executable>(hGraphExec);
    executable->last_launch = enqueue(call, call.stream(hStream), {{executable->last_launch}});
  });
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  return graph_call("cuGraphLaunch", Needs::sound_context, hGraphExec, [&](Call& call) {
    const std::shared_ptr<Executable> executable = call.own<Executable>(hGraphExec);
    Work work{{executable->last_launch}, [nodes = executable->nodes] { run_in_any_order(*nodes); }};
    for (const Node& node : *executable->nodes) {
      if (node.launch && node.launch->function->module->unloaded) {
        refuse("live-handle", CUDA_ERROR_INVALID_HANDLE, "a kernel's module was unloaded");
      }
      if (node.launch) {
        note_uses(*node.launch, work);
      }
      for (const Work& each : node.child) {
        std::ranges::copy(each.addresses, std::back_inserter(work.addresses));
      }
    }
    executable->last_launch = enqueue(call, call.stream(hStream), std::move(work));
  });
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
  return graph_call("cuGraphExecDestroy", Needs::any_context, hGraphExec, [&](Call& call) {
    call.own<Executable>(hGraphExec);
    remove_object(hGraphExec);
  });
}
