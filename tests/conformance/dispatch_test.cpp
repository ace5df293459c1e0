// Direct and indirect dispatches.
#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

// What `locate` writes to a zeroed buffer of `size` words.
Words located(Grid grid, size_t size) {
  Words words;
  for (uint32_t z = 0; z < grid.z; ++z) {
    for (uint32_t y = 0; y < grid.y; ++y) {
      for (uint32_t x = 0; x < grid.x; ++x) {
        words.push_back(1 + x + 100 * y + 10'000 * z);
      }
    }
  }
  words.resize(size);
  return words;
}

using Dispatches = DeviceCase;

CASE(Dispatches, RunEachWorkgroupOnce, "dispatch-grid") {
  const Kernel locate = kernel("locate");
  for (const Grid grid : {Grid{1, 1, 1}, Grid{97, 1, 1}, Grid{1, 13, 1}, Grid{1, 1, 11},
                          Grid{7, 5, 3}, Grid{31, 17, 9}}) {
    const Buffer out = upload(Words(5000));
    const Fence ran = new_fence();
    ASSERT_OK(queue.dispatch({}, ran, locate, grid, {out}));
    ASSERT_TRUE(completes(ran));
    EXPECT_EQ(words_of(out), located(grid, 5000));
  }
}

CASE(Dispatches, TakeBindingsInOrder, "dispatch-bindings") {
  const Buffer out = upload({0, 0, 99});
  ASSERT_OK(queue.dispatch({}, done, kernel("add"), {2}, {upload({1, 2}), upload({10, 20}), out}));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(out), (Words{11, 22, 99}));
}

CASE(Dispatches, MayBindOneBufferTwice, "dispatch-bindings") {
  const Buffer source = upload({3, 4});
  const Buffer out = upload({0, 0});
  ASSERT_OK(queue.dispatch({}, done, kernel("add"), {2}, {source, source, out}));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(out), (Words{6, 8}));
}

CASE(Dispatches, NeedNoBindingsOrConstants, "dispatch-bindings") {
  ASSERT_OK(queue.dispatch({}, done, kernel("nothing"), {4, 4}, {}));
  EXPECT_TRUE(completes(done));
}

CASE(Dispatches, PassConstantsBitForBit, "dispatch-constants") {
  const Buffer out = upload(Words(8));
  ASSERT_OK(queue.dispatch({}, done, kernel("echo"), {1}, {out},
                           {0U, UINT32_MAX, -2, 1.5F, -0.0F, 0x7FA01234U, 1U, 8U}));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(out),
            (Words{0, UINT32_MAX, 0xFFFFFFFE, 0x3FC00000, 0x80000000, 0x7FA01234, 1, 8}));
}

CASE(Dispatches, InOneSubmissionEachHaveTheirOwnConstants, "dispatch-constants") {
  const Kernel affine = kernel("affine");
  const std::array words{upload({1}), upload({1}), upload({1})};
  CommandRecorder recorder(device);
  for (uint32_t i = 0; i < words.size(); ++i) {
    recorder.dispatch(affine, {1}, {words.at(i)}, {10 * i, i});
  }
  ASSERT_OK(run(recorder));
  for (uint32_t i = 0; i < words.size(); ++i) {
    EXPECT_EQ(words_of(words.at(i)), Words{11 * i}) << "dispatch " << i;
  }
}

CASE(Dispatches, InFlightTogetherEachHaveTheirOwnConstants, "dispatch-constants") {
  const Kernel affine = kernel("affine");
  const std::vector<Fence> ran = new_fences(40);
  std::vector<Buffer> words;
  for (uint32_t i = 0; i < ran.size(); ++i) {
    words.push_back(upload({1}));
    ASSERT_OK(queue.dispatch(gate, ran[i], affine, {1}, {words[i]}, {1000, i}));
  }
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(Fence::join(ran)));
  for (uint32_t i = 0; i < ran.size(); ++i) {
    EXPECT_EQ(words_of(words[i]), Words{1000 + i}) << "dispatch " << i;
  }
}

