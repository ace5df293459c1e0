// Recordings that are kept for command buffers that come again, and timestamps.
#include <algorithm>
#include <thread>

#include "fixture.hpp"
#include "halyard/interop.hpp"

namespace halyard::testing {
namespace {

class KeptRecordings : public VulkanTest {
 protected:
  // Adds 1 to slot 0.
  CommandBuffer increment() const {
    return CommandRecorder(device).dispatch(add, {}, {Range::of_slot(0)}, {1}).finish().value();
  }

  void submit(const CommandBuffer& commands, List<Range> table) {
    device.queue().execute(step.at(count), step.at(count + 1), commands, table).check();
    ++count;
  }

  Status execute(const CommandBuffer& commands, List<Range> table, int times = 1) {
    for (int i = 0; i < times; ++i) {
      submit(commands, table);
      HALYARD_TRY(step.wait(count, patience));
    }
    return {};
  }

  Device device = open("min_limits=1");
  Kernel add = kernel(device, "add");
  Semaphore step = Semaphore::create();
  uint64_t count = 0;
};

TEST_F(KeptRecordings, TheSameSlotsAreNotRecordedAgain) {
  const CommandBuffer commands = increment();
  const Buffer sum = upload(device, {0});
  ASSERT_OK(execute(commands, {sum}, 20));
  EXPECT_EQ(loader_state().recordings, 2);
  EXPECT_THAT(words_of(sum), ElementsAre(20));
}

TEST_F(KeptRecordings, AFewTablesInTurnAreAllKept) {
  const CommandBuffer commands = increment();
  const Buffer sums = upload(device, std::vector<uint32_t>(192));
  for (uint64_t i = 0; i < 30; ++i) {
    ASSERT_OK(execute(commands, {sums.range(i % 3 * 256, 4)}));
  }
  EXPECT_EQ(loader_state().recordings, 4);
  const std::vector<uint32_t> words = words_of(sums);
  EXPECT_THAT((std::array{words[0], words[64], words[128]}), Each(10));
}

TEST_F(KeptRecordings, EverNewTablesNeedFewCommandBuffers) {
  const CommandBuffer commands = increment();
  const Buffer sums = upload(device, std::vector<uint32_t>(3200));
  for (uint64_t i = 0; i < 50; ++i) {
    ASSERT_OK(execute(commands, {sums.range(i * 256, 4)}));
  }
  EXPECT_LE(loader_state().command_buffers, 4);
  EXPECT_EQ(std::ranges::count(words_of(sums), 1), 50);
}

TEST_F(KeptRecordings, ALongerSlotIsRecordedAgain) {
  const CommandBuffer commands = increment();
  const Buffer sum = upload(device, {0, 0});
  ASSERT_OK(execute(commands, {sum.range(0, 4)}, 3));
  const uint32_t before = loader_state().recordings;
  ASSERT_OK(execute(commands, {sum.range(0, 8)}));
  EXPECT_EQ(loader_state().recordings, before + 1);
}

// The new block is likely to get the old one's address, and Vulkan's handles too.
TEST_F(KeptRecordings, ABlockThatReplacesAFreedOneIsRecordedAgain) {
  if (std::ranges::count(device.info().shared_types, "opaque_fd") == 0) {
    GTEST_SKIP() << "only shared memory is freed without a trim, which drops the recordings too";
  }
  const CommandBuffer commands = increment();
  for (int round = 0; round < 8; ++round) {
    const uint32_t before = loader_state().recordings;
    const Buffer sum = allocate_shared(device, "opaque_fd", 4).value();
    ASSERT_OK(sum.write(std::array<std::byte, 4>{}));
    ASSERT_OK(execute(commands, {sum}, 3));
    EXPECT_THAT(words_of(sum), ElementsAre(3));
    EXPECT_GT(loader_state().recordings, before);
  }
}

TEST_F(KeptRecordings, TrimFreesThoseThatAreIdleAndSparesThoseInFlight) {
  const CommandBuffer commands = increment();
  const Buffer sum = upload(device, {0});
  ASSERT_OK(execute(commands, {sum}, 3));
  hold_work();
  submit(commands, {sum});
  submit(commands, {sum});
  device.trim();
  EXPECT_EQ(loader_state().command_buffers - loader_state().freed_command_buffers, 2);
  release_work();
  ASSERT_OK(step.wait(count, patience));
  device.trim();
  EXPECT_EQ(loader_state().freed_command_buffers, loader_state().command_buffers);

  ASSERT_OK(execute(commands, {sum}, 3));
  EXPECT_THAT(words_of(sum), ElementsAre(8));
}

TEST_F(KeptRecordings, AnotherThreadMayTrimAtAnyTime) {
  const CommandBuffer commands = increment();
  const Buffer sum = upload(device, {0});
  const std::jthread trimmer([this] {
    for (uint64_t done = 0; done < 100 && step.wait(done, patience).ok(); ++done) {
      device.trim();
    }
  });
  ASSERT_OK(execute(commands, {sum}, 100));
  EXPECT_THAT(words_of(sum), ElementsAre(100));
}

TEST_F(KeptRecordings, DroppedCommandsGiveWayToOthers) {
  const Buffer sum = upload(device, {0});
  for (uint32_t amount = 1; amount <= 20; ++amount) {
    const Kernel own = kernel(device, "add");
    const auto commands = CommandRecorder(device).dispatch(own, {}, {sum}, {amount}).finish();
    ASSERT_OK(execute(commands.value(), {}, 3));
  }
  EXPECT_THAT(words_of(sum), ElementsAre(3 * 210));
  EXPECT_LE(loader_state().command_buffers, 3);
}

TEST_F(KeptRecordings, MoreCommandsThanCanBeKeptAreStillRight) {
  const Buffer sum = upload(device, {0});
  std::vector<CommandBuffer> all(250);
  std::ranges::generate(all, [&] { return increment(); });
  for (int round = 0; round < 3; ++round) {
    for (const CommandBuffer& commands : all) {
      ASSERT_OK(execute(commands, {sum}));
    }
  }
  EXPECT_THAT(words_of(sum), ElementsAre(750));
  EXPECT_LT(loader_state().command_buffers, all.size());
}

TEST_F(KeptRecordings, OneInFlightIsCopiedAndEachCopyKeepsItsBarrier) {
  const CommandBuffer commands = increment();
  const Buffer sum = upload(device, {0});
  const auto chain_of_three = [&] {
    hold_work();
    for (int i = 0; i < 3; ++i) {
      submit(commands, {sum});
    }
    EXPECT_EQ(native_submissions().size(), 3);
    release_work();
    return step.wait(count, patience);
  };
  ASSERT_OK(execute(commands, {sum}, 2));
  ASSERT_OK(chain_of_three());
  // The first of the chain needs no barrier, so its recording serves neither of the others.
  EXPECT_EQ(loader_state().recordings, 4);
  ASSERT_OK(chain_of_three());
  EXPECT_EQ(loader_state().recordings, 4);
  EXPECT_THAT(words_of(sum), ElementsAre(8));
}

TEST_F(KeptRecordings, AnIndirectGridIsReadAndVettedEachTime) {
  const Buffer grid = upload(device, {2, 1, 1});
  const Buffer sum = upload(device, {0});
  const CommandBuffer commands =
      CommandRecorder(device).dispatch_indirect(add, grid, {sum}, {1}).finish().value();
  ASSERT_OK(execute(commands, {}, 2));
  const auto set_x = [&](uint32_t x) { return grid.write(std::as_bytes(std::span(&x, 1))); };
  ASSERT_OK(set_x(5));
  ASSERT_OK(execute(commands, {}));
  ASSERT_OK(set_x(65536));
  EXPECT_ERROR(execute(commands, {}), Code::out_of_range, "65536,1,1");
  EXPECT_THAT(words_of(sum), ElementsAre(9));
  EXPECT_EQ(loader_state().recordings, 2);
}

TEST_F(KeptRecordings, ARecordingThatFailedIsNotSubmittedLater) {
  const CommandBuffer commands = increment();
  const Buffer sums = upload(device, std::vector<uint32_t>(65));
  ASSERT_OK(execute(commands, {sums.range(0)}, 2));
  change_loader([](LoaderState& state) { state.refuse_descriptors = true; });
  const Semaphore doomed = Semaphore::create();
  ASSERT_OK(device.queue().execute({}, doomed.at(1), commands, {sums.range(256)}));
  EXPECT_ERROR(doomed.wait(1, patience), Code::out_of_memory, "descriptor pool");
  change_loader([](LoaderState& state) { state.refuse_descriptors = false; });
  ASSERT_OK(execute(commands, {sums.range(256)}, 2));
  EXPECT_EQ(words_of(sums).back(), 2);
}

class Timestamps : public VulkanTest {
 protected:
  static bool is_native(const Device& device) {
    return std::ranges::count(device.info().abilities, "timestamps") > 0;
  }

