// What a driver makes of the faults that its hardware can be told to have.
#include "conformance/harness/fixture.hpp"
#include "halyard/debug.hpp"
#include "halyard/driver.h"

namespace halyard::conformance {
namespace {

using namespace std::chrono_literals;

class Faults : public DeviceCase {
 protected:
  Faults() { log_may_have_errors = true; }
  ~Faults() override {
    queue = {};
    device = {};
    log_may_have_errors = false;
  }

  void need_fault(uint32_t kind) const {
    if ((injectable_faults(device) & kind) == 0) {
      skip("needs the faults ability, with that kind of fault");
    }
  }

  void inject(uint32_t kind) const {
    need_fault(kind);
    inject_fault(device, kind).check();
  }

  // Goes round any ring, and fills it.
  Check still_works() const {
    const Trail trail(device, 3, 80, Trail::Means::copies);
    const Semaphore steps = Semaphore::create();
    uint32_t expected = 0;
    for (uint32_t i = 1; i <= 80; ++i) {
      trail.append(steps.at(i - 1), steps.at(i), i).check();
      expected = expected * 3 + i;
    }
    const Check ended = completes(steps.at(80));
    return ended ? check_equal("the number that later work made", "", trail.number(), expected)
                 : ended;
  }

  static Check fails(const Status& status) {
    const bool is_own = !status.ok() && status.code() != Code::deadline_exceeded &&
                        status.code() != Code::device_lost;
    return is_own ? Check(true) : mismatch("the fault's own error", describe(status));
  }

  // Many rounds, in case each fault takes an entry of the ring or the like for good.
  void expect_only_the_first_submission_to_fail(uint32_t kind) const {
    const uint64_t cell = binding_stride(4);
    const Buffer source = upload(Words(cell / 4, 7));
    const std::vector<Queue> queues = all_queues();
    for (uint32_t round = 0; round < 70; ++round) {
      const Queue& faulty = queues[round / 2 % queues.size()];
      const Buffer target = upload(Words(25 * cell / 4));
      const std::vector<Fence> ran = new_fences(4);
      const Fence start = new_fence();
      const Fence dependent = new_fence();
      CommandRecorder recorder(device);
      for (uint64_t i = 0; i <= round % 20; ++i) {
        recorder.copy(source, target.range((i + 4) * cell, cell)).barrier();
      }
      const bool is_alone = round % 2 == 0;
      inject(kind);
      ASSERT_OK(is_alone ? faulty.execute(start, ran[0], *recorder.finish())
                         : faulty.copy(start, ran[0], source, target.range(0, cell)));
      ASSERT_OK(queue.copy(ran[0], dependent, source, target.range(24 * cell)));
      for (uint64_t i = 1; i < ran.size(); ++i) {
        ASSERT_OK(is_alone ? ran[i].signal()
                           : faulty.copy(start, ran[i], source, target.range(i * cell, cell)));
      }
      ASSERT_OK(start.signal());
      // The dependent may reach the device before its producer has failed, but not start before it.
      const Status dependents = dependent.wait(patience);
      ASSERT_NE(dependents.code(), Code::deadline_exceeded);
      for (const Fence& fence : ran) {
        ASSERT_NE(fence.wait(patience).code(), Code::deadline_exceeded) << "in round " << round;
      }
      uint32_t failed = 0;
      for (uint64_t i = 0; i < ran.size(); ++i) {
        if (const Status status = ran[i].wait(patience); !status.ok()) {
          ASSERT_TRUE(fails(status));
          ++failed;
        } else if (!is_alone) {
          ASSERT_EQ(words_of(target)[i * cell / 4], 7U) << "from work that succeeded";
        }
      }
      ASSERT_EQ(failed, 1U) << "submissions failed after one fault, in round " << round;
      ASSERT_EQ(dependents.ok(), ran[0].query().ok());
    }
    EXPECT_TRUE(still_works());
  }