CASE(Dispatches, OfDifferentKernelsDoNotInheritArguments, "dispatch-bindings") {
  const Buffer echoed = upload(Words(8));
  const Buffer added = upload({0});
  const Buffer summed = upload({0});
  ASSERT_OK(run(CommandRecorder(device)
                    .dispatch(kernel("echo"), {1}, {echoed}, {1, 2, 3, 4, 5, 6, 7, 8})
                    .dispatch(kernel("add"), {1}, {upload({40}), upload({2}), added})
                    .dispatch(kernel("nothing"), {1}, {})
                    .barrier()
                    .dispatch(kernel("sum"), {1}, {echoed, summed}, {8, 100})));
  EXPECT_EQ(words_of(added), Words{42});
  EXPECT_EQ(words_of(summed), Words{136});
}

CASE(Dispatches, BindBothKindsOfMemoryAtOnce, "dispatch-bindings") {
  const Buffer out = upload_words(device, {0}, Memory::mappable);
  const Buffer mappable = upload_words(device, {2}, Memory::mappable);
  ASSERT_OK(
      run(CommandRecorder(device).dispatch(kernel("add"), {1}, {upload({40}), mappable, out})));
  EXPECT_EQ(words_of(out), Words{42});
}

KERNEL_CASE(Dispatches, CaptureTheirArgumentsAtSubmission, "arguments-captured") {
  const Buffer data = upload({5});
  std::vector<Range> bindings{data};
  std::vector<Constant> constants{2, 1};
  ASSERT_OK(queue.dispatch(gate, done, kernel("affine"), {1}, bindings, constants));
  bindings[0] = upload({0});
  constants[0] = 100;
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(data), Words{11});
}

CASE(Dispatches, HonourBindingOffsets, "dispatch-bindings") {
  const uint64_t stride = binding_stride(4);
  const size_t step = stride / 4;
  Words expected(4 * step, 1);
  expected[step] = 20;
  expected[2 * step] = 22;
  const Buffer all = upload(expected);
  ASSERT_OK(
      queue.dispatch({}, done, kernel("add"), {1},
                     {all.range(stride, 4), all.range(2 * stride, 4), all.range(3 * stride)}));
  ASSERT_TRUE(completes(done));
  expected[3 * step] = 42;
  EXPECT_EQ(words_of(all), expected);
}

CASE(Dispatches, ShowAKernelTheLengthOfItsBinding, "dispatch-bindings") {
  const uint64_t stride = binding_stride(4);
  const Kernel measure = kernel("measure");
  const Buffer probe = device.allocate(stride + 400).value();
  const Buffer part = upload({0});
  const Buffer rest = upload({0});
  ASSERT_OK(run(CommandRecorder(device)
                    .dispatch(measure, {1}, {probe.range(0, 28), part})
                    .dispatch(measure, {1}, {probe.range(stride), rest})));
  EXPECT_EQ(words_of(part), Words{7});
  EXPECT_EQ(words_of(rest), Words{100});
}

CASE(Dispatches, TakeEmptyBindings, "dispatch-bindings") {
  const Kernel sum = kernel("sum");
  const Buffer some = device.allocate(binding_stride(4)).value();
  for (const Range& empty :
       {Range(*device.allocate(0)), some.range(0, 0), some.range(some.size())}) {
    const Buffer out = upload({0});
    const Fence ran = new_fence();
    ASSERT_OK(queue.dispatch({}, ran, sum, {1}, {empty, out}, {0, 42}));
    ASSERT_TRUE(completes(ran));
    EXPECT_EQ(words_of(out), Words{42});
  }
}

KERNEL_CASE(Dispatches, AnEmptyGridRunsNothingButWaitsAndSignals, "work-empty") {
  const Kernel count = kernel("count");
  const Buffer total = upload({0});
  for (const Grid grid : {Grid{0, 2, 2}, Grid{2, 0, 2}, Grid{2, 2, 0}}) {
    const Fence held = new_fence();
    const Fence ran = new_fence();
    ASSERT_OK(queue.dispatch(held, ran, count, grid, {total}));
    EXPECT_TRUE(stays_pending(ran));
    ASSERT_OK(held.signal());
    ASSERT_TRUE(completes(ran));
  }
  EXPECT_EQ(words_of(total), Words{0});
}

