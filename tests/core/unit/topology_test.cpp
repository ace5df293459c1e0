// Worker placement, on hwloc's synthetic machines and made-up cgroup trees.
#include "threads/topology.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <thread>

#include "base/cgroup.hpp"
#include "core/fixtures.hpp"
#include "threads/work_ranges.hpp"

namespace halyard::detail {
namespace {

using Cpus = std::vector<int>;

Topology synthetic(
    const char* machine, const char* allowed_list = "0-", std::optional<uint32_t> quota = {},
    unsigned long flags = 0, void (*adjust)(hwloc_topology_t) = [](hwloc_topology_t) {},
    const JobPlace& job = {}) {
  hwloc_topology_t topology = nullptr;
  hwloc_topology_init(&topology);
  EXPECT_EQ(hwloc_topology_set_synthetic(topology, machine), 0);
  hwloc_topology_set_flags(topology, flags);
  EXPECT_EQ(hwloc_topology_load(topology), 0);
  adjust(topology);
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> allowed(hwloc_bitmap_alloc(),
                                                                          hwloc_bitmap_free);
  hwloc_bitmap_list_sscanf(allowed.get(), allowed_list);
  return {topology, allowed.get(), quota, job};
}

// The syntax for synthetic machines gives all nodes of a level the same size.
void remove_memory(hwloc_topology_t machine, unsigned node) {
  hwloc_get_obj_by_type(machine, HWLOC_OBJ_NUMANODE, node)->attr->numanode.local_memory = 0;
}

std::vector<uint32_t> workers_by_node(const Topology& topology) {
  std::vector<uint32_t> counts;
  for (const NumaNodeInfo& node : topology.nodes()) {
    counts.push_back(node.workers);
  }
  return counts;
}

TEST(Placement, OneWorkerForEachCoreOnItsNode) {
  const Topology topology = synthetic("pack:2 [numa] core:3 pu:2");
  EXPECT_EQ(workers_by_node(topology), (std::vector<uint32_t>{3, 3}));
  EXPECT_EQ(topology.place_of(4).cpus, (Cpus{8, 9}));
  EXPECT_EQ(topology.place_of(4).node, 1U);
  EXPECT_EQ(topology.node_of_cpu(5), 0U);
  EXPECT_EQ(topology.node_of_cpu(6), 1U);
}

TEST(Placement, UsesTheSystemsNumbersForCpusAndSparseNodes) {
  const Topology topology =
      synthetic("pack:2 [numa(indexes=0,8)] core:2 pu:2(indexes=0,4,1,5,2,6,3,7)");
  EXPECT_EQ(topology.nodes()[1].id, 8);
  EXPECT_EQ(topology.place_of(3).cpus, (Cpus{3, 7}));
  EXPECT_EQ(topology.node_of_cpu(4), 0U);
}

TEST(Placement, StaysInsideTheAffinityMask) {
  const Topology topology = synthetic("pack:4 [numa] core:2 pu:2", "1,12-15");
  EXPECT_EQ(workers_by_node(topology), (std::vector<uint32_t>{1, 0, 0, 2}));
  EXPECT_EQ(topology.place_of(0).cpus, Cpus{1});
}

Topology as_local_rank(uint32_t rank, uint32_t count, const char* allowed = "0-",
                       std::optional<uint32_t> quota = {}) {
  return synthetic("pack:2 [numa] core:4 pu:1", allowed, quota, 0, [](hwloc_topology_t) {},
                   {rank, count, rank, count});
}

TEST(Placement, UnboundRanksEachTakeCoresOfTheirOwn) {
  Cpus taken;
  for (uint32_t rank = 0; rank < 3; ++rank) {
    const Topology topology = as_local_rank(rank, 3);
    for (uint32_t worker = 0; worker < topology.default_workers(); ++worker) {
      EXPECT_TRUE(topology.place_of(worker).owns_core);
      taken.push_back(topology.place_of(worker).cpus.at(0));
    }
  }
  EXPECT_EQ(taken, (Cpus{0, 1, 2, 3, 4, 5, 6, 7}));
}

TEST(Placement, RanksThatMayShareCoresAreNotPinned) {
  for (const auto& [topology, workers] :
       {std::pair(as_local_rank(3, 4, "4-7"), 2U), std::pair(as_local_rank(11, 12), 1U),
        std::pair(as_local_rank(1, 2, "0-", 4), 2U)}) {
    EXPECT_EQ(topology.default_workers(), workers);
    EXPECT_FALSE(topology.place_of(0).owns_core);
  }
  EXPECT_EQ(as_local_rank(1, 2, "4-7").place_of(3).cpus, Cpus{7});
}

TEST(Placement, NodeOfMemoryAloneGetsNoWorkers) {
  const Topology topology = synthetic("[numa] pack:2 [numa] [numa] core:2 pu:1");
  EXPECT_EQ(workers_by_node(topology), (std::vector<uint32_t>{2, 0, 2, 0, 0}));
}

TEST(Placement, QuotaCapsTheCountAndLeavesCoresShared) {
  const Topology topology = synthetic("pack:2 [numa] core:4 pu:1", "0-", 3);
  EXPECT_EQ(workers_by_node(topology), (std::vector<uint32_t>{3, 0}));
  EXPECT_FALSE(topology.place_of(0).owns_core);
}

TEST(Placement, UnderAQuotaWorkersMayRunAnywhereInTheMask) {
  const Topology topology = synthetic("pack:2 [numa] core:4 pu:1", "1-6", 2);
  for (const uint32_t worker : {0, 1, 5}) {
    EXPECT_EQ(topology.place_of(worker).cpus, (Cpus{1, 2, 3, 4, 5, 6}));
  }
}

TEST(MemoryNode, IsPreferredOnlyInsideTheScope) {
  const auto mode = [] {
    int found = -1;
    syscall(SYS_get_mempolicy, &found, nullptr, 0UL, nullptr, 0UL);
    return found;
  };
  const int before = mode();
  if (before < 0) {
    GTEST_SKIP() << "the system refuses memory policies";
  }
  {
    const ScopedMemoryNode scope(topology().io_place(0).memory_node);
    EXPECT_EQ(mode(), MPOL_PREFERRED);
  }
  EXPECT_EQ(mode(), before);
}

TEST(Placement, ThereIsAlwaysAWorker) {
  EXPECT_EQ(synthetic("core:2 pu:1", "7").default_workers(), 1U);
  EXPECT_EQ(synthetic("core:2 pu:1", "0-", 0).default_workers(), 1U);
}

TEST(Placement, ExtraWorkersSpreadOverTheNodes) {
  const Topology topology = synthetic("pack:2 [numa] core:2 pu:1");
  EXPECT_EQ(topology.place_of(6).cpus, (Cpus{2, 3}));
}

TEST(IoPlacement, EachOfTwoNodesServesItsOwnDevices) {
  const Topology topology = synthetic("pack:2 [numa(memory=1GB indexes=0,4)] core:2 pu:1");
  EXPECT_EQ(topology.node_serving(4), 1U);
  EXPECT_EQ(topology.io_place(1).cpus, (Cpus{2, 3}));
  EXPECT_EQ(topology.io_place(1).memory_node, 1U);
  EXPECT_EQ(topology.io_place(0).cpus, (Cpus{0, 1}));
}

TEST(IoPlacement, DeviceOfNoKnownNodeGoesWhereThereAreWorkers) {
  const Topology topology = synthetic("pack:2 [numa] core:2 pu:1", "2-3");
  EXPECT_EQ(topology.node_serving(-1), 1U);
  EXPECT_EQ(topology.node_serving(9), 1U);
}

TEST(IoPlacement, OfTwoNodesOneHasNoMemoryAndOneNoCpus) {
  const Topology topology = synthetic("pack:2 [numa(memory=1GB)] core:2 pu:1", "0-1", {}, 0,
                                      [](hwloc_topology_t machine) { remove_memory(machine, 0); });
  for (const uint32_t node : {0, 1}) {
    EXPECT_EQ(topology.io_place(node).cpus, (Cpus{0, 1}));
    EXPECT_EQ(topology.io_place(node).memory_node, 1U);
  }
}

constexpr const char* eight_nodes = "pack:4 group:2 [numa(memory=1GB)] core:2 pu:1";

TEST(IoPlacement, OfEightNodesThoseThatLackSomethingUseTheirPackagesOther) {
  const Topology topology = synthetic(eight_nodes, "0-5,8-15", {}, 0,
                                      [](hwloc_topology_t machine) { remove_memory(machine, 6); });
  for (uint32_t node = 0; node < 8; ++node) {
    const int with_cpus = node == 3 ? 2 : static_cast<int>(node);
    EXPECT_EQ(topology.io_place(node).cpus, (Cpus{2 * with_cpus, 2 * with_cpus + 1}));
    EXPECT_EQ(topology.io_place(node).memory_node, node == 6 ? 7 : node);
  }
}

TEST(IoPlacement, FirmwareLatenciesDecideWhatIsNearest) {
  const auto describe_latencies = [](hwloc_topology_t machine) {
    std::vector<hwloc_obj_t> nodes(8);
    std::vector<hwloc_uint64_t> latencies(64, 30);
    for (unsigned node = 0; node < 8; ++node) {
      nodes[node] = hwloc_get_obj_by_type(machine, HWLOC_OBJ_NUMANODE, node);
      latencies[node * 9] = 10;
    }
    latencies[3 * 8 + 5] = 12;
    void* table = hwloc_distances_add_create(
        machine, "test", HWLOC_DISTANCES_KIND_FROM_USER | HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
    EXPECT_EQ(hwloc_distances_add_values(machine, table, 8, nodes.data(), latencies.data(), 0), 0);
    EXPECT_EQ(hwloc_distances_add_commit(machine, table, 0), 0);
  };
  EXPECT_EQ(synthetic(eight_nodes, "0-5,8-15", {}, 0, describe_latencies).io_place(3).cpus,
            (Cpus{10, 11}));
}

TEST(IoPlacement, PciDeviceIsOnTheNodeThatTheFirmwareNames) {
  const testing::ScratchFolder root;
  root.write("sys/bus/pci/devices/0001:c1:00.2/numa_node", "3\n");
  EXPECT_EQ(pci_numa_node({1, 0xC1, 0, 2}, root.path()), 3);
  EXPECT_EQ(pci_numa_node({0, 0xC1, 0, 2}, root.path()), -1);
}

TEST(Binding, MemoryGetsTheNodesPolicy) {
  constexpr size_t length = 1 << 20;
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const auto policy_at = [](void* address) {
    int policy = -1;
    syscall(SYS_get_mempolicy, &policy, nullptr, 0, address, MPOL_F_ADDR);
    return policy;
  };
  if (policy_at(pages) != MPOL_DEFAULT) {
    GTEST_SKIP() << "this process may not read NUMA policies, or has one already";
  }
  const uint32_t node = topology().io_place(0).memory_node;
  topology().bind_memory({static_cast<std::byte*>(pages), length}, node);
  EXPECT_NE(policy_at(pages), MPOL_DEFAULT);
  munmap(pages, length);
}

TEST(Binding, MovesOnlyTheCallingThread) {
  const auto allowed_count = [] {
    cpu_set_t set;
    sched_getaffinity(0, sizeof(set), &set);
    return CPU_COUNT(&set);
  };
  const int before = allowed_count();
  std::thread([&] {
    const int cpu = topology().place_of(topology().default_workers() - 1).cpus.at(0);
    topology().bind_thread({cpu});
    EXPECT_EQ(sched_getcpu(), cpu);
    EXPECT_EQ(allowed_count(), 1);
    topology().unbind_thread();
    EXPECT_EQ(allowed_count(), before);
  }).join();
  EXPECT_EQ(allowed_count(), before);
}

TEST(Binding, RefusalIsReportedAndSurvived) {
  const testing::CapturedLog log;
  set_log_level(LogLevel::debug);
  synthetic("core:1 pu:1(indexes=9000)", "0-", {}, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM)
      .bind_thread({9000});
  set_log_level(LogLevel::warning);
  EXPECT_CONTAINS(log.text(), "runs unbound");
}

TEST(Sharing, ThreadUsesUpItsOwnNodesPartFirst) {
  WorkRanges ranges(3);
  ranges.reset(400, std::vector<uint32_t>{1, 0, 3}, 4);
  uint64_t next = 100;
  for (uint64_t claimed = 0; claimed < 400;) {
    EXPECT_FALSE(ranges.used_up());
    const WorkRanges::Claim claim = ranges.claim(2);
    ASSERT_EQ(claim.first, next);
    claimed += claim.end - claim.first;
    next = claim.end % 400;
  }
  EXPECT_TRUE(ranges.used_up());
  EXPECT_FALSE(ranges.claim(1));
}

TEST(Sharing, AClaimGrowsToTheLeastAskedForWithinItsPart) {
  WorkRanges ranges(2);
  ranges.reset(128, std::vector<uint32_t>{1, 1}, 2);
  EXPECT_EQ(ranges.claim(0, 2).end, 8U);
  EXPECT_EQ(ranges.claim(0, 32).end, 40U);
  EXPECT_EQ(ranges.claim(0, UINT64_MAX).end, 64U);
  const WorkRanges::Claim rest = ranges.claim(0, UINT64_MAX);
  EXPECT_EQ(rest.first, 64U);
  EXPECT_EQ(rest.end, 128U);
  EXPECT_TRUE(ranges.used_up());
}

TEST(Quota, TightestAncestorBindsAndRoundsUp) {
  const testing::ScratchFolder root;
  root.write("proc/self/cgroup", "0::/pods/one\n");
  root.write("sys/fs/cgroup/pods/one/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), 3U);
  root.write("sys/fs/cgroup/pods/one/cpu.max", "5000 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), 1U);
}

TEST(Quota, MemoryLimitBoundsTheHostsMemory) {
  const testing::ScratchFolder root;
  root.write("proc/self/cgroup", "0::/pod\n");
  root.write("sys/fs/cgroup/pod/memory.max", "max\n");
  EXPECT_GT(host_memory(root.path()), 1U << 20);
  root.write("sys/fs/cgroup/memory.max", "1048576\n");
  EXPECT_EQ(host_memory(root.path()), 1U << 20);
}

TEST(Quota, ReadsTheFirstVersionFromInsideAContainer) {
  const testing::ScratchFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  EXPECT_EQ(cpu_quota(root.path()), 2U);
}

}  // namespace
}  // namespace halyard::detail
