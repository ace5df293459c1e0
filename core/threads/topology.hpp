// Which CPUs this process may use, and where its workers go.
//
// Workers are pinned, one to a core, within the affinity mask. A cgroup's CPU quota is rounded up
// to whole CPUs, and divided among the job's ranks on the host. If that share is smaller than the
// count of cores in the mask, it is the count of workers, and they may run anywhere in the mask.
#pragma once

#include <hwloc.h>

#include <array>
#include <optional>
#include <vector>

#include "halyard/channel.hpp"

namespace halyard::detail {

struct WorkerPlace {
  uint32_t node = 0;      // an index into Topology::nodes
  std::vector<int> cpus;  // one core's if the worker has it to itself
  bool owns_core = false;
};

// A node may have no memory, or no CPU that this process can use. The node's proactor then uses the
// nearest node that has some.
struct IoPlace {
  std::vector<int> cpus;
  uint32_t memory_node = 0;
};

class Topology {
 public:
  // This machine, within the process's affinity mask and CPU quota, and its share as a rank.
  Topology();
  // Takes a loaded topology. `allowed` holds the operating system's CPU numbers.
  Topology(hwloc_topology_t topology, hwloc_const_cpuset_t allowed, std::optional<uint32_t> quota,
           const JobPlace& job = {});

  const std::vector<NumaNodeInfo>& nodes() const { return nodes_; }
  // One for each core, as far as the quota allows, and at least one.
  uint32_t default_workers() const { return places_.size(); }
  // Any index is valid: workers past the default count share nodes with the first ones.
  WorkerPlace place_of(uint32_t worker) const;
  uint32_t node_of_cpu(int cpu) const;
  bool has_one_cpu() const { return all_cpus_.size() <= 1; }

  // The node with the operating system's number, or else the first that has workers.
  uint32_t node_serving(int numa_node) const;
  IoPlace io_place(uint32_t node) const;

  // If the system refuses any of these, the refusal is logged and the thread or memory stays
  // unbound.
  void bind_memory(std::span<std::byte> bytes, uint32_t node) const;
  void bind_thread(const std::vector<int>& cpus) const;
  // A new thread inherits its creator's binding, which may be one worker's core.
  void unbind_thread() const { bind_thread(all_cpus_); }

 private:
  void plan(hwloc_const_cpuset_t allowed, std::optional<uint32_t> quota, const JobPlace& job);
  uint32_t share_cores(std::optional<uint32_t> quota, const JobPlace& job);
  hwloc_obj_t object_of(uint32_t node) const;
  uint32_t nearest(uint32_t node, bool (*suits)(const NumaNodeInfo&)) const;

  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> topology_{nullptr,
                                                                        hwloc_topology_destroy};
  std::vector<NumaNodeInfo> nodes_;
  std::vector<WorkerPlace> places_;
  std::vector<int> all_cpus_;
  std::vector<uint32_t> node_by_cpu_;
};

// Loaded on first use, and then fixed for the life of the process.
const Topology& topology();

// While it lives, the pages that this thread brings in come from one node, if that has room. Pages
// that a driver pins as it allocates them cannot be moved there later.
class ScopedMemoryNode {
 public:
  // The node is an index into Topology::nodes. With no node, or if the system refuses, the thread's
  // policy stays as it is.
  explicit ScopedMemoryNode(std::optional<uint32_t> node);
  ScopedMemoryNode(const ScopedMemoryNode&) = delete;
  ScopedMemoryNode& operator=(const ScopedMemoryNode&) = delete;
  ~ScopedMemoryNode();

 private:
  static constexpr size_t max_nodes = 1024;  // the most that Linux can be built for
  using NodeMask = std::array<uint64_t, max_nodes / 64>;

  bool changed_ = false;
  int earlier_mode_ = 0;
  NodeMask earlier_nodes_{};
};

struct PciAddress {
  uint32_t domain;
  uint32_t bus;
  uint32_t device;
  uint32_t function;
};

// -1 if the firmware does not say. /sys is under `root`.
int pci_numa_node(PciAddress address, const std::filesystem::path& root = "/");

}  // namespace halyard::detail