  // A refusal passes over submissions with no commands, so those move it along a batch. They reach
  // the driver only while they wait for work that it has, so they follow a slow submission.
  void expect_one_failure_at_each_position(uint32_t kind) const {
    const uint64_t cell = binding_stride(4);
    const Buffer source = upload(Words(cell / 4, 7));
    const CommandBuffer nothing = *CommandRecorder(device).finish();
    need_fault(kind);
    need_memory(4 * mib, 16 * mib);
    const Buffer ballast = *device.allocate(4 * mib);
    const CommandBuffer slow =
        *CommandRecorder(device).fill(ballast, 1U).barrier().fill(ballast, 2U).finish();
    for (const Queue& faulty : all_queues()) {
      for (const uint32_t copies : {1, 3, 40}) {
        for (const uint32_t position : {0, 1, 2, 3, 4, 7, 8, 15, 16, 23, 24, 31, 32, 33}) {
          SCOPED_TRACE(::testing::Message() << position << " empty submissions before " << copies);
          const Buffer target = upload(Words(copies * cell / 4));
          const Fence start = new_fence();
          const Fence delayed = new_fence();
          const Fence both = Fence::join({start, delayed});
          const std::vector<Fence> empty = new_fences(position);
          const std::vector<Fence> ran = new_fences(copies);
          for (const Fence& fence : empty) {
            ASSERT_OK(faulty.execute(both, fence, nothing));
          }
          for (uint32_t i = 0; i < copies; ++i) {
            ASSERT_OK(faulty.copy(both, ran[i], source, target.range(i * cell, cell)));
          }
          ASSERT_OK(faulty.execute({}, delayed, slow));
          inject(kind);
          ASSERT_OK(start.signal());
          for (const Fence& fence : ran) {
            ASSERT_NE(fence.wait(patience).code(), Code::deadline_exceeded);
          }
          // The fault may have come in time to hit the slow one, on which all the others depend.
          if (const Status status = delayed.wait(patience); !status.ok()) {
            ASSERT_TRUE(fails(status));
            continue;
          }
          for (const Fence& fence : empty) {
            ASSERT_OK(fence.wait(patience)) << "from an empty submission";
          }
          ASSERT_TRUE(failures_are(1, ran, target));
        }
      }
    }
    EXPECT_TRUE(still_works());
  }

  // Each fence is that of a copy of 7 to its own cell, and has ended.
  Check failures_are(uint32_t count, const std::vector<Fence>& ran, const Buffer& target) const {
    const Words words = words_of(target);
    uint32_t failed = 0;
    for (size_t i = 0; i < ran.size(); ++i) {
      const Status status = ran[i].wait(patience);
      const uint32_t word = words[i * binding_stride(4) / 4];
      if (Check right =
              status.ok() ? check_equal("what a copy wrote", "", word, 7U) : fails(status);
          !right) {
        return right << ", in submission " << i;
      }
      failed += status.ok() ? 0 : 1;
    }
    return check_equal("the number of submissions that failed", "", failed, count);
  }

  // The fault may hit any thread's submission, but only one.
  void expect_one_failure_among_threads(uint32_t kind) const {
    constexpr uint32_t threads = 3;
    constexpr uint32_t each = 12;
    const uint64_t cell = binding_stride(4);
    const Buffer source = upload(Words(cell / 4, 7));
    const std::vector<Queue> queues = all_queues();
    need_fault(kind);
    for (uint32_t round = 0; round < 3 * each; ++round) {
      const Buffer target = upload(Words(threads * each * cell / 4));
      const std::vector<Fence> ran = new_fences(size_t{threads} * each);
      in_parallel(threads, [&](uint32_t thread) {
        const Queue& own = queues[round % 2 * thread % queues.size()];
        for (uint32_t i = thread * each; i < (thread + 1) * each; ++i) {
          if (i == round) {
            inject(kind);
          }
          own.copy({}, ran[i], source, target.range(i * cell, cell)).check();
        }
      });
      for (const Fence& fence : ran) {
        ASSERT_NE(fence.wait(patience).code(), Code::deadline_exceeded) << "in round " << round;
      }
      ASSERT_TRUE(failures_are(1, ran, target)) << "in round " << round;
    }
    EXPECT_TRUE(still_works());
  }

