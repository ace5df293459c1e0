// Commands that are submitted again, for which a driver may keep what it built. It may start to do
// so with the second submission and first reuse it with the third, so each case goes further.
#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

constexpr uint32_t rounds = 6;

class Resubmissions : public DeviceCase {
 protected:
  // Slot 0 becomes slot 0 * factor + 1, and is copied to slot 1.
  CommandBuffer record(uint32_t factor = 2) const {
    return *CommandRecorder(device)
                .dispatch(kernel("affine"), {64}, {Range::of_slot(0, 0, 256)}, {factor, 1})
                .barrier()
                .copy(Range::of_slot(0, 0, 256), Range::of_slot(1, 0, 256))
                .finish();
  }

  Buffer words(uint32_t value) const { return upload(Words(64, value)); }
};

KERNEL_CASE(Resubmissions, EachUseTheirOwnBuffers, "prepared-current") {
  const CommandBuffer commands = record();
  std::vector<Buffer> outputs;
  for (uint32_t i = 0; i < rounds; ++i) {
    outputs.push_back(words(0));
    ASSERT_OK(run(commands, {words(i), outputs[i]}));
  }
  for (uint32_t i = 0; i < rounds; ++i) {
    EXPECT_EQ(words_of(outputs[i]), Words(64, 2 * i + 1)) << "submission " << i;
  }
}

KERNEL_CASE(Resubmissions, NoticeOneChangedEntryAfterManyUnchanged, "prepared-current") {
  const CommandBuffer commands = record(1);
  const Buffer input = words(0);
  const Buffer usual = words(0);
  const Buffer other = words(0);
  for (const Buffer& output : {usual, usual, usual, usual, other, usual}) {
    ASSERT_OK(run(commands, {input, output}));
  }
  EXPECT_EQ(words_of(other), Words(64, 5));
  EXPECT_EQ(words_of(usual), Words(64, 6));
}

// The blocks stay the same, so only the offsets show the change.
KERNEL_CASE(Resubmissions, NoticeAnEntryThatMovesWithinItsBuffer, "prepared-current") {
  const uint64_t stride = binding_stride(256);
  const CommandBuffer commands = record();
  const Buffer inputs = upload(Words(rounds * stride / 4, 1));
  const Buffer outputs = upload(Words(rounds * 64));
  for (uint32_t i = 0; i < rounds; ++i) {
    ASSERT_OK(run(commands, {inputs.range(i * stride), outputs.range(i * 256)}));
  }
  EXPECT_EQ(words_of(outputs), Words(rounds * 64, 3));
}

KERNEL_CASE(Resubmissions, NoticeAnEntryOfAnotherLength, "prepared-current") {
  const Buffer probe = device.allocate(400).value();
  const Buffer length = upload({0});
  const CommandBuffer commands = *CommandRecorder(device)
                                      .dispatch(kernel("measure"), {1}, {Range::of_slot(0), length})
                                      .finish();
  for (uint32_t i = 1; i <= rounds; ++i) {
    ASSERT_OK(run(commands, {probe.range(0, 40 * i)}));
    EXPECT_EQ(words_of(length), Words{10 * i});
  }
}

KERNEL_CASE(Resubmissions, NoticeAnEntryInAnotherKindOfMemory, "prepared-current") {
  const CommandBuffer commands = record();
  for (uint32_t i = 0; i < 2 * rounds; ++i) {
    const auto memory = [&](uint32_t bit) {
      return (i & bit) != 0 ? Memory::mappable : Memory::device;
    };
    const Buffer output = upload_words(device, Words(64), memory(1));
    ASSERT_OK(run(commands, {upload_words(device, Words(64, i), memory(2)), output}));
    ASSERT_EQ(words_of(output), Words(64, 2 * i + 1)) << "submission " << i;
  }
}

