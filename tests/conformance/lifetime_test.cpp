// Closing devices, handles that outlive them, and empty handles.
#include <algorithm>
#include <random>

#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

using Closing = DeviceCase;

CASE(Closing, RefusesNewWorkAndMayBeRepeated, "close-drains") {
  const Buffer word = upload({0});
  ASSERT_OK(device.close(patience));
  EXPECT_OK(device.close(patience));
  const Code code = Code::failed_precondition;
  EXPECT_ERROR(queue.fill({}, done, word, 1U), code, "closed");
  EXPECT_CODE(queue.barrier({}, done), code);
  EXPECT_CODE(queue.host_call({}, done, [] { return Status(); }), code);
  EXPECT_CODE(queue.allocate({}, done, 4), code);
  EXPECT_CODE(device.allocate(4), code);
  EXPECT_CODE(device.load_executable(noise(64)), code);
  EXPECT_FALSE(*done.query());
}

CASE(Closing, WaitsForWorkThatCanFinish, "close-drains") {
  const Semaphore steps = Semaphore::create();
  const Event resume;
  ASSERT_OK(queue.host_call({}, steps.at(1), resume.waiter()));
  for (uint64_t i = 1; i <= 20; ++i) {
    ASSERT_OK(idle_work(steps.at(i), steps.at(i + 1)));
  }
  const std::jthread resumer([&] {
    EXPECT_TRUE(stays_pending(steps.at(1)));
    resume.set();
  });
  ASSERT_OK(device.close(patience));
  EXPECT_EQ(*steps.query(), 21U);
}

CASE(Closing, CancelsWorkThatCanNeverStartAndWakesItsWaiters, "close-drains") {
  const Event called;
  const Fence between = new_fence();
  ASSERT_OK(queue.barrier(gate, between));
  ASSERT_OK(queue.host_call(between, done, called.setter()));
  const std::jthread waiter([&] { EXPECT_CODE(done.wait(), Code::cancelled); });
  EXPECT_TRUE(stays_pending(done));
  EXPECT_OK(device.close(patience));
  EXPECT_OK(gate.signal());
  EXPECT_EQ(called.count(), 0);
}

CASE(Closing, CancelsOperationsThatWaitForEachOther, "close-drains") {
  ASSERT_OK(queue.barrier(gate, done));
  ASSERT_OK(queue.barrier(done, gate));
  EXPECT_OK(device.close(patience));
  EXPECT_CODE(done.query(), Code::cancelled);
  EXPECT_CODE(gate.query(), Code::cancelled);
}

CASE(Closing, CancelsAVeryLongChain, "close-drains") {
  Fence previous = gate;
  for (int i = 0; i < 100'000; ++i) {
    Fence next = new_fence();
    ASSERT_OK(queue.barrier(previous, next));
    previous = std::move(next);
  }
  EXPECT_OK(device.close(patience));
  EXPECT_CODE(previous.query(), Code::cancelled);
}

CASE(Closing, FailsWhatIsLeftAtItsDeadline, "close-drains") {
  const Event started;
  const Event resume;
  const Event destroyed;
  const Fence returned = new_fence();
  ASSERT_OK(queue.host_call({}, returned, [started, resume, token = destroyed.set_on_release()] {
    started.set();
    return resume.wait();
  }));
  ASSERT_OK(queue.barrier(returned, done));
  ASSERT_OK(started.wait());
  EXPECT_CODE(device.close(std::chrono::milliseconds(10)), Code::deadline_exceeded);
  EXPECT_FALSE(returned.query().ok());
  EXPECT_FALSE(done.query().ok());
  resume.set();
  EXPECT_OK(destroyed.wait());
}

CASE(Closing, WithNoTimeLeftStillGetsTheDevicesWorkBack, "abort-completes") {
  const Device bystander =
      configuration().one_client ? open_uri(reference_uri) : open_tested_device();
  const std::vector<Fence> ran = new_fences(10);
  {
    const Buffer large = *device.allocate(4 * mib);
    for (size_t i = 0; i < ran.size(); ++i) {
      ASSERT_OK(queue.fill(i == 0 ? Fence() : ran[i - 1], ran[i], large, 1U));
    }
  }
  if (const Status closed = device.close(std::chrono::seconds(0)); !closed.ok()) {
    EXPECT_CODE(closed, Code::deadline_exceeded);
  }
  for (const Fence& fence : ran) {
    const Result<bool> reached = fence.query();
    EXPECT_TRUE(!reached.ok() || *reached);
  }
  EXPECT_TRUE(eventually([&] { return device.memory_statistics().used == 0; }));
  EXPECT_EQ(words_of(upload_words(bystander, {7})), Words{7});
}

