// The choice of heaps, and the paths for memory that is unmappable, non-coherent or imported.
#include <algorithm>

#include "fixture.hpp"
#include "halyard/interop.hpp"

namespace halyard::testing {
namespace {

using Heaps = VulkanTest;
using Blocks = VulkanTest;

constexpr uint64_t mib = 1 << 20;
constexpr uint64_t gib = 1 << 30;
constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags visible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
constexpr VkMemoryPropertyFlags coherent = visible | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags cached = visible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

TEST_F(Heaps, ASmallVisibleWindowIsPassedOverForStaging) {
  pretend(
      {{.heaps = {{256 * mib}, {8 * gib}, {16 * gib}},
        .memory_types = {
            {0, 2}, {local | coherent, 0}, {local, 1}, {coherent, 2}, {coherent | cached, 2}}}});
  const Device device = open();
  const std::vector<HeapInfo>& heaps = device.info().heaps;
  ASSERT_EQ(heaps.size(), 2);
  EXPECT_TRUE(heaps[0].device_local && !heaps[0].mappable);
  EXPECT_EQ(heaps[0].capacity, 8 * gib);
  EXPECT_TRUE(!heaps[1].device_local && heaps[1].mappable && heaps[1].cached && heaps[1].coherent);

  EXPECT_THAT(words_of(upload(device, {1, 2, 3})), ElementsAre(1, 2, 3));
  EXPECT_THAT(loader_state().allocated_types, Each(::testing::AnyOf(2, 4)));
}

TEST_F(Heaps, WhollyVisibleDeviceMemoryIsMapped) {
  pretend({{.heaps = {{8 * gib}, {16 * gib}},
            .memory_types = {{local, 0}, {coherent | cached, 1}, {local | coherent, 0}}}});
  const std::vector<HeapInfo> heaps = open().info().heaps;
  ASSERT_EQ(heaps.size(), 2);
  EXPECT_TRUE(heaps[0].device_local && heaps[0].mappable && !heaps[0].cached);
  EXPECT_TRUE(heaps[1].cached);
}

TEST_F(Heaps, UnifiedMemoryIsOneHeap) {
  pretend({{.heaps = {{4 * gib}},
            .memory_types = {{local, 0}, {local | coherent, 0}, {local | coherent | cached, 0}}}});
  const std::vector<HeapInfo> heaps = open().info().heaps;
  ASSERT_EQ(heaps.size(), 1);
  EXPECT_TRUE(heaps[0].device_local && heaps[0].mappable && heaps[0].cached && heaps[0].coherent);
}

TEST_F(Heaps, TheHostPrefersCachedToCoherentMemory) {
  pretend({{.heaps = {{4 * gib}}, .memory_types = {{local | coherent, 0}, {local | cached, 0}}}});
  const std::vector<HeapInfo> heaps = open().info().heaps;
  ASSERT_EQ(heaps.size(), 2);
  EXPECT_TRUE(heaps[1].cached && !heaps[1].coherent);
}

TEST_F(Heaps, TwoTypesOfTheSameMemoryAreCountedOnce) {
  pretend({{.heaps = {{4 * gib}}, .memory_types = {{local | coherent, 0}, {local | cached, 0}}}});
  EXPECT_EQ(open().memory_statistics().limit, 4 * gib);
  pretend({{.heaps = {{4 * gib}, {2 * gib}}, .memory_types = {{local, 0}, {coherent, 1}}}});
  EXPECT_EQ(open().memory_statistics().limit, 6 * gib);
}

TEST_F(Heaps, UncachedMemoryIsReadThroughStagingOnlyIfThatIsCached) {
  const std::vector<uint32_t> words(16384, 7);
  for (const bool has_cached_type : {false, true}) {
    FakeDevice fake{.heaps = {{gib}}, .memory_types = {{local | coherent, 0}}};
    if (has_cached_type) {
      fake.memory_types.push_back({coherent | cached, 0});
    }
    pretend({fake});
    const Device device = open();
    EXPECT_EQ(words_of(upload(device, words)), words);
    EXPECT_EQ(native_submissions().empty(), !has_cached_type);
  }
}

TEST_F(Heaps, OnlyTheStorageAlignmentRestrictsEveryBinding) {
  const uint32_t alignment = 2 * open().info().limits.binding_alignment;
  pretend({{.storage_alignment = alignment, .uniform_alignment = 4 * alignment}});
  const Device device = open();
  EXPECT_EQ(device.info().limits.binding_alignment, alignment);
  const Buffer sums = upload(device, std::vector<uint32_t>(alignment / 4 + 1, 40));
  ASSERT_OK(run(device, kernel(device, "add"), {sums.range(alignment)}, {2}));
  EXPECT_EQ(words_of(sums).back(), 42);
}

TEST_F(Heaps, SpecialMemoryTypesAreNotUsed) {
  pretend({{.heaps = {{4 * gib}, {8 * gib}},
            .memory_types = {{local | VK_MEMORY_PROPERTY_PROTECTED_BIT, 1},
                             {local | coherent | VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD, 1},
                             {local | coherent, 0}}}});
  ASSERT_OK(open().allocate(64));
  EXPECT_THAT(loader_state().allocated_types, ElementsAre(2));
}

TEST_F(Blocks, ForcedStagingHidesDeviceMemoryFromTheHost) {
  const Device device = open("force_staging=1");
  const Buffer buffer = upload(device, {40});
  EXPECT_FALSE(buffer.mappable());
  ASSERT_OK(run(device, kernel(device, "add"), {buffer}, {2}));
  EXPECT_THAT(words_of(buffer), ElementsAre(42));
}

TEST_F(Blocks, ForcedNonCoherenceNeedsEachFlushAndInvalidate) {
  const Device device = open("force_non_coherent=1");
  const Kernel add = kernel(device, "add");
  const Buffer buffer = device.allocate(4, Memory::mappable).value();
  const Mapping mapping = buffer.map().value();
  uint32_t& word = mapping.as<uint32_t>()[0];

  word = 10;
  ASSERT_OK(mapping.flush());
  word = 500;  // never flushed
  ASSERT_OK(run(device, add, {buffer}, {1}));
  EXPECT_EQ(word, 500);
  ASSERT_OK(mapping.invalidate());
  EXPECT_EQ(word, 11);
}

TEST_F(Blocks, ManyBuffersShareFewAllocations) {
  const Device device = open("min_limits=1");
  std::vector<Buffer> buffers(5000);
  std::ranges::generate(buffers, [&] { return device.allocate(16).value(); });
  EXPECT_LT(loader_state().allocated_types.size(), 10);
}

TEST_F(Blocks, RunningOutOfMemoryLeavesTheDeviceUsable) {
  const Device device = open();
  change_loader([](LoaderState& state) { state.refuse_memory = true; });
  EXPECT_ERROR(device.allocate(64), Code::out_of_memory, "out of memory");
  change_loader([](LoaderState& state) { state.refuse_memory = false; });
  EXPECT_THAT(words_of(upload(device, {7})), ElementsAre(7));
}

TEST_F(Blocks, PassingTheBudgetIsOutOfMemoryBeforeTheDeviceIsAsked) {
  pretend({{.features = {{"VK_EXT_memory_budget", true}}}});
  const Device device = open();
  const auto use = [](uint64_t bytes) {
    change_loader([&](LoaderState& state) {
      state.heap_budget = 100 * mib;
      state.heap_usage = bytes;
    });
  };
  // Another program can shrink the budget to less than this process already uses.
  for (const uint64_t used : {93 * mib, 200 * mib}) {
    use(used);
    EXPECT_ERROR(device.allocate(8 * mib), Code::out_of_memory, "its budget of 104857600");
    for (const std::string& type : device.info().shared_types) {
      EXPECT_ERROR(allocate_shared(device, type, 8 * mib), Code::out_of_memory, "its budget");
    }
  }
  EXPECT_THAT(loader_state().allocated_types, IsEmpty());

  // The pool's usual block does not fit here, but one of the buffer's own size does.
  use(99 * mib);
  const Buffer sum = upload(device, {40});
  ASSERT_OK(run(device, kernel(device, "add"), {sum}, {2}));
  EXPECT_THAT(words_of(sum), ElementsAre(42));
  use(92 * mib);
  EXPECT_OK(device.allocate(7 * mib));
}

TEST_F(Blocks, PagesThatCannotBePinnedAreNotALackOfMemory) {
  alignas(65536) static std::array<std::byte, 65536> pages;
  const Device device = open();
  if (std::ranges::count(device.info().abilities, "host_import") == 0) {
    GTEST_SKIP() << "the device lacks VK_EXT_external_memory_host";
  }
  change_loader([](LoaderState& state) { state.refuse_memory = true; });
  EXPECT_ERROR(device.import_host_memory(pages), Code::unsupported, "could not pin");
  change_loader([](LoaderState& state) { state.memory_refusal = VK_ERROR_UNKNOWN; });
  EXPECT_ERROR(device.import_host_memory(pages), Code::unsupported, "could not pin");
}

TEST_F(Blocks, AKernelWritesImportedHostMemoryInPlace) {
  struct alignas(65536) Pages {
    std::array<uint32_t, 16384> words{};
  };
  const Device device = open("force_staging=1&force_non_coherent=1");
  if (std::ranges::count(device.info().abilities, "host_import") == 0) {
    GTEST_SKIP() << "the device lacks VK_EXT_external_memory_host";
  }
  const auto pages = std::make_shared<Pages>();
  const Buffer buffer =
      device.import_host_memory(std::as_writable_bytes(std::span(pages->words)), pages).value();
  pages->words[0] = 40;
  ASSERT_OK(run(device, kernel(device, "add"), {buffer}, {2}));
  EXPECT_EQ(pages->words[0], 42);
}

}  // namespace
}  // namespace halyard::testing
