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

  void run_an_operation(const hy_offer& offer) const {
    const LoadedOperation operation(device, generate_long_case(offer, 3, 20, 1));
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
  expect_no_leak(50, [&] {
    for (const hy_offer& offer : offered_operations(device)) {
      run_an_operation(offer);
    }
  });
}

CASE(StressLeaks, NoneFromFaults, "leaks-none") {
  need_ability("faults");
  log_may_have_errors = true;
  const Buffer buffer = *device.allocate(4 * kib);
  const auto injects = [&](uint32_t kind) { return inject_fault(device, kind).ok(); };
  expect_no_leak(100, [&] {
    for (const uint32_t kind : {HY_FAULT_SUBMIT, HY_FAULT_COMMAND}) {
      EXPECT_TRUE(!injects(kind) || !run(CommandRecorder(device).fill(buffer, 1U)).ok());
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
