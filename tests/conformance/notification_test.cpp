// Learning of a fence without waiting on it: callbacks, descriptors, and progress with no waiter.
#include <fcntl.h>
#include <poll.h>

#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

bool readable(const FenceDescriptor& descriptor, std::chrono::milliseconds timeout) {
  pollfd entry{.fd = descriptor.fd(), .events = POLLIN};
  return poll(&entry, 1, static_cast<int>(timeout.count())) == 1 && entry.revents == POLLIN;
}

constexpr std::chrono::milliseconds moment{10};

class Callbacks : public Case {
 protected:
  const Event called;
};

CASE(Callbacks, RunOnceEveryEntryIsReached, "callback-once") {
  const Fence both = Fence::join({gate, done});
  both.on_done(called.as_callback());
  ASSERT_OK(gate.signal());
  EXPECT_TRUE(stays_pending(both));
  EXPECT_EQ(called.count(), 0);
  ASSERT_OK(done.signal());
  EXPECT_OK(called.wait());
  EXPECT_NE(called.thread(), std::this_thread::get_id());
}

CASE(Callbacks, NeverRunInsideTheCallThatAddsThem, "callback-once") {
  ASSERT_OK(done.signal());
  gate.fail(planted_failure());
  for (const Fence& finished : {done, gate, Fence()}) {
    const Event event;
    finished.on_done(event.as_callback());
    EXPECT_EQ(event.wait().code(), finished.wait(patience).code());
    EXPECT_NE(event.thread(), std::this_thread::get_id());
  }
}

CASE(Callbacks, HearOfTheFirstFailureOnly, "callback-once") {
  const Event destroyed;
  Fence::join({gate, done})
      .on_done([called = called, token = destroyed.set_on_release()](const Status& status) {
        called.set(status);
      });
  done.fail(planted_failure());
  EXPECT_TRUE(is_planted(called.wait()));
  gate.fail({Code::internal, "a later cause"});
  ASSERT_OK(destroyed.wait());
  EXPECT_EQ(called.count(), 1);
}

CASE(Callbacks, CancellingPreventsAndDestroysThem, "callback-once") {
  const Event destroyed;
  {
    const Subscription subscription =
        done.on_done([called = called, token = destroyed.set_on_release()](const Status& status) {
          called.set(status);
        });
    EXPECT_TRUE(subscription.cancel());
    EXPECT_FALSE(subscription.cancel());
  }
  ASSERT_OK(destroyed.wait());
  ASSERT_OK(done.signal());
  EXPECT_EQ(called.count(), 0);
}

CASE(Callbacks, CannotBeCancelledWhileTheyRun, "callback-once") {
  const Event resume;
  const Subscription subscription = done.on_done([called = called, resume](const Status& status) {
    called.set(status);
    EXPECT_OK(resume.wait());
  });
  ASSERT_OK(done.signal());
  ASSERT_OK(called.wait());
  EXPECT_FALSE(subscription.cancel());
  resume.set();
}

CASE(Callbacks, ExactlyOneSideWinsARaceWithCancelling, "callback-once") {
  constexpr size_t rounds = 2000;
  const std::vector<Fence> fences = new_fences(rounds);
  const std::vector<Event> events(rounds);
  const Event all_destroyed;
  std::vector<Subscription> subscriptions;
  {
    const std::shared_ptr<void> token = all_destroyed.set_on_release();
    for (size_t i = 0; i < rounds; ++i) {
      subscriptions.push_back(
          fences[i].on_done([event = events[i], token](const Status& ended) { event.set(ended); }));
    }
  }
  std::vector<int> cancelled(rounds);
  const Semaphore pace = Semaphore::create();
  in_parallel(2, [&](uint32_t role) {
    for (size_t i = 0; i < rounds; ++i) {
      if (role == 0) {
        ASSERT_OK(pace.wait(i, patience));
        ASSERT_OK(fences[i].signal());
      } else {
        ASSERT_OK(pace.signal(i + 1));
        cancelled[i] = subscriptions[i].cancel() ? 1 : 0;
        subscriptions[i] = {};
      }
    }
  });
  ASSERT_OK(all_destroyed.wait());
  for (size_t i = 0; i < rounds; ++i) {
    ASSERT_EQ(cancelled[i] + events[i].count(), 1) << "round " << i;
  }
}

CASE(Callbacks, MayUseTheSemaphoreThatCalledThem, "callback-once") {
  const Semaphore semaphore = Semaphore::create();
  Fence(semaphore.at(1)).on_done([semaphore, called = called](const Status& /*status*/) {
    Fence(semaphore.at(2)).on_done(called.as_callback());
    EXPECT_OK(semaphore.signal(2));
  });
  ASSERT_OK(semaphore.signal(1));
  EXPECT_OK(called.wait());
}

CASE(Callbacks, BlockedOnesDoNotHoldUpOthers, "callback-once") {
  const std::vector<Event> started(16);
  const std::vector<Event> finished(started.size());
  for (size_t i = 0; i < started.size(); ++i) {
    done.on_done([start = started[i], finish = finished[i], gate = gate](const Status& status) {
      start.set(status);
      finish.set(gate.wait(2 * patience));
    });
  }
  ASSERT_OK(done.signal());
  for (const Event& start : started) {
    ASSERT_OK(start.wait());
  }
  ASSERT_OK(gate.signal());
  for (const Event& finish : finished) {
    EXPECT_OK(finish.wait());
  }
}