CASE(Dispatches, ReachTheLimitOrALargeCountOnEveryAxis, "dispatch-grid") {
  const Kernel count = kernel("count");
  for (size_t axis = 0; axis < 3; ++axis) {
    std::array<uint32_t, 3> counts{1, 1, 1};
    counts.at(axis) = std::min(device.info().limits.max_workgroups.at(axis), 70'000U);
    const Buffer total = upload({0});
    const Fence ran = new_fence();
    ASSERT_OK(queue.dispatch({}, ran, count, {counts[0], counts[1], counts[2]}, {total}));
    ASSERT_OK(ran.wait());
    EXPECT_EQ(words_of(total), Words{counts.at(axis)});
  }
}

KERNEL_CASE(Dispatches, AGridPastTheLimitIsRefused, "calls-checked") {
  const std::vector<Grid> grids = grids_past_limit(device);
  if (grids.empty()) {
    skip("needs a limit on the grid");
  }
  const Kernel nothing = kernel("nothing");
  for (const Grid grid : grids) {
    EXPECT_CODE(queue.dispatch({}, done, nothing, grid, {}), Code::out_of_range);
  }
}

KERNEL_CASE(Dispatches, WrongCountsOfArgumentsAreRefused, "calls-checked") {
  const Kernel affine = kernel("affine");
  if (!affine.binding_count() || !affine.constant_count()) {
    skip("needs a format that states the counts");
  }
  const Buffer data = upload({0});
  const Code code = Code::invalid_argument;
  EXPECT_ERROR(queue.dispatch({}, done, affine, {1}, {}, {1, 1}), code, "binding");
  EXPECT_ERROR(queue.dispatch({}, done, affine, {1}, {data, data}, {1, 1}), code, "binding");
  EXPECT_ERROR(queue.dispatch({}, done, affine, {1}, {data}, {1}), code, "constant");
  EXPECT_ERROR(queue.dispatch({}, done, affine, {0}, {data}, {1, 1, 1}), code, "constant");
}

KERNEL_CASE(Dispatches, AMisalignedBindingIsRefusedWithTheLimit, "calls-checked") {
  const uint32_t alignment = device.info().limits.binding_alignment;
  if (alignment == 1) {
    skip("needs a binding alignment");
  }
  const Buffer data = device.allocate(alignment + 4).value();
  EXPECT_ERROR(queue.dispatch({}, done, kernel("count"), {1}, {data.range(alignment / 2, 4)}),
               Code::invalid_argument, std::to_string(alignment));
}

KERNEL_CASE(Dispatches, ABindingOutsideItsBufferIsRefused, "calls-checked") {
  EXPECT_CODE(queue.dispatch({}, done, kernel("count"), {1}, {upload({0}).range(0, 8)}),
              Code::out_of_range);
}

KERNEL_CASE(Dispatches, ABindingPastTheLengthLimitIsRefused, "calls-checked") {
  const uint64_t limit = device.info().limits.max_binding_length;
  if (limit >= uint64_t{1} << 40) {
    skip("needs a limit on the length of a binding");
  }
  // A slot has no storage, so this needs no huge buffer.
  EXPECT_CODE(CommandRecorder(device)
                  .dispatch(kernel("count"), {1}, {Range::of_slot(0, 0, limit + 4)})
                  .finish(),
              Code::out_of_range);
}

class IndirectDispatches : public DeviceCase {
 protected:
  const Kernel locate = kernel("locate");
  const Buffer out = upload(Words(100));
};

CASE(IndirectDispatches, ReadTheGridAtAnOffset, "indirect-grid") {
  ASSERT_OK(queue.dispatch_indirect({}, done, locate, upload({9, 4, 3, 2, 9}).range(4), {out}));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(out), located({4, 3, 2}, 100));
}

CASE(IndirectDispatches, ReadTheGridThatAnEarlierOperationWrites, "indirect-grid") {
  const Buffer grid = upload({1, 2, 0});
  const Fence computed = new_fence();
  ASSERT_OK(queue.dispatch(gate, computed, kernel("affine"), {3}, {grid}, {1, 2}));
  ASSERT_OK(queue.dispatch_indirect(computed, done, locate, grid, {out}));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(out), located({3, 4, 2}, 100));
}

CASE(IndirectDispatches, ReadTheGridAnewAfterEachBarrier, "indirect-grid") {
  const Kernel count = kernel("count");
  const Buffer grid = upload({0, 0, 0});
  const Buffer total = upload({0});
  ASSERT_OK(run(CommandRecorder(device)
                    .fill(grid, 2U)
                    .barrier()
                    .dispatch_indirect(count, grid, {total})
                    .barrier()
                    .dispatch(kernel("affine"), {3}, {grid}, {5, 0})
                    .barrier()
                    .dispatch_indirect(count, grid, {total})));
  EXPECT_EQ(words_of(total), Words{1008});
}