CASE(Closing, HappensWithTheLastDeviceOrQueueHandle, "close-drains") {
  const Buffer word = upload({0});
  const Fence filled = new_fence();
  ASSERT_OK(queue.fill(gate, done, word, 1U));
  device = {};
  ASSERT_OK(queue.fill({}, filled, word, 2U));
  EXPECT_TRUE(completes(filled));
  EXPECT_FALSE(*done.query());
  queue = {};
  EXPECT_CODE(done.query(), Code::cancelled);
}

CASE(Closing, MayHappenInACallbackOnTheDevicesOwnWork, "close-drains") {
  const Fence never_started = new_fence();
  ASSERT_OK(queue.barrier(new_fence(), never_started));
  ASSERT_OK(idle_work(gate, done));
  const Event dropped;
  done.on_done([last = device, dropped](const Status& status) mutable {
    last = {};
    dropped.set(status);
  });
  queue = {};
  device = {};
  ASSERT_OK(gate.signal());
  EXPECT_OK(dropped.wait());
  EXPECT_CODE(never_started.wait(patience), Code::cancelled);
}

CASE(Closing, LeavesNoAcceptedWorkPendingWhenItRacesSubmissions, "close-drains") {
  const Buffer scratch = *device.allocate(2000 * binding_stride(4));
  const Event busy;
  std::array<std::vector<Fence>, 2> accepted;
  in_parallel(4, [&](uint32_t index) {
    if (index >= accepted.size()) {
      ASSERT_OK(busy.wait());
      EXPECT_OK(device.close(patience));
      return;
    }
    for (int i = 0; i < 1000; ++i) {
      const Fence signal = new_fence();
      const Range own = scratch.range((1000 * index + i) * binding_stride(4), binding_stride(4));
      if (!queue.fill(i % 3 == 0 ? gate : Fence(), signal, own, 1U).ok()) {
        break;
      }
      accepted.at(index).push_back(signal);
      if (i == 20) {
        busy.set();
      }
    }
  });
  for (const std::vector<Fence>& signals : accepted) {
    for (const Fence& signal : signals) {
      const Code code = signal.wait(std::chrono::seconds(0)).code();
      ASSERT_TRUE(code == Code::ok || code == Code::cancelled) << static_cast<int>(code);
    }
  }
}

using Lifetimes = DeviceCase;

KERNEL_CASE(Lifetimes, SubmittedWorkKeepsEverythingThatItUses, "handles-keep") {
  const Buffer out = upload({0});
  {
    const Fence between = new_fence();
    const CommandBuffer commands =
        *CommandRecorder(device)
             .dispatch(kernel("add"), {1}, {upload({40}), Range::of_slot(0), out})
             .finish();
    ASSERT_OK(queue.execute(gate, between, commands, {upload({2})}));
    ASSERT_OK(queue.barrier(between, done));
  }
  device.trim();
  const std::array usurpers{upload({0}), upload({0})};
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(out), Words{42});
}

CASE(Lifetimes, DroppingTheDeviceFinishesWorkThatHasNoSignal, "handles-keep") {
  const Buffer large = *device.allocate(4 * mib, Memory::mappable);
  ASSERT_OK(queue.fill({}, {}, large, 1U));
  queue = {};
  device = {};
  EXPECT_EQ(words_of(large), Words(mib, 1));
}

CASE(Lifetimes, AMappingOutlivesItsBufferAndDevice, "handles-keep") {
  const Bytes bytes = noise(kib);
  const Mapping mapping = *device.upload(bytes, Memory::mappable)->map();
  queue = {};
  device = {};
  EXPECT_TRUE(same_bytes(mapping.bytes(), bytes));
  EXPECT_OK(mapping.flush());
}

CASE(Lifetimes, AfterClosingABufferIsReadableOnlyIfMappable, "handles-keep") {
  const Buffer buffer = upload({42});
  queue = {};
  device = {};
  Words seen{0};
  EXPECT_EQ(buffer.read(std::as_writable_bytes(std::span(seen))).ok(), buffer.mappable());
  EXPECT_EQ(seen[0], buffer.mappable() ? 42U : 0U);
}

using HandleOrder = Case;

KERNEL_CASE(HandleOrder, HandlesMayBeDroppedInAnyOrder, "handles-keep") {
  for (uint32_t seed = 0; seed < 8; ++seed) {
    Device device = at_this_level(open_tested_device());
    Queue queue = device.queue();
    Kernel count = load_kernel(device, "count");
    Buffer total = upload_words(device, {0}, Memory::mappable);
    CommandRecorder recorder(device);
    CommandBuffer commands = *recorder.dispatch(count, {1000}, {total}).finish();
    Mapping mapping = *device.allocate(4, Memory::mappable)->map();
    const Fence ran = new_fence();
    ASSERT_OK(queue.execute({}, ran, commands));
    std::vector<std::function<void()>> drops{[&] { device = {}; },
                                             [&] { queue = {}; },
                                             [&] { count = {}; },
                                             [&] { total = {}; },
                                             [&] { commands = {}; },
                                             [&] { mapping = {}; },
                                             [&] { recorder = CommandRecorder(Device()); }};
    std::ranges::shuffle(drops, std::mt19937(seed));
    for (const std::function<void()>& drop : drops) {
      drop();
    }
    EXPECT_TRUE(*ran.query()) << "seed " << seed;
  }
}

