// How queues order operations, and pass failures on.
#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

constexpr uint64_t long_chain = 100'000;

class Ordering : public DeviceCase {
 protected:
  // Appends a decimal digit to the trail, which then spells the order of the operations.
  Status append(const Fence& wait, const Fence& signal, uint32_t digit) const {
    return trail.append(wait, signal, digit);
  }

  const Trail trail{device};
  const Buffer word = upload({0});
  const Semaphore steps = Semaphore::create();
};

CASE(Ordering, WorkIsHeldUntilTheHostSignals, "work-held") {
  ASSERT_OK(append(gate, done, 1));
  EXPECT_TRUE(stays_pending(done));
  EXPECT_EQ(trail.number(), 0U);
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(trail.number(), 1U);
}

CASE(Ordering, AWaitMayBeSubmittedBeforeItsSignal, "waits-order") {
  ASSERT_OK(append(steps.at(2), done, 3));
  ASSERT_OK(append(steps.at(1), steps.at(2), 2));
  ASSERT_OK(append({}, steps.at(1), 1));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(trail.number(), 123U);
}

CASE(Ordering, HeldWorkBlocksNothingUnrelated, "work-held") {
  const Fence unrelated = new_fence();
  ASSERT_OK(append(gate, done, 2));
  ASSERT_OK(append({}, unrelated, 1));
  ASSERT_TRUE(completes(unrelated));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(trail.number(), 12U);
}

CASE(Ordering, ASignalThatJumpsPastTheValueReleasesWork, "work-held") {
  ASSERT_OK(append(steps.at(5), done, 2));
  ASSERT_OK(append({}, steps.at(uint64_t{1} << 40), 1));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(trail.number(), 12U);
}

CASE(Ordering, ASignalBelowTheValueReleasesNothing, "work-held") {
  ASSERT_OK(append(steps.at(2), done, 2));
  ASSERT_OK(append({}, steps.at(1), 1));
  ASSERT_TRUE(completes(steps.at(1)));
  EXPECT_TRUE(stays_pending(done));
  EXPECT_EQ(trail.number(), 1U);
}

CASE(Ordering, AWaitForOneValueIgnoresTheProducerOfTheNext, "work-held") {
  ASSERT_OK(append(Fence::join({gate, done}), steps.at(2), 3));
  ASSERT_OK(append(steps.at(1), done, 2));
  ASSERT_OK(append({}, steps.at(1), 1));
  ASSERT_OK(steps.wait(1));
  ASSERT_OK(done.wait());
  EXPECT_EQ(*steps.query(), 1U);
  EXPECT_EQ(trail.number(), 12U);
}

CASE(Ordering, TheHostMayMeetAWaitWhoseProducerIsStillHeld, "work-held") {
  ASSERT_OK(queue.barrier(gate, steps.at(9)));
  ASSERT_OK(append(steps.at(1), done, 1));
  ASSERT_OK(steps.signal(1));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(trail.number(), 1U);
}

CASE(Ordering, AnOperationNeverLowersASemaphore, "work-held") {
  ASSERT_OK(queue.barrier(gate, Fence::join({Fence(steps.at(1)), done})));
  ASSERT_OK(steps.signal(5));
  ASSERT_OK(gate.signal());
  ASSERT_NE(done.wait(patience).code(), Code::deadline_exceeded);
  EXPECT_OK(steps.wait(5, std::chrono::seconds(0)));
}

CASE(Ordering, AnOperationWaitsForEveryEntryOfAWideFence, "waits-order") {
  constexpr uint32_t width = 200;
  const std::vector<Fence> produced = new_fences(width);
  const Buffer parts = upload(Words(width));
  const Buffer copy = upload(Words(width));
  ASSERT_OK(queue.copy(Fence::join(produced), done, parts, copy));
  for (uint32_t i = 0; i < width; ++i) {
    ASSERT_OK(queue.fill(i == width / 2 ? gate : Fence(), produced[i], parts.range(4 * i, 4), 1U));
  }
  EXPECT_TRUE(stays_pending(done));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(copy), Words(width, 1));
}

CASE(Ordering, AnOperationSignalsEveryEntryOfAWideFence, "work-held") {
  Fence wide;
  for (uint64_t value = 1; value <= 1000; ++value) {
    wide.insert(Semaphore::create().at(value));
  }
  ASSERT_OK(append({}, wide, 1));
  ASSERT_TRUE(completes(wide));
  for (const Timepoint& entry : wide.timepoints()) {
    ASSERT_EQ(*entry.semaphore.query(), entry.value);
  }
}

CASE(Ordering, OneSignalReleasesManyOperations, "waits-order") {
  const std::vector<Fence> copied = new_fences(300);
  const Buffer copies = upload(Words(copied.size()));
  for (size_t i = 0; i < copied.size(); ++i) {
    ASSERT_OK(queue.copy(steps.at(1), copied[i], word, copies.range(4 * i, 4)));
  }
  ASSERT_OK(queue.fill({}, steps.at(1), word, 7U));
  ASSERT_TRUE(completes(Fence::join(copied)));
  EXPECT_EQ(words_of(copies), Words(copied.size(), 7));
}

