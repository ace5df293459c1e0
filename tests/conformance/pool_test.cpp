// The bounded memory pool, and queue-ordered allocation.
#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

constexpr uint64_t limit = 64 * mib;
constexpr uint64_t over_half = 40 * mib;  // two of these never fit

class Pool : public DeviceCase {
 protected:
  Pool() : DeviceCase(open_tested_device("memory_limit", "64MiB")) { need_memory(limit, limit); }

  uint64_t used() const { return device.memory_statistics().used; }
  uint64_t reserved() const { return device.memory_statistics().reserved; }

  // Allocates, fills the start with `value`, copies that to the result, and frees.
  void submit_stage(const Fence& wait, const Fence& signal, uint64_t size, uint32_t value,
                    const Range& result) const {
    const Semaphore steps = Semaphore::create();
    const Buffer scratch = queue.allocate(wait, steps.at(1), size).value();
    queue.fill(steps.at(1), steps.at(2), scratch.range(0, 64 * kib), value).check();
    queue.copy(steps.at(2), steps.at(3), scratch.range(64 * kib - 4, 4), result).check();
    queue.free(steps.at(3), signal, scratch).check();
  }

  static Words counting(uint32_t count) {
    Words words(count);
    for (uint32_t i = 0; i < count; ++i) {
      words[i] = i + 1;
    }
    return words;
  }
};

CASE(Pool, AnUnusedDeviceHoldsNoMemory, "pool-bounded") {
  const MemoryStatistics statistics = device.memory_statistics();
  EXPECT_EQ(statistics.limit, limit);
  EXPECT_EQ(statistics.reserved, 0U);
  EXPECT_EQ(statistics.blocks, 0U);
  EXPECT_EQ(statistics.staging, 0U);
}

CASE(Pool, StatisticsFollowBuffers, "pool-bounded") {
  Buffer first = device.allocate(mib).value();
  const Buffer second = device.allocate(2 * mib).value();
  EXPECT_EQ(used(), 3 * mib);
  EXPECT_GE(reserved(), 3 * mib);
  first = {};
  EXPECT_EQ(used(), 2 * mib);
  EXPECT_EQ(device.memory_statistics().peak_used, 3 * mib);
}

