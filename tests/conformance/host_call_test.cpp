// Functions that a queue runs on the host.
#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

using HostCalls = DeviceCase;

CASE(HostCalls, RunOnceAfterTheirWaitOnACoreThread, "host-call") {
  const Event called;
  ASSERT_OK(queue.host_call(gate, done, called.setter()));
  EXPECT_TRUE(stays_pending(done));
  EXPECT_EQ(called.count(), 0);
  ASSERT_OK(gate.signal());
  ASSERT_OK(done.wait());
  EXPECT_EQ(called.count(), 1);
  EXPECT_NE(called.thread(), std::this_thread::get_id());
}

CASE(HostCalls, NeverBlockTheSubmitterAndSignalOnlyOnReturn, "host-call") {
  const Event resume;
  ASSERT_OK(queue.host_call({}, done, resume.waiter()));
  EXPECT_TRUE(stays_pending(done));
  resume.set();
  EXPECT_TRUE(completes(done));
}

KERNEL_CASE(HostCalls, SeeEarlierDeviceWritesAndFeedLaterWork, "host-call") {
  const Kernel affine = kernel("affine");
  const Buffer word = upload({0});
  const Semaphore steps = Semaphore::create();
  ASSERT_OK(queue.dispatch(gate, steps.at(1), affine, {1}, {word}, {10, 1}));
  ASSERT_OK(queue.host_call(steps.at(1), steps.at(2), [word] {
    const Words appended{words_of(word)[0] * 10 + 2};
    return word.write(std::as_bytes(std::span(appended)));
  }));
  ASSERT_OK(queue.dispatch(steps.at(2), done, affine, {1}, {word}, {10, 3}));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(word), Words{123});
}

CASE(HostCalls, AnErrorFailsTheSignalsAndSkipsDependents, "host-call") {
  const Buffer word = upload({0});
  const Fence called = new_fence();
  ASSERT_OK(queue.host_call({}, called, [] { return planted_failure().with_context("testing"); }));
  ASSERT_OK(queue.fill(called, done, word, 1U));
  EXPECT_TRUE(fails_as_planted(done));
  EXPECT_ERROR(done.wait(patience), planted_failure().code(), "testing: ");
  EXPECT_EQ(words_of(word), Words{0});
}

CASE(HostCalls, AnExceptionFailsTheSignals, "host-call") {
  const Fence second = new_fence();
  ASSERT_OK(queue.host_call({}, done, []() -> Status { throw std::runtime_error("out of tea"); }));
  ASSERT_OK(queue.host_call({}, second, []() -> Status { throw 42; }));
  EXPECT_ERROR(done.wait(patience), Code::aborted, "out of tea");
  EXPECT_CODE(second.wait(patience), Code::aborted);
}

CASE(HostCalls, AThrownStatusKeepsItsCode, "host-call") {
  ASSERT_OK(queue.host_call({}, done, []() -> Status { throw Exception(planted_failure()); }));
  EXPECT_TRUE(fails_as_planted(done));
}

CASE(HostCalls, AnEmptyFunctionIsRefused, "calls-checked") {
  EXPECT_CODE(queue.host_call({}, done, {}), Code::invalid_argument);
}

CASE(HostCalls, AreDestroyedBeforeTheirSignalsChange, "host-call") {
  for (const bool skipped : {false, true}) {
    const Fence wait = new_fence();
    const Fence signal = new_fence();
    const Event destroyed;
    // The destructor uses Halyard, which also shows that it runs under no lock.
    std::shared_ptr<void> witness(nullptr, [destroyed, signal](void* /*nothing*/) {
      destroyed.set(signal.wait(std::chrono::milliseconds(1)));
    });
    ASSERT_OK(queue.host_call(wait, signal, [witness = std::move(witness)] { return Status(); }));
    if (skipped) {
      wait.fail(planted_failure());
    } else {
      ASSERT_OK(wait.signal());
    }
    EXPECT_CODE(destroyed.wait(), Code::deadline_exceeded) << "skipped: " << skipped;
    EXPECT_EQ(signal.wait(patience).ok(), !skipped);
  }
}

CASE(HostCalls, BlockedOnesHoldUpNeitherEachOtherNorTheDevice, "host-call") {
  const std::vector<Event> started(24);
  const Event resume;
  Fence all_returned;
  for (const Event& start : started) {
    const Fence returned = new_fence();
    all_returned.extend(returned);
    // They block outside Halyard, so the core gets no notice of it.
    ASSERT_OK(queue.host_call({}, returned, [start, resume] {
      start.set();
      return resume.wait();
    }));
  }
  for (const Event& start : started) {
    ASSERT_OK(start.wait());
  }
  ASSERT_OK(idle_work({}, done));
  EXPECT_TRUE(completes(done));
  resume.set();
  EXPECT_TRUE(completes(all_returned));
}

CASE(HostCalls, MaySubmitWorkAndWaitForIt, "host-call") {
  const Trail trail(device);
  ASSERT_OK(queue.host_call({}, done, [queue = queue, trail] {
    const Semaphore inner = Semaphore::create();
    HALYARD_TRY(trail.append({}, inner.at(1), 7));
    HALYARD_TRY(queue.host_call(inner.at(1), inner.at(2), [] { return Status(); }));
    return inner.wait(2);
  }));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(trail.number(), 7U);
}

CASE(HostCalls, MayCloseTheirOwnDevice, "host-call") {
  ASSERT_OK(queue.host_call({}, done, [device = device] { return device.close(Deadline()); }));
  EXPECT_TRUE(completes(done));
  EXPECT_CODE(queue.barrier({}, gate), Code::failed_precondition);
}

CASE(HostCalls, MayDropTheLastHandleToTheirDevice, "host-call") {
  const Fence never_started = new_fence();
  ASSERT_OK(queue.barrier(new_fence(), never_started));
  ASSERT_OK(queue.host_call(gate, done, [last = device]() mutable {
    last = {};
    return Status();
  }));
  queue = {};
  device = {};
  ASSERT_OK(gate.signal());
  EXPECT_TRUE(completes(done));
  EXPECT_CODE(never_started.wait(patience), Code::cancelled);
}

CASE(HostCalls, MayHoldTheLastHandleUntilTheyAreDestroyed, "host-call") {
  queue = {};
  device = {};
  for (const bool skipped : {false, true}) {
    const Fence wait = new_fence();
    const Fence signal = new_fence();
    const Fence never_started = new_fence();
    {
      const Device last = open_tested_device();
      ASSERT_OK(last.queue().barrier(gate, never_started));
      ASSERT_OK(last.queue().host_call(wait, signal, [last] { return Status(); }));
    }
    if (skipped) {
      wait.fail(planted_failure());
      EXPECT_TRUE(fails_as_planted(signal));
    } else {
      ASSERT_OK(wait.signal());
      EXPECT_TRUE(completes(signal));
    }
    EXPECT_CODE(never_started.wait(patience), Code::cancelled);
  }
}

}  // namespace
}  // namespace halyard::conformance
