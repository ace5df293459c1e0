// Each kind of work is repeated while the process and the device are measured.
#include <algorithm>

#include "conformance/harness/fixture.hpp"
#include "conformance/harness/gauges.hpp"
#include "conformance/operations/loaded.hpp"
#include "halyard/debug.hpp"
#include "halyard/target.hpp"

namespace halyard::conformance {
namespace {

class StressLeaks : public DeviceCase {
 protected:
  // Caches and pools grow at first, and then stop. A leak goes on, though perhaps in steps, so it
  // shows in each of four periods, each of which is as long as all the work before it.
  void expect_no_leak(int64_t repeats, const std::function<void()>& work) {
    struct Gauge {
      const char* name;
      std::function<int64_t()> read;
      int64_t noise;  // growth for each repetition that means nothing
      int64_t first = read();
      int64_t last = first;
    };
    const auto repeat = [&](int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        work();
      }
      device.trim();
    };
    repeat(repeats);
    std::vector<Gauge> growing = {
        {"bytes of the host's heap", heap_in_use, 4},
        {"bytes that the process has mapped", [] { return process_memory("VmSize:"); }, 0},
        {"descriptors", open_descriptors, 0},
        {"threads", threads_outside_the_core, 0},
        {"child processes", child_processes, 0},
        {"bytes of the device's memory", [&] { return device_memory_used(device); }, 0}};
    int64_t done = repeats;
    for (int period = 0; period < 4 && !growing.empty(); ++period, done *= 2) {
      repeat(done);
      std::erase_if(growing, [&](Gauge& gauge) {
        const int64_t now = gauge.read();
        return now - std::exchange(gauge.last, now) <= gauge.noise * done;
      });
    }
    for (const Gauge& gauge : growing) {
      EXPECT_TRUE(mismatch(std::string("no lasting growth in the ") + gauge.name,
                           std::to_string(gauge.last - gauge.first) + " more after " +
                               std::to_string(done - repeats) + " repetitions, and still growing"));
    }
  }

  // Enough at once to fill a ring, so that refused submissions are among them.
  void transfer() const {
    const Buffer buffer = *device.upload(noise(64 * kib));
    const Fence start = new_fence();
    const std::vector<Fence> ran = new_fences(80);
    for (uint64_t i = 0; i < ran.size(); i += 4) {
      const uint64_t at = i / 4 * 3 * kib;
      queue.fill(start, ran[i], buffer.range(at, kib), 1U).check();
      queue.update(start, ran[i + 1], buffer.range(at + kib, kib), noise(kib)).check();
      queue.copy(start, ran[i + 2], buffer.range(63 * kib), buffer.range(at + 2 * kib, kib))
          .check();
      queue.barrier(ran[i + 2], ran[i + 3]).check();
    }
    start.signal().check();
    Fence::join(ran).wait(patience).check();
    bytes_of(buffer);
  }

  // Short and aligned transfers reach the driver as they are, and the core rewrites the others.
  CommandRecorder& record_every_transfer(CommandRecorder& recorder, const Range& place) const {
    const uint64_t half = binding_stride(4 * kib);
    for (const uint64_t length : {1, 4, 64, 256, 4096}) {
      Range first = place;
      first.length = length;
      Range second = first;
      second.offset += half;
      recorder.fill(first, uint8_t{1}).update(second, noise(length)).barrier();
      recorder.copy(first, second).barrier();
    }
    return recorder;
  }

  void run_an_operation(const hy_offer& offer, uint64_t seed) const {
    const LoadedOperation operation(device, generate_long_case(offer, 3, 20, seed));
    CommandRecorder recorder(device);
    run(operation.record(recorder, *device.upload(operation.image))).check();
  }

