// The tested device beside a second one, opened separately or as a group.
#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

const std::string& partner_uri() {
  if (configuration().partner_uri != reference_uri) {
    need_second_client();
  }
  return configuration().partner_uri;
}

class Pairs : public DeviceCase {
 protected:
  Device other = open_uri(partner_uri());
  const Semaphore steps = Semaphore::create();
};

KERNEL_CASE(Pairs, FeedEachOtherThroughSemaphoresAlone, "pair-order") {
  const Buffer here = upload({0});
  const Buffer there = upload_words(other, {0});
  const Kernel affine = kernel("affine");
  ASSERT_OK(queue.dispatch(steps.at(4), done, affine, {1}, {here}, {10, 3}));
  ASSERT_OK(queue.copy(steps.at(3), steps.at(4), there, here));
  ASSERT_OK(other.queue().dispatch(steps.at(2), steps.at(3), load_kernel(other, "affine"), {1},
                                   {there}, {10, 2}));
  ASSERT_OK(queue.copy(steps.at(1), steps.at(2), here, there));
  ASSERT_OK(queue.dispatch({}, steps.at(1), affine, {1}, {here}, {10, 1}));
  ASSERT_OK(done.wait());
  EXPECT_EQ(words_of(here), Words{123});
}

CASE(Pairs, PassAFailureBackAndForth, "pair-order") {
  const Buffer there = upload_words(other, {0});
  const std::vector<Fence> links = new_fences(2);
  ASSERT_OK(queue.host_call(gate, links[0], planted_failure));
  ASSERT_OK(other.queue().copy(links[0], links[1], upload({1}), there));
  ASSERT_OK(queue.barrier(links[1], done));
  ASSERT_OK(gate.signal());
  EXPECT_TRUE(fails_as_planted(done));
  EXPECT_EQ(words_of(there), Words{0});
}

CASE(Pairs, AWaitForAnySpansBoth, "pair-order") {
  const Fence held = new_fence();
  ASSERT_OK(idle_work(gate, held));
  ASSERT_OK(idle_work_on(other, {}, done));
  EXPECT_EQ(*Fence::join({held, done}).wait_any(), 1U);
  ASSERT_OK(gate.signal());
  EXPECT_OK(Fence::join({held, done}).wait());
}

CASE(Pairs, CopyInEveryDirectionThroughEitherQueue, "pair-memory") {
  const Bytes source_bytes = noise(5000, 2);
  // The bits choose the queue, and the device and kind of memory of each side.
  for (uint32_t choice = 0; choice < 32; ++choice) {
    const auto owner = [&](uint32_t bit) { return (choice & bit) != 0 ? other : device; };
    const auto memory = [&](uint32_t bit) {
      return (choice & bit) != 0 ? Memory::mappable : Memory::device;
    };
    Bytes expected = noise(5000);
    const Buffer source = owner(1).upload(source_bytes, memory(2)).value();
    const Buffer target = owner(4).upload(expected, memory(8)).value();
    const Fence copied = new_fence();
    ASSERT_OK(owner(16).queue().copy({}, copied, source.range(3, 4099), target.range(9, 4099)));
    ASSERT_TRUE(completes(copied));
    model_write(expected, 9, slice(source_bytes, 3, 4099));
    EXPECT_TRUE(holds(target, expected)) << "choice " << choice;
  }
}

CASE(Pairs, ALargeCopyGoesThereAndBack, "pair-memory") {
  need_memory(32 * mib, 128 * mib);
  const Bytes bytes = noise(20 * mib + 1);
  const Buffer there = other.allocate(bytes.size()).value();
  const Buffer back = device.allocate(bytes.size()).value();
  ASSERT_OK(queue.copy({}, steps.at(1), *device.upload(bytes), there));
  ASSERT_OK(queue.copy(steps.at(1), done, there, back));
  ASSERT_TRUE(completes(done));
  EXPECT_TRUE(holds(back, bytes));
}

CASE(Pairs, ACopyUsesTheOthersQueueOrderedAllocation, "pair-memory") {
  const Buffer back = upload({0});
  const Buffer there = other.queue().allocate(gate, steps.at(1), 4).value();
  ASSERT_OK(queue.copy(steps.at(1), steps.at(2), upload({42}), there));
  ASSERT_OK(queue.copy(steps.at(2), steps.at(3), there, back));
  ASSERT_OK(other.queue().free(steps.at(3), done, there));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(back), Words{42});
  EXPECT_EQ(other.memory_statistics().used, 0U);
}

