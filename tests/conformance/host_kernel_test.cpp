// The rules for kernels that run on the host, and what only such kernels can show.
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cfloat>

#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

class HostKernels : public DeviceCase {
 protected:
  HostKernels() { need_host_kernels(device); }

  Kernel host_kernel(const std::string& name) const { return load_host_kernel(device, name); }

  // Runs a kernel that writes a word for each workgroup. The wait may help.
  Words results_of(const std::string& name, uint32_t workgroups) const {
    const Buffer out = upload(Words(workgroups, UINT32_MAX));
    const Fence ran = new_fence();
    queue.dispatch({}, ran, host_kernel(name), {workgroups}, {out}).check();
    ran.wait().check();
    return words_of(out);
  }

  // A device with no workers runs kernels on the thread that releases them, so use another.
  static std::jthread release_elsewhere(const Fence& fence) {
    return std::jthread([fence] { EXPECT_OK(fence.signal()); });
  }

  Buffer submit_identify(const Fence& wait, const Fence& signal, uint32_t workgroups) const {
    Buffer out = device.allocate(workgroups * sizeof(pthread_t)).value();
    queue.dispatch(wait, signal, host_kernel("identify"), {workgroups}, {out}).check();
    return out;
  }

  static ptrdiff_t run_by_this_thread(const Buffer& out) {
    std::vector<pthread_t> threads(out.size() / sizeof(pthread_t));
    out.read(std::as_writable_bytes(std::span(threads))).check();
    return std::ranges::count(threads, pthread_self());
  }
};

CASE(HostKernels, FlushDenormalsAndRoundToNearestWhateverTheCallerDoes, "host-kernels") {
  volatile float smallest = FLT_MIN;
  volatile float one = 1;
  ASSERT_EQ(std::fesetround(FE_UPWARD), 0);
  const Words single = results_of("float_mode", 1);
  const Words many = results_of("float_mode", 1000);
  const volatile float denormal = smallest / 2;
  const volatile float rounded = one + FLT_EPSILON / 4;
  ASSERT_EQ(std::fesetround(FE_TONEAREST), 0);
  EXPECT_EQ(single, Words{3});
  EXPECT_EQ(many, Words(1000, 3));
  EXPECT_NE(std::bit_cast<uint32_t>(float{denormal}), 0U) << "the caller now flushes denormals";
  EXPECT_GT(float{rounded}, 1.0F) << "the caller's rounding was not restored";
}

CASE(HostKernels, TheirFloatModeDoesNotLeakIntoHostCalls, "host-kernels") {
  const Fence ran = new_fence();
  ASSERT_OK(queue.dispatch(gate, ran, kernel("nothing"), {64}, {}));
  ASSERT_OK(queue.host_call(ran, done, [] {
    volatile float smallest = FLT_MIN;
    return std::bit_cast<uint32_t>(smallest / 2) != 0 ? Status() : planted_failure();
  }));
  ASSERT_OK(gate.signal());
  EXPECT_TRUE(completes(done));
}

CASE(HostKernels, HaveThePromisedStack, "host-kernels") {
  EXPECT_EQ(results_of("use_stack", 64), Words(64, 250));
}

CASE(HostKernels, HaveLargeAlignedPrivateScratch, "host-kernels") {
  in_parallel(2,
              [&](uint32_t /*index*/) { EXPECT_EQ(results_of("use_scratch", 64), Words(64, 3)); });
}

CASE(HostKernels, GetBuffersAlignedToSixtyFourBytes, "host-kernels") {
  std::vector<Buffer> neighbours;
  for (const uint64_t size : {1, 17, 65}) {
    neighbours.push_back(device.allocate(size).value());
    EXPECT_EQ(results_of("misalignment", 1), Words{0});
  }
}

CASE(HostKernels, AWaitWithADeadlineNeverRunsThem, "fence-helps") {
  const Buffer out = submit_identify(gate, done, 500);
  const std::jthread releaser = release_elsewhere(gate);
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(run_by_this_thread(out), 0);
}

CASE(HostKernels, AWaiterNeverHelpsUnrelatedWork, "fence-helps") {
  for (int round = 0; round < 5; ++round) {
    const std::vector<Fence> signals = new_fences(3);
    const Fence start = new_fence();
    const Buffer before = submit_identify(start, signals[0], 100);
    submit_identify(start, signals[1], 100);
    const Buffer after = submit_identify(start, signals[2], 100);
    const std::jthread releaser = release_elsewhere(start);
    ASSERT_TRUE(completes(start));
    ASSERT_OK(signals[1].wait());
    ASSERT_TRUE(completes(Fence::join(signals)));
    EXPECT_EQ(run_by_this_thread(before) + run_by_this_thread(after), 0);
  }
}

