#include "support/thread_spares.hpp"

#include <gtest/gtest.h>
#include <malloc.h>

#include <thread>

namespace halyard::detail {
namespace {

TEST(ThreadSpares, AReusedBlockHoldsTheSizeThatWasAskedFor) {
  for (size_t size = 0; size <= 2 * ThreadSpares::largest_kept; ++size) {
    void* block = ThreadSpares::take(size);
    EXPECT_GE(malloc_usable_size(block), size);
    ThreadSpares::give_back(block, size);
  }
}

TEST(ThreadSpares, AThreadKeepsNoMoreThanItsBound) {
  constexpr size_t kept = ThreadSpares::kept_of_each_size;
  if (kept == 0) {
    GTEST_SKIP() << "no block is kept under a sanitizer";
  }
  std::jthread([] {
    constexpr size_t size = 64;
    std::array<void*, 2 * kept + 1> blocks{};
    for (void*& block : blocks) {
      block = ThreadSpares::take(size);
    }
    void* const last_to_fit = blocks.at(kept - 1);
    for (void* block : blocks) {
      ThreadSpares::give_back(block, size);
    }
    void* const next = ThreadSpares::take(size);
    EXPECT_EQ(next, last_to_fit);
    ThreadSpares::give_back(next, size);
  }).join();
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
