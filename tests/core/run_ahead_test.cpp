// How far the host may run ahead of a device, and what an allocation waits for in a full pool.
#include <poll.h>

#include <future>
#include <thread>

#include "core/mock_driver.hpp"
#include "halyard/channel.hpp"

namespace halyard::testing {
namespace {

class RunAhead : public ::testing::Test {
 protected:
  static constexpr uint64_t mib = 1 << 20;

  void TearDown() override { mock.finish_all(); }

  static Fence new_fence() { return Semaphore::create().at(1); }
  uint64_t peak() const { return device.memory_statistics().peak_used; }

  // Each step passes a word on to a new buffer, and drops the old one. Gives the last signal.
  Fence submit_loop(Fence last, int steps, const std::vector<uint64_t>& sizes,
                    bool allocation_waits) {
    carried = device.upload(std::as_bytes(std::span(&word, 1))).value();
    for (int step = 0; step < steps; ++step) {
      const Fence allocated = new_fence();
      const Buffer next = *device.queue().allocate(allocation_waits ? last : Fence(), allocated,
                                                   sizes[step % sizes.size()]);
      const Fence ready = Fence::join({allocated, std::exchange(last, new_fence())});
      EXPECT_OK(device.queue().copy(ready, last, carried.range(0, 4), next));
      carried = next;
    }
    return last;
  }

  void expect_loop_finishes(const Fence& last) {
    mock.finish_all();
    ASSERT_TRUE(last.query().value());
    EXPECT_EQ(carried.map()->as<uint32_t>()[0], word);
    carried = {};
  }

  // Occupies the device until `release` is signalled.
  Fence blocked_host_call() const {
    Fence returned = new_fence();
    EXPECT_OK(device.queue().host_call({}, returned, [wait = release] { return wait.wait(); }));
    return returned;
  }