CASE(Pool, ManySmallBuffersShareFewBlocks, "pool-bounded") {
  std::vector<Buffer> buffers(10'000);
  for (Buffer& buffer : buffers) {
    buffer = device.allocate(100).value();
  }
  EXPECT_LT(device.memory_statistics().blocks, 100U);
}

CASE(Pool, TrimGivesBackOnlyWhatIsUnused, "pool-bounded") {
  Buffer kept = upload({1, 2, 3});
  ASSERT_OK(device.allocate(over_half));
  device.trim();
  EXPECT_LT(reserved(), over_half);
  EXPECT_EQ(words_of(kept), (Words{1, 2, 3}));
  kept = {};
  device.trim();
  EXPECT_EQ(reserved(), 0U);
  EXPECT_EQ(device.memory_statistics().blocks, 0U);
}

CASE(Pool, RunningOutLeavesTheDeviceUsable, "pool-bounded") {
  Buffer large = device.allocate(over_half).value();
  EXPECT_CODE(device.allocate(over_half), Code::out_of_memory);
  EXPECT_LE(reserved(), limit);
  ASSERT_OK(queue.fill({}, done, large.range(0, 4), 1U));
  ASSERT_TRUE(completes(done));
  large = {};
  EXPECT_OK(device.allocate(over_half));
}

CASE(Pool, AbsurdSizesFailWithoutWrappingAround, "pool-bounded") {
  for (const uint64_t size : {limit + 1, uint64_t{1} << 63, UINT64_MAX - 8, UINT64_MAX}) {
    EXPECT_CODE(device.allocate(size), Code::out_of_memory);
    const Fence allocated = new_fence();
    const Result<Buffer> buffer = queue.allocate({}, allocated, size);
    EXPECT_CODE(buffer.ok() ? allocated.wait(patience) : buffer.status(), Code::out_of_memory);
  }
}

CASE(Pool, MemoryFromSmallBuffersServesOneOfTheWholeLimit, "pool-bounded") {
  std::vector<Buffer> buffers(200);
  for (size_t i = 0; i < buffers.size(); ++i) {
    buffers[i] = device.allocate(100 * kib, i % 2 == 0 ? Memory::device : Memory::mappable).value();
  }
  buffers.clear();
  EXPECT_OK(device.allocate(limit));
}

CASE(Pool, AnOperationDropsItsBuffersBeforeItSignals, "handles-keep") {
  for (int round = 0; round < 100; ++round) {
    const Fence ran = new_fence();
    ASSERT_OK(queue.fill({}, ran, *device.allocate(kib), 1U));
    ASSERT_TRUE(completes(ran));
    ASSERT_EQ(used(), 0U) << "round " << round;
  }
}

CASE(Pool, ThreadsAllocateFreeAndTrimAtOnce, "submit-threads") {
  in_parallel(4, [&](uint32_t index) {
    for (uint32_t round = 0; round < 40; ++round) {
      const Buffer result = upload({0});
      const Fence finished = new_fence();
      submit_stage({}, finished, (1 + round % 5) * mib, 100 * index + round, result);
      if (index == 0) {
        device.trim();
      }
      ASSERT_TRUE(completes(finished));
      ASSERT_EQ(words_of(result), Words{100 * index + round});
    }
  });
  EXPECT_EQ(used(), 0U);
}

using QueueAllocation = Pool;

CASE(QueueAllocation, GivesTheHandleAtOnceAndTheStorageAfterTheWait, "storage-ordered") {
  const Buffer buffer = queue.allocate(gate, done, mib, Memory::mappable).value();
  EXPECT_EQ(buffer.size(), mib);
  EXPECT_TRUE(stays_pending(done));
  EXPECT_EQ(used(), 0U);
  EXPECT_CODE(buffer.map(), Code::failed_precondition);
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(used(), mib);
  EXPECT_EQ(buffer.map()->bytes().size(), mib);
}

KERNEL_CASE(QueueAllocation, TheHandleMayBeRecordedBeforeItHasStorage, "storage-ordered") {
  const Fence allocated = new_fence();
  const Buffer buffer = queue.allocate(gate, allocated, 8).value();
  const CommandBuffer commands = *CommandRecorder(device)
                                      .fill(buffer, 20U)
                                      .barrier()
                                      .dispatch(kernel("affine"), {2}, {Range::of_slot(0)}, {2, 2})
                                      .finish();
  ASSERT_OK(queue.execute(allocated, done, commands, {buffer}));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(buffer), (Words{42, 42}));
}

CASE(QueueAllocation, MayBeEmpty, "storage-ordered") {
  const Semaphore steps = Semaphore::create();
  const Buffer empty = queue.allocate({}, steps.at(1), 0).value();
  ASSERT_OK(queue.fill(steps.at(1), steps.at(2), empty, 1U));
  ASSERT_OK(queue.free(steps.at(2), done, empty));
  EXPECT_TRUE(completes(done));
}

CASE(QueueAllocation, DroppingTheHandleReturnsTheStorageToo, "storage-ordered") {
  ASSERT_OK(queue.allocate(gate, done, mib));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(used(), 0U);
}

CASE(QueueAllocation, AFreeReturnsTheStorageAfterItsWaitAlthoughHandlesRemain, "storage-ordered") {
  const Buffer buffer = upload({7});
  ASSERT_OK(queue.free(gate, done, buffer));
  EXPECT_TRUE(stays_pending(done));
  EXPECT_EQ(words_of(buffer), Words{7});
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(used(), 0U);
}

CASE(QueueAllocation, UseBeforeTheAllocationFails, "storage-ordered") {
  const Buffer buffer = queue.allocate(gate, new_fence(), 64).value();
  ASSERT_OK(queue.fill({}, done, buffer, 1U));
  EXPECT_CODE(done.wait(patience), Code::failed_precondition);
}

CASE(QueueAllocation, UseAfterTheFreeFails, "storage-ordered") {
  const Buffer buffer = device.allocate(64, Memory::mappable).value();
  const Fence freed = new_fence();
  ASSERT_OK(queue.fill(freed, done, buffer, 1U));
  ASSERT_OK(queue.free({}, freed, buffer));
  EXPECT_ERROR(done.wait(patience), Code::failed_precondition, "free");
  Bytes bytes(4);
  EXPECT_CODE(buffer.read(bytes), Code::failed_precondition);
  EXPECT_CODE(buffer.write(bytes), Code::failed_precondition);
  EXPECT_CODE(buffer.map(), Code::failed_precondition);
}