CASE(IndirectDispatches, KeepTheirBindingsAndConstants, "indirect-grid") {
  const Buffer data = upload({1, 2, 3});
  ASSERT_OK(
      queue.dispatch_indirect({}, done, kernel("affine"), upload({2, 1, 1}), {data}, {10, 5}));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(data), (Words{15, 25, 3}));
}

CASE(IndirectDispatches, InFlightTogetherEachUseTheirOwnGrid, "indirect-grid") {
  const CommandBuffer commands =
      *CommandRecorder(device)
           .dispatch_indirect(kernel("count"), Range::of_slot(0, 0, 12), {Range::of_slot(1)})
           .finish();
  const std::vector<Fence> ran = new_fences(20);
  std::vector<Buffer> totals;
  for (uint32_t i = 0; i < ran.size(); ++i) {
    totals.push_back(upload({0}));
    ASSERT_OK(queue.execute(gate, ran[i], commands, {upload({i, 2, 1}), totals[i]}));
  }
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(Fence::join(ran)));
  for (uint32_t i = 0; i < ran.size(); ++i) {
    EXPECT_EQ(words_of(totals[i]), Words{2 * i});
  }
}

CASE(IndirectDispatches, ReadAGridInMappableMemory, "indirect-grid") {
  const Buffer grid = upload_words(device, {1, 1, 1}, Memory::mappable);
  ASSERT_OK(queue.dispatch_indirect(gate, done, locate, grid, {out}));
  ASSERT_OK(grid.write(std::as_bytes(std::span<const uint32_t>(Words{5, 2, 3}))));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(out), located({5, 2, 3}, 100));
}

CASE(IndirectDispatches, BetweenTwoBarriersEachReadTheirOwnGrid, "indirect-grid") {
  const Buffer grids = upload({2, 3, 1, 4, 1, 5});
  const Buffer second = upload(Words(100));
  ASSERT_OK(run(CommandRecorder(device)
                    .dispatch_indirect(locate, grids, {out})
                    .dispatch_indirect(locate, grids.range(12), {second})));
  EXPECT_EQ(words_of(out), located({2, 3, 1}, 100));
  EXPECT_EQ(words_of(second), located({4, 1, 5}, 100));
}

CASE(IndirectDispatches, AnEmptyGridRunsNothing, "indirect-grid") {
  const Buffer grids = upload({0, 2, 2, 0, 2});
  for (const uint64_t offset : {0, 4, 8}) {
    const Fence ran = new_fence();
    ASSERT_OK(queue.dispatch_indirect({}, ran, locate, grids.range(offset), {out}));
    ASSERT_TRUE(completes(ran));
  }
  EXPECT_EQ(words_of(out), Words(100));
}

KERNEL_CASE(IndirectDispatches, AShortOrMisalignedGridIsRefused, "calls-checked") {
  const Buffer grid = upload({1, 1, 1, 1});
  EXPECT_FALSE(queue.dispatch_indirect({}, done, locate, grid.range(8), {out}).ok());
  EXPECT_FALSE(queue.dispatch_indirect({}, done, locate, grid.range(0, 8), {out}).ok());
  EXPECT_CODE(queue.dispatch_indirect({}, done, locate, grid.range(2, 12), {out}),
              Code::invalid_argument);
}

// This is the one failure that every kind of device can be made to report by itself.
class IndirectGridsPastTheLimit : public IndirectDispatches {
 protected:
  IndirectGridsPastTheLimit() {
    if (grids.empty()) {
      skip("needs a limit on the grid");
    }
  }

  Status count_with(const Fence& wait, const Fence& signal, Grid grid) const {
    return queue.dispatch_indirect(wait, signal, count, upload({grid.x, grid.y, grid.z}), {total});
  }

  const std::vector<Grid> grids = grids_past_limit(device);
  const Kernel count = kernel("count");
  const Buffer total = upload({0});
};

CASE(IndirectGridsPastTheLimit, FailWithoutRunningAndLeaveTheDeviceUsable, "indirect-limit") {
  for (const Grid grid : grids) {
    const Fence ran = new_fence();
    ASSERT_OK(count_with({}, ran, grid));
    EXPECT_CODE(ran.wait(patience), Code::out_of_range);
  }
  ASSERT_OK(count_with({}, done, {3, 1, 1}));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(total), Words{3});
}