KERNEL_CASE(Pairs, AForeignBufferBindsOnlyWhereItCanBeImported, "pair-memory") {
  const Kernel affine = kernel("affine");
  for (const Memory memory : {Memory::mappable, Memory::device}) {
    const Buffer foreign = upload_words(other, {1, 2}, memory);
    const Fence ran = new_fence();
    const Status submitted = queue.dispatch({}, ran, affine, {2}, {foreign}, {10, 5});
    // A driver may refuse any import.
    if (foreign.mappable() && has_ability(device, "host_import") && submitted.ok()) {
      ASSERT_TRUE(completes(ran));
      EXPECT_EQ(words_of(foreign), (Words{15, 25}));
    } else {
      EXPECT_CODE(submitted, Code::unsupported);
    }
  }
}

KERNEL_CASE(Pairs, KernelsAndCommandBuffersBelongToOneDevice, "calls-checked") {
  EXPECT_CODE(queue.dispatch({}, done, load_kernel(other, "nothing"), {1}, {}),
              Code::invalid_argument);
  const CommandBuffer foreign = *CommandRecorder(other).fill(upload_words(other, {0}), 1U).finish();
  EXPECT_CODE(queue.execute({}, done, foreign), Code::invalid_argument);
}

CASE(Pairs, ClosingOneCancelsItsDependentsAndSparesTheOther, "pair-order") {
  const Fence dependent = new_fence();
  ASSERT_OK(other.queue().barrier(gate, steps.at(1)));
  ASSERT_OK(queue.barrier(steps.at(1), dependent));
  ASSERT_OK(idle_work(gate, done));
  ASSERT_OK(other.close(patience));
  EXPECT_CODE(dependent.wait(patience), Code::cancelled);
  ASSERT_OK(gate.signal());
  EXPECT_TRUE(completes(done));
}

CASE(Pairs, ClosingWaitsForWorkThatTheOtherWillRelease, "pair-order") {
  const Event resume;
  ASSERT_OK(other.queue().host_call({}, steps.at(1), resume.waiter()));
  ASSERT_OK(idle_work(steps.at(1), done));
  const std::jthread resumer([&] {
    EXPECT_TRUE(stays_pending(done));
    resume.set();
  });
  ASSERT_OK(device.close(patience));
  EXPECT_TRUE(*done.query());
}

CASE(Pairs, AMappableBufferIsCopiedAfterItsDeviceHasClosed, "pair-memory") {
  const Buffer orphan = upload_words(other, {42}, Memory::mappable);
  const Buffer here = upload({0});
  other = {};
  ASSERT_OK(queue.copy({}, done, orphan, here));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(here), Words{42});
}

class Groups : public Case {
 protected:
  DeviceGroup group =
      *DeviceGroup::open({configuration().device_uri, partner_uri()}, configuration().driver_path);
};

CASE(Groups, TheFrontierListsWhatEveryQueueHasRetired, "pair-order") {
  const std::span<const Device> devices = group.devices();
  ASSERT_EQ(devices.size(), 2U);
  const Semaphore steps = Semaphore::create();
  for (uint64_t i = 0; i < 9; ++i) {
    ASSERT_OK(idle_work_on(devices[i % 2], steps.at(i), steps.at(i + 1)));
  }
  ASSERT_TRUE(completes(steps.at(9)));
  const size_t first_queues = devices[0].info().queues.size();
  std::vector<uint64_t> expected(first_queues + devices[1].info().queues.size());
  expected[0] = 5;
  expected[first_queues] = 4;
  EXPECT_TRUE(eventually([&] { return group.frontier() == expected; }))
      << ::testing::PrintToString(group.frontier());
}

CASE(Groups, KeepTheirDevicesOpenAndADeviceOutlivesItsGroup, "pair-order") {
  const Fence dropped = new_fence();
  ASSERT_OK(group.devices()[0].queue().barrier(gate, done));
  ASSERT_OK(group.devices()[1].queue().barrier(gate, dropped));
  EXPECT_TRUE(stays_pending(dropped));
  const Device kept = group.devices()[0];
  group = {};
  EXPECT_CODE(dropped.wait(patience), Code::cancelled);
  ASSERT_OK(gate.signal());
  EXPECT_TRUE(completes(done));
}

}  // namespace
}  // namespace halyard::conformance
