// Recording commands, and submitting them with binding tables.
#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

class CommandBuffers : public DeviceCase {
 protected:
  CommandRecorder recorder{device};
};

CASE(CommandBuffers, OnesWithNoWorkStillWaitAndSignal, "work-empty") {
  const CommandBuffer empty = *recorder.finish();
  const CommandBuffer barriers = *CommandRecorder(device).barrier().barrier().finish();
  const Fence second = new_fence();
  EXPECT_EQ(empty.slot_count(), 0U);
  ASSERT_OK(queue.execute(gate, done, empty));
  ASSERT_OK(queue.execute(gate, second, barriers));
  EXPECT_TRUE(stays_pending(done));
  EXPECT_FALSE(*second.query());
  ASSERT_OK(gate.signal());
  EXPECT_TRUE(completes(Fence::join({done, second})));
}

KERNEL_CASE(CommandBuffers, BarriersOrderEveryKindOfCommand, "barrier-orders") {
  constexpr uint32_t count = 20'000;
  const Buffer first = upload(Words(count));
  const Buffer second = upload(Words(count));
  const Words ends{100};
  ASSERT_OK(run(recorder.fill(first, 3U)
                    .barrier()
                    .update(first.range(4 * count - 4), std::as_bytes(std::span(ends)))
                    .barrier()
                    .dispatch(kernel("affine"), {count}, {first}, {2, 1})
                    .barrier()
                    .copy(first, second)
                    .barrier()
                    .fill(first, 0U)));
  Words expected(count, 7);
  expected.back() = 201;
  EXPECT_EQ(words_of(second), expected);
  EXPECT_EQ(words_of(first), Words(count));
}

// A backend may order transfers and kernels by different means.
KERNEL_CASE(CommandBuffers, ABarrierKeepsAWriteBehindAnEarlierRead, "barrier-orders") {
  constexpr uint32_t count = 20'000;
  const Buffer data = upload(Words(count, 1));
  const Buffer total = upload({0});
  const Buffer copy = upload(Words(count));
  ASSERT_OK(run(recorder.dispatch(kernel("sum"), {1}, {data, total}, {count, 0})
                    .barrier()
                    .fill(data, 2U)
                    .barrier()
                    .copy(data, copy)
                    .barrier()
                    .dispatch(kernel("affine"), {count}, {data}, {0, 3})));
  EXPECT_EQ(words_of(total), Words{count});
  EXPECT_EQ(words_of(copy), Words(count, 2));
}

CASE(CommandBuffers, ABarrierKeepsASmallWriteBehindALargeOne, "barrier-orders") {
  Bytes expected(4 * mib);
  const Buffer data = device.allocate(expected.size()).value();
  ASSERT_OK(run(recorder.fill(data, 0U).barrier().fill(data.range(4 * mib - 64), 7U)));
  model_fill(expected, 4 * mib - 64, 64, 7U);
  EXPECT_TRUE(holds(data, expected));
}

CASE(CommandBuffers, BarriersOrderEachPairOfTransfers, "barrier-orders") {
  const Buffer first = *device.upload(noise(mib));
  const Buffer second = *device.upload(noise(mib, 2));
  const uint64_t last = mib - 4 * kib;
  const Buffer tails = *device.allocate(8 * kib);
  ASSERT_OK(run(recorder.fill(first, 3U)
                    .barrier()
                    .copy(first.range(last), tails.range(0, 4 * kib))
                    .barrier()
                    .copy(first, second)
                    .barrier()
                    .fill(first.range(last), 4U)
                    .copy(second.range(last), tails.range(4 * kib))));
  EXPECT_EQ(words_of(tails), Words(2 * kib, 3));
  EXPECT_EQ(words_of(second), Words(mib / 4, 3));
}