CASE(HostKernels, AWaiterNeverRunsWorkThatComesAfterItsOwn, "fence-helps") {
  const Semaphore steps = Semaphore::create();
  submit_identify(gate, steps.at(1), 100);
  const Buffer later = submit_identify(steps.at(1), steps.at(2), 100);
  const std::jthread releaser = release_elsewhere(gate);
  ASSERT_TRUE(completes(gate));
  ASSERT_OK(steps.wait(1));
  ASSERT_TRUE(completes(steps.at(2)));
  EXPECT_EQ(run_by_this_thread(later), 0);
}

// Holds a `meet` kernel on the device, as hardware that is slow or hangs would.
class RunningKernel : public HostKernels {
 protected:
  RunningKernel() {
    if (!std::ranges::all_of(device.info().heaps, [](const HeapInfo& heap) {
          return !heap.mappable || heap.coherent;
        })) {
      skip("needs coherent memory, to speak to a running kernel");
    }
  }

  void TearDown() override { resume(); }

  // Other memory may be staged through the very queue that the kernel holds up.
  Buffer mappable(const Words& words) const {
    return upload_words(device, words, Memory::mappable);
  }

  // Buffer::read may be staged too, if the memory is not cached.
  static Words peek(const Buffer& buffer) {
    const Mapping mapping = *buffer.map(MapAccess::read);
    return {mapping.as<uint32_t>().begin(), mapping.as<uint32_t>().end()};
  }

  // A kernel that runs until `resume`. Its word counts its arrival, and then the case's.
  CommandRecorder& record_blocker(CommandRecorder& recorder) {
    const Buffer word = mappable({0});
    arrivals_ = *word.map();
    return recorder.dispatch(host_kernel("meet"), {1}, {word}, {2});
  }

  void start(const Fence& signal) {
    CommandRecorder recorder(device);
    start(signal, record_blocker(recorder));
  }

  void start(const Fence& signal, CommandRecorder& recorder) {
    const Fence held = new_fence();
    queue.execute(held, signal, *recorder.finish()).check();
    releaser_ = release_elsewhere(held);
    ASSERT_TRUE(eventually([&] { return arrivals().load() == 1; }));
  }

  void resume() {
    if (arrivals_) {
      arrivals().store(2);
    }
  }

 private:
  std::atomic_ref<uint32_t> arrivals() const {
    return std::atomic_ref(arrivals_.as<uint32_t>()[0]);
  }

  Mapping arrivals_;
  std::jthread releaser_;
};

KERNEL_CASE(RunningKernel, AWaitTimesOutAndTheSignalComesOnlyAfterIt, "fence-returns") {
  start(done);
  EXPECT_TRUE(stays_pending(done));
  resume();
  EXPECT_TRUE(completes(done));
}

KERNEL_CASE(RunningKernel, ItsSubmissionIsNotCompletedBeforeIt, "complete-after") {
  const Event called;
  done.on_done(called.as_callback());
  start(done);
  EXPECT_TRUE(stays_pending(done));
  EXPECT_EQ(called.count(), 0);
  resume();
  EXPECT_OK(called.wait());
}

KERNEL_CASE(RunningKernel, ABarrierHoldsLaterCommandsBehindIt, "barrier-orders") {
  const Buffer word = mappable({0});
  CommandRecorder recorder(device);
  start(done, record_blocker(recorder).barrier().dispatch(kernel("count"), {1}, {word}));
  EXPECT_TRUE(stays_pending(done));
  EXPECT_EQ(peek(word), Words{0});
  resume();
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(peek(word), Words{1});
}

KERNEL_CASE(RunningKernel, ItsDependentStaysBehindIt, "waits-order") {
  const Kernel count = kernel("count");
  const Buffer word = mappable({0});
  start(gate);
  ASSERT_OK(queue.dispatch(gate, done, count, {1}, {word}));
  EXPECT_TRUE(stays_pending(done));
  EXPECT_EQ(peek(word), Words{0});
  EXPECT_EQ(device.queue_statistics().at(0).native_waits,
            has_ability(device, "semaphore") ? 1U : 0U);
  resume();
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(peek(word), Words{1});
}

KERNEL_CASE(RunningKernel, DependentsOnEveryQueueStayBehindIt, "waits-order") {
  need_queues();
  const std::vector<Queue> queues = all_queues();
  const std::vector<Fence> copied = new_fences(queues.size());
  const Buffer source = mappable(Words(kib, 1));
  const Buffer target = mappable(Words(kib * queues.size()));
  start(gate);
  for (size_t i = 0; i < queues.size(); ++i) {
    ASSERT_OK(queues[i].copy(gate, copied[i], source, target.range(4 * kib * i)));
  }
  EXPECT_TRUE(stays_pending(Fence::join(copied)));
  EXPECT_EQ(peek(target), Words(kib * queues.size(), 0));
  resume();
  ASSERT_TRUE(completes(Fence::join(copied)));
  EXPECT_EQ(peek(target), Words(kib * queues.size(), 1));
}