  void reopen(const std::string& uri) {
    queue = {};
    device = {};
    device = open_uri(uri);
    queue = device.queue();
  }

  // Enough to fill a ring, each with a fence of its own.
  std::vector<Fence> flood() const {
    const uint64_t cell = binding_stride(4);
    const Buffer target = *device.allocate(100 * cell);
    std::vector<Fence> ran = new_fences(100);
    for (size_t i = 0; i < ran.size(); ++i) {
      queue.fill(gate, ran[i], target.range(i * cell, cell), 1U).check();
    }
    return ran;
  }

  // The driver has given all the work back once nothing holds a buffer.
  void expect_the_device_to_open_again() {
    EXPECT_TRUE(eventually([&] { return device.memory_statistics().used == 0; }))
        << "the driver has neither completed its submissions nor lost the device";
    reopen(configuration().device_uri);
    EXPECT_TRUE(still_works());
  }
};

// The core may free what it has cached, and ask again.
CASE(Faults, AFailedAllocationLeavesTheDeviceUsable, "fault-recovers") {
  need_memory(8 * mib, 32 * mib);
  const Buffer kept = *device.upload(noise(mib));
  for (uint32_t round = 0; round < 3; ++round) {
    inject(HY_FAULT_ALLOCATE);
    const Result<Buffer> buffer = device.allocate(8 * mib);
    EXPECT_TRUE(buffer.ok() ? succeeds(run(CommandRecorder(device).fill(*buffer, 1U)))
                            : fails_with(buffer.status(), Code::out_of_memory));
    EXPECT_OK(run(CommandRecorder(device).fill(*device.allocate(8 * mib), 2U)));
    EXPECT_TRUE(holds(kept, noise(mib)));
    device.trim();
  }
  EXPECT_TRUE(still_works());
}

KERNEL_CASE(Faults, AFailedLoadLeavesOtherKernelsWorking, "fault-recovers") {
  const Trail trail(device);
  const KernelFile file = find_kernel(device, "affine");
  inject(HY_FAULT_LOAD);
  EXPECT_TRUE(fails(device.load_executable_file(file.path, file.options).status()));
  EXPECT_OK(device.load_executable_file(file.path, file.options));
  ASSERT_OK(trail.append({}, done, 7));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(trail.number(), 7U);
}

// A long transfer has several pieces, and the success of the last must not hide the first.
CASE(Faults, AFailedReadOrWriteIsReportedAndTheNextWorks, "fault-recovers") {
  need_memory(5 * mib, 16 * mib);
  for (const size_t size : {size_t{1}, size_t{4 * kib}, size_t{5 * mib}}) {
    const Buffer buffer = *device.allocate(size);
    Bytes bytes = noise(size, size);
    inject(HY_FAULT_DMA);
    EXPECT_TRUE(fails(buffer.write(bytes))) << "a write of " << size << " bytes";
    ASSERT_OK(buffer.write(bytes));
    inject(HY_FAULT_DMA);
    EXPECT_TRUE(fails(buffer.read(bytes))) << "a read of " << size << " bytes";
    EXPECT_TRUE(holds(buffer, noise(size, size)));
  }
  EXPECT_TRUE(still_works());
}

CASE(Faults, ASubmissionThatCannotStartFailsAloneWithItsDependents, "fault-recovers") {
  expect_only_the_first_submission_to_fail(HY_FAULT_SUBMIT);
}

CASE(Faults, ACommandThatFaultsFailsAloneWithItsDependents, "fault-recovers") {
  expect_only_the_first_submission_to_fail(HY_FAULT_COMMAND);
}

CASE(Faults, ARefusalAtAnyPositionOfABatchSparesTheRest, "accept-count") {
  expect_one_failure_at_each_position(HY_FAULT_SUBMIT);
}

CASE(Faults, AFaultAtAnyPositionOfABatchSparesTheRest, "fault-recovers") {
  expect_one_failure_at_each_position(HY_FAULT_COMMAND);
}

CASE(Faults, ARefusalSparesTheWorkOfOtherThreads, "fault-recovers") {
  expect_one_failure_among_threads(HY_FAULT_SUBMIT);
}

CASE(Faults, AFaultSparesTheWorkOfOtherThreads, "fault-recovers") {
  expect_one_failure_among_threads(HY_FAULT_COMMAND);
}

CASE(Faults, ManyInARowAreEachReported, "fault-recovers") {
  const Buffer source = *device.upload(noise(binding_stride(4)));
  const Buffer target = *device.allocate(source.size());
  for (uint32_t round = 0; round < 120; ++round) {
    const uint32_t kind = round < 40 || round % 3 == 0 ? HY_FAULT_SUBMIT : HY_FAULT_COMMAND;
    const uint32_t other = kind ^ HY_FAULT_SUBMIT ^ HY_FAULT_COMMAND;
    inject((injectable_faults(device) & kind) != 0 ? kind : other);
    ASSERT_TRUE(fails(run(CommandRecorder(device).copy(source, target)))) << "in round " << round;
  }
  EXPECT_TRUE(still_works());
}

CASE(Faults, HungHardwareLetsWaitsTimeOutAndIsAbortedByClosing, "fault-contained") {
  Buffer bystander = *device.upload(noise(kib), Memory::mappable);
  const std::vector<Fence> ran = flood();
  inject(HY_FAULT_HANG);
  ASSERT_TRUE(has_ability(device, "abort"));
  ASSERT_OK(gate.signal());
  EXPECT_CODE(Fence::join(ran).wait(50ms), Code::deadline_exceeded);
  EXPECT_TRUE(holds(bystander, noise(kib)));
  EXPECT_OK(device.counters());
  bystander = {};
  EXPECT_CODE(device.close(10ms), Code::deadline_exceeded);
  expect_the_device_to_open_again();
}

CASE(Faults, TheWatchdogLosesHungHardware, "fault-contained") {
  reopen(with_option(configuration().device_uri, "watchdog_ms", "1000"));
  const std::vector<Fence> ran = flood();
  inject(HY_FAULT_HANG);
  ASSERT_OK(gate.signal());
  EXPECT_ERROR(Fence::join(ran).wait(), Code::device_lost, "watchdog");
  expect_the_device_to_open_again();
}

CASE(Faults, AbortEndsATransferThatIsStuck, "fault-contained") {
  reopen(with_option(configuration().device_uri, "watchdog_ms", "1000"));
  Buffer buffer = *device.allocate(4 * kib);
  inject(HY_FAULT_STALL);
  EXPECT_FALSE(buffer.write(noise(4 * kib)).ok());
  buffer = {};
  expect_the_device_to_open_again();
}

// Another engine may finish some of the work first, and the dying submission may have its own
// error.
CASE(Faults, DeadHardwareLosesTheDeviceAndEndsAllItsWork, "fault-contained") {
  const std::vector<Fence> ran = flood();
  inject(HY_FAULT_LOSS);
  ASSERT_OK(gate.signal());
  for (const Fence& fence : ran) {
    ASSERT_NE(fence.wait(patience).code(), Code::deadline_exceeded);
  }
  EXPECT_FALSE(Fence::join(ran).query().ok());
  EXPECT_TRUE(eventually([&] { return device.allocate(4).status().code() == Code::device_lost; }))
      << "the driver has not lost the device";
  expect_the_device_to_open_again();
}

}  // namespace
}  // namespace halyard::conformance
