// Tokens and values as coroutines, and what they can await.
#include "async/chain_length.hpp"
#include "async/manual_runner.hpp"
#include "halyard/async.hpp"
#include "halyard/io.hpp"
#include "support/expect.hpp"

namespace halyard::testing {
namespace {

using namespace std::chrono_literals;

AsyncValue<int> add(AsyncValue<int> left, AsyncValue<int> right) {
  const Result<int> first = co_await left;
  if (!first.ok()) {
    co_return first.status();
  }
  co_return *first + *co_await right;
}

template <class Awaitable>
Token await(Awaitable awaitable) {
  co_return co_await std::move(awaitable);
}

TEST(Coroutine, RunsAtOnceAsFarAsItCan) {
  EXPECT_EQ(*add(AsyncValue<int>::from(1), AsyncValue<int>::from(2)).get(0s), 3);

  const auto later = AsyncValue<int>::create();
  const AsyncValue<int> sum = add(AsyncValue<int>::from(1), later);
  EXPECT_FALSE(*sum.query());
  ASSERT_OK(later.set(4));
  EXPECT_EQ(*sum.get(patience), 5);
}

TEST(Coroutine, ReturnedAndThrownErrorsKeepTheirCause) {
  const auto good = AsyncValue<int>::from(1);
  const auto bad = AsyncValue<int>::from(Status(Code::not_found, "no such row"));
  EXPECT_ERROR(add(bad, good).get(0s), Code::not_found, "no such row");
  EXPECT_ERROR(add(good, bad).get(0s), Code::not_found, "no such row");
  EXPECT_ERROR(add({}, good).get(0s), Code::invalid_argument, "empty");
}

TEST(Coroutine, AwaitsGroupsFencesTimepointsAndIo) {
  const Semaphore semaphore = Semaphore::create();
  const Group group = Group::create(1);
  const Token on_group = await(group);
  const Token on_timepoint = await(semaphore.at(1));
  const Token on_fence = await(Fence(semaphore.at(2)));
  for (const Token& token : {on_group, on_timepoint, on_fence}) {
    EXPECT_FALSE(*token.query());
  }
  ASSERT_OK(group.add(on_timepoint));
  ASSERT_OK(semaphore.signal(1));
  semaphore.fail({Code::device_lost, "it fell off the bus"});
  EXPECT_OK(on_group.wait(patience));
  EXPECT_ERROR(on_fence.wait(patience), Code::device_lost, "fell off");
  EXPECT_OK(await(Proactor::of_this_thread().timer(1ms)).wait(patience));
}

TEST(Coroutine, ResumesOnItsRunnerAndKeepsItsCaptures) {
  ManualRunner manual;
  const Token gate = Token::create();
  const AsyncValue<int> result = execute(
      [&, number = std::make_unique<int>(6)]() -> AsyncValue<int> {
        (co_await gate).check();
        EXPECT_EQ(Runner::current(), manual.runner);
        co_return *number;
      },
      manual.runner);
  EXPECT_EQ(manual.run_all(), 1);
  ASSERT_OK(gate.set_available());
  EXPECT_FALSE(*result.query());
  EXPECT_EQ(manual.run_all(), 1);
  EXPECT_EQ(*result.get(0s), 6);
}

Token hold_until(Token gate, std::shared_ptr<int> /*held*/) { co_return co_await gate; }

TEST(Coroutine, ThatItsRunnerDropsIsDestroyedAndFails) {
  ManualRunner manual;
  const Token gate = Token::create();
  const auto held = std::make_shared<int>();
  const Token done = execute([&] { return hold_until(gate, held); }, manual.runner);
  manual.run_all();
  ASSERT_OK(gate.set_available());
  EXPECT_EQ(held.use_count(), 2);
  manual.tasks.clear();
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_ERROR(done.wait(0s), Code::cancelled, "dropped");
}

TEST(Coroutine, AwaitingATokenThatNobodyCanSetFails) {
  EXPECT_ERROR(await(Token::create()).wait(patience), Code::cancelled, "dropped");
}

TEST(Coroutine, LongChainsUseNoStack) {
  for (const Runner& runner : {Runner::inlined(), Runner::pool()}) {
    const Token first = Token::create();
    const auto build = [&] {
      Token last = first;
      for (int link = 0; link < chain_length; ++link) {
        last = await(last);
      }
      EXPECT_OK(first.set_available());
      return last;
    };
    EXPECT_OK(execute(build, runner).wait(patience));
  }
}

}  // namespace
}  // namespace halyard::testing