CASE(QueueAllocation, ASecondFreeFailsAndSparesTheStoragesNextOwner, "storage-ordered") {
  const Buffer buffer = upload({1});
  const Fence freed = new_fence();
  ASSERT_OK(queue.free({}, freed, buffer));
  ASSERT_TRUE(completes(freed));
  const Buffer next = upload({2});
  const Status submitted = queue.free({}, done, buffer);
  EXPECT_CODE(submitted.ok() ? done.wait(patience) : submitted, Code::failed_precondition);
  const Buffer another = upload({3});
  EXPECT_EQ(words_of(next), Words{2});
}

CASE(QueueAllocation, AFreeThatFailsSparesTheUsersThatItWasWaitingFor, "storage-ordered") {
  const Buffer shared = upload({7});
  const Buffer copy = upload({0});
  const Fence other_user = new_fence();
  const Fence freed = new_fence();
  ASSERT_OK(queue.copy(gate, done, shared, copy));
  ASSERT_OK(queue.free(Fence::join({done, other_user}), freed, shared));
  other_user.fail(planted_failure());
  EXPECT_TRUE(fails_as_planted(freed));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(copy), Words{7});
}

CASE(QueueAllocation, ALiveMappingKeepsItsStorage, "storage-ordered") {
  const Bytes bytes = noise(kib);
  const Buffer buffer = device.upload(bytes, Memory::mappable).value();
  Mapping mapping = *buffer.map(MapAccess::read);
  ASSERT_OK(queue.free({}, done, buffer));
  ASSERT_TRUE(completes(done));
  device.trim();
  ASSERT_OK(device.upload(noise(kib, 2), Memory::mappable));
  EXPECT_TRUE(same_bytes(mapping.bytes(), bytes));
  mapping = {};
  EXPECT_EQ(used(), 0U);
}

CASE(QueueAllocation, ADeepPipelineReusesItsStorage, "storage-reuse") {
  constexpr uint32_t stages = 200;
  const Buffer results = upload(Words(stages));
  const Semaphore progress = Semaphore::create();
  for (uint32_t i = 1; i <= stages; ++i) {
    submit_stage(progress.at(i), progress.at(i + 1), 4 * mib, i, results.range(4 * i - 4, 4));
  }
  ASSERT_OK(progress.signal(1));
  ASSERT_TRUE(completes(progress.at(stages + 1)));
  EXPECT_EQ(words_of(results), counting(stages));
  EXPECT_LE(device.memory_statistics().peak_used, 16 * mib);
}

CASE(QueueAllocation, UnorderedStagesTakeTurnsInAFullPool, "storage-reuse") {
  constexpr uint32_t stages = 30;
  const Buffer results = upload(Words(stages));
  const std::vector<Fence> finished = new_fences(stages);
  for (uint32_t i = 0; i < stages; ++i) {
    submit_stage(gate, finished[i], over_half, i + 1, results.range(4 * i, 4));
  }
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(Fence::join(finished)));
  EXPECT_EQ(words_of(results), counting(stages));
}

