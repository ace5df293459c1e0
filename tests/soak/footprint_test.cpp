// How the soak tells a leak from a cache that is still filling.
#include "soak/footprint.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace halyard::soak {
namespace {

struct Verdict {
  bool steady;
  size_t periods;

  bool operator==(const Verdict&) const = default;
};

// `part` grows by the next of these amounts in each period.
Verdict judge(int64_t Footprint::* part, const std::vector<int64_t>& growth) {
  const Footprint warm{.resident = 100 << 20, .heap = 10 << 20, .descriptors = 5, .threads = 3};
  Footprint footprint = warm;
  size_t periods = 0;
  const bool steady = stays_steady(warm, [&] {
    footprint.*part += growth.at(periods++);
    return footprint;
  });
  return {steady, periods};
}

TEST(Footprints, SlightGrowthNeedsOnePeriod) {
  EXPECT_EQ(judge(&Footprint::heap, {2 << 20}), (Verdict{true, 1}));
  EXPECT_EQ(judge(&Footprint::resident, {16 << 20}), (Verdict{true, 1}));
}

TEST(Footprints, GrowthThatLevelsOffIsWarmUp) {
  EXPECT_EQ(judge(&Footprint::heap, {2800 << 10, 800 << 10}), (Verdict{true, 2}));
  EXPECT_EQ(judge(&Footprint::heap, {9 << 20, 3 << 20, 1 << 20}), (Verdict{true, 3}));
  EXPECT_EQ(judge(&Footprint::resident, {40 << 20, 0}), (Verdict{true, 2}));
}

TEST(Footprints, GrowthInEveryPeriodIsALeak) {
  EXPECT_EQ(judge(&Footprint::heap, {2100 << 10, 1900 << 10, 1800 << 10}), (Verdict{false, 3}));
  EXPECT_EQ(judge(&Footprint::resident, {17 << 20, 15 << 20, 15 << 20}), (Verdict{false, 3}));
}

TEST(Footprints, DescriptorsAndThreadsGetNoSecondChance) {
  EXPECT_EQ(judge(&Footprint::descriptors, {1}), (Verdict{false, 1}));
  EXPECT_EQ(judge(&Footprint::threads, {1}), (Verdict{false, 1}));
}

TEST(Footprints, TheHeapCountsWhatIsAllocated) {
  const int64_t before = Footprint::now().heap;
  const std::vector<std::vector<char>> blocks(3000, std::vector<char>(1024));
  EXPECT_GE(Footprint::now().heap - before, 2900 << 10);
}

}  // namespace
}  // namespace halyard::soak
