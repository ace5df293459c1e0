// What the driver does with submissions: accepting, ordering and completing them, on every queue.
#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

class Submissions : public DeviceCase {
 protected:
  static constexpr uint64_t slow_size = 4 * mib;
  static constexpr uint64_t tail_size = 4 * kib;

  // A copy that takes long enough for work that does not wait for it to get ahead.
  struct SlowCopy {
    Range tail() const { return target.range(slow_size - tail_size); }

    Buffer source;
    Buffer target;
  };

  SlowCopy prepare_slow_copy(uint32_t value, Memory memory = Memory::device) const {
    return {upload(Words(slow_size / 4, value)),
            upload_words(device, Words(slow_size / 4), memory)};
  }

  Buffer make_tail() const { return upload(Words(tail_size / 4)); }

  Check all_serials_retire() const {
    const auto unretired = [&] {
      uint64_t count = 0;
      for (const QueueStatistics& each : device.queue_statistics()) {
        count += each.submitted - each.retired;
      }
      return count;
    };
    return eventually([&] { return unretired() == 0; })
               ? Check(true)
               : mismatch("every submission is completed",
                          std::to_string(unretired()) + " are not");
  }

  // A driver that breaks the contract loses its device, perhaps just after the work has signalled.
  Check still_works() const {
    const Buffer buffer = device.allocate(tail_size).value();
    const Check ran = succeeds(run(CommandRecorder(device).fill(buffer, 1U)));
    return ran ? all_serials_retire() : ran;
  }
};

using Completions = Submissions;

CASE(Completions, ComeOnceForEachSubmission, "complete-once") {
  const Buffer buffer = make_tail();
  for (uint32_t round = 0; round < 20; ++round) {
    const Fence filled = new_fence();
    ASSERT_OK(queue.fill({}, filled, buffer, round));
    ASSERT_TRUE(completes(filled));
  }
  EXPECT_TRUE(still_works());
}

CASE(Completions, ComeForSubmissionsWithNoCommands, "complete-once") {
  const SlowCopy slow = prepare_slow_copy(5);
  const Buffer tail = make_tail();
  const Semaphore steps = Semaphore::create();
  ASSERT_OK(queue.copy(gate, steps.at(1), slow.source, slow.target));
  ASSERT_OK(queue.barrier(steps.at(1), steps.at(2)));
  ASSERT_OK(queue.execute(steps.at(2), steps.at(3), *CommandRecorder(device).barrier().finish()));
  ASSERT_OK(queue.execute(steps.at(3), steps.at(4), *CommandRecorder(device).finish()));
  ASSERT_OK(queue.copy(steps.at(4), done, slow.tail(), tail));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(tail), Words(tail_size / 4, 5));
  EXPECT_TRUE(still_works());
}

CASE(Completions, NameTheirOwnQueueAndSerial, "complete-accepted") {
  const Buffer source = upload(Words(tail_size / 4, 3));
  // Each queue gets another count, so that their serials are out of step.
  uint32_t count = 3;
  for (const Queue& each : all_queues()) {
    for (uint32_t i = 0; i < count; ++i) {
      const Buffer target = upload_words(device, Words(tail_size / 4), Memory::mappable);
      const Fence copied = new_fence();
      ASSERT_OK(each.copy({}, copied, source, target));
      ASSERT_TRUE(completes(copied));
      ASSERT_EQ(words_of(target), Words(tail_size / 4, 3));
    }
    count = count % 5 + 2;
  }
  EXPECT_TRUE(still_works());
}

// Mappable memory is read with no further submission, which an in-order queue would put last.
CASE(Completions, ComeAfterTheLastByteOfATransfer, "complete-after") {
  for (uint32_t value = 1; value <= 3; ++value) {
    const SlowCopy slow = prepare_slow_copy(value, Memory::mappable);
    const Fence copied = new_fence();
    ASSERT_OK(queue.copy({}, copied, slow.source, slow.target));
    ASSERT_TRUE(completes(copied));
    ASSERT_EQ(slow.target.map(MapAccess::read, slow_size - 4)->as<uint32_t>()[0], value);
  }
}