CASE(QueueAllocation, ReusedStorageWaitsForItsFormerUser, "storage-reuse") {
  const Buffer first = device.allocate(over_half).value();
  const Semaphore old_steps = Semaphore::create();
  ASSERT_OK(has_test_kernels(device)
                ? queue.dispatch({}, old_steps.at(1), kernel("affine"), {60'000}, {first}, {0, 1})
                : queue.fill({}, old_steps.at(1), first, 1U));
  ASSERT_OK(queue.free(old_steps.at(1), old_steps.at(2), first));
  const Fence allocated = new_fence();
  const Buffer second = queue.allocate({}, allocated, over_half).value();
  ASSERT_OK(queue.fill(allocated, done, second.range(0, 4 * 60'000), 2U));
  ASSERT_TRUE(completes(Fence::join({done, Fence(old_steps.at(2))})));
  Words seen(60'000);
  ASSERT_OK(second.read(std::as_writable_bytes(std::span(seen))));
  EXPECT_EQ(seen, Words(60'000, 2));
}

// Each step copies the last step's buffer into a new one, and then drops it.
CASE(QueueAllocation, ALoopThatDropsItsBuffersTakesBoundedMemory, "storage-reuse") {
  for (const bool allocation_waits : {true, false}) {
    Buffer carried = upload(Words(mib / 4, 7));
    Fence copied;
    for (int step = 0; step < 200; ++step) {
      const Fence allocated = new_fence();
      const Buffer next = *queue.allocate(allocation_waits ? copied : Fence(), allocated, mib);
      const Fence ready = Fence::join({allocated, std::exchange(copied, new_fence())});
      ASSERT_OK(queue.copy(ready, copied, std::exchange(carried, next), next));
    }
    ASSERT_TRUE(completes(copied));
    EXPECT_EQ(words_of(carried), Words(mib / 4, 7));
    EXPECT_LT(device.memory_statistics().peak_used, 32 * mib);
  }
}

class FullPool : public Pool {
 protected:
  // A host call that is running is expected to finish, and so is the free behind it.
  void free_occupant_on_resume() const {
    queue.host_call({}, gate, resume.waiter()).check();
    queue.free(gate, freed, occupant).check();
  }

  const Event resume;
  const Buffer occupant = device.allocate(over_half).value();
  const Fence freed = new_fence();
};

CASE(FullPool, FailsAnAllocationWhenNoFreeIsComing, "pool-full") {
  const Fence allocated = new_fence();
  const Buffer buffer = queue.allocate({}, allocated, over_half).value();
  ASSERT_OK(queue.fill(allocated, done, buffer, 1U));
  EXPECT_CODE(done.wait(patience), Code::out_of_memory);
}

CASE(FullPool, HoldsAnAllocationForAFreeThatCanFinishAndBlocksNothingElse, "pool-full") {
  free_occupant_on_resume();
  ASSERT_OK(queue.allocate({}, done, over_half));
  EXPECT_TRUE(stays_pending(done));
  const Fence small = new_fence();
  ASSERT_OK(queue.allocate({}, small, kib));
  EXPECT_TRUE(completes(small));
  resume.set();
  EXPECT_TRUE(completes(done));
}

// The host might wait for the allocation before it signals, so holding it could deadlock.
CASE(FullPool, FailsAnAllocationForAFreeThatOnlyTheHostCanRelease, "pool-full") {
  ASSERT_OK(queue.free(gate, freed, occupant));
  ASSERT_OK(queue.allocate({}, done, over_half));
  EXPECT_CODE(done.wait(patience), Code::out_of_memory);
}

CASE(FullPool, FailsAnAllocationThatTheFreeDependsOn, "pool-full") {
  const Fence between = new_fence();
  ASSERT_OK(queue.free(between, freed, occupant));
  ASSERT_OK(queue.barrier(done, between));
  ASSERT_OK(queue.allocate({}, done, over_half));
  EXPECT_CODE(done.wait(patience), Code::out_of_memory);
  EXPECT_CODE(freed.wait(patience), Code::out_of_memory);
}

CASE(FullPool, EndsAHeldAllocationOnceTheFreeFails, "pool-full") {
  free_occupant_on_resume();
  ASSERT_OK(queue.allocate({}, done, over_half));
  EXPECT_TRUE(stays_pending(done));
  resume.set(planted_failure());
  // Whether a free that failed gives up its storage is not promised.
  const Code code = done.wait(patience).code();
  EXPECT_TRUE(code == Code::ok || code == Code::out_of_memory) << static_cast<int>(code);
}

CASE(FullPool, BlocksTheHostForAFreeThatIsSureToFinish, "pool-full") {
  free_occupant_on_resume();
  const std::jthread resumer([&] {
    EXPECT_TRUE(stays_pending(freed));
    resume.set();
  });
  EXPECT_OK(device.allocate(over_half));
}

CASE(FullPool, DoesNotBlockTheHostForAFreeThatOnlyTheHostCanRelease, "pool-full") {
  ASSERT_OK(queue.free(gate, freed, occupant));
  EXPECT_CODE(device.allocate(over_half), Code::out_of_memory);
}

CASE(FullPool, ClosingWaitsForAHeldAllocation, "pool-full") {
  free_occupant_on_resume();
  ASSERT_OK(queue.allocate({}, done, over_half));
  const std::jthread resumer([&] {
    EXPECT_TRUE(stays_pending(done));
    resume.set();
  });
  EXPECT_OK(device.close(patience));
  EXPECT_TRUE(*done.query());
}

}  // namespace
}  // namespace halyard::conformance