  static std::vector<uint64_t> times_of(const Buffer& buffer) {
    std::vector<uint64_t> times(buffer.size() / 8);
    buffer.read(std::as_writable_bytes(std::span(times))).check();
    return times;
  }

  static void expect_to_rise(const Device& device) {
    ASSERT_TRUE(is_native(device));
    const Buffer times = device.allocate(16).value();
    const Buffer large = device.allocate(4 << 20).value();
    CommandRecorder recorder(device);
    recorder.timestamp(times).barrier().fill(large, 1U).barrier().timestamp(times.range(8));
    const CommandBuffer commands = recorder.finish().value();
    const Semaphore step = Semaphore::create();
    std::vector<uint64_t> all;
    for (uint64_t round = 1; round <= 4; ++round) {
      ASSERT_OK(device.queue().execute({}, step.at(round), commands));
      ASSERT_OK(step.wait(round, patience));
      std::ranges::copy(times_of(times), std::back_inserter(all));
    }
    EXPECT_EQ(std::ranges::adjacent_find(all, std::greater_equal()), all.end());
  }
};

TEST_F(Timestamps, RiseAcrossWorkAndAcrossReuse) { expect_to_rise(open("force_staging=1")); }

TEST_F(Timestamps, RiseWhenScaledToo) {
  pretend({{.timestamp_period = 10}});
  expect_to_rise(open());
}

TEST_F(Timestamps, TicksAreScaledExactly) {
  for (const float period : {0.25F, 1.0F, 10.0F, 52.083332F}) {
    pretend({{.timestamp_period = period}});
    const Device device = open("min_limits=1");
    const Kernel add = kernel(device, "add");
    const Buffer times = device.allocate(24).value();
    const Buffer grid = upload(device, {1, 1, 1});
    const Buffer sum = upload(device, {0});
    for (const uint64_t ticks : {0ULL, 0xffffffffULL, 0x123456789aULL}) {
      change_loader([&](LoaderState& state) { state.ticks = ticks; });
      CommandRecorder recorder(device);
      recorder.dispatch(add, {}, {sum}, {1}).barrier().timestamp(times).timestamp(times.range(8));
      recorder.dispatch_indirect(add, grid, {sum}, {1}).timestamp(times.range(16));
      ASSERT_OK(run(device, recorder));
      // 37 bits by 24 fit in a long double.
      EXPECT_THAT(times_of(times), Each(static_cast<uint64_t>(1.0L * ticks * period))) << period;
    }
    EXPECT_THAT(words_of(sum), ElementsAre(6));
  }
}

TEST_F(Timestamps, ACounterThatWrapsIsLeftToTheCore) {
  pretend({{.timestamp_bits = 36}});
  EXPECT_FALSE(is_native(open()));
}

TEST_F(Timestamps, ACopyEngineBorrowsTheComputeQueueInOrder) {
  pretend({{.extra_families = {VK_QUEUE_TRANSFER_BIT}, .timestamp_period = 2}});
  change_loader([](LoaderState& state) { state.ticks = 21; });
  const Device device = open();
  const Buffer time = device.allocate(8).value();
  const Buffer copy = device.allocate(8).value();
  const Buffer other = device.allocate(8).value();
  const CommandBuffer stamp = CommandRecorder(device).timestamp(time).finish().value();
  const Semaphore step = Semaphore::create();
  hold_work();
  ASSERT_OK(device.queue(1).fill({}, {}, other, 0U));
  ASSERT_OK(device.queue(1).execute({}, step.at(1), stamp));
  ASSERT_OK(device.queue(1).copy(step.at(1), step.at(2), time, copy));
  const std::vector<NativeSubmission> all = native_submissions();
  release_work();

  ASSERT_EQ(all.size(), 3);
  EXPECT_THAT((std::array{all[0].family, all[1].family, all[2].family}), ElementsAre(1, 0, 1));
  EXPECT_THAT(all[1].waits, ElementsAre(all[0].signal));
  EXPECT_THAT(all[2].waits, ElementsAre(all[1].signal));
  ASSERT_OK(step.wait(2, patience));
  EXPECT_THAT(times_of(copy), ElementsAre(42));
}

}  // namespace
}  // namespace halyard::testing