  MockDriver mock;
  Device device;
  Buffer carried;
  const uint32_t word = 42;
  const Fence release = new_fence();
};

TEST_F(RunAhead, DroppedBuffersTakeBoundedMemory) {
  for (const char* driver : {"mock", "mock-plain"}) {
    for (const bool allocation_waits : {true, false}) {
      for (const uint64_t size : {mib / 8, mib, 20 * mib}) {
        device = mock.open(driver);
        expect_loop_finishes(submit_loop({}, 300, {size}, allocation_waits));
        EXPECT_LE(peak(), std::max(20 * mib, 7 * size)) << driver << " " << size;
        device = {};
      }
    }
  }
}

TEST_F(RunAhead, SoDoThoseThatOnlyACommandBufferNames) {
  device = mock.open();
  for (int step = 0; step < 100; ++step) {
    const Fence allocated = new_fence();
    const Buffer buffer = *device.queue().allocate({}, allocated, mib);
    ASSERT_OK(device.queue().execute(
        allocated, {}, *CommandRecorder(device).fill(buffer.range(0, 4), 1U).finish()));
  }
  mock.finish_all();
  EXPECT_LE(peak(), 48 * mib);
  EXPECT_EQ(device.queue_statistics()[0].retired, device.queue_statistics()[0].submitted);
  EXPECT_EQ(device.memory_statistics().used, 0U);
}

TEST_F(RunAhead, SoDoFreedOnesThatAreTooSmallToTakeOver) {
  device = mock.open();
  const Semaphore steps = Semaphore::create();
  for (uint64_t step = 0; step < 300; step += 3) {
    const Buffer buffer =
        *device.queue().allocate(steps.at(step), steps.at(step + 1), mib + 256 * step);
    ASSERT_OK(device.queue().fill(steps.at(step + 1), steps.at(step + 2), buffer.range(0, 4), 1U));
    ASSERT_OK(device.queue().free(steps.at(step + 2), steps.at(step + 3), buffer));
  }
  mock.finish_all();
  EXPECT_EQ(steps.query().value(), 300U);
  EXPECT_LE(peak(), 20 * mib);
}

TEST_F(RunAhead, ADroppedBufferCountsAllTheStorageThatItTookOver) {
  device = mock.open();
  const Queue queue = device.queue();
  Fence last;
  for (int step = 0; step < 100; ++step) {
    const Fence allocated = {Semaphore::create().at(1), Semaphore::create().at(1)};
    const Buffer result = *queue.allocate(last, allocated.timepoints()[0], mib);
    const Buffer scratch = *queue.allocate(last, allocated.timepoints()[1], 2 * mib);
    const Fence copied = new_fence();
    ASSERT_OK(queue.copy(allocated, copied, scratch.range(0, 4), result));
    last = new_fence();
    ASSERT_OK(queue.free(copied, last, scratch));
  }
  mock.finish_all();
  EXPECT_TRUE(last.query().value());
  EXPECT_LE(peak(), 24 * mib);
}

TEST_F(RunAhead, AThreadThatAllocatesAndDropsWaitsForTheDevice) {
  device = mock.open("mock-polled");
  auto loop = std::async(std::launch::async, [&] {
    for (int step = 0; step < 300; ++step) {
      EXPECT_OK(device.queue().fill({}, {}, device.allocate(mib)->range(0, 4), 1U));
    }
  });
  mock.await(0, 64);
  EXPECT_EQ(loop.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  mock.release_to_poll();
  loop.get();
  EXPECT_OK(device.close(patience));
  EXPECT_LT(peak(), 200 * mib);
}

TEST_F(RunAhead, BuffersThatTheApplicationKeepsHoldNothingBack) {
  device = mock.open();
  std::vector<Buffer> kept;
  for (int step = 0; step < 50; ++step) {
    const Fence allocated = new_fence();
    kept.push_back(*device.queue().allocate({}, allocated, mib));
    ASSERT_OK(device.queue().fill(allocated, {}, kept.back().range(0, 4), 1U));
  }
  EXPECT_EQ(mock.in_flight().size(), 50U);
}

TEST_F(RunAhead, WorkThatWaitsForTheHostHoldsNothingBack) {
  device = mock.open();
  const Fence last = submit_loop(release, 2000, {mib / 16}, false);
  const Fence allocated = new_fence();
  ASSERT_OK(device.queue().allocate({}, allocated, 16 * mib));
  EXPECT_TRUE(allocated.query().value());
  ASSERT_OK(release.signal());
  expect_loop_finishes(last);
}

// The mock finishes none of the loop meanwhile, like a kernel that polls for the host's answer.
TEST_F(RunAhead, AnAllocationThatTheHostWantsPassesAStuckLoop) {
  device = mock.open();
  const Fence last = submit_loop({}, 100, {mib}, false);
  const auto held_allocation = [&] {
    Fence allocated = new_fence();
    EXPECT_OK(device.queue().allocate({}, allocated, mib));
    return allocated;
  };
  EXPECT_OK(held_allocation().wait(patience));

  std::promise<Status> called;
  const Subscription subscription =
      held_allocation().on_done([&](const Status& outcome) { called.set_value(outcome); });
  EXPECT_OK(called.get_future().get());

  const FenceDescriptor descriptor = *held_allocation().export_descriptor();
  pollfd readable = {.fd = descriptor.fd(), .events = POLLIN, .revents = 0};
  EXPECT_EQ(poll(&readable, 1, -1), 1);

  const std::array<bool (*)(const Fence&), 3> ways_to_poll = {
      [](const Fence& fence) { return fence.query().value(); },
      [](const Fence& fence) { return fence.timepoints()[0].semaphore.query().value() == 1; },
      [](const Fence& fence) { return fence.wait(std::chrono::seconds(0)).ok(); }};
  for (const auto is_reached : ways_to_poll) {
    for (const Fence allocated = held_allocation(); !is_reached(allocated);) {
      std::this_thread::yield();
    }
  }
  expect_loop_finishes(last);
  EXPECT_LE(peak(), 20 * mib);
}

// Every allocation passes the pause, so none is left to find that the pause is over.
TEST_F(RunAhead, APauseForACollectiveDoesNotKeepTheDriverOpen) {
  device = mock.open();
  const Fence gate = new_fence();
  ASSERT_OK(device.queue().fill({}, gate, *device.allocate(4), 1U));
  Fence all;
  Channel channel = open_channel(device).value();
  for (int step = 0; step < 30; ++step) {
    const Fence allocated = new_fence();
    const Buffer buffer = *device.queue().allocate({}, allocated, mib);
    ASSERT_OK(allocated.wait(patience));
    const Timepoint done = Semaphore::create().at(1);
    const Range word_of_buffer = buffer.range(0, 4);
    ASSERT_OK(device.queue().collective(gate, done, channel,
                                        Collective::all_gather(word_of_buffer, word_of_buffer)));
    all.insert(done);
  }
  mock.finish_all();
  ASSERT_OK(all.wait(patience));
  channel = {};
  device = {};
  EXPECT_TRUE(mock.wait_until_closed());
}

TEST_F(RunAhead, AnotherStreamPassesAStuckLoop) {
  device = open_device().value();
  const Fence stuck = submit_loop(blocked_host_call(), 100, {mib}, false);
  for (const bool allocation_waits : {true, false}) {
    for (const uint64_t size : {uint64_t{4096}, mib}) {
      const Fence start = new_fence();
      const Fence last = submit_loop(start, 50, {size}, allocation_waits);
      ASSERT_OK(start.signal());
      ASSERT_OK(last.wait(patience));
      EXPECT_EQ(carried.map()->as<uint32_t>()[0], word);
    }
  }
  EXPECT_FALSE(stuck.query().value());
  ASSERT_OK(release.signal());
  EXPECT_OK(stuck.wait(patience));
  EXPECT_LE(peak(), 24 * mib);
}

TEST_F(RunAhead, AWaitBeforeTheAllocationOrForALowerValueIsDemandToo) {
  device = open_device().value();
  const Fence stuck = submit_loop(blocked_host_call(), 100, {mib}, false);
  const Semaphore allocated = Semaphore::create();
  const Fence followed = new_fence();
  ASSERT_OK(device.queue().barrier(allocated.at(1), followed));
  ASSERT_OK(device.queue().allocate({}, allocated.at(2), mib));
  EXPECT_OK(followed.wait(patience));
  ASSERT_OK(release.signal());
  EXPECT_OK(stuck.wait(patience));
}

// The thread passes its bound only by waiting out a pause, which the loop is stuck for too.
TEST_F(RunAhead, ALongStepLetsNoMoreOfALoopThrough) {
  device = mock.open("mock-polled");
  const Fence last = submit_loop(blocked_host_call(), 300, {mib}, false);
  const uint64_t loop_bytes = device.memory_statistics().used;
  for (int step = 0; step < 24; ++step) {
    ASSERT_OK(device.queue().fill({}, {}, device.allocate(4 * mib)->range(0, 4), 1U));
  }
  EXPECT_EQ(device.memory_statistics().used, loop_bytes + 96 * mib);
  ASSERT_OK(release.signal());
  mock.release_to_poll();
  EXPECT_OK(last.wait(patience));
  EXPECT_OK(device.close(patience));
}

TEST_F(RunAhead, AFullPoolWaitsForBuffersThatRunningWorkWillDrop) {
  for (const bool allocation_waits : {true, false}) {
    device = mock.open("mock?memory_limit=4MiB");
    expect_loop_finishes(submit_loop({}, 200, {mib, mib / 4, mib / 2}, allocation_waits));
    device = {};
  }
}

TEST_F(RunAhead, SoDoesAnAllocationThatBlocks) {
  device = mock.open("mock-polled?memory_limit=8MiB");
  ASSERT_OK(device.queue().fill({}, {}, device.allocate(8 * mib)->range(0, 4), 1U));
  auto allocated = std::async(std::launch::async, [&] { return device.allocate(8 * mib); });
  EXPECT_EQ(allocated.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  mock.release_to_poll();
  EXPECT_OK(allocated.get());
}

TEST_F(RunAhead, AFullPoolFailsOnceRunningWorkHasReleasedNothing) {
  device = mock.open("mock?memory_limit=8MiB");
  const Buffer kept = *device.allocate(8 * mib);
  ASSERT_OK(device.queue().fill({}, {}, kept.range(0, 4), 1U));
  const Fence allocated = new_fence();
  ASSERT_OK(device.queue().allocate({}, allocated, mib));
  ASSERT_OK(device.queue().fill({}, {}, kept.range(4, 4), 1U));
  mock.finish(0, 1);
  EXPECT_ERROR(allocated.query(), Code::out_of_memory, "no room");
}

TEST_F(RunAhead, AFullPoolWaitsForDroppedBuffersBehindAHostCall) {
  device = open_device("local-task?memory_limit=8MiB").value();
  const Fence last = submit_loop(blocked_host_call(), 100, {mib}, false);
  ASSERT_OK(release.signal());
  ASSERT_OK(last.wait(patience));
  EXPECT_EQ(carried.map()->as<uint32_t>()[0], word);
}

TEST_F(RunAhead, ButNotForTooFewOfThem) {
  device = open_device("local-task?memory_limit=8MiB").value();
  const Buffer kept = *device.allocate(4 * mib);
  const Fence last = submit_loop(blocked_host_call(), 2, {mib}, false);
  const Fence allocated = new_fence();
  ASSERT_OK(device.queue().allocate({}, allocated, 6 * mib));
  EXPECT_ERROR(allocated.wait(patience), Code::out_of_memory, "no room");
  ASSERT_OK(release.signal());
  EXPECT_OK(last.wait(patience));
}

TEST_F(RunAhead, SubmissionPausesUntilTheDeviceCatchesUp) {
  constexpr int total = 40'000;
  device = mock.open();
  std::atomic<int> submitted = 0;
  int most_ahead = 0;
  // It works only while nothing is being submitted.
  std::jthread hardware([&] {
    for (int finished = 0; finished < total;) {
      const int seen = submitted;
      most_ahead = std::max(most_ahead, seen - finished);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      while (finished < seen && submitted == seen) {
        mock.finish(0, ++finished);
      }
    }
  });
  const Buffer buffer = *device.allocate(4);
  for (; submitted < total; ++submitted) {
    EXPECT_OK(device.queue().fill({}, {}, buffer, 1U));
  }
  hardware.join();
  EXPECT_LT(most_ahead, total / 2);
}

TEST_F(RunAhead, SubmissionGoesOnIfTheDeviceWaitsForThisThread) {
  device = open_device().value();
  Fence last = blocked_host_call();
  for (int step = 0; step < 5000; ++step) {
    const Fence wait = std::exchange(last, new_fence());
    ASSERT_OK(device.queue().barrier(wait, last));
  }
  ASSERT_OK(release.signal());
  EXPECT_OK(last.wait(patience));
}

}  // namespace
}  // namespace halyard::testing