CASE(Ordering, ABarrierCarriesTheOrderAndTheWrites, "waits-order") {
  const Buffer large = device.allocate(4 * mib).value();
  ASSERT_OK(queue.fill(gate, steps.at(1), large, 9U));
  ASSERT_OK(queue.barrier(steps.at(1), steps.at(2)));
  ASSERT_OK(queue.copy(steps.at(2), done, large.range(large.size() - 4), word));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(word), Words{9});
}

CASE(Ordering, FencesAreCapturedAtSubmission, "arguments-captured") {
  Fence wait = gate;
  Fence signal = done;
  ASSERT_OK(append(wait, signal, 1));
  wait.insert(steps.at(1));
  signal.insert(steps.at(2));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(*steps.query(), 0U);
}

CASE(Ordering, WorkPassesBetweenAllTheQueues, "waits-order") {
  const auto queues = static_cast<uint32_t>(device.info().queues.size());
  const uint32_t hops = 4 * queues;
  Words initial(hops + 1);
  initial[0] = 42;
  const Buffer path = upload(initial);
  for (uint32_t hop = 0; hop < hops; ++hop) {
    ASSERT_OK(device.queue(hop % queues)
                  .copy(steps.at(hop + 1), steps.at(hop + 2), path.range(4 * hop, 4),
                        path.range(4 * hop + 4, 4)));
  }
  ASSERT_OK(steps.signal(1));
  ASSERT_TRUE(completes(steps.at(hops + 1)));
  EXPECT_EQ(words_of(path), Words(hops + 1, 42));
}

CASE(Ordering, AQueueThatTheDeviceLacksGivesErrors, "calls-checked") {
  const Queue absent = device.queue(static_cast<uint32_t>(device.info().queues.size()));
  EXPECT_ERROR(absent.barrier({}, done), Code::out_of_range, "queue");
  EXPECT_FALSE(*done.query());
}

CASE(Ordering, ADeepChainOfDispatchesRunsInOrder, "waits-order") {
  constexpr uint32_t length = 1000;
  const Trail deep(device, 3, length);
  uint32_t expected = 0;
  for (uint32_t i = 0; i < length; ++i) {
    ASSERT_OK(deep.append(steps.at(i), steps.at(i + 1), i));
    expected = expected * 3 + i;
  }
  ASSERT_OK(steps.wait(length));
  EXPECT_EQ(deep.number(), expected);
}

CASE(Ordering, AVeryLongChainSubmittedInReverseUnwinds, "work-held") {
  // Mostly barriers, since the length is what matters and a validated backend is slow.
  for (uint64_t i = long_chain; i-- > 0;) {
    ASSERT_OK(i % 20'000 == 0 ? append(steps.at(i), steps.at(i + 1), i / 20'000 + 1)
                              : queue.barrier(steps.at(i), steps.at(i + 1)));
  }
  ASSERT_OK(steps.wait(long_chain));
  EXPECT_EQ(trail.number(), 12345U);
}

CASE(Ordering, SerialsCountDeviceWorkAndAllRetire, "serials-retire") {
  const uint64_t before = device.queue_statistics().at(0).submitted;
  ASSERT_OK(idle_work({}, steps.at(1)));
  ASSERT_OK(queue.host_call(steps.at(1), steps.at(2), [] { return Status(); }));
  ASSERT_OK(idle_work(steps.at(2), done));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(device.queue_statistics().at(0).submitted, before + 2);
  EXPECT_TRUE(eventually([&] { return device.queue_statistics().at(0).retired == before + 2; }));
}

using Threads = Ordering;

CASE(Threads, SubmitAndWaitOnOneQueueAtOnce, "submit-threads") {
  in_parallel(4, [&](uint32_t index) {
    const Trail own(device, 1, 100);
    const Semaphore progress = Semaphore::create();
    for (uint64_t i = 1; i <= 100; ++i) {
      ASSERT_OK(own.append({}, progress.at(i), index + 1));
      ASSERT_OK(progress.wait(i, index % 2 == 0 ? Deadline() : Deadline(patience)));
    }
    EXPECT_EQ(own.number(), 100 * (index + 1));
  });
}

CASE(Threads, BuildOneChainBetweenThem, "submit-threads") {
  constexpr uint32_t length = 400;
  const Trail deep(device, 3, length);
  in_parallel(4, [&](uint32_t index) {
    for (uint32_t i = index; i < length; i += 4) {
      ASSERT_OK(deep.append(steps.at(i), steps.at(i + 1), i));
    }
    EXPECT_OK(steps.wait(length));
  });
  uint32_t expected = 0;
  for (uint32_t i = 0; i < length; ++i) {
    expected = expected * 3 + i;
  }
  EXPECT_EQ(deep.number(), expected);
}

CASE(Threads, OpenDevicesAndLoadKernelsAtOnce, "open-many") {
  need_second_client();
  in_parallel(3, [&](uint32_t index) {
    const Trail own(index == 0 ? device : open_tested_device());
    const Fence appended = new_fence();
    ASSERT_OK(own.append({}, appended, index + 1));
    ASSERT_TRUE(completes(appended));
    EXPECT_EQ(own.number(), index + 1);
  });
}