// Some fill a ring exactly, and one after another they wrap around it at every place.
CASE(CommandBuffers, OfEveryLengthRunEachCommandInOrder, "commands-all") {
  const uint64_t cell = binding_stride(4);
  std::vector<uint32_t> lengths{127, 128, 129, 255, 256, 257, 1023, 1024, 1025};
  for (uint32_t length = 1; length <= 66; ++length) {
    lengths.push_back(length);
  }
  for (const uint32_t length : lengths) {
    Words path((length + 1) * cell / 4);
    std::fill_n(path.begin(), cell / 4, length);
    const std::array buffers{upload(path), upload(path)};
    CommandRecorder chained(device);
    CommandRecorder loose(device);
    for (uint64_t i = 1; i <= length; ++i) {
      chained.copy(buffers[0].range((i - 1) * cell, cell), buffers[0].range(i * cell, cell))
          .barrier();
      loose.copy(buffers[1].range(0, cell), buffers[1].range(i * cell, cell));
    }
    const Fence ran = new_fence();
    ASSERT_OK(queue.execute({}, ran, *loose.finish()));
    ASSERT_OK(run(chained));
    ASSERT_TRUE(completes(ran));
    ASSERT_EQ(words_of(buffers[0]), Words(path.size(), length))
        << length << " copies with barriers";
    ASSERT_EQ(words_of(buffers[1]), Words(path.size(), length)) << length << " copies";
  }
}

CASE(CommandBuffers, HoldHundredsOfTransfersWithNoBarrier, "commands-all") {
  Bytes expected = noise(600 * 64);
  const Buffer target = device.upload(expected).value();
  const Bytes bytes = noise(64, 2);
  const Buffer source = device.upload(bytes).value();
  for (uint64_t offset = 0; offset < expected.size(); offset += 3 * 64) {
    recorder.fill(target.range(offset, 64), static_cast<uint32_t>(offset))
        .update(target.range(offset + 64, 64), noise(64, offset))
        .copy(source, target.range(offset + 128, 64));
    model_fill(expected, offset, 64, static_cast<uint32_t>(offset));
    model_write(expected, offset + 64, noise(64, offset));
    model_write(expected, offset + 128, bytes);
  }
  ASSERT_OK(run(recorder));
  EXPECT_TRUE(holds(target, expected));
}

KERNEL_CASE(CommandBuffers, UseHundredsOfDistinctBuffers, "commands-all") {
  const Kernel count = kernel("count");
  std::vector<Buffer> totals;
  for (uint32_t i = 0; i < 300; ++i) {
    totals.push_back(upload_words(device, {i}, Memory::mappable));
    recorder.dispatch(count, {2}, {totals[i]});
  }
  ASSERT_OK(run(recorder));
  for (uint32_t i = 0; i < totals.size(); ++i) {
    ASSERT_EQ(words_of(totals[i]), Words{i + 2}) << "buffer " << i;
  }
}

KERNEL_CASE(CommandBuffers, ABarrierWaitsForAllTheCommandsBeforeIt, "barrier-orders") {
  constexpr uint32_t parts = 16;
  constexpr uint32_t part_words = 1024;
  const Kernel affine = kernel("affine");
  const Buffer data = upload(Words(size_t{parts} * part_words));
  const Buffer total = upload({0});
  for (uint32_t i = 0; i < parts; ++i) {
    recorder.dispatch(affine, {part_words}, {data.range(4 * part_words * i, 4 * part_words)},
                      {0, 1});
  }
  ASSERT_OK(
      run(recorder.barrier().dispatch(kernel("sum"), {1}, {data, total}, {parts * part_words, 0})));
  EXPECT_EQ(words_of(total), Words{parts * part_words});
}

KERNEL_CASE(CommandBuffers, ABarrierHoldsAcrossCommandsThatDoNothing, "barrier-orders") {
  const Kernel affine = kernel("affine");
  const Buffer data = upload(Words(5000, 1));
  ASSERT_OK(run(recorder.dispatch(affine, {5000}, {data}, {10, 2})
                    .barrier()
                    .dispatch(affine, {0}, {data}, {0, 0})
                    .fill(data.range(0, 0), 0U)
                    .barrier()
                    .dispatch(affine, {5000}, {data}, {10, 3})));
  EXPECT_EQ(words_of(data), Words(5000, 123));
}

