#include "threads/topology.hpp"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>

#include "base/cgroup.hpp"
#include "base/log.hpp"
#include "base/process.hpp"

namespace halyard::detail {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

Bitmap make_bitmap() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

std::vector<hwloc_obj_t> objects_of(hwloc_topology_t topology, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> objects;
  for (hwloc_obj_t object = nullptr;
       (object = hwloc_get_next_obj_by_type(topology, type, object)) != nullptr;) {
    objects.push_back(object);
  }
  return objects;
}

void report_refusal(std::string_view what, int problem) {
  static std::atomic<bool> reported = false;
  log(reported.exchange(true) ? LogLevel::debug : LogLevel::warning,
      "cannot bind {} ({}), so it runs unbound", what, std::strerror(problem));
}

// Several nodes can be local to a CPU, such as its DRAM and a memory expander for the whole
// machine. The CPU's home is the node with the fewest CPUs, or the first such node in a tie.
uint32_t home_node(const std::vector<hwloc_obj_t>& nodes, unsigned cpu) {
  const auto width = [cpu](hwloc_obj_t node) {
    return hwloc_bitmap_isset(node->cpuset, cpu) ? hwloc_bitmap_weight(node->cpuset) : INT32_MAX;
  };
  return std::ranges::min_element(nodes, {}, width) - nodes.begin();
}

}  // namespace

Topology::Topology() {
  hwloc_topology_t loaded = nullptr;
  if (hwloc_topology_init(&loaded) == 0) {
    topology_.reset(loaded);
    // Caches and kinds of CPU are most of the files that hwloc reads, and nothing here needs them.
    hwloc_topology_set_flags(loaded, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING |
                                         HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS |
                                         HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS);
    hwloc_topology_set_cache_types_filter(loaded, HWLOC_TYPE_FILTER_KEEP_NONE);
  }
  if (!loaded || hwloc_topology_load(loaded) != 0) {
    log(LogLevel::warning, "hwloc cannot describe this machine, so there is one unbound worker");
    topology_.reset();
    nodes_ = {{.workers = 1}};
    places_.emplace_back();
    return;
  }
  // hwloc leaves out CPUs that a cpuset forbids, but not those outside the affinity mask.
  const Bitmap allowed = make_bitmap();
  if (!allowed) {
    throw std::bad_alloc();
  }
  if (hwloc_get_cpubind(loaded, allowed.get(), HWLOC_CPUBIND_PROCESS) != 0) {
    hwloc_bitmap_fill(allowed.get());
  }
  plan(allowed.get(), cpu_quota(), job_place());
}

Topology::Topology(hwloc_topology_t topology, hwloc_const_cpuset_t allowed,
                   std::optional<uint32_t> quota, const JobPlace& job) {
  topology_.reset(topology);
  plan(allowed, quota, job);
}

// Returns the most workers that this rank should have. If the launcher has bound the rank to some
// cores, the rank cannot tell which other ranks share them. So a rank picks cores of its own only
// if it may use the whole machine.
uint32_t Topology::share_cores(std::optional<uint32_t> quota, const JobPlace& job) {
  const size_t ranks = job.local_count;
  const size_t cores = std::max(objects_of(topology_.get(), HWLOC_OBJ_CORE).size(), places_.size());
  size_t share = cores / ranks;
  if (cores == places_.size() && share > 0) {
    places_.resize(cores * (job.local_rank + 1) / ranks);
    places_.erase(places_.begin(),
                  places_.begin() + static_cast<ptrdiff_t>(cores * job.local_rank / ranks));
    share = places_.size();
  }
  return quota ? std::min(share, *quota / ranks) : share;
}

void Topology::plan(hwloc_const_cpuset_t allowed, std::optional<uint32_t> quota,
                    const JobPlace& job) {
  const std::vector<hwloc_obj_t> nodes = objects_of(topology_.get(), HWLOC_OBJ_NUMANODE);
  for (hwloc_obj_t node : nodes) {
    nodes_.push_back({static_cast<int>(node->os_index), node->attr->numanode.local_memory});
  }

  std::map<hwloc_obj_t, size_t> place_by_core;
  for (hwloc_obj_t unit : objects_of(topology_.get(), HWLOC_OBJ_PU)) {
    if (!hwloc_bitmap_isset(allowed, unit->os_index)) {
      continue;
    }
    const int cpu = static_cast<int>(unit->os_index);
    const uint32_t node = home_node(nodes, cpu);
    all_cpus_.push_back(cpu);
    nodes_[node].cpus.push_back(cpu);
    node_by_cpu_.resize(std::max<size_t>(node_by_cpu_.size(), cpu + 1));
    node_by_cpu_[cpu] = node;

    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology_.get(), HWLOC_OBJ_CORE, unit);
    const auto [entry, is_new] = place_by_core.emplace(core ? core : unit, places_.size());
    if (is_new) {
      places_.push_back({.node = node, .owns_core = true});
    }
    places_[entry->second].cpus.push_back(cpu);
  }
  if (places_.empty()) {
    places_.emplace_back();
  }

  // Then the cores are shared with other containers or ranks, which would all pick the same ones,
  // and the same node. So the system places these workers, anywhere in the affinity mask.
  if (const uint32_t share = share_cores(quota, job); share < places_.size()) {
    places_.resize(std::max(share, 1U));
    for (WorkerPlace& place : places_) {
      place = {place.node, all_cpus_};
    }
  }
  for (const WorkerPlace& place : places_) {
    ++nodes_[place.node].workers;
  }
}

