// Replaces operator new, so it is not built with a sanitizer.
#include <atomic>

#include "fixture.hpp"

namespace {

std::atomic<uint64_t> allocations = 0;

void* allocate(size_t size, size_t alignment) {
  allocations += cuda_double::inside() ? 0 : 1;
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, size) == 0 ? memory : throw std::bad_alloc();
}

}  // namespace

// The library's operator delete calls free.
void* operator new(size_t size) { return allocate(size, alignof(max_align_t)); }

void* operator new(size_t size, std::align_val_t alignment) {
  return allocate(size, std::max(static_cast<size_t>(alignment), sizeof(void*)));
}

namespace halyard::testing {
namespace {

using SteadyState = DriverTest;

TEST_F(SteadyState, ARoundAllocatesNothingAndMakesNoCudaObject) {
  const Device device = open();
  const Kernel affine = portable(device, "affine");
  const Buffer pinned = upload(device, {0}, Memory::mappable);
  const Buffer buffers[] = {upload(device, {0}), upload(device, {0})};
  CommandRecorder recorder(device);
  for (int i = 0; i < 10; ++i) {
    recorder.dispatch(affine, {}, {Range::of_slot(0)}, {1, 1}).barrier();
  }
  const CommandBuffer commands = *recorder.finish();
  const Semaphore step = Semaphore::create();
  uint64_t value = 0;
  uint32_t rounds = 0;
  const auto submit_round = [&] {
    const Buffer& data = buffers[rounds++ % 2];
    device.queue(1).copy(step.at(value), step.at(value + 1), pinned, data).check();
    device.queue(0).execute(step.at(value + 1), step.at(value + 2), commands, {data}).check();
    device.queue(0)
        .dispatch(step.at(value + 2), step.at(value + 3), affine, {}, {data}, {1, 1})
        .check();
    device.queue(2).copy(step.at(value + 3), step.at(value + 4), data, pinned).check();
    value += 4;
  };

  // With more in flight than there will be again, every list grows to its full size.
  Held held(device, 1);
  for (int i = 0; i < 16; ++i) {
    submit_round();
  }
  held.release();
  step.wait(value, patience).check();
  EXPECT_GT(allocations, 0);

  uint64_t made = 0;
  Calls calls = calls_during(device, [&] {
    const uint64_t before = allocations;
    for (int i = 0; i < 200; ++i) {
      submit_round();
      // A wait that has to sleep allocates in the core, whatever the driver.
      wait_until([&] { return step.query().value() == value; });
    }
    made = allocations - before;
  });
  // Each poll thread keeps a bounded number of the blocks that it frees, and the heap replaces
  // those once. An allocation in each round would make at least 200.
  EXPECT_LT(made, 100);
  calls.erase("cuStreamWaitEvent");  // not made for work that has ended
  EXPECT_EQ(calls, (Calls{{"cuMemcpyAsync", 400},
                          {"cuGraphExecKernelNodeSetParams", 2000},
                          {"cuGraphLaunch", 200},
                          {"cuLaunchKernel", 200},
                          {"cuEventRecord", 800}}));
  EXPECT_EQ(words_of(pinned), Words{11 * rounds});
}

}  // namespace
}  // namespace halyard::testing