KERNEL_CASE(CommandBuffers, HoldThousandsOfDispatches, "commands-all") {
  const Kernel affine = kernel("affine");
  const Buffer word = upload({0});
  uint32_t expected = 0;
  for (uint32_t i = 0; i < 2500; ++i) {
    recorder.dispatch(affine, {1}, {word}, {3, i}).barrier();
    expected = expected * 3 + i;
  }
  ASSERT_OK(run(recorder));
  EXPECT_EQ(words_of(word), Words{expected});
}

// A driver that does a transfer with a kernel of its own must restore the user's state.
KERNEL_CASE(CommandBuffers, UnalignedTransfersDoNotDisturbTheDispatchesAroundThem,
            "transfer-neighbours") {
  const Kernel affine = kernel("affine");
  const Buffer word = upload({1});
  Bytes expected = noise(64);
  const Buffer bytes = device.upload(expected).value();
  ASSERT_OK(run(recorder.dispatch(affine, {1}, {word}, {10, 2})
                    .fill(bytes.range(1, 14), uint16_t{0x0102})
                    .barrier()
                    .update(bytes.range(13), noise(7, 2))
                    .dispatch(affine, {1}, {word}, {10, 2})));
  model_fill(expected, 1, 14, uint16_t{0x0102});
  model_write(expected, 13, noise(7, 2));
  EXPECT_EQ(words_of(word), Words{122});
  EXPECT_TRUE(holds(bytes, expected));
}

KERNEL_CASE(CommandBuffers, CaptureTheirArgumentsWhenRecorded, "arguments-captured") {
  const Buffer data = upload({0});
  Words initial{5};
  std::vector<Range> bindings{data};
  std::vector<Constant> constants{2, 1};
  recorder.update(data, std::as_bytes(std::span(initial)))
      .barrier()
      .dispatch(kernel("affine"), {1}, bindings, constants);
  initial[0] = 0;
  bindings[0] = {};
  constants[1] = 100;
  ASSERT_OK(run(recorder));
  EXPECT_EQ(words_of(data), Words{11});
}

KERNEL_CASE(CommandBuffers, KeepTheirBuffersAndKernelsAlive, "handles-keep") {
  const Buffer out = upload({0});
  const CommandBuffer commands =
      *recorder.dispatch(kernel("add"), {1}, {upload({40}), upload({2}), out}).finish();
  const std::array usurpers{upload({0}), upload({0})};
  ASSERT_OK(queue.execute({}, done, commands));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(out), Words{42});
}

KERNEL_CASE(CommandBuffers, RunAgainOnCurrentContents, "prepared-current") {
  const Buffer word = upload({0});
  const CommandBuffer commands = *recorder.dispatch(kernel("affine"), {1}, {word}, {2, 1}).finish();
  for (const uint32_t value : {1, 20, 300}) {
    const Fence ran = new_fence();
    ASSERT_OK(word.write(std::as_bytes(std::span(&value, 1))));
    ASSERT_OK(queue.execute({}, ran, commands));
    ASSERT_TRUE(completes(ran));
    EXPECT_EQ(words_of(word), Words{2 * value + 1});
  }
}

CASE(CommandBuffers, FinishReportsTheFirstMistake, "calls-checked") {
  const Buffer data = upload(Words(4));
  recorder.fill(data, 1U).fill(data.range(16, 4), 1U).copy(data, data).fill(data, 2U);
  EXPECT_CODE(recorder.finish(), Code::out_of_range);
}

CASE(CommandBuffers, NeverChangeAfterFinish, "calls-checked") {
  const Buffer word = upload({0});
  const CommandBuffer commands = *recorder.fill(word, 1U).finish();
  EXPECT_CODE(recorder.barrier().fill(word, 2U).finish(), Code::failed_precondition);
  ASSERT_OK(queue.execute({}, done, commands));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(word), Words{1});
}

CASE(CommandBuffers, ARecorderMayBeMovedWhileRecording, "handles-keep") {
  const Buffer data = upload({0, 0});
  recorder.fill(data.range(0, 4), 1U);
  CommandRecorder moved = std::move(recorder);
  ASSERT_OK(run(moved.fill(data.range(4), 2U)));
  EXPECT_EQ(words_of(data), (Words{1, 2}));
  EXPECT_FALSE(recorder.fill(data, 3U).finish().ok());  // NOLINT(bugprone-use-after-move)
}

using BindingTables = CommandBuffers;