using Failures = Ordering;

CASE(Failures, HeldWorkOfEveryKindIsSkippedAndFails, "failure-travels") {
  const Buffer other = upload({5, 1, 1});
  const Event called;
  const std::vector<Fence> signals = new_fences(9);
  const CommandBuffer commands = *CommandRecorder(device).fill(word, 1U).finish();
  ASSERT_OK(queue.fill(gate, signals[0], word, 1U));
  ASSERT_OK(queue.update(gate, signals[1], word, noise(4)));
  ASSERT_OK(queue.copy(gate, signals[2], other.range(0, 4), word));
  ASSERT_OK(append(gate, signals[3], 1));
  ASSERT_OK(queue.execute(gate, signals[4], commands));
  ASSERT_OK(queue.barrier(gate, signals[5]));
  ASSERT_OK(queue.host_call(gate, signals[6], called.setter()));
  ASSERT_OK(queue.allocate(gate, signals[7], 64));
  ASSERT_OK(queue.free(gate, signals[8], other));
  gate.fail(planted_failure());
  for (const Fence& signal : signals) {
    EXPECT_TRUE(fails_as_planted(signal));
  }
  EXPECT_EQ(words_of(word), Words{0});
  EXPECT_EQ(trail.number(), 0U);
  EXPECT_EQ(called.count(), 0);
}

CASE(Failures, AWaitThatHasFailedAlreadyFailsTheSignalsAndNotTheCall, "failure-travels") {
  gate.fail(planted_failure());
  ASSERT_OK(append(gate, done, 1));
  EXPECT_TRUE(fails_as_planted(done));
  EXPECT_EQ(trail.number(), 0U);
}

CASE(Failures, OneFailedWaitIsEnough, "failure-travels") {
  const std::vector<Fence> signals = new_fences(3);
  ASSERT_OK(append(Fence::join({Fence(steps.at(1)), gate}), Fence::join(signals), 1));
  gate.fail(planted_failure());
  for (const Fence& signal : signals) {
    EXPECT_TRUE(fails_as_planted(signal));
  }
  ASSERT_OK(steps.signal(1));
  EXPECT_EQ(trail.number(), 0U);
}

CASE(Failures, TheFirstCauseCrossesADiamond, "failure-travels") {
  const std::vector<Fence> sides = new_fences(2);
  const Fence second_gate = new_fence();
  ASSERT_OK(queue.barrier(gate, sides[0]));
  ASSERT_OK(queue.barrier(second_gate, sides[1]));
  ASSERT_OK(append(Fence::join(sides), done, 1));
  second_gate.fail(planted_failure());
  ASSERT_TRUE(fails_as_planted(done));
  gate.fail({Code::internal, "a later cause"});
  EXPECT_ERROR(sides[0].wait(patience), Code::internal, "a later cause");
  EXPECT_TRUE(fails_as_planted(done));
}

CASE(Failures, SpareWorkThatDoesNotDependOnThem, "failure-travels") {
  const Fence shared_wait = new_fence();
  const Fence doomed = new_fence();
  ASSERT_OK(append(Fence::join({gate, shared_wait}), doomed, 1));
  ASSERT_OK(append(shared_wait, done, 2));
  gate.fail(planted_failure());
  ASSERT_TRUE(fails_as_planted(doomed));
  ASSERT_OK(shared_wait.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(trail.number(), 2U);
}

CASE(Failures, SpareWorkWhoseWaitWasReachedFirst, "failure-travels") {
  ASSERT_OK(append(Fence::join({gate, Fence(steps.at(1))}), done, 1));
  ASSERT_OK(steps.signal(1));
  steps.fail(planted_failure());
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(trail.number(), 1U);
}

CASE(Failures, ACompletionDoesNotReviveAFailedSignal, "failure-travels") {
  ASSERT_OK(append(gate, Fence::join({Fence(steps.at(1)), done}), 1));
  steps.fail(planted_failure());
  ASSERT_OK(gate.signal());
  EXPECT_TRUE(completes(done));
  EXPECT_TRUE(fails_as_planted(steps.at(1)));
}

CASE(Failures, TravelAVeryLongChain, "failure-travels") {
  Fence previous = gate;
  for (uint64_t i = 0; i < long_chain; ++i) {
    Fence next = new_fence();
    ASSERT_OK(queue.fill(previous, next, word, 1U));
    previous = std::move(next);
  }
  gate.fail(planted_failure());
  const Status status = previous.wait(patience);
  EXPECT_TRUE(is_planted(status));
  EXPECT_LT(status.message().size(), kib) << "each link added to the message";
  EXPECT_EQ(words_of(word), Words{0});
}

CASE(Failures, ARefusedOperationTouchesNoFence, "calls-checked") {
  EXPECT_CODE(queue.fill({}, done, word.range(4, 4), 1U), Code::out_of_range);
  EXPECT_FALSE(*done.query());
  ASSERT_OK(append({}, done, 1));
  EXPECT_TRUE(completes(done));
}

}  // namespace
}  // namespace halyard::conformance