CASE(Callbacks, FormLongChainsWithoutRecursion, "callback-once") {
  const std::vector<Fence> links = new_fences(20'000);
  for (size_t i = 1; i < links.size(); ++i) {
    links[i - 1].on_done([next = links[i]](const Status& status) { next.fail(status); });
  }
  links.front().fail(planted_failure());
  EXPECT_TRUE(fails_as_planted(links.back()));
}

using Descriptors = Case;

CASE(Descriptors, TurnReadableOnceEveryEntryIsReachedAndStaySo, "descriptor-ready") {
  const FenceDescriptor descriptor = *Fence::join({gate, done}).export_descriptor();
  ASSERT_OK(gate.signal());
  EXPECT_FALSE(readable(descriptor, moment));
  ASSERT_OK(done.signal());
  EXPECT_TRUE(readable(descriptor, patience));
  EXPECT_TRUE(readable(descriptor, {}));
}

CASE(Descriptors, TurnReadableOnAFailure, "descriptor-ready") {
  const FenceDescriptor descriptor = *Fence::join({gate, done}).export_descriptor();
  done.fail(planted_failure());
  EXPECT_TRUE(readable(descriptor, patience));
}

CASE(Descriptors, AreReadableForAFenceThatHasEnded, "descriptor-ready") {
  ASSERT_OK(done.signal());
  gate.fail(planted_failure());
  for (const Fence& finished : {done, gate, Fence()}) {
    EXPECT_TRUE(readable(*finished.export_descriptor(), patience));
  }
}

CASE(Descriptors, CloseWithTheLastHandleAndAreNotWrittenAfterwards, "descriptor-ready") {
  FenceDescriptor first = *gate.export_descriptor();
  FenceDescriptor copy = first;
  const int number = first.fd();
  first = {};
  EXPECT_NE(fcntl(number, F_GETFD), -1);
  copy = {};
  EXPECT_EQ(fcntl(number, F_GETFD), -1);
  // This one is likely to get the same number.
  const FenceDescriptor unrelated = *done.export_descriptor();
  ASSERT_OK(gate.signal());
  EXPECT_FALSE(readable(unrelated, moment));
}

CASE(Descriptors, AreNotInheritedByOtherPrograms, "descriptor-ready") {
  const FenceDescriptor descriptor = *gate.export_descriptor();
  EXPECT_EQ(fcntl(descriptor.fd(), F_GETFD), FD_CLOEXEC);
}

// The work passes through the device, the core and the device again, and nobody waits in Halyard.
class NoWaiter : public DeviceCase {
 protected:
  void start() const {
    const Semaphore steps = Semaphore::create();
    trail.append({}, steps.at(1), 1).check();
    trail.append(steps.at(1), steps.at(2), 2).check();
    queue.host_call(steps.at(2), steps.at(3), [] { return Status(); }).check();
    trail.append(steps.at(3), done, 3).check();
  }

  const Trail trail{device};
};

CASE(NoWaiter, WorkFinishesForACallerInPoll, "complete-unprompted") {
  const FenceDescriptor descriptor = *done.export_descriptor();
  start();
  ASSERT_TRUE(readable(descriptor, patience));
  EXPECT_EQ(trail.number(), 123U);
}

CASE(NoWaiter, WorkFinishesForACallback, "complete-unprompted") {
  const Event called;
  done.on_done(called.as_callback());
  start();
  ASSERT_OK(called.wait());
  EXPECT_EQ(trail.number(), 123U);
}

CASE(NoWaiter, WorkFinishesForACallerThatOnlyQueries, "complete-unprompted") {
  start();
  ASSERT_TRUE(eventually([&] { return *done.query(); }));
  EXPECT_EQ(trail.number(), 123U);
}

CASE(NoWaiter, WorkGoesOnAfterItsWaiterGaveUp, "complete-unprompted") {
  const Event called;
  const Fence filled = new_fence();
  const Buffer large = *device.allocate(4 * mib);
  ASSERT_OK(queue.fill({}, filled, large, 1U));
  const Code code = filled.wait(std::chrono::microseconds(50)).code();
  EXPECT_TRUE(code == Code::ok || code == Code::deadline_exceeded);
  filled.on_done(called.as_callback());
  ASSERT_OK(called.wait());
  EXPECT_EQ(words_of(large), Words(mib, 1));
}

// On a driver's thread, this callback would wait for a completion that only it can report.
CASE(NoWaiter, ACallbackMayWaitForMoreWorkOnTheSameDevice, "complete-unprompted") {
  const Event called;
  done.on_done([called, trail = trail](const Status&) {
    const Fence again = new_fence();
    EXPECT_OK(trail.append({}, again, 4));
    called.set(again.wait(patience));
  });
  start();
  ASSERT_OK(called.wait());
  EXPECT_EQ(trail.number(), 1234U);
}

}  // namespace
}  // namespace halyard::conformance