KERNEL_CASE(Completions, ComeAfterTheLastWorkgroup, "complete-after") {
  const Kernel count = kernel("count");
  const Buffer total = upload_words(device, {0}, Memory::mappable);
  for (uint32_t round = 1; round <= 3; ++round) {
    const Fence counted = new_fence();
    ASSERT_OK(queue.dispatch({}, counted, count, {60'000}, {total}));
    ASSERT_OK(counted.wait());
    ASSERT_EQ(words_of(total), Words{round * 60'000});
  }
}

CASE(Completions, ComeAfterEveryCommandAndNotJustTheLast, "complete-after") {
  const SlowCopy slow = prepare_slow_copy(9, Memory::mappable);
  ASSERT_OK(run(CommandRecorder(device).copy(slow.source, slow.target).fill(make_tail(), 1U)));
  EXPECT_EQ(slow.target.map(MapAccess::read, slow_size - 4)->as<uint32_t>()[0], 9U);
}

CASE(Completions, MakeWritesVisibleToWorkThatOnlyTheHostOrdered, "complete-after") {
  const Buffer first = make_tail();
  const Buffer second = make_tail();
  uint32_t value = 0;
  for (const Queue& reader : all_queues()) {
    const Fence copied = new_fence();
    ASSERT_OK(run(CommandRecorder(device).fill(first, ++value)));
    ASSERT_OK(reader.copy({}, copied, first, second));
    ASSERT_TRUE(completes(copied));
    EXPECT_EQ(words_of(second), Words(tail_size / 4, value));
  }
}

CASE(Completions, ComeAgainAfterTheDeviceWasIdle, "complete-unprompted") {
  const Buffer buffer = make_tail();
  for (uint32_t round = 0; round < 3; ++round) {
    const Event called;
    const Fence filled = new_fence();
    filled.on_done(called.as_callback());
    ASSERT_TRUE(stays_pending(filled));
    ASSERT_OK(queue.fill({}, filled, buffer, round));
    ASSERT_OK(called.wait());
  }
}

class Floods : public Submissions {
 protected:
  static constexpr uint32_t length = 500;

  const Kernel count = kernel("count");
  const Buffer total = upload({0});
  const std::vector<Fence> ran = new_fences(length);
};

KERNEL_CASE(Floods, OfUnrelatedWorkRunEachPieceOnce, "busy-in-flight") {
  const uint64_t stride = binding_stride(4);
  const Buffer totals = upload(Words(length * stride / 4));
  Words expected(length * stride / 4);
  for (uint32_t i = 0; i < length; ++i) {
    ASSERT_OK(queue.dispatch(gate, ran[i], count, {1}, {totals.range(i * stride, 4)}));
    expected[i * stride / 4] = 1;
  }
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(Fence::join(ran)));
  EXPECT_EQ(words_of(totals), expected);
  EXPECT_TRUE(still_works());
}

KERNEL_CASE(Floods, BehindSlowWorkAreAllKept, "busy-in-flight") {
  for (uint32_t i = 0; i < 100; ++i) {
    ASSERT_OK(queue.dispatch(i == 0 ? Fence() : ran[i - 1], ran[i], count, {i == 0 ? 60'000U : 1U},
                             {total}));
  }
  ASSERT_TRUE(completes(ran[99]));
  EXPECT_EQ(words_of(total), Words{60'099});
}

KERNEL_CASE(Floods, ReleasedAsOneChainRunEachLinkOnce, "accept-count") {
  for (uint32_t i = 0; i < length; ++i) {
    ASSERT_OK(queue.dispatch(i == 0 ? gate : ran[i - 1], ran[i], count, {1}, {total}));
  }
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(ran.back()));
  EXPECT_EQ(words_of(total), Words{length});
  EXPECT_TRUE(still_works());
}

using TransferFloods = Submissions;

// Each piece has several commands, so the ring fills in the middle of one.
CASE(TransferFloods, BehindSlowWorkRunEachPieceOnce, "busy-in-flight") {
  const SlowCopy slow = prepare_slow_copy(1);
  const std::vector<Fence> ran = new_fences(300);
  std::vector<Trail> trails;
  ASSERT_OK(queue.copy(gate, done, slow.source, slow.target));
  for (uint32_t i = 0; i < ran.size(); ++i) {
    CommandRecorder recorder(device);
    const Trail& trail = trails.emplace_back(device, 10, 4, Trail::Means::copies);
    for (uint32_t digit = 1; digit <= 1 + i % 3; ++digit) {
      trail.record(recorder, digit).barrier();
    }
    ASSERT_OK(queue.execute(gate, ran[i], *recorder.finish()));
  }
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(Fence::join({done, Fence::join(ran)})));
  for (uint32_t i = 0; i < ran.size(); ++i) {
    ASSERT_EQ(trails[i].number(), (Words{1, 12, 123}[i % 3])) << "piece " << i;
  }
  EXPECT_TRUE(still_works());
}

CASE(TransferFloods, ReleasedAsOneChainRunEachLinkOnce, "accept-count") {
  const Trail trail(device, 3, 500, Trail::Means::copies);
  const Semaphore steps = Semaphore::create();
  uint32_t expected = 0;
  for (uint32_t i = 1; i <= 500; ++i) {
    ASSERT_OK(trail.append(steps.at(i), steps.at(i + 1), i));
    expected = expected * 3 + i;
  }
  ASSERT_OK(steps.signal(1));
  ASSERT_TRUE(completes(steps.at(501)));
  EXPECT_EQ(trail.number(), expected);
  EXPECT_TRUE(still_works());
}

// Several are likely to end between two looks at the hardware, and the last has nothing behind it.
CASE(TransferFloods, InBurstsAreEachCompletedAfterTheirOwnWork, "complete-after") {
  const SlowCopy slow = prepare_slow_copy(0, Memory::mappable);
  const Buffer scratch = *device.allocate(40 * tail_size);
  for (uint32_t burst = 1; burst <= 40; burst += 3) {
    const Fence start = new_fence();
    const std::vector<Fence> ran = new_fences(burst + 1);
    ASSERT_OK(run(CommandRecorder(device).fill(slow.source.range(slow_size - tail_size), burst)));
    for (uint32_t i = 0; i < burst; ++i) {
      ASSERT_OK(queue.fill(start, ran[i], scratch.range(i * tail_size, tail_size), i));
    }
    ASSERT_OK(queue.copy(start, ran.back(), slow.source, slow.target));
    ASSERT_OK(start.signal());
    ASSERT_TRUE(completes(ran.back()));
    ASSERT_EQ(slow.target.map(MapAccess::read, slow_size - 4)->as<uint32_t>()[0], burst);
    ASSERT_TRUE(completes(Fence::join(ran)));
  }
}

class Waits : public Submissions {
 protected:
  // Slow work, whose last command puts the value in the cell.
  CommandBuffer slowly_set(const Range& target, uint32_t value, const SlowCopy& slow,
                           uint32_t copies) const {
    CommandRecorder recorder(device);
    for (uint32_t i = 0; i < copies; ++i) {
      recorder.copy(slow.source, slow.target).barrier();
    }
    return *recorder.copy(upload(Words(cell / 4, value)), target).finish();
  }

  // A device may have dozens of queues that are all alike.
  std::vector<uint32_t> some_queues() const {
    const auto count = static_cast<uint32_t>(device.info().queues.size());
    std::vector<uint32_t> indices;
    for (uint32_t i = 0; i < count; ++i) {
      if (i < 2 || i + 2 >= count) {
        indices.push_back(i);
      }
    }
    return indices;
  }

  // Takes each queue's serial past each power of two, with waits for slow work on both sides of it.
  void expect_waits_to_hold_around(List<uint32_t> powers) const {
    const SlowCopy slow = prepare_slow_copy(0);
    const Buffer produced = upload(Words(cell / 4));
    const Buffer seen = upload(Words(cell / 4));
    const std::vector<uint32_t> indices = some_queues();
    uint32_t value = 0;
    for (size_t i = 0; i < indices.size(); ++i) {
      const Queue producer = device.queue(indices[i]);
      const auto serial = [&] { return device.queue_statistics()[indices[i]].submitted; };
      for (const uint32_t power : powers) {
        const Semaphore steps = Semaphore::create();
        uint64_t step = 0;
        for (uint64_t next = serial(); next + 4 < uint64_t{1} << power; ++next, ++step) {
          ASSERT_OK(producer.copy(steps.at(step), steps.at(step + 1), produced, seen));
          ASSERT_TRUE(step % 500 != 0 || completes(steps.at(step)));
        }
        ASSERT_TRUE(completes(steps.at(step)));
        for (uint32_t round = 0; round < 8; ++round, step += 3) {
          const size_t other = i + 1 + round % std::max<size_t>(indices.size() - 1, 1);
          ASSERT_OK(producer.execute(steps.at(step + 1), steps.at(step + 2),
                                     slowly_set(produced, ++value, slow, 3)));
          ASSERT_OK(device.queue(indices[other % indices.size()])
                        .copy(steps.at(step + 2), steps.at(step + 3), produced, seen));
          ASSERT_OK(steps.signal(step + 1));
          ASSERT_TRUE(completes(steps.at(step + 3)));
          ASSERT_EQ(words_of(seen), Words(cell / 4, value))
              << "near serial " << serial() << " of queue " << indices[i];
        }
      }
    }
  }

  const uint64_t cell = binding_stride(64);
};

CASE(Waits, HoldAsSerialsPassEightBits, "waits-order") { expect_waits_to_hold_around({8}); }

using StressWaits = Waits;

CASE(StressWaits, HoldAsSerialsPassSeventeenBits, "counts-unbounded") {
  expect_waits_to_hold_around({10, 12, 15, 16, 17});
}

// The core leaves out a wait that has ended, so every producer is slow, and each in turn is
// slowest.
CASE(Waits, ForSeveralSlowProducersAllCount, "waits-order") {
  const std::vector<uint32_t> indices = some_queues();
  std::vector<SlowCopy> lanes(std::max<size_t>(indices.size(), 3));
  // Each copy should outlast a time slice, or a simulator ends it before the consumer is submitted.
  constexpr uint64_t length = 24 * mib;
  need_memory(length, 8 * length);
  const Buffer source = *device.upload(Bytes(length));
  for (SlowCopy& lane : lanes) {
    lane = {source, *device.allocate(length)};
  }
  const Words zeros(lanes.size() * cell / 4);
  for (const uint32_t consumer : indices) {
    for (size_t slowest = 0; slowest < lanes.size(); ++slowest) {
      const Buffer produced = upload(zeros);
      const Buffer seen = upload(zeros);
      const std::vector<Fence> ran = new_fences(lanes.size());
      const Semaphore steps = Semaphore::create();
      for (size_t i = 0; i < lanes.size(); ++i) {
        // Slow work on the consumer's own queue might hold it back by chance.
        const uint32_t others = indices[i % indices.size()] == consumer ? 0 : 1;
        const CommandBuffer commands =
            slowly_set(produced.range(i * cell, cell), 1, lanes[i], i == slowest ? 5 : others);
        ASSERT_OK(device.queue(indices[i % indices.size()]).execute(steps.at(1), ran[i], commands));
      }
      ASSERT_OK(device.queue(consumer).copy(Fence::join(ran), steps.at(2), produced, seen));
      ASSERT_OK(steps.signal(1));
      ASSERT_TRUE(completes(steps.at(2)));
      ASSERT_EQ(words_of(seen), Words(zeros.size(), 1))
          << "on queue " << consumer << ", when producer " << slowest << " is slowest";
    }
  }
}

// A driver may have a short cut for a lone fill or update, or for a submission with no commands.
CASE(Waits, HoldEveryKindOfTransferAndPassThroughEmptyWork, "waits-order") {
  const SlowCopy slow = prepare_slow_copy(0);
  const Words twos(cell / 4, 2);
  const std::vector<uint32_t> indices = some_queues();
  for (size_t i = 0; i < indices.size(); ++i) {
    const auto after = [&](size_t hops) {
      return device.queue(indices[(i + hops) % indices.size()]);
    };
    for (uint32_t kind = 0; kind < 3; ++kind) {
      const Buffer target = upload(Words(cell / 4));
      const Buffer source = upload(twos);
      const Semaphore steps = Semaphore::create();
      ASSERT_OK(after(0).execute(steps.at(1), steps.at(2), slowly_set(target, 1, slow, 3)));
      if (kind == 0) {
        ASSERT_OK(after(1).fill(steps.at(2), steps.at(4), target, 2U));
      } else if (kind == 1) {
        ASSERT_OK(
            after(1).update(steps.at(2), steps.at(4), target, std::as_bytes(std::span(twos))));
      } else {
        ASSERT_OK(after(1).barrier(steps.at(2), steps.at(3)));
        ASSERT_OK(after(2).copy(steps.at(3), steps.at(4), source, target));
      }
      ASSERT_OK(steps.signal(1));
      ASSERT_TRUE(completes(steps.at(4)));
      ASSERT_TRUE(all_serials_retire());
      ASSERT_EQ(words_of(target), twos) << "behind slow work on queue " << indices[i];
    }
  }
}

CASE(Waits, HoldQuickWorkBehindSlowWorkBetweenEveryTwoQueues, "waits-order") {
  const SlowCopy slow = prepare_slow_copy(0);
  const Buffer tail = make_tail();
  std::vector<Queue> queues;
  for (const uint32_t index : some_queues()) {
    queues.push_back(device.queue(index));
  }
  uint32_t value = 0;
  for (const Queue& producer : queues) {
    for (const Queue& consumer : queues) {
      const Semaphore steps = Semaphore::create();
      ASSERT_OK(
          run(CommandRecorder(device).fill(slow.source.range(slow_size - tail_size), ++value)));
      ASSERT_OK(producer.copy(steps.at(1), steps.at(2), slow.source, slow.target));
      ASSERT_OK(consumer.copy(steps.at(2), steps.at(3), slow.tail(), tail));
      ASSERT_OK(steps.signal(1));
      ASSERT_TRUE(completes(steps.at(3)));
      ASSERT_EQ(words_of(tail), Words(tail_size / 4, value));
    }
  }
}

CASE(Waits, AllCountWhicheverIsTheSlowOne, "waits-order") {
  const std::vector<Queue> queues = all_queues();
  for (uint32_t slow_one = 0; slow_one < 3; ++slow_one) {
    const SlowCopy slow = prepare_slow_copy(slow_one + 1);
    const Buffer tail = make_tail();
    const std::vector<Fence> produced = new_fences(3);
    const Semaphore steps = Semaphore::create();
    for (uint32_t i = 0; i < produced.size(); ++i) {
      const Queue& producer = queues[(i + 1) % queues.size()];
      ASSERT_OK(i == slow_one ? producer.copy(steps.at(1), produced[i], slow.source, slow.target)
                              : producer.copy(steps.at(1), produced[i], make_tail(), make_tail()));
    }
    ASSERT_OK(queue.copy(Fence::join(produced), steps.at(2), slow.tail(), tail));
    ASSERT_OK(steps.signal(1));
    ASSERT_TRUE(completes(steps.at(2)));
    ASSERT_EQ(words_of(tail), Words(tail_size / 4, slow_one + 1));
  }
}

CASE(Waits, KeepAWriteBehindAnEarlierRead, "waits-order") {
  const SlowCopy slow = prepare_slow_copy(4);
  const Fence copied = new_fence();
  ASSERT_OK(queue.copy(gate, copied, slow.source, slow.target));
  ASSERT_OK(all_queues().back().copy(copied, done, make_tail(),
                                     slow.source.range(slow_size - tail_size)));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(slow.target), Words(slow_size / 4, 4));
}

// A driver that recycles its events must not take a newer one for the producer's.
CASE(Waits, ReachBackPastMuchLaterWork, "waits-order") {
  const SlowCopy slow = prepare_slow_copy(6);
  const Buffer tail = make_tail();
  const Buffer scratch = device.allocate(100 * tail_size).value();
  const Fence copied = new_fence();
  const std::vector<Fence> later = new_fences(100);
  ASSERT_OK(queue.copy(gate, copied, slow.source, slow.target));
  for (size_t i = 0; i < later.size(); ++i) {
    ASSERT_OK(
        queue.copy(gate, later[i], slow.source.range(0, tail_size), scratch.range(i * tail_size)));
  }
  ASSERT_OK(gate.signal());
  ASSERT_OK(all_queues().back().copy(copied, done, slow.tail(), tail));
  ASSERT_TRUE(completes(Fence::join({done, Fence::join(later)})));
  EXPECT_EQ(words_of(tail), Words(tail_size / 4, 6));
}

using HostWaits = Submissions;

CASE(HostWaits, ThatKeepTimingOutStillSeeTheEnd, "fence-returns") {
  const SlowCopy slow = prepare_slow_copy(2);
  ASSERT_OK(queue.copy({}, done, slow.source, slow.target));
  Status status;
  EXPECT_TRUE(eventually([&] {
    status = done.wait(std::chrono::microseconds(20));
    return status.code() != Code::deadline_exceeded;
  }));
  EXPECT_OK(status);
  EXPECT_EQ(words_of(slow.target), Words(slow_size / 4, 2));
}

// A busy machine can keep a thread asleep until the work has ended. It cannot do so time after time
// and for twice as long each time, so only that counts as overstaying.
CASE(HostWaits, GiveUpWhileLongWorkIsStillRunning, "fence-returns") {
  using namespace std::chrono_literals;
  const SlowCopy slow = prepare_slow_copy(2);
  int in_time = 0;
  int overstayed = 0;
  for (uint32_t copies = 8; copies <= 8192 && in_time < 2;) {
    CommandRecorder recorder(device);
    for (uint32_t i = 0; i < copies; ++i) {
      recorder.copy(slow.source, slow.target).barrier();
    }
    const CommandBuffer commands = *recorder.finish();
    const Fence ran = new_fence();
    const auto start = Deadline::Clock::now();
    ASSERT_OK(queue.execute({}, ran, commands));
    const auto submitted = Deadline::Clock::now();
    const bool gave_up = ran.wait(2ms).code() == Code::deadline_exceeded;
    const auto waited = Deadline::Clock::now() - submitted;
    ASSERT_TRUE(completes(ran));
    if (gave_up && 2 * waited < Deadline::Clock::now() - submitted) {
      ++in_time;
      continue;
    }
    overstayed += waited > 40ms * (1 << overstayed) ? 1 : 0;
    ASSERT_TRUE(overstayed < 4 ? Check(true)
                               : mismatch("a wait of 2 ms gives up while the work goes on",
                                          "four lasted about as long as their work, up to " +
                                              std::to_string(waited / 1ms) + " ms"));
    if (submitted - start > 100ms) {
      break;
    }
    copies *= 2;
  }
  if (in_time == 0) {
    skip("needs work that outlasts its submission");
  }
}

CASE(HostWaits, ByManyThreadsOnOneSubmissionAllEnd, "fence-returns") {
  const SlowCopy slow = prepare_slow_copy(2);
  ASSERT_OK(queue.copy(gate, done, slow.source, slow.target));
  in_parallel(5, [&](uint32_t index) {
    EXPECT_OK(index == 0 ? gate.signal() : done.wait(index % 2 == 0 ? Deadline() : patience));
  });
  EXPECT_TRUE(still_works());
}

CASE(HostWaits, ForAnyNameWorkThatHasEnded, "fence-returns") {
  const std::array copies{prepare_slow_copy(1, Memory::mappable),
                          prepare_slow_copy(1, Memory::mappable)};
  const std::vector<Fence> copied = new_fences(2);
  ASSERT_OK(queue.copy({}, copied[0], copies[0].source, copies[0].target));
  ASSERT_OK(all_queues().back().copy({}, copied[1], copies[1].source, copies[1].target));
  const size_t first = *Fence::join(copied).wait_any(patience);
  EXPECT_EQ(copies.at(first).target.map(MapAccess::read, slow_size - 4)->as<uint32_t>()[0], 1U);
  EXPECT_TRUE(completes(Fence::join(copied)));
}

class Queues : public Submissions {
 protected:
  Queues() { need_queues(); }

  const std::vector<Queue> queues = all_queues();
};

KERNEL_CASE(Queues, DispatchExactlyIfTheySaySo, "queue-every") {
  const Kernel count = kernel("count");
  const Buffer grid = upload({3, 1, 1});
  for (size_t i = 0; i < queues.size(); ++i) {
    const Buffer total = upload({0});
    const Semaphore steps = Semaphore::create();
    const Status direct = queues[i].dispatch({}, steps.at(1), count, {2}, {total});
    if (!device.info().queues[i].dispatch) {
      EXPECT_CODE(direct, Code::unsupported) << "on queue " << i;
      continue;
    }
    ASSERT_OK(direct);
    ASSERT_OK(queues[i].dispatch_indirect(steps.at(1), steps.at(2), count, grid, {total}));
    ASSERT_TRUE(completes(steps.at(2)));
    EXPECT_EQ(words_of(total), Words{5}) << "on queue " << i;
  }
}

CASE(Queues, AllKeepBarriersBetweenTransfers, "queue-every") {
  const SlowCopy slow = prepare_slow_copy(0);
  const Buffer tail = make_tail();
  for (uint32_t i = 0; i < queues.size(); ++i) {
    const Fence ran = new_fence();
    CommandRecorder recorder(device);
    recorder.fill(slow.target, i + 1).barrier().copy(slow.tail(), tail);
    ASSERT_OK(queues[i].execute({}, ran, *recorder.finish()));
    ASSERT_TRUE(completes(ran));
    EXPECT_EQ(words_of(tail), Words(tail_size / 4, i + 1)) << "on queue " << i;
  }
}

CASE(Queues, AreAllFedAtOnceByTheirOwnThreads, "submit-threads") {
  in_parallel(static_cast<uint32_t>(queues.size()), [&](uint32_t index) {
    const std::array buffers{upload(Words(64, index + 1)), upload(Words(64))};
    const Semaphore steps = Semaphore::create();
    for (uint64_t i = 0; i < 50; ++i) {
      ASSERT_OK(queues[index].copy(steps.at(i), steps.at(i + 1), buffers.at(i % 2),
                                   buffers.at(1 - i % 2)));
    }
    ASSERT_TRUE(completes(steps.at(50)));
    EXPECT_EQ(words_of(buffers[1]), Words(64, index + 1));
  });
}

CASE(Queues, AllCompleteWorkThatNobodyWaitsFor, "complete-unprompted") {
  for (const Queue& each : queues) {
    const Event called;
    const Fence copied = new_fence();
    copied.on_done(called.as_callback());
    ASSERT_OK(each.copy({}, copied, make_tail(), make_tail()));
    ASSERT_OK(called.wait());
  }
}

KERNEL_CASE(Queues, PassAFailureOnFromOneToTheNext, "complete-status") {
  const std::vector<Grid> grids = grids_past_limit(device);
  if (grids.empty()) {
    skip("needs a limit on the grid");
  }
  const Buffer grid = upload({grids[0].x, grids[0].y, grids[0].z});
  const std::vector<Fence> links = new_fences(queues.size());
  ASSERT_OK(queue.dispatch_indirect(gate, links[0], kernel("nothing"), grid, {}));
  for (size_t i = 1; i < queues.size(); ++i) {
    ASSERT_OK(queues[i].copy(links[i - 1], links[i], make_tail(), make_tail()));
  }
  ASSERT_OK(gate.signal());
  EXPECT_CODE(links.back().wait(patience), Code::out_of_range);
  ASSERT_OK(queues.back().copy({}, done, make_tail(), make_tail()));
  EXPECT_TRUE(completes(done));
}

}  // namespace
}  // namespace halyard::conformance