using EmptyHandles = DeviceCase;

CASE(EmptyHandles, OfSemaphoresAndWatchersGiveErrors, "handles-empty") {
  const Semaphore empty;
  empty.fail(planted_failure());
  EXPECT_CODE(empty.query(), Code::invalid_argument);
  EXPECT_CODE(empty.signal(1), Code::invalid_argument);
  EXPECT_CODE(empty.wait(0), Code::invalid_argument);
  EXPECT_FALSE(Subscription().cancel());
  EXPECT_EQ(FenceDescriptor().fd(), -1);
}

CASE(EmptyHandles, InAFenceBecomeAnEntryThatHasFailed, "handles-empty") {
  const Fence broken = Semaphore().at(0);
  EXPECT_EQ(broken.size(), 1U);
  EXPECT_CODE(broken.query(), Code::invalid_argument);
  ASSERT_OK(queue.barrier(Fence::join({gate, broken}), done));
  EXPECT_CODE(done.wait(patience), Code::invalid_argument);
}

CASE(EmptyHandles, OfDevicesGiveErrors, "handles-empty") {
  const Device empty;
  empty.trim();
  EXPECT_TRUE(empty.info().queues.empty());
  EXPECT_TRUE(empty.queue_statistics().empty());
  EXPECT_EQ(empty.memory_statistics().limit, 0U);
  EXPECT_CODE(empty.allocate(4), Code::invalid_argument);
  EXPECT_CODE(empty.upload(noise(4)), Code::invalid_argument);
  EXPECT_CODE(empty.import_host_memory({}), Code::invalid_argument);
  EXPECT_CODE(empty.load_executable(noise(4)), Code::invalid_argument);
  EXPECT_CODE(empty.close(), Code::invalid_argument);
  EXPECT_FALSE(CommandRecorder(empty).fill(upload({0}), 1U).finish().ok());
  EXPECT_TRUE(DeviceGroup().devices().empty());
  EXPECT_TRUE(DeviceGroup().frontier().empty());
}

CASE(EmptyHandles, OfQueuesGiveErrors, "handles-empty") {
  const Queue empty = Device().queue();
  const Buffer word = upload({0});
  EXPECT_CODE(empty.barrier({}, done), Code::invalid_argument);
  EXPECT_CODE(empty.fill({}, done, word, 1U), Code::invalid_argument);
  EXPECT_CODE(empty.copy({}, done, word, upload({0})), Code::invalid_argument);
  EXPECT_CODE(empty.host_call({}, done, [] { return Status(); }), Code::invalid_argument);
  EXPECT_CODE(empty.allocate({}, done, 4), Code::invalid_argument);
  EXPECT_CODE(empty.free({}, done, word), Code::invalid_argument);
}

CASE(EmptyHandles, OfMemoryAndCodeGiveErrors, "handles-empty") {
  const Buffer empty;
  EXPECT_EQ(empty.size(), 0U);
  EXPECT_FALSE(empty.mappable());
  EXPECT_CODE(empty.map(), Code::invalid_argument);
  EXPECT_CODE(empty.read({}), Code::invalid_argument);
  EXPECT_CODE(empty.write({}), Code::invalid_argument);
  EXPECT_TRUE(Mapping().bytes().empty());
  EXPECT_CODE(Mapping().flush(), Code::invalid_argument);
  EXPECT_CODE(Mapping().invalidate(), Code::invalid_argument);
  EXPECT_TRUE(Executable().kernels().empty());
  EXPECT_CODE(Executable().kernel(), Code::invalid_argument);
  EXPECT_TRUE(Kernel().name().empty());
  EXPECT_EQ(CommandBuffer().slot_count(), 0U);
}

KERNEL_CASE(EmptyHandles, AsArgumentsAreRefused, "handles-empty") {
  const Buffer word = upload({0});
  EXPECT_CODE(queue.fill({}, done, Buffer(), 1U), Code::invalid_argument);
  EXPECT_CODE(queue.copy({}, done, Buffer(), word), Code::invalid_argument);
  EXPECT_CODE(queue.copy({}, done, word, Buffer()), Code::invalid_argument);
  EXPECT_CODE(queue.free({}, done, Buffer()), Code::invalid_argument);
  EXPECT_CODE(queue.dispatch({}, done, Kernel(), {1}, {}), Code::invalid_argument);
  EXPECT_CODE(queue.dispatch({}, done, kernel("count"), {1}, {Buffer()}), Code::invalid_argument);
  EXPECT_CODE(queue.execute({}, done, CommandBuffer()), Code::invalid_argument);
  EXPECT_FALSE(*done.query());
}

}  // namespace
}  // namespace halyard::conformance