KERNEL_CASE(BindingTables, SlotsMixWithRecordedBuffers, "slots-resolve") {
  const CommandBuffer commands =
      *recorder.dispatch(kernel("add"), {1}, {Range::of_slot(1), upload({2}), Range::of_slot(0)})
           .finish();
  EXPECT_EQ(commands.slot_count(), 2U);
  const Buffer out = upload({0});
  ASSERT_OK(queue.execute({}, done, commands, {out, upload({40})}));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(out), Words{42});
}

CASE(BindingTables, SlotsThatAreNotUsedMayBeEmpty, "slots-resolve") {
  const CommandBuffer commands = *recorder.fill(Range::of_slot(2, 0, 4), 7U).finish();
  EXPECT_EQ(commands.slot_count(), 3U);
  const Buffer word = upload({0});
  ASSERT_OK(queue.execute({}, done, commands, {Range(), Range(), word}));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(word), Words{7});
}

// Whether a transfer is aligned is known only once the table is.
CASE(BindingTables, TransferOffsetsAddAtEveryAlignment, "slots-resolve") {
  const Bytes data = noise(8, 2);
  const Bytes source_bytes = noise(32, 3);
  const Buffer source = device.upload(source_bytes).value();
  const CommandBuffer commands = *recorder.fill(Range::of_slot(0, 4, 12), 0x01020304U)
                                      .fill(Range::of_slot(0, 19, 8), 0x05060708U)
                                      .update(Range::of_slot(0, 32, 8), data)
                                      .copy(Range::of_slot(1, 2, 9), Range::of_slot(0, 44, 9))
                                      .finish();
  for (uint64_t shift = 0; shift < 5; ++shift) {
    Bytes expected = noise(64);
    const Buffer target = device.upload(expected).value();
    const Fence ran = new_fence();
    ASSERT_OK(queue.execute({}, ran, commands, {target.range(shift), source.range(2 * shift)}));
    ASSERT_TRUE(completes(ran));
    model_fill(expected, shift + 4, 12, 0x01020304U);
    model_fill(expected, shift + 19, 8, 0x05060708U);
    model_write(expected, shift + 32, data);
    model_write(expected, shift + 44, slice(source_bytes, 2 * shift + 2, 9));
    EXPECT_TRUE(holds(target, expected)) << "with the entry at " << shift;
  }
}

KERNEL_CASE(BindingTables, BindingOffsetsAdd, "slots-resolve") {
  const uint64_t stride = binding_stride(4);
  Words expected(stride);
  const Buffer data = upload(expected);
  ASSERT_OK(run(recorder.dispatch(kernel("count"), {5}, {Range::of_slot(0, stride, 4)}),
                {data.range(2 * stride)}));
  expected[3 * stride / 4] = 5;
  EXPECT_EQ(words_of(data), expected);
}

KERNEL_CASE(BindingTables, AWholeBindingEndsWithItsEntry, "slots-resolve") {
  const uint64_t stride = binding_stride(4);
  const Buffer probe = device.allocate(2 * stride + 400).value();
  const Buffer length = upload({0});
  ASSERT_OK(run(recorder.dispatch(kernel("measure"), {1}, {Range::of_slot(0, stride), length}),
                {probe.range(stride, stride + 40)}));
  EXPECT_EQ(words_of(length), Words{10});
}

CASE(BindingTables, AreCapturedAtSubmission, "arguments-captured") {
  const Buffer word = upload({0});
  std::vector<Range> table{word};
  ASSERT_OK(queue.execute(gate, done, *recorder.fill(Range::of_slot(0, 0, 4), 7U).finish(), table));
  table[0] = upload({0});
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(word), Words{7});
}

