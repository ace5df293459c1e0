// What queue 1 may and may not record for a copy engine.
#include <algorithm>
#include <numeric>

#include "fixture.hpp"
#include "halyard/interop.hpp"

namespace halyard::testing {
namespace {

class CopyEngine : public VulkanTest {
 protected:
  static Device open_with_copy_engine(uint32_t vendor = 0x10de) {
    pretend({{.vendor = vendor, .extra_families = {VK_QUEUE_TRANSFER_BIT}}});
    return open();
  }

  // Held work that makes queue 1 answer busy, so that what follows arrives as one batch.
  static void occupy(const Device& device) {
    const Buffer buffer = device.allocate(12).value();
    hold_work();
    for (uint64_t offset = 0; offset < 12; offset += 4) {
      device.queue(1).fill({}, {}, buffer.range(offset, 4), 0U).check();
    }
  }

  static std::vector<uint32_t> families_used() {
    std::vector<uint32_t> families;
    std::ranges::transform(native_submissions(), std::back_inserter(families),
                           &NativeSubmission::family);
    return families;
  }
};

TEST_F(CopyEngine, CopiesAnUpdateInTheMiddleOfABatchForEveryVendor) {
  for (const uint32_t vendor : {0x10de, 0x1002, 0x8086}) {
    const Device device = open_with_copy_engine(vendor);
    const Queue queue = device.queue(1);
    const Buffer data = device.allocate(16).value();
    const std::array<uint32_t, 2> words{2, 9};
    const Semaphore step = Semaphore::create();
    occupy(device);
    ASSERT_OK(queue.fill({}, step.at(1), data, 1U));
    ASSERT_OK(
        queue.update(step.at(1), step.at(2), data.range(4, 8), std::as_bytes(std::span(words))));
    ASSERT_OK(queue.fill(step.at(2), step.at(3), data.range(8, 4), 3U));
    release_work();
    ASSERT_OK(step.wait(3, patience));

    EXPECT_THAT(families_used(), ElementsAre(1, 1, 1, 1)) << "the last three share a recording";
    EXPECT_THAT(loader_state().update_families, IsEmpty());
    EXPECT_THAT(words_of(data), ElementsAre(1, 2, 3, 1));
  }
}

TEST_F(CopyEngine, LeavesTheComputeQueueItsDirectUpdates) {
  const Device device = open_with_copy_engine();
  const Buffer data = device.allocate(4).value();
  const std::array<uint32_t, 1> words{5};
  CommandRecorder recorder(device);
  ASSERT_OK(run(device, recorder.update(data, std::as_bytes(std::span(words)))));
  EXPECT_THAT(loader_state().update_families, ElementsAre(0));
  EXPECT_THAT(words_of(data), ElementsAre(5));
}

// Together the updates outgrow several staging blocks, and are large enough for their recording to
// be kept. The small update in between reuses whatever staging memory is idle.
TEST_F(CopyEngine, KeepsTheBytesOfManyUpdatesForARecordingThatComesAgain) {
  const Device device = open_with_copy_engine();
  const Queue queue = device.queue(1);
  std::vector<uint32_t> words(400'000);
  std::iota(words.begin(), words.end(), 0);
  const auto bytes = std::as_bytes(std::span(words));
  const Buffer data = device.allocate(bytes.size()).value();
  CommandRecorder recorder(device);
  for (uint64_t offset = 0, length = 4; offset < bytes.size(); offset += length) {
    length = std::min({3 * length, uint64_t{65536}, bytes.size() - offset});
    recorder.update(data.range(offset, length), bytes.subspan(offset, length));
  }
  const CommandBuffer commands = recorder.finish().value();
  const Semaphore step = Semaphore::create();
  for (uint64_t done = 0; done < 12; done += 3) {
    ASSERT_OK(queue.fill({}, step.at(done + 1), data, 0U));
    ASSERT_OK(
        queue.update(step.at(done + 1), step.at(done + 2), data.range(0, 64), bytes.last(64)));
    ASSERT_OK(queue.execute(step.at(done + 2), step.at(done + 3), commands));
    ASSERT_OK(step.wait(done + 3, patience));
    ASSERT_TRUE(words_of(data) == words);
  }
  EXPECT_THAT(loader_state().update_families, IsEmpty());
}

TEST_F(CopyEngine, SteadyUpdatesAllocateNothingAndAFailedOneDoesNoHarm) {
  const Device device = open_with_copy_engine();
  const Buffer data = device.allocate(4).value();
  const auto update = [&](uint32_t word) -> Status {
    const Fence done = Semaphore::create().at(1);
    HALYARD_TRY(device.queue(1).update({}, done, data, std::as_bytes(std::span(&word, 1))));
    return done.wait(patience);
  };
  change_loader([](LoaderState& state) { state.refuse_memory = true; });
  EXPECT_ERROR(update(1), Code::out_of_memory, "allocate memory");
  change_loader([](LoaderState& state) { state.refuse_memory = false; });
  for (uint32_t word = 0; word < 2000; ++word) {
    ASSERT_OK(update(word));
  }
  // The buffer's block, and staging for at most two command buffers: the serial that failed is
  // submitted again with no commands, and may still be in flight beside the next update.
  EXPECT_LE(loader_state().allocated_types.size(), 3);
  EXPECT_THAT(words_of(data), ElementsAre(1999));
}

TEST_F(CopyEngine, NeverOwnsSharedMemoryEvenInTheMiddleOfABatch) {
  const Device device = open_with_copy_engine();
  if (std::ranges::count(device.info().shared_types, "opaque_fd") == 0) {
    GTEST_SKIP() << "the device cannot share memory as opaque_fd";
  }
  const Queue queue = device.queue(1);
  const Buffer shared = allocate_shared(device, "opaque_fd", 4).value();
  const Buffer source = device.allocate(4).value();
  const Buffer target = device.allocate(4).value();
  const Semaphore step = Semaphore::create();
  occupy(device);
  ASSERT_OK(queue.fill({}, step.at(1), source, 42U));
  ASSERT_OK(queue.copy(step.at(1), step.at(2), source, shared));
  ASSERT_OK(queue.copy(step.at(2), step.at(3), shared, target));
  ASSERT_OK(queue.fill(step.at(3), step.at(4), source, 0U));
  release_work();
  ASSERT_OK(step.wait(4, patience));

  EXPECT_THAT(families_used(), ElementsAre(1, 1, 1, 1, 0, 1));
  EXPECT_EQ(std::ranges::count(loader_state().transfers, 0U, &OwnershipTransfer::to), 2);
  EXPECT_THAT(words_of(target), ElementsAre(42));
}

}  // namespace
}  // namespace halyard::testing