// A new block is likely to get the handle of the one that was freed.
KERNEL_CASE(Resubmissions, NoticeABlockThatWasFreedAndMadeAgain, "prepared-current") {
  const CommandBuffer commands = record();
  for (uint32_t i = 0; i < rounds; ++i) {
    device.trim();
    const Buffer output = words(0);
    ASSERT_OK(run(commands, {words(i), output}));
    ASSERT_EQ(words_of(output), Words(64, 2 * i + 1)) << "submission " << i;
  }
}

KERNEL_CASE(Resubmissions, InFlightTogetherKeepTheirOwnTables, "prepared-current") {
  const CommandBuffer commands = record();
  const std::vector<Fence> ran = new_fences(40);
  std::vector<Buffer> outputs;
  for (uint32_t i = 0; i < ran.size(); ++i) {
    outputs.push_back(words(0));
    ASSERT_OK(queue.execute(gate, ran[i], commands, {words(i), outputs[i]}));
  }
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(Fence::join(ran)));
  for (uint32_t i = 0; i < ran.size(); ++i) {
    ASSERT_EQ(words_of(outputs[i]), Words(64, 2 * i + 1)) << "submission " << i;
  }
}

KERNEL_CASE(Resubmissions, InAChainSwapTheirTablesAndKeepTheirOrder, "prepared-current") {
  const CommandBuffer commands = record();
  const std::array buffers{words(0), words(0)};
  const Semaphore steps = Semaphore::create();
  for (uint64_t i = 1; i <= 20; ++i) {
    ASSERT_OK(queue.execute(steps.at(i), steps.at(i + 1), commands,
                            {buffers.at(i % 2), buffers.at(1 - i % 2)}));
  }
  ASSERT_OK(steps.signal(1));
  ASSERT_TRUE(completes(steps.at(21)));
  EXPECT_EQ(words_of(buffers[0]), Words(64, (1U << 20) - 1));
}

KERNEL_CASE(Resubmissions, InFlightAreNotDisturbedByTrimming, "trim-spares") {
  const CommandBuffer commands = record(1);
  const Buffer input = words(0);
  const Buffer output = words(0);
  const Semaphore steps = Semaphore::create();
  for (uint64_t i = 0; i < 20; ++i) {
    ASSERT_OK(device.allocate(4 * mib));
    ASSERT_OK(queue.execute(steps.at(i), steps.at(i + 1), commands, {input, output}));
    device.trim();
  }
  ASSERT_TRUE(completes(steps.at(20)));
  EXPECT_EQ(words_of(output), Words(64, 20));
}

CASE(Resubmissions, OfTransfersKeepTheirPatternsAndData, "prepared-current") {
  const Bytes data = noise(256, 2);
  const CommandBuffer commands = *CommandRecorder(device)
                                      .fill(Range::of_slot(0, 64, 128), 0x01020304U)
                                      .update(Range::of_slot(0, 256, 256), data)
                                      .fill(Range::of_slot(0, 577, 6), uint16_t{0x0506})
                                      .finish();
  for (uint32_t i = 0; i < rounds; ++i) {
    Bytes expected = noise(kib, 3 + i);
    const Buffer target = device.upload(expected).value();
    ASSERT_OK(run(commands, {target.range(64 * i)}));
    model_fill(expected, 64 * i + 64, 128, 0x01020304U);
    model_write(expected, 64 * i + 256, data);
    model_fill(expected, 64 * i + 577, 6, uint16_t{0x0506});
    ASSERT_TRUE(holds(target, expected)) << "submission " << i;
  }
}

CASE(Resubmissions, OfCopiesInFlightTogetherKeepTheirOwnTables, "prepared-current") {
  const CommandBuffer commands =
      *CommandRecorder(device).copy(Range::of_slot(0, 0, 256), Range::of_slot(1, 0, 256)).finish();
  const std::vector<Fence> ran = new_fences(40);
  const Buffer outputs = upload(Words(ran.size() * 64));
  Words expected;
  for (uint32_t i = 0; i < ran.size(); ++i) {
    ASSERT_OK(queue.execute(gate, ran[i], commands, {words(i), outputs.range(i * 256)}));
    expected.insert(expected.end(), 64, i);
  }
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(Fence::join(ran)));
  EXPECT_EQ(words_of(outputs), expected);
}