KERNEL_CASE(BindingTables, OneRecordingIsInFlightManyTimesFromManyThreads, "prepared-current") {
  constexpr uint32_t threads = 4;
  constexpr uint32_t each = 30;
  const CommandBuffer commands =
      *recorder.dispatch(kernel("affine"), {8}, {Range::of_slot(0)}, {2, 1})
           .barrier()
           .copy(Range::of_slot(0, 0, 32), Range::of_slot(1, 0, 32))
           .finish();
  const std::vector<Fence> ran = new_fences(size_t{threads} * each);
  std::vector<Buffer> inputs;
  std::vector<Buffer> outputs;
  for (uint32_t i = 0; i < ran.size(); ++i) {
    inputs.push_back(upload(Words(8, i)));
    outputs.push_back(upload(Words(8)));
  }
  in_parallel(threads, [&](uint32_t index) {
    for (uint32_t i = index * each; i < (index + 1) * each; ++i) {
      ASSERT_OK(
          queue.execute(i % 2 == 0 ? gate : Fence(), ran[i], commands, {inputs[i], outputs[i]}));
    }
  });
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(Fence::join(ran)));
  for (uint32_t i = 0; i < ran.size(); ++i) {
    ASSERT_EQ(words_of(outputs[i]), Words(8, 2 * i + 1));
  }
}

CASE(BindingTables, AMissingEntryIsRefused, "calls-checked") {
  const CommandBuffer commands = *recorder.fill(Range::of_slot(1, 0, 4), 1U).finish();
  const Buffer word = upload({0});
  EXPECT_CODE(queue.execute({}, done, commands, {word}), Code::invalid_argument);
  EXPECT_CODE(queue.execute({}, done, commands, {word, Range()}), Code::invalid_argument);
  EXPECT_CODE(queue.execute({}, done, commands, {word, Range::of_slot(0)}), Code::invalid_argument);
}

CASE(BindingTables, AnEntryThatIsTooShortIsRefused, "calls-checked") {
  const CommandBuffer commands = *recorder.fill(Range::of_slot(0, 8, 8), 1U).finish();
  const Buffer data = upload(Words(8));
  EXPECT_CODE(queue.execute({}, done, commands, {data.range(0, 15)}), Code::out_of_range);
  EXPECT_CODE(queue.execute({}, done, commands, {data.range(20)}), Code::out_of_range);
  EXPECT_CODE(queue.execute({}, done, commands, {data.range(20, 16)}), Code::out_of_range);
}

CASE(BindingTables, ASlotRangeThatWrapsAroundIsRefused, "calls-checked") {
  EXPECT_CODE(run(recorder.fill(Range::of_slot(0, UINT64_MAX - 3, 8), 1U), {upload(Words(8))}),
              Code::out_of_range);
}

KERNEL_CASE(BindingTables, AnEntryThatMisalignsABindingIsRefused, "calls-checked") {
  const uint32_t alignment = device.info().limits.binding_alignment;
  if (alignment == 1) {
    skip("needs a binding alignment");
  }
  const CommandBuffer commands =
      *recorder.dispatch(kernel("count"), {1}, {Range::of_slot(0)}).finish();
  const Buffer data = device.allocate(alignment + 4).value();
  EXPECT_ERROR(queue.execute({}, done, commands, {data.range(alignment / 2, 4)}),
               Code::invalid_argument, std::to_string(alignment));
}

CASE(BindingTables, EntriesThatMakeACopyOverlapAreRefused, "calls-checked") {
  const CommandBuffer commands =
      *recorder.copy(Range::of_slot(0, 0, 8), Range::of_slot(1, 0, 8)).finish();
  const Buffer data = upload({1, 2, 3, 4});
  EXPECT_ERROR(queue.execute({}, done, commands, {data, data.range(7)}), Code::invalid_argument,
               "overlap");
  ASSERT_OK(queue.execute({}, done, commands, {data, data.range(8)}));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(data), (Words{1, 2, 1, 2}));
}

CASE(BindingTables, ATransferOnASlotNeedsALength, "calls-checked") {
  EXPECT_CODE(recorder.fill(Range::of_slot(0), 1U).finish(), Code::invalid_argument);
}

KERNEL_CASE(BindingTables, ASlotOutsideACommandBufferIsRefused, "calls-checked") {
  EXPECT_CODE(queue.fill({}, done, Range::of_slot(0, 0, 4), 1U), Code::invalid_argument);
  EXPECT_CODE(queue.dispatch({}, done, kernel("count"), {1}, {Range::of_slot(0)}),
              Code::invalid_argument);
}

}  // namespace
}  // namespace halyard::conformance
