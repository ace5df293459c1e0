// Tasks, and where they run. CTest runs these with a pool of one too.
#include <cfenv>
#include <filesystem>
#include <limits>
#include <thread>

#include "async/manual_runner.hpp"
#include "halyard/async.hpp"
#include "halyard/device.hpp"
#include "support/expect.hpp"

namespace halyard::testing {
namespace {

using namespace std::chrono_literals;

// For what has no event to wait on.
template <class Condition>
bool eventually(const Condition& condition) {
  const auto give_up = Deadline(patience).time();
  while (!condition()) {
    if (Deadline::Clock::now() > give_up) {
      return false;
    }
    std::this_thread::yield();
  }
  return true;
}

// Large enough to need a worker, and waited for with a deadline so that the caller does not help.
Status fill_and_wait(const Device& device) {
  HALYARD_ASSIGN(const Buffer buffer, device.allocate(1 << 20));
  const Fence done = Semaphore::create().at(1);
  HALYARD_TRY(device.queue().fill({}, done, buffer, 1));
  return done.wait(patience);
}

TEST(Execute, GivesWhatTheFunctionReturnsOrThrows) {
  EXPECT_OK(execute([] {}).wait(patience));
  EXPECT_EQ(*execute([] { return 1; }).get(patience), 1);
  EXPECT_EQ(*execute([] { return Result<int>(2); }).get(patience), 2);
  EXPECT_EQ(*execute([] { return execute([] { return 3; }); }).get(patience), 3);
  EXPECT_OK(execute([] { return Group::create(0); }).wait(patience));
  EXPECT_ERROR(execute([] { return Status(Code::not_found, "no key"); }).wait(patience),
               Code::not_found, "no key");
  EXPECT_ERROR(execute([]() -> int { throw std::runtime_error("oops"); }).get(patience),
               Code::aborted, "oops");
}

TEST(Execute, ReleasesTheCapturesBeforeItCompletes) {
  const auto captured = std::make_shared<int>();
  ManualRunner manual;
  const auto owners =
      execute([captured] {}, manual.runner)
          .then([&](const Status&) { return captured.use_count(); }, Runner::inlined());
  manual.run_all();
  EXPECT_EQ(*owners.get(0s), 1);
}

TEST(Runner, InlineRunsAtOnceAndThePoolElsewhere) {
  const auto thread = [] { return std::this_thread::get_id(); };
  EXPECT_EQ(*execute(thread, Runner::inlined()).get(0s), thread());
  EXPECT_NE(*execute(thread).get(patience), thread());
}

TEST(Runner, IsInheritedByTasksAndContinuations) {
  ManualRunner manual;
  const auto nested = [] {
    return execute([] {}).then([](const Status&) { return Runner::current(); });
  };
  const AsyncValue<Runner> inherited = execute(nested, manual.runner);
  EXPECT_EQ(manual.run_all(), 3);
  EXPECT_EQ(*inherited.get(0s), manual.runner);
  EXPECT_EQ(*execute(nested, Runner::inlined()).get(0s), Runner::inlined());
  EXPECT_EQ(*execute(nested).get(patience), Runner::pool());
  EXPECT_EQ(Runner::current(), Runner::pool());
}

TEST(Runner, ThatLosesATaskFailsItsResult) {
  const Runner dropping = Runner::create([](Task) {});
  const Runner throwing = Runner::create([](Task) { throw std::runtime_error("shut down"); });
  for (const Runner& runner : {dropping, throwing, Runner(), Runner::create(nullptr)}) {
    EXPECT_ERROR(execute([] {}, runner).wait(0s), Code::cancelled, "dropped");
  }
}

TEST(Pool, HasTheSizeThatTheRunAskedFor) {
  const char* workers = std::getenv("HALYARD_TEST_WORKERS");
  EXPECT_EQ(Runner::pool_size(), workers ? std::stoul(workers) : open_device()->info().concurrency);
}

TEST(Pool, RunsEveryTaskOnceWhoeverPostsIt) {
  constexpr size_t posters = 4;
  constexpr size_t each = 5'000;
  std::vector<int> runs(posters * each);
  const Group group = Group::create(runs.size());
  for (size_t poster = 0; poster < posters; ++poster) {
    execute([&runs, group, poster] {
      for (size_t i = poster * each; i < (poster + 1) * each; ++i) {
        EXPECT_OK(group.add(execute([&runs, i] { ++runs[i]; })));
      }
    });
  }
  ASSERT_OK(group.wait(patience));
  EXPECT_EQ(runs, std::vector(runs.size(), 1));
}

TEST(Pool, UsesAllWorkersAtOnce) {
  const uint32_t size = Runner::pool_size();
  std::atomic<uint32_t> arrived = 0;
  const Group group = Group::create(size);
  for (uint32_t task = 0; task < size; ++task) {
    ASSERT_OK(group.add(execute([&] {
      ++arrived;
      EXPECT_TRUE(eventually([&] { return arrived == size; }));
    })));
  }
  EXPECT_OK(group.wait(2 * patience));
}

// NOLINTNEXTLINE(misc-no-recursion)
AsyncValue<uint32_t> count_by_blocking(uint32_t depth) {
  return execute([depth] { return depth ? *count_by_blocking(depth - 1).get(patience) + 1 : 0; });
}

TEST(Pool, WorkersThatBlockOnValuesAreReplacedAndTheSparesEnd) {
  const auto threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  ASSERT_OK(execute([] {}).wait(patience));
  const auto most_threads = threads() + Runner::pool_size();
  const uint32_t depth = Runner::pool_size() + 40;
  EXPECT_EQ(*count_by_blocking(depth).get(patience), depth);
  EXPECT_TRUE(eventually([&] { return threads() <= most_threads; }));
}

TEST(Pool, WorkersThatBlockOnFencesLeaveRoomForKernels) {
  const Device device = open_device().value();
  const Group group = Group::create(Runner::pool_size() * 4);
  for (uint32_t task = 0; task < Runner::pool_size() * 4; ++task) {
    ASSERT_OK(group.add(execute([device] { return fill_and_wait(device); })));
  }
  EXPECT_OK(group.wait(2 * patience));
}

TEST(Pool, AWorkerCarriesOnAfterItsWaitTimesOut) {
  const auto time_out = [] { return Token::create().wait(1ms); };
  for (int round = 0; round < 5; ++round) {
    EXPECT_ERROR(execute(time_out).wait(patience), Code::deadline_exceeded, "async value");
    EXPECT_OK(execute([] {}).wait(patience));
  }
}

Token repeat_until(const std::atomic<bool>& stop) {
  while (!stop) {
    (co_await execute([] { std::this_thread::yield(); })).check();
  }
  co_return {};
}

TEST(Pool, EndlessTasksDoNotStarveKernels) {
  const Device device = open_device().value();
  std::atomic<bool> stop = false;
  const Group group = Group::create(Runner::pool_size() * 8);
  for (uint32_t stream = 0; stream < Runner::pool_size() * 8; ++stream) {
    ASSERT_OK(group.add(repeat_until(stop)));
  }
  EXPECT_OK(fill_and_wait(device));
  stop = true;
  EXPECT_OK(group.wait(patience));
}

TEST(Pool, TasksRunInTheDefaultFloatingPointMode) {
  const auto is_default = [] {
    const volatile float smallest = std::numeric_limits<float>::min();
    return smallest / 2 > 0 && std::fegetround() == FE_TONEAREST;
  };
  ASSERT_OK(fill_and_wait(open_device().value()));
  EXPECT_TRUE(*execute(is_default).get(patience));

  // The thread that replaces this worker starts with its mode.
  const auto from_another_mode = [&] {
    std::fesetround(FE_UPWARD);
    Result<bool> result = execute(is_default).get(patience);
    std::fesetround(FE_TONEAREST);
    return result;
  };
  EXPECT_TRUE(*execute(from_another_mode).get(patience));
}

}  // namespace
}  // namespace halyard::testing