KERNEL_CASE(IndirectGridsPastTheLimit, FailACommandBufferWhoseLaterCommandsSucceed,
            "complete-status") {
  const Buffer grid = upload({grids[0].x, grids[0].y, grids[0].z});
  EXPECT_CODE(run(CommandRecorder(device)
                      .dispatch_indirect(count, grid, {total})
                      .barrier()
                      .dispatch_indirect(count, upload({1, 1, 1}), {out})),
              Code::out_of_range);
  EXPECT_EQ(words_of(total), Words{0});
}

KERNEL_CASE(IndirectGridsPastTheLimit, LeaveTheirCommandsFitToRunAgain, "complete-status") {
  const CommandBuffer commands =
      *CommandRecorder(device).dispatch_indirect(count, Range::of_slot(0, 0, 12), {total}).finish();
  for (int round = 0; round < 3; ++round) {
    EXPECT_CODE(run(commands, {upload({grids[0].x, grids[0].y, grids[0].z})}), Code::out_of_range);
    EXPECT_OK(run(commands, {upload({2, 1, 1})}));
  }
  EXPECT_EQ(words_of(total), Words{6});
}

KERNEL_CASE(IndirectGridsPastTheLimit, FailDependentsThatAreAlreadyOnTheDevice, "complete-status") {
  const std::vector<Fence> links = new_fences(20);
  const Event called;
  ASSERT_OK(count_with(gate, links[0], grids[0]));
  for (size_t i = 1; i < links.size(); ++i) {
    ASSERT_OK(queue.fill(links[i - 1], links[i], out, 1U));
  }
  ASSERT_OK(queue.host_call(links.back(), done, called.setter()));
  ASSERT_OK(gate.signal());
  const Status last = done.wait(patience);
  EXPECT_CODE(last, Code::out_of_range);
  for (const Fence& link : links) {
    EXPECT_EQ(link.wait(patience).cause(), last.cause());
  }
  EXPECT_EQ(called.count(), 0);
}

KERNEL_CASE(IndirectGridsPastTheLimit, SpareUnrelatedWorkThatIsReleasedWithThem,
            "complete-status") {
  const Fence before = new_fence();
  const Fence after = new_fence();
  ASSERT_OK(queue.fill(gate, before, out.range(0, 200), 1U));
  ASSERT_OK(count_with(gate, done, grids[0]));
  ASSERT_OK(queue.fill(gate, after, out.range(200), 1U));
  ASSERT_OK(gate.signal());
  EXPECT_CODE(done.wait(patience), Code::out_of_range);
  ASSERT_TRUE(completes(Fence::join({before, after})));
  EXPECT_EQ(words_of(out), Words(100, 1));
}

class FailingKernels : public DeviceCase {
 protected:
  const Kernel fail = kernel("fail");
};

KERNEL_CASE(FailingKernels, OneFailingWorkgroupFailsTheDispatchAndItsDependents,
            "complete-status") {
  const Fence ran = new_fence();
  ASSERT_OK(queue.dispatch(gate, ran, fail, {1000}, {}, {777}));
  ASSERT_OK(queue.dispatch(ran, done, kernel("nothing"), {8}, {}));
  ASSERT_OK(gate.signal());
  EXPECT_CODE(done.wait(patience), Code::aborted);
  EXPECT_EQ(done.wait(patience).cause(), ran.wait(patience).cause());
  EXPECT_OK(run(CommandRecorder(device).dispatch(fail, {777}, {}, {777})));
}

KERNEL_CASE(FailingKernels, AFailureInsideACommandBufferFailsOnlyThatSubmission,
            "complete-status") {
  const CommandBuffer commands = *CommandRecorder(device)
                                      .dispatch(kernel("nothing"), {8}, {})
                                      .dispatch_indirect(fail, Range::of_slot(0, 0, 12), {}, {5})
                                      .barrier()
                                      .dispatch(kernel("nothing"), {8}, {})
                                      .finish();
  const Fence failed = new_fence();
  ASSERT_OK(queue.execute({}, failed, commands, {upload({6, 1, 1})}));
  ASSERT_OK(queue.execute({}, done, commands, {upload({5, 1, 1})}));
  EXPECT_CODE(failed.wait(patience), Code::aborted);
  EXPECT_TRUE(completes(done));
}

}  // namespace
}  // namespace halyard::conformance