WorkerPlace Topology::place_of(uint32_t worker) const {
  const WorkerPlace& place = places_[worker % places_.size()];
  return worker < places_.size() || !place.owns_core
             ? place
             : WorkerPlace{place.node, nodes_[place.node].cpus};
}

uint32_t Topology::node_of_cpu(int cpu) const {
  return static_cast<size_t>(cpu) < node_by_cpu_.size() ? node_by_cpu_[cpu] : 0;
}

void Topology::bind_thread(const std::vector<int>& cpus) const {
  if (cpus.empty()) {
    return;
  }
  const Bitmap set = make_bitmap();
  if (!set) {
    report_refusal("a thread to its CPUs", ENOMEM);
    return;
  }
  for (const int cpu : cpus) {
    hwloc_bitmap_set(set.get(), cpu);
  }
  if (hwloc_set_cpubind(topology_.get(), set.get(), HWLOC_CPUBIND_THREAD) != 0) {
    report_refusal("a thread to its CPUs", errno);
  }
}

hwloc_obj_t Topology::object_of(uint32_t node) const {
  return hwloc_get_obj_by_type(topology_.get(), HWLOC_OBJ_NUMANODE, node);
}

uint32_t Topology::node_serving(int numa_node) const {
  const auto found = std::ranges::find(nodes_, numa_node, &NumaNodeInfo::id);
  return found == nodes_.end() ? places_.front().node : found - nodes_.begin();
}

// Nodes are compared by the firmware's latencies if there are any, and then by the size of the
// smallest part of the machine that holds both nodes.
uint32_t Topology::nearest(uint32_t node, bool (*suits)(const NumaNodeInfo&)) const {
  if (suits(nodes_[node]) || std::ranges::none_of(nodes_, suits)) {
    return node;
  }
  const Bitmap both = make_bitmap();
  if (!both) {
    throw std::bad_alloc();
  }
  hwloc_distances_s* latencies = nullptr;
  unsigned wanted = 1;
  hwloc_distances_get_by_type(topology_.get(), HWLOC_OBJ_NUMANODE, &wanted, &latencies,
                              HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
  const auto distance = [&](uint32_t other) {
    hwloc_uint64_t there = 0;
    hwloc_uint64_t back = 0;
    if (latencies) {
      hwloc_distances_obj_pair_values(latencies, object_of(node), object_of(other), &there, &back);
    }
    hwloc_bitmap_or(both.get(), object_of(node)->cpuset, object_of(other)->cpuset);
    const hwloc_obj* part = hwloc_get_obj_covering_cpuset(topology_.get(), both.get());
    return std::tuple(!suits(nodes_[other]), there, part ? hwloc_bitmap_weight(part->cpuset) : 0);
  };
  uint32_t best = 0;
  for (uint32_t other = 1; other < nodes_.size(); ++other) {
    best = distance(other) < distance(best) ? other : best;
  }
  if (latencies) {
    hwloc_distances_release(topology_.get(), latencies);
  }
  return best;
}

IoPlace Topology::io_place(uint32_t node) const {
  return {nodes_[nearest(node, [](const NumaNodeInfo& info) { return !info.cpus.empty(); })].cpus,
          nearest(node, [](const NumaNodeInfo& info) { return info.memory > 0; })};
}

// Without HWLOC_MEMBIND_STRICT, a full node spills to others instead of failing.
void Topology::bind_memory(std::span<std::byte> bytes, uint32_t node) const {
  if (hwloc_set_area_membind(topology_.get(), bytes.data(), bytes.size(), object_of(node)->nodeset,
                             HWLOC_MEMBIND_BIND,
                             HWLOC_MEMBIND_MIGRATE | HWLOC_MEMBIND_BYNODESET) != 0) {
    report_refusal("staging memory to its node", errno);
  }
}

// This uses the system calls directly, because hwloc cannot restore every policy as it found it.
// Those calls read one bit fewer of the node mask than the count that they are given.
ScopedMemoryNode::ScopedMemoryNode(std::optional<uint32_t> node) {
  const size_t id = node ? topology().nodes()[*node].id : max_nodes;
  if (id >= max_nodes) {
    return;
  }
  NodeMask wanted{};
  wanted[id / 64] = uint64_t{1} << id % 64;
  changed_ = syscall(SYS_get_mempolicy, &earlier_mode_, earlier_nodes_.data(), max_nodes + 1,
                     nullptr, 0UL) == 0 &&
             syscall(SYS_set_mempolicy, MPOL_PREFERRED, wanted.data(), max_nodes + 1) == 0;
  if (!changed_) {
    report_refusal("staging memory to its node", errno);
  }
}

ScopedMemoryNode::~ScopedMemoryNode() {
  if (changed_) {
    syscall(SYS_set_mempolicy, earlier_mode_, earlier_nodes_.data(), max_nodes + 1);
  }
}

int pci_numa_node(PciAddress address, const std::filesystem::path& root) {
  // hwloc reads the same file, but only after scanning every bus.
  const std::string name = fmt::format("{:04x}:{:02x}:{:02x}.{:x}", address.domain, address.bus,
                                       address.device, address.function);
  int node = -1;
  return std::ifstream(root / "sys/bus/pci/devices" / name / "numa_node") >> node ? node : -1;
}

const Topology& topology() { return per_process<Topology>(); }

}  // namespace halyard::detail

std::vector<halyard::NumaNodeInfo> halyard::list_numa_nodes() { return detail::topology().nodes(); }