KERNEL_CASE(RunningKernel, MuchWorkBehindItIsAllKept, "busy-in-flight") {
  const Kernel count = kernel("count");
  const Buffer total = mappable({0});
  const std::vector<Fence> ran = new_fences(300);
  start(gate);
  for (const Fence& signal : ran) {
    ASSERT_OK(queue.dispatch(gate, signal, count, {1}, {total}));
  }
  resume();
  ASSERT_TRUE(completes(Fence::join(ran)));
  EXPECT_EQ(peek(total), Words{300});
}

KERNEL_CASE(RunningKernel, NoLaterSerialRetiresBeforeIt, "serials-retire") {
  const Kernel nothing = kernel("nothing");
  start(gate);
  ASSERT_OK(queue.dispatch({}, done, nothing, {8}, {}));
  // The later work may overtake it, or not.
  std::ignore = done.wait(std::chrono::milliseconds(10));
  EXPECT_EQ(device.queue_statistics().at(0).retired, 0U);
  resume();
  ASSERT_TRUE(completes(Fence::join({gate, done})));
  EXPECT_TRUE(eventually([&] { return device.queue_statistics().at(0).retired == 2; }));
}

KERNEL_CASE(RunningKernel, TimestampsAroundItSpanItsWholeRun, "timestamp-place") {
  const Buffer stamps = mappable(Words(4));
  CommandRecorder recorder(device);
  record_blocker(recorder.timestamp(stamps).barrier()).barrier().timestamp(stamps.range(8));
  start(done, recorder);
  EXPECT_TRUE(stays_pending(done));
  resume();
  ASSERT_TRUE(completes(done));
  const Mapping mapping = *stamps.map(MapAccess::read);
  // It was held for 10 ms or more.
  EXPECT_GE(mapping.as<int64_t>()[1] - mapping.as<int64_t>()[0], 9'000'000);
}

KERNEL_CASE(RunningKernel, AWaiterOnItNoticesAFailureElsewhere, "fence-returns") {
  start(done);
  const std::jthread failer([&] {
    EXPECT_TRUE(stays_pending(gate));
    gate.fail(planted_failure());
  });
  EXPECT_TRUE(is_planted(Fence::join({done, gate}).wait()));
  EXPECT_FALSE(*done.query());
}

KERNEL_CASE(RunningKernel, AHostSignalDoesNotInheritItAsAProducer, "work-held") {
  const Semaphore semaphore = Semaphore::create();
  start(semaphore.at(2));
  ASSERT_OK(queue.host_call(semaphore.at(1), done, [] { return Status(); }));
  ASSERT_OK(semaphore.signal(1));
  EXPECT_TRUE(completes(done));
  EXPECT_EQ(*semaphore.query(), 1U);
}

KERNEL_CASE(RunningKernel, ItsDependentsBuffersLiveUntilItEndsAlthoughTheSignalsFailed,
            "handles-keep") {
  constexpr uint64_t size = 64 * kib;
  const Kernel count = kernel("count");
  start(gate);
  const uint64_t used = device.memory_statistics().used;
  ASSERT_OK(queue.dispatch(gate, done, count, {1}, {mappable(Words(size / 4))}));
  gate.fail(planted_failure());
  const Buffer bystander = mappable(Words(size / 4, 7));
  resume();
  EXPECT_TRUE(fails_as_planted(done));
  EXPECT_TRUE(eventually([&] { return device.memory_statistics().used == used + size; }));
  EXPECT_EQ(peek(bystander), Words(size / 4, 7));
}

KERNEL_CASE(RunningKernel, ClosingGivesUpOnItAtTheDeadline, "abort-completes") {
  start(done);
  EXPECT_CODE(device.close(std::chrono::milliseconds(10)), Code::deadline_exceeded);
  EXPECT_CODE(done.query(), Code::deadline_exceeded);
  resume();
  EXPECT_TRUE(eventually([&] { return device.queue_statistics().at(0).retired == 1; }));
}

class ParallelKernels : public HostKernels {
 protected:
  ParallelKernels() {
    if (device.info().concurrency < 2) {
      skip("needs a concurrency of 2 or more");
    }
  }
};

CASE(ParallelKernels, AsManyWorkgroupsAsTheConcurrencyRunAtOnce, "concurrency-true") {
  const uint32_t concurrency = device.info().concurrency;
  ASSERT_OK(
      queue.dispatch({}, done, host_kernel("meet"), {concurrency}, {upload({0})}, {concurrency}));
  EXPECT_OK(done.wait(patience));
}

CASE(ParallelKernels, WorkgroupsThatRunAtOnceHaveDifferentWorkerIndices, "concurrency-true") {
  const Buffer workers = upload({7, 7});
  ASSERT_OK(queue.dispatch({}, done, host_kernel("pair_up"), {2}, {upload({0}), workers}, {2}));
  ASSERT_OK(done.wait());
  const Words indices = words_of(workers);
  EXPECT_NE(indices[0], indices[1]);
}

}  // namespace
}  // namespace halyard::conformance
