// Tokens, values and groups, and their conversions.
#include <unistd.h>

#include "async/chain_length.hpp"
#include "halyard/async.hpp"
#include "halyard/device.hpp"
#include "support/expect.hpp"

namespace halyard::testing {
namespace {

using namespace std::chrono_literals;

Status disk_fault() { return {Code::io_error, "the disk is full"}; }
Status pass_on(const Status& outcome) { return outcome; }

TEST(Token, IsSetOnce) {
  const Token token = Token::create();
  EXPECT_FALSE(*token.query());
  EXPECT_ERROR(token.wait(1ms), Code::deadline_exceeded, "timed out");
  ASSERT_OK(token.set_available());
  EXPECT_ERROR(token.set_available(), Code::failed_precondition, "already");
  EXPECT_ERROR(token.set_error(disk_fault()), Code::failed_precondition, "already");
  EXPECT_TRUE(*token.query());
  EXPECT_OK(token.wait(0s));
}

TEST(Token, KeepsItsCause) {
  const Token token = Token::create();
  ASSERT_OK(token.set_error(disk_fault().with_context("saving")));
  EXPECT_ERROR(token.query(), Code::io_error, "saving: the disk is full");
  EXPECT_ERROR(token.wait(), Code::io_error, "saving: the disk is full");

  const Token without_cause = Token::create();
  ASSERT_OK(without_cause.set_error({}));
  EXPECT_ERROR(without_cause.wait(), Code::cancelled, "cancelled");
}

TEST(Token, EmptyHandlesGiveErrors) {
  EXPECT_ERROR(Token().wait(), Code::invalid_argument, "empty");
  EXPECT_ERROR(Token().set_available(), Code::invalid_argument, "empty");
  EXPECT_ERROR(Token().then(pass_on).wait(patience), Code::invalid_argument, "empty");
  EXPECT_ERROR(Fence(Token()).wait(patience), Code::invalid_argument, "empty");
  EXPECT_ERROR(AsyncValue<int>().set(1), Code::invalid_argument, "empty");
  EXPECT_ERROR(AsyncValue<int>().get(), Code::invalid_argument, "empty");
  EXPECT_ERROR(Group().add(Token::create()), Code::invalid_argument, "empty");
}

TEST(Token, RacingSettersAndListenersAgree) {
  for (int round = 0; round < 300; ++round) {
    const Token token = Token::create();
    std::future<bool> failed =
        std::async(std::launch::async, [&] { return token.set_error(disk_fault()).ok(); });
    const Token made_available = execute([token] { return token.set_available(); });
    const Token seen = token.then(pass_on);
    EXPECT_NE(failed.get(), made_available.wait(patience).ok());
    EXPECT_EQ(seen.wait(patience).ok(), made_available.wait(patience).ok());
  }
}

TEST(Token, MayBeDestroyedByItsWaiterWhileItIsBeingSet) {
  for (int round = 0; round < 2'000; ++round) {
    const Token token = Token::create();
    execute([&token] { return token.set_available(); });
    ASSERT_OK(token.wait(patience));
  }
}

TEST(Token, DroppedWhilePendingFailsWhatFollows) {
  Token token = Token::create();
  const Token continuation = token.then(pass_on);
  const Fence fence = token;
  const Group group = Group::create(1);
  ASSERT_OK(group.add(token));
  token = {};
  EXPECT_ERROR(continuation.wait(patience), Code::cancelled, "dropped");
  EXPECT_ERROR(fence.wait(patience), Code::cancelled, "dropped");
  EXPECT_ERROR(group.wait(patience), Code::cancelled, "dropped");
}

TEST(Token, InheritedThroughAForkGivesErrors) {
  Token pending = Token::create();
  const Token continuation = pending.then(pass_on);
  const Group group = Group::create(1);
  ASSERT_OK(execute([] {}).wait(patience));
  EXPECT_EXIT(
      {
        alarm(patience.count());
        EXPECT_ERROR(pending.wait(), Code::failed_precondition, "forked");
        EXPECT_ERROR(pending.set_available(), Code::failed_precondition, "forked");
        EXPECT_ERROR(pending.then(pass_on, Runner::inlined()).wait(), Code::failed_precondition,
                     "forked");
        EXPECT_ERROR(group.add(Token::create()), Code::failed_precondition, "forked");
        pending = {};
#ifndef __SANITIZE_THREAD__  // it cannot start threads in the child of a threaded process
        EXPECT_OK(execute([] {}).wait());
#endif
        _exit(HasFailure() ? 1 : 0);
      },
      ::testing::ExitedWithCode(0), "");
  ASSERT_OK(pending.set_available());
  EXPECT_OK(continuation.wait(patience));
}

TEST(AsyncValue, StorageComesLaterThanTheValue) {
  const auto value = AsyncValue<std::vector<int>>::create();
  EXPECT_EQ(value.storage(), nullptr);
  EXPECT_ERROR(value.set_available(), Code::failed_precondition, "no storage");
  std::vector<int>* numbers = value.allocate(2, 7).value();
  EXPECT_ERROR(value.allocate(), Code::failed_precondition, "already");
  EXPECT_FALSE(*value.query());
  numbers->push_back(8);
  ASSERT_OK(value.set_available());
  EXPECT_EQ(value.storage(), numbers);
  EXPECT_EQ(*value.get(), (std::vector{7, 7, 8}));
  EXPECT_ERROR(value.set({}), Code::failed_precondition, "already");
}

TEST(AsyncValue, StorageGoesWithTheLastHandle) {
  const auto payload = std::make_shared<int>();
  auto value = AsyncValue<std::shared_ptr<int>>::from(payload);
  Completion other = value;
  value = {};
  EXPECT_EQ(payload.use_count(), 2);
  other = {};
  EXPECT_EQ(payload.use_count(), 1);
}

TEST(AsyncValue, ThatCannotBeCopiedGoesToItsFirstReader) {
  const auto value = execute([] { return std::make_unique<int>(4); });
  EXPECT_EQ(**value.get(patience), 4);
  EXPECT_ERROR(value.get(), Code::failed_precondition, "taken");
}

TEST(AsyncValue, FromAResultOrAFuture) {
  EXPECT_EQ(*AsyncValue<int>::from(3).get(0s), 3);
  EXPECT_ERROR(AsyncValue<int>::from(disk_fault()).get(0s), Code::io_error, "full");
  EXPECT_ERROR(AsyncValue<int>::from(std::future<int>()).get(0s), Code::invalid_argument, "empty");

  std::promise<int> promise;
  const auto value = AsyncValue<int>::from(promise.get_future());
  EXPECT_FALSE(*value.query());
  promise.set_value(5);
  EXPECT_EQ(*value.get(patience), 5);

  EXPECT_OK(Token::from(std::async(std::launch::deferred, [] {})).wait(patience));
  std::future<void> broken = std::promise<void>().get_future();
  EXPECT_ERROR(Token::from(std::move(broken)).wait(0s), Code::aborted, "promise");
}

TEST(Continuation, PassesOnValuesAndErrors) {
  const auto twice = [](Result<int> number) { return *number * 2; };
  const auto source = AsyncValue<int>::create();
  const AsyncValue<int> before = source.then(twice).then(twice);
  ASSERT_OK(source.set(3));
  EXPECT_EQ(*before.get(patience), 12);
  EXPECT_EQ(*source.then(twice).get(patience), 6);
  EXPECT_ERROR(AsyncValue<int>::from(disk_fault()).then(twice).get(patience), Code::io_error,
               "full");
}

TEST(Continuation, InlineOnesRunInOrderAndMayWaitForWhatTheyRelease) {
  const Token first = Token::create();
  const Token second = Token::create();
  const Token third = Token::create();
  const Token after_second = second.then(pass_on, Runner::inlined());
  const Fence after_third = third;
  std::string order;
  first.on_done([&] { order += 'a'; });
  const Token waited = first.then(
      [&](const Status&) {
        order += 'b';
        HALYARD_TRY(second.set_available());
        HALYARD_TRY(after_second.wait(patience));
        HALYARD_TRY(third.set_available());
        return after_third.wait(patience);
      },
      Runner::inlined());
  ASSERT_OK(first.set_available());
  EXPECT_OK(waited.wait(0s));
  EXPECT_EQ(order, "ab");
}

TEST(Continuation, AWaitInAnInlineOneDoesNotRunItsSiblings) {
  const Token source = Token::create();
  const Token never = Token::create();
  int running = 0;
  int most_running = 0;
  for (int sibling = 0; sibling < 3; ++sibling) {
    source.on_done([&] {
      most_running = std::max(most_running, ++running);
      EXPECT_ERROR(never.wait(1ms), Code::deadline_exceeded, "timed out");
      --running;
    });
  }
  ASSERT_OK(source.set_available());
  EXPECT_EQ(most_running, 1);
}

TEST(Continuation, LongChainsUseNoStack) {
  for (const bool drop : {false, true}) {
    Token first = Token::create();
    Token last = first;
    for (int link = 0; link < chain_length; ++link) {
      last = last.then(pass_on, Runner::inlined());
    }
    if (!drop) {
      ASSERT_OK(first.set_available());
    }
    first = {};
    EXPECT_EQ(last.wait(0s).code(), drop ? Code::cancelled : Code::ok);
  }
}

TEST(Group, WaitsForAllMembersAndKeepsTheFirstError) {
  const Group group = Group::create(3);
  const auto value = AsyncValue<int>::create();
  const Semaphore semaphore = Semaphore::create();
  EXPECT_EQ(*group.add(Token::from(disk_fault())), 0U);
  EXPECT_FALSE(*group.query());
  EXPECT_ERROR(group.add(group), Code::invalid_argument, "own member");
  EXPECT_EQ(*group.add(value), 1U);
  EXPECT_EQ(*group.add(semaphore.at(1)), 2U);
  EXPECT_ERROR(group.add(value), Code::out_of_range, "full");
  ASSERT_OK(value.set_error({Code::aborted, "a later fault"}));
  EXPECT_FALSE(*group.query());
  ASSERT_OK(semaphore.signal(1));
  EXPECT_ERROR(group.wait(patience), Code::io_error, "the disk is full");
}

TEST(Group, OfNoMembersIsComplete) { EXPECT_TRUE(*Group::create(0).query()); }

TEST(Group, DroppedBeforeItIsFullFails) {
  Group group = Group::create(2);
  const Token member = Token::create();
  ASSERT_OK(group.add(member));
  const Fence fence = group;
  group = {};
  EXPECT_FALSE(*fence.query());
  ASSERT_OK(member.set_available());
  EXPECT_ERROR(fence.wait(patience), Code::cancelled, "1 of its 2 members");
}

TEST(Fences, CarryOutcomesBothWays) {
  EXPECT_TRUE(*Token::from(Fence()).query());
  EXPECT_TRUE(*Fence(Token::from(Status())).query());
  EXPECT_ERROR(Fence(Token::from(disk_fault())).query(), Code::io_error, "full");

  const Semaphore semaphore = Semaphore::create();
  const auto reached = AsyncValue<int>::from(semaphore.at(1), 9);
  const Fence failed = Token::from(semaphore.at(2));
  EXPECT_FALSE(*reached.query());
  ASSERT_OK(semaphore.signal(1));
  semaphore.fail(disk_fault());
  EXPECT_EQ(*reached.get(patience), 9);
  EXPECT_ERROR(failed.wait(patience), Code::io_error, "full");
}

TEST(Fences, JoinTasksToDeviceWorkWithoutUsingTheDriversThread) {
  const Device device = open_device().value();
  const Buffer buffer = device.allocate(1 << 20).value();
  const Token gate = Token::create();
  const Fence filled = Semaphore::create().at(1);
  ASSERT_OK(device.queue().fill(gate, filled, buffer, 1));
  const auto thread_name = Token::from(filled).then(
      [](const Status& outcome) {
        outcome.check();
        std::array<char, 16> name{};
        pthread_getname_np(pthread_self(), name.data(), name.size());
        return std::string(name.data());
      },
      Runner::inlined());
  EXPECT_FALSE(*filled.query());
  ASSERT_OK(gate.set_available());
  EXPECT_EQ(*thread_name.get(patience), "halyard-call");
}

}  // namespace
}  // namespace halyard::testing
