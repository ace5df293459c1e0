#include "support/thread_spares.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <thread>
#include <vector>

namespace halyard::detail {
namespace {

std::vector<void*> take_blocks(size_t count, size_t size) {
  std::vector<void*> blocks(count);
  std::ranges::generate(blocks, [size] { return ThreadSpares::take(size); });
  return blocks;
}

void give_blocks_back(const std::vector<void*>& blocks, size_t size) {
  for (void* block : blocks) {
    ThreadSpares::give_back(block, size);
  }
}

TEST(ThreadSpares, BlocksOfEverySizeAreAlignedAndDoNotOverlap) {
  for (size_t size = 0; size <= ThreadSpares::largest_kept + 16; ++size) {
    const std::vector<void*> blocks = take_blocks(3, size);
    for (size_t i = 0; i < blocks.size(); ++i) {
      ASSERT_EQ(reinterpret_cast<uintptr_t>(blocks[i]) % __STDCPP_DEFAULT_NEW_ALIGNMENT__, 0U);
      std::memset(blocks[i], static_cast<int>(i), size);
    }
    for (size_t i = 0; i < blocks.size(); ++i) {
      ASSERT_EQ(std::memcmp(blocks[i], std::string(size, static_cast<char>(i)).data(), size), 0);
    }
    give_blocks_back(blocks, size);
  }
}

TEST(ThreadSpares, AThreadReusesTheBlockThatItGaveBackLast) {
  const std::vector<void*> blocks = take_blocks(1000, 64);
  const auto last = reinterpret_cast<uintptr_t>(blocks.back());
  give_blocks_back(blocks, 64);
  void* const next = ThreadSpares::take(64);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(next), last);
  ThreadSpares::give_back(next, 64);
}

TEST(ThreadSpares, BlocksThatOneThreadGivesBackServeAnother) {
  constexpr size_t size = 1900;
  constexpr size_t count = size_t{4} * ThreadSpares::kept_of_each_size;
  // This empties the depot, and leaves this thread with no spares to use first.
  const std::vector<void*> held = take_blocks(1000, size);
  const std::vector<void*> blocks = take_blocks(count, size);
  const std::set<void*> first(blocks.begin(), blocks.end());
  std::jthread([&] { give_blocks_back(blocks, size); }).join();
  const std::vector<void*> again = take_blocks(count, size);
  EXPECT_EQ(std::set<void*>(again.begin(), again.end()), first);
  give_blocks_back(again, size);
  give_blocks_back(held, size);
}

TEST(ThreadSpares, AddressSanitizerSeesOnlyTheBytesThatAreInUse) {
#ifdef HALYARD_ADDRESS_SANITIZED
  char* const block = static_cast<char*>(ThreadSpares::take(40));
  EXPECT_EQ(__asan_region_is_poisoned(block, 48), block + 40);
  ThreadSpares::give_back(block, 40);
  EXPECT_TRUE(__asan_address_is_poisoned(block));
#else
  GTEST_SKIP() << "this build has no AddressSanitizer";
#endif
}

TEST(ThreadSpares, AnObjectMayOutliveItsThreadAndItsThreadsSpares) {
  std::shared_ptr<int> survivor;
  std::jthread([&] {
    // Made before the spares, so destroyed after them.
    thread_local std::shared_ptr<std::shared_ptr<int>> late;
    survivor = make_shared_from_spares<int>(7);
    late = make_shared_from_spares<std::shared_ptr<int>>(survivor);
  }).join();
  EXPECT_EQ(*survivor, 7);
  EXPECT_EQ(survivor.use_count(), 1);
}

}  // namespace
}  // namespace halyard::detail