  void reopen() {
    queue = {};
    device = {};
    device = open_tested_device();
    queue = device.queue();
  }
};

CASE(StressLeaks, NoneFromTransfers, "leaks-none") {
  expect_no_leak(100, [&] { transfer(); });
}

CASE(StressLeaks, NoneFromAnyKindOfTransferOrWaitOnAnyQueue, "leaks-none") {
  const std::vector<Queue> queues = all_queues();
  const Buffer buffer = *device.allocate(2 * binding_stride(4 * kib));
  CommandRecorder with_slot(device);
  const CommandBuffer reused = *record_every_transfer(with_slot, Range::of_slot(0)).finish();
  expect_no_leak(50, [&] {
    CommandRecorder recorder(device);
    record_every_transfer(recorder, buffer);
    if (has_ability(device, "timestamps")) {
      recorder.timestamp(buffer.range(0, 8));
    }
    const CommandBuffer once = *recorder.finish();
    const Semaphore steps = Semaphore::create();
    uint64_t step = 1;
    for (size_t i = 0; i < std::min<size_t>(queues.size(), 4); ++i, step += 3) {
      const Queue& next = queues[(i + 1) % queues.size()];
      queues[i].execute(steps.at(step), steps.at(step + 1), once).check();
      next.barrier(steps.at(step + 1), steps.at(step + 2)).check();
      next.execute(steps.at(step + 2), steps.at(step + 3), reused, {buffer}).check();
    }
    steps.signal(1).check();
    std::ignore = Fence(steps.at(step)).wait(std::chrono::microseconds(10));
    Fence(steps.at(step)).wait(patience).check();
  });
}

CASE(StressLeaks, NoneFromSmallHostAccessesOrCounters, "leaks-none") {
  const std::array buffers{*device.allocate(8 * kib), *device.allocate(8 * kib, Memory::mappable)};
  expect_no_leak(100, [&] {
    for (const Buffer& buffer : buffers) {
      for (const size_t length : {1, 64, 4096}) {
        Bytes bytes(length);
        buffer.write(bytes, length).check();
        buffer.read(bytes, length).check();
      }
    }
    buffers[1].map(MapAccess::write).value();
    buffers[1].map(MapAccess::read).value();
    std::ignore = device.counters();
  });
}

KERNEL_CASE(StressLeaks, NoneFromAnyKindOfDispatch, "leaks-none") {
  const Kernel affine = kernel("affine");
  const Kernel nothing = kernel("nothing");
  const Buffer word = upload({0});
  const Buffer grids = upload({1, 1, 1, 0, 1, 1});
  expect_no_leak(100, [&] {
    CommandRecorder recorder(device);
    recorder.dispatch(nothing, {2}, {}).dispatch(affine, {1}, {Range::of_slot(0)}, {1, 1});
    for (const uint64_t offset : {0, 12}) {
      recorder.barrier().dispatch_indirect(affine, grids.range(offset, 12), {word}, {1, 1});
    }
    run(recorder, {word}).check();
  });
}

CASE(StressLeaks, NoneFromLargeReadsAndWrites, "leaks-none") {
  need_memory(5 * mib, 16 * mib);
  const Buffer buffer = *device.allocate(5 * mib);
  Bytes bytes(buffer.size() - 2);
  expect_no_leak(20, [&] {
    buffer.write(bytes, 1).check();
    buffer.read(bytes, 1).check();
  });
}

CASE(StressLeaks, NoneFromCommandBuffersThatRunAgain, "leaks-none") {
  const Trail trail(device);
  expect_no_leak(100, [&] {
    CommandRecorder recorder(device);
    const CommandBuffer commands = *trail.record(recorder, 1).finish();
    for (int i = 0; i < 4; ++i) {
      run(commands).check();
    }
  });
}

CASE(StressLeaks, NoneFromBlocks, "leaks-none") {
  need_memory(66 * mib, 256 * mib);
  expect_no_leak(100, [&] {
    for (const Memory memory : {Memory::device, Memory::mappable}) {
      device.allocate(kib, memory).value().write(noise(kib)).check();
      device.allocate(65 * mib + 1, memory).value().write(noise(kib)).check();
    }
    device.trim();
  });
}

CASE(StressLeaks, NoneFromOpeningAndClosing, "leaks-none") {
  expect_no_leak(10, [&] {
    reopen();
    transfer();
  });
}

KERNEL_CASE(StressLeaks, NoneFromLoadingKernelsOrFailingTo, "leaks-none") {
  const KernelFile file = find_kernel(device, "affine");
  const Buffer word = upload({0});
  expect_no_leak(30, [&] {
    run(CommandRecorder(device).dispatch(kernel("affine"), {1}, {word}, {1, 1})).check();
    EXPECT_FALSE(device.load_executable(noise(4096), file.options).ok());
  });
}

OPERATION_CASE(StressLeaks, NoneFromOperations, "leaks-none") {
  uint64_t round = 0;
  expect_no_leak(50, [&] {
    ++round;
    for (const hy_offer& offer : offered_operations(device)) {
      run_an_operation(offer, round % 25);
    }
  });
}

CASE(StressLeaks, NoneFromFaults, "leaks-none") {
  need_ability("faults");
  log_may_have_errors = true;
  const Buffer buffer = *device.allocate(4 * kib);
  const Buffer source = *device.upload(noise(buffer.size()));
  const auto injects = [&](uint32_t kind) { return inject_fault(device, kind).ok(); };
  expect_no_leak(100, [&] {
    for (const uint32_t kind : {HY_FAULT_SUBMIT, HY_FAULT_COMMAND}) {
      EXPECT_TRUE(!injects(kind) || !run(CommandRecorder(device).fill(buffer, 1U)).ok());
      EXPECT_TRUE(!injects(kind) || !run(CommandRecorder(device)
                                             .copy(source, buffer)
                                             .barrier()
                                             .update(buffer.range(0, 64), noise(64)))
                                         .ok());
    }
    Bytes bytes(buffer.size());
    EXPECT_TRUE(!injects(HY_FAULT_DMA) || !buffer.write(bytes).ok());
    EXPECT_TRUE(!injects(HY_FAULT_DMA) || !buffer.read(bytes).ok());
    if (injects(HY_FAULT_ALLOCATE)) {
      std::ignore = device.allocate(8 * mib);
      device.trim();
    }
    if (has_test_kernels(device) && injects(HY_FAULT_LOAD)) {
      const KernelFile file = find_kernel(device, "affine");
      EXPECT_FALSE(device.load_executable_file(file.path, file.options).ok());
    }
  });
  log_may_have_errors = false;
}

CASE(StressLeaks, NoneFromLosingTheDevice, "leaks-none") {
  if ((injectable_faults(device) & HY_FAULT_LOSS) == 0) {
    skip("needs the faults ability, with that kind of fault");
  }
  log_may_have_errors = true;
  expect_no_leak(10, [&] {
    inject_fault(device, HY_FAULT_LOSS).check();
    EXPECT_FALSE(run(CommandRecorder(device).fill(*device.allocate(4 * kib), 1U)).ok());
    reopen();
  });
  log_may_have_errors = false;
}

}  // namespace
}  // namespace halyard::conformance
