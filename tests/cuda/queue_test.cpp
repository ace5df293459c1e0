// Streams, events and graphs.
#include <future>

#include "fixture.hpp"

namespace halyard::testing {
namespace {

using namespace std::chrono_literals;

class Queues : public DriverTest {
 protected:
  // Each adds 1 to the first word of slot 0, after the one before it.
  static CommandBuffer chain(const Device& device, int length) {
    const Kernel affine = portable(device, "affine");
    CommandRecorder recorder(device);
    for (int i = 0; i < length; ++i) {
      recorder.dispatch(affine, {}, {Range::of_slot(0)}, {1, 1}).barrier();
    }
    return recorder.finish().value();
  }

  // The driver then has more events than a test with one submission at a time can need.
  static void warm_up(const Device& device, uint32_t queue) {
    const Buffer data = device.allocate(4).value();
    const Semaphore done = Semaphore::create();
    Held held(device, queue);
    for (uint64_t i = 1; i <= 4; ++i) {
      device.queue(queue).fill(done.at(i - 1), done.at(i), data, 0U).check();
    }
    held.release();
    done.wait(4, patience).check();
  }
};

TEST_F(Queues, EventsOrderStreamsWithNoHostRoundTrip) {
  const Device device = open();
  const Kernel affine = portable(device, "affine");
  const Buffer source = upload(device, {5}, Memory::mappable);
  const Buffer data = upload(device, {0});
  const Buffer result = upload(device, {0}, Memory::mappable);
  const Semaphore step = Semaphore::create();
  Held held(device, 1);
  Calls calls = calls_during(device, [&] {
    EXPECT_OK(device.queue(1).copy({}, step.at(1), source, data));
    EXPECT_OK(device.queue(0).dispatch(step.at(1), step.at(2), affine, {}, {data}, {2, 1}));
    EXPECT_OK(device.queue(2).copy(step.at(2), step.at(3), data, result));
  });
  calls.erase("cuEventCreate");
  // All three are on their streams, though the first has not run.
  EXPECT_EQ(calls, (Calls{{"cuMemcpyAsync", 2},
                          {"cuLaunchKernel", 1},
                          {"cuStreamWaitEvent", 2},
                          {"cuEventRecord", 3}}));
  EXPECT_EQ(step.query().value(), 0);
  held.release();
  EXPECT_OK(step.wait(3, patience));
  EXPECT_EQ(words_of(result), Words{11});
}

TEST_F(Queues, AnEventIsNotReusedWhileAWaitNeedsIt) {
  const Device device = open();
  const Kernel affine = portable(device, "affine");
  const Buffer data = upload(device, {0});
  const Buffer spare = upload(device, {0});
  const Semaphore step = Semaphore::create();
  constexpr uint32_t rounds = 600;
  for (uint64_t i = 0; i < 3 * rounds; i += 3) {
    ASSERT_OK(device.queue(0).dispatch(step.at(i), step.at(i + 1), affine, {}, {data}, {1, 1}));
    ASSERT_OK(device.queue(1).copy(step.at(i + 1), step.at(i + 2), data, spare));
    ASSERT_OK(device.queue(2).copy(step.at(i + 2), step.at(i + 3), spare, data));
  }
  EXPECT_OK(step.wait(3 * rounds, patience));
  EXPECT_EQ(words_of(data), Words{rounds});
}

TEST_F(Queues, TransfersOverlapABusyComputeQueue) {
  const Device device = open();
  const Kernel count = portable(device, "count");
  const Buffer counter = upload(device, {0});
  const Buffer source = upload(device, {5}, Memory::mappable);
  const Buffer data = upload(device, {0});
  const Buffer target = upload(device, {0}, Memory::mappable);
  const Fence computed = new_fence();
  Held held(device, compute_queue);
  EXPECT_OK(device.queue().dispatch({}, computed, count, {}, {counter}));
  EXPECT_OK(run(device, *CommandRecorder(device).copy(source, data).finish(), {}, 1));
  EXPECT_OK(run(device, *CommandRecorder(device).copy(data, target).finish(), {}, 2));
  EXPECT_EQ(target.map()->as<uint32_t>()[0], 5);
  EXPECT_FALSE(computed.query().value());
  held.release();
  EXPECT_OK(computed.wait(patience));
}

TEST_F(Queues, SubmittingNeverBlocksOnAFullStream) {
  const Device device = open();
  const Buffer data = upload(device, {0});
  const Buffer pinned = upload(device, {0, 0}, Memory::mappable);
  const Kernel affine = portable(device, "affine");
  const CommandBuffer long_chain = chain(device, 3000);
  const Semaphore step = Semaphore::create();
  Held held(device, compute_queue);
  // From host to host, CUDA's own copy would block.
  ASSERT_OK(device.queue().copy({}, step.at(1), pinned.range(0, 4), pinned.range(4, 4)));
  ASSERT_OK(device.queue().execute(step.at(1), step.at(2), long_chain, {data}));
  for (uint64_t i = 2; i < 2002; ++i) {
    ASSERT_OK(device.queue().dispatch(step.at(i), step.at(i + 1), affine, {}, {data}, {1, 1}));
  }
  held.release();
  EXPECT_OK(step.wait(2002, patience));
  EXPECT_EQ(words_of(data), Words{5000});
}

TEST_F(Queues, AHostWaitSleepsOnTheEventAndKeepsItsDeadline) {
  const Device device = open();
  const Buffer data = device.allocate(4).value();
  const Fence done = new_fence();
  Held held(device, compute_queue);
  EXPECT_OK(device.queue().fill({}, done, data, 1U));
  EXPECT_EQ(done.wait(5ms).code(), Code::deadline_exceeded);
  EXPECT_TRUE(cuda_double::wait_until_blocked_in("cuEventSynchronize"));
  held.release();
  EXPECT_OK(done.wait(patience));
  EXPECT_EQ(cuda_double::statistics().spinning_waits, 0);
  EXPECT_EQ(cuda_double::calls("cuLaunchHostFunc"), 0);
}

TEST_F(Queues, ASubmissionsEventRaisesNoInterrupt) {
  const Device device = open();
  const Buffer data = device.allocate(4).value();
  const Fence done = new_fence();
  const uint64_t before = cuda_double::statistics().waking_events;
  ASSERT_OK(device.queue().fill({}, done, data, 1U));
  ASSERT_OK(done.wait(patience));
  EXPECT_EQ(cuda_double::statistics().waking_events, before);
}

TEST_F(Queues, NoLaunchHasToLoadItsKernel) {
  const Device device = open();
  const Buffer data = upload(device, Words(4), Memory::mappable);
  const uint32_t word = 1;
  CommandRecorder recorder(device);
  recorder.fill(data, 0U).barrier().update(data.range(0, 4), std::as_bytes(std::span(&word, 1)));
  recorder.barrier().copy(data.range(0, 4), data.range(4, 4)).timestamp(data.range(8));
  recorder.dispatch(portable(device, "nothing"), {}, {});
  EXPECT_OK(run(device, *recorder.finish()));
  EXPECT_EQ(cuda_double::calls("cuLaunchKernel"), 5);
  EXPECT_EQ(cuda_double::statistics().late_loads, 0);
}

TEST_F(Queues, EmptyAndOversizedGridsNeverReachCuda) {
  const Device device = open();
  const Kernel count = portable(device, "count");
  const Buffer counter = upload(device, {0});
  const auto dispatch = [&](Grid grid) -> Status {
    HALYARD_ASSIGN(auto commands,
                   CommandRecorder(device).dispatch(count, grid, {counter}).finish());
    return run(device, commands);
  };
  const auto indirectly = [&](const Words& grid) {
    CommandRecorder recorder(device);
    return run(device,
               *recorder.dispatch_indirect(count, upload(device, grid), {counter}).finish());
  };
  EXPECT_OK(dispatch({1, 0, 1}));
  EXPECT_OK(indirectly({0, 1, 1}));
  EXPECT_EQ(dispatch({1, 65536, 1}).code(), Code::out_of_range);
  EXPECT_EQ(indirectly({1, 1, 65536}).code(), Code::out_of_range);
  EXPECT_EQ(words_of(counter), Words{0});
  EXPECT_OK(dispatch({2, 65535, 1}));
  EXPECT_OK(indirectly({1, 1, 65535}));
  EXPECT_EQ(words_of(counter), Words{3 * 65535});
}

TEST_F(Queues, TimestampsComeFromTheDeviceInOrder) {
  const Device device = open();
  const Buffer times = device.allocate(16, Memory::mappable).value();
  const CommandBuffer commands =
      *CommandRecorder(device).timestamp(times).barrier().timestamp(times.range(8)).finish();
  uint64_t latest = uint64_t{1} << 60;  // where the double's clock starts
  for (const uint32_t queue : {0, 1, 0, 0}) {
    EXPECT_OK(run(device, commands, {}, queue));
    const Mapping mapping = times.map().value();
    EXPECT_GT(mapping.as<uint64_t>()[0], latest);
    EXPECT_GE(mapping.as<uint64_t>()[1], mapping.as<uint64_t>()[0]);
    latest = mapping.as<uint64_t>()[1];
  }
}

TEST_F(Queues, ASubmissionCostsOneLaunchOrCopyAndOneEvent) {
  const Device device = open();
  const Kernel count = portable(device, "count");
  const Buffer data = upload(device, {0});
  const Buffer pinned = upload(device, {0}, Memory::mappable);
  const CommandBuffer download = *CommandRecorder(device).copy(data, pinned).finish();
  warm_up(device, compute_queue);
  warm_up(device, transfer_queue);
  EXPECT_EQ(calls_during(device, [&] { EXPECT_OK(run(device, count, {data})); }),
            (Calls{{"cuLaunchKernel", 1}, {"cuEventRecord", 1}}));
  EXPECT_EQ(calls_during(device, [&] { EXPECT_OK(run(device, download, {}, transfer_queue)); }),
            (Calls{{"cuMemcpyAsync", 1}, {"cuEventRecord", 1}}));
}

TEST_F(Queues, SubmittingMakesSixCallsInAll) {
  const Device device = open();
  const Kernel count = portable(device, "count");
  const Buffer data = upload(device, {0});
  warm_up(device, compute_queue);
  const Fence done = new_fence();
  const uint64_t before = cuda_double::calls_on_this_thread();
  EXPECT_OK(device.queue().dispatch({}, done, count, {}, {data}));
  // Four enter and leave the context and the capture mode.
  EXPECT_EQ(cuda_double::calls_on_this_thread() - before, 6);
  EXPECT_OK(done.wait(patience));
}

TEST_F(Queues, AGraphIsBuiltOnceAndUpdatedWhenItsBindingsChange) {
  const Device device = open();
  const Kernel count = portable(device, "count");
  const Buffer fixed = upload(device, {0});
  const Buffer first = upload(device, {0});
  const Buffer second = upload(device, {0});
  CommandRecorder recorder(device);
  for (int i = 0; i < 100; ++i) {
    recorder.dispatch(count, {}, {i % 10 == 0 ? Range::of_slot(0) : Range(fixed)}).barrier();
  }
  const CommandBuffer commands = *recorder.finish();
  warm_up(device, compute_queue);
  const auto calls_with = [&](const Buffer& buffer) {
    return calls_during(device, [&] { EXPECT_OK(run(device, commands, {buffer})); });
  };
  EXPECT_EQ(calls_with(first), (Calls{{"cuLaunchKernel", 100}, {"cuEventRecord", 1}}));
  EXPECT_EQ(calls_with(first), (Calls{{"cuGraphCreate", 1},
                                      {"cuGraphAddKernelNode", 100},
                                      {"cuGraphInstantiateWithFlags", 1},
                                      {"cuGraphLaunch", 1},
                                      {"cuEventRecord", 1}}));
  EXPECT_EQ(calls_with(first), (Calls{{"cuGraphLaunch", 1}, {"cuEventRecord", 1}}));
  EXPECT_EQ(
      calls_with(second),
      (Calls{{"cuGraphExecKernelNodeSetParams", 10}, {"cuGraphLaunch", 1}, {"cuEventRecord", 1}}));
  EXPECT_EQ(words_of(first), Words{30});
  EXPECT_EQ(words_of(second), Words{10});
  EXPECT_EQ(words_of(fixed), Words{360});
}

TEST_F(Queues, AGraphInFlightManyTimesKeepsEachTable) {
  const Device device = open();
  const Words head = {7, 8};
  CommandRecorder recorder(device);
  // Stages of two commands each, of every kind.
  recorder.fill(Range::of_slot(0, 8, 8), 3U)
      .update(Range::of_slot(0, 0, 8), std::as_bytes(std::span(head)));
  recorder.barrier().dispatch(portable(device, "affine"), {4}, {Range::of_slot(0)}, {2, 1});
  recorder.fill(Range::of_slot(1, 0, 16), 0U).barrier();
  recorder.copy(Range::of_slot(0, 0, 8), Range::of_slot(1, 8, 8));
  recorder.copy(Range::of_slot(0, 8, 8), Range::of_slot(1, 0, 8));
  CommandBuffer commands = *recorder.finish();
  std::vector<Buffer> buffers;
  for (int i = 0; i < 24; ++i) {
    buffers.push_back(upload(device, Words(4), i % 3 == 0 ? Memory::mappable : Memory::device));
  }
  Fence all;
  Held held(device, compute_queue);
  for (size_t i = 0; i < buffers.size(); i += 2) {
    const Fence done = new_fence();
    EXPECT_OK(device.queue().execute({}, done, commands, {buffers[i], buffers[i + 1]}));
    all.extend(done);
  }
  commands = {};
  held.release();
  EXPECT_OK(all.wait(patience));
  for (size_t i = 1; i < buffers.size(); i += 2) {
    EXPECT_EQ(words_of(buffers[i]), (Words{7, 7, 15, 17})) << i;
  }
  EXPECT_EQ(cuda_double::calls("cuGraphInstantiateWithFlags"), 1);
}

TEST_F(Queues, ALongUpdateStaysInItsGraph) {
  const Device device = open();
  const Words words(32 * 4064 / 4 - 1, 7);
  const Buffer data = device.allocate(4 * words.size()).value();
  CommandRecorder recorder(device);
  const CommandBuffer commands = *recorder.update(data, std::as_bytes(std::span(words))).finish();
  warm_up(device, compute_queue);
  EXPECT_OK(run(device, commands));
  EXPECT_OK(run(device, commands));
  EXPECT_OK(run(device, *CommandRecorder(device).fill(data, 0U).finish()));
  EXPECT_EQ(calls_during(device, [&] { EXPECT_OK(run(device, commands)); }),
            (Calls{{"cuGraphLaunch", 1}, {"cuEventRecord", 1}}));
  EXPECT_EQ(words_of(data), words);
}

// Unloading waits for all of the GPU's work.
TEST_F(Queues, DroppingAKernelDelaysNoCompletion) {
  for (const bool waiter_collects : {false, true}) {
    const Device device = open(waiter_collects ? "cuda://?spin_us=10000000" : "cuda://?spin_us=0");
    const Buffer data = upload(device, Words(8));
    Kernel count = portable(device, "count");
    Held busy(device, transfer_queue);
    EXPECT_OK(device.queue(transfer_queue).fill({}, new_fence(), data.range(16), 0U));
    Held held(device, compute_queue);
    const Fence done = new_fence();
    EXPECT_OK(device.queue().dispatch({}, done, std::exchange(count, {}), {}, {data}));
    const uint64_t queries = cuda_double::calls("cuEventQuery");
    auto waited = std::async(std::launch::async, [&] { return done.wait(patience); });
    if (waiter_collects) {
      wait_until([&] { return cuda_double::calls("cuEventQuery") >= queries + 20; });
    }
    held.release();
    EXPECT_TRUE(waited.wait_for(patience) == std::future_status::ready) << waiter_collects;
    EXPECT_TRUE(cuda_double::wait_until_blocked_in("cuModuleUnload"));
    busy.release();
    EXPECT_OK(waited.get());
  }
}

TEST_F(Queues, ClosingKeepsItsDeadlineWhileTheGpuHangs) {
  const Device device = open();
  const Buffer data = device.allocate(4).value();
  const Fence done = new_fence();
  Held held(device, compute_queue);
  EXPECT_OK(device.queue().fill({}, done, data, 1U));
  EXPECT_EQ(device.close(20ms).code(), Code::deadline_exceeded);
  EXPECT_FALSE(done.wait(patience).ok());
  held.release();
  // The device goes only with a close that finds the work ended.
  wait_until([&] { return device.queue_statistics()[0].retired == 1; });
}

}  // namespace
}  // namespace halyard::testing