KERNEL_CASE(Resubmissions, ReadAnIndirectGridAnew, "prepared-current") {
  const Buffer grid = upload({0, 0, 0});
  const Buffer total = upload({0});
  const CommandBuffer commands =
      *CommandRecorder(device).dispatch_indirect(kernel("count"), grid, {total}).finish();
  for (uint32_t i = 1; i <= rounds; ++i) {
    ASSERT_OK(grid.write(std::as_bytes(std::span<const uint32_t>(Words{i, 1, 1}))));
    ASSERT_OK(run(commands));
    ASSERT_EQ(words_of(total), Words{i * (i + 1) / 2});
  }
}

KERNEL_CASE(Resubmissions, RunOnEveryQueueAtOnce, "prepared-current") {
  need_queues();
  const std::vector<Queue> queues = all_queues();
  const CommandBuffer transfers =
      *CommandRecorder(device).copy(Range::of_slot(0, 0, 256), Range::of_slot(1, 0, 256)).finish();
  const CommandBuffer kernels = record(1);
  in_parallel(static_cast<uint32_t>(queues.size()), [&](uint32_t index) {
    for (uint32_t i = 0; i < 2 * rounds; ++i) {
      const bool dispatch = i % 2 == 1 && device.info().queues[index].dispatch;
      const uint32_t value = 100 * index + i + 1;
      const Buffer output = words(0);
      const Fence ran = new_fence();
      ASSERT_OK(
          queues[index].execute({}, ran, dispatch ? kernels : transfers, {words(value), output}));
      ASSERT_TRUE(completes(ran));
      ASSERT_EQ(words_of(output), Words(64, value + (dispatch ? 1 : 0))) << "on queue " << index;
    }
  });
}

KERNEL_CASE(Resubmissions, OfTwoLikeRecordingsStayApart, "prepared-release") {
  const std::array recordings{record(2), record(3)};
  const Buffer input = words(0);
  const Buffer output = words(0);
  uint32_t expected = 0;
  for (uint32_t i = 0; i < 2 * rounds; ++i) {
    ASSERT_OK(run(recordings.at(i % 2), {input, output}));
    expected = expected * (2 + i % 2) + 1;
  }
  EXPECT_EQ(words_of(output), Words(64, expected));
}

// The new one is likely to have the address of the old.
KERNEL_CASE(Resubmissions, ANewRecordingInheritsNothingFromADroppedOne, "prepared-release") {
  const Buffer input = words(0);
  const Buffer output = words(0);
  uint32_t expected = 0;
  for (uint32_t factor = 2; factor < 6; ++factor) {
    const CommandBuffer commands = record(factor);
    for (uint32_t i = 0; i < 4; ++i) {
      ASSERT_OK(run(commands, {input, output}));
      expected = expected * factor + 1;
    }
  }
  EXPECT_EQ(words_of(output), Words(64, expected));
}

KERNEL_CASE(Resubmissions, OutliveTheHandlesOfTheirRecordingAndKernel, "prepared-release") {
  const Buffer total = upload({0});
  const Semaphore steps = Semaphore::create();
  {
    const CommandBuffer commands =
        *CommandRecorder(device).dispatch(kernel("count"), {10'000}, {total}).finish();
    for (uint64_t i = 0; i < rounds; ++i) {
      ASSERT_OK(queue.execute(steps.at(i), steps.at(i + 1), commands));
    }
  }
  ASSERT_TRUE(completes(steps.at(rounds)));
  EXPECT_EQ(words_of(total), Words{rounds * 10'000});
}

KERNEL_CASE(Resubmissions, ARecordingMayBeDroppedAfterItsDeviceHasClosed, "prepared-release") {
  CommandBuffer commands = record();
  for (uint32_t i = 0; i < rounds; ++i) {
    ASSERT_OK(run(commands, {words(i), words(0)}));
  }
  EXPECT_OK(device.close(patience));
  commands = {};
}

}  // namespace
}  // namespace halyard::conformance
