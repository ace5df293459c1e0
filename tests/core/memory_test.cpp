// The pool, queue-ordered reuse, and the transfers that the core does for a driver.
#include <numeric>
#include <random>
#include <thread>

#include "core/mock_driver.hpp"
#include "halyard/extend.hpp"

namespace halyard::testing {
namespace {

constexpr uint64_t mebibyte = 1 << 20;

class CoreMemory : public ::testing::Test {
 protected:
  void TearDown() override { mock.finish_all(); }

  // Allocates, fills and frees, all left on the device. Returns the signal of the free.
  Timepoint use_and_free(const Fence& wait, uint64_t size) const {
    const Semaphore steps = Semaphore::create();
    const Buffer buffer = device.queue().allocate(wait, steps.at(1), size).value();
    EXPECT_OK(device.queue().fill(steps.at(1), steps.at(2), buffer.range(0, 4), 0));
    EXPECT_OK(device.queue().free(steps.at(2), steps.at(3), buffer));
    return steps.at(3);
  }

  // Each transfer against a plain model, with the rest of the buffer as guard bytes.
  void expect_exact_transfers(uint64_t size, uint64_t longest) {
    device = mock.open();
    std::vector<uint8_t> model(size);
    const Buffer buffer = device.upload(std::as_bytes(std::span(model))).value();
    const Mapping mapping = buffer.map().value();
    std::mt19937 random(7);
    for (uint64_t round = 0; round < 2000000 / size + 4; ++round) {
      const uint64_t length = round < 2 ? longest : random() % longest / 4 * 4;
      const uint64_t offset = random() % (size - length);
      const std::span<uint8_t> expected = std::span(model).subspan(offset, length);
      if (round % 2 == 0) {
        const uint32_t word = random();
        for (uint64_t i = 0; i < length; ++i) {
          expected[i] = word >> (i % 4 * 8);
        }
        ASSERT_OK(device.queue().fill({}, {}, buffer.range(offset, length), word));
      } else {
        std::iota(expected.begin(), expected.end(), round);
        ASSERT_OK(device.queue().update({}, {}, buffer.range(offset), std::as_bytes(expected)));
      }
      mock.finish_all();
      ASSERT_TRUE(std::ranges::equal(mapping.as<uint8_t>(), model)) << offset << "+" << length;
    }
  }

  MockDriver mock;
  Device device;
};

TEST_F(CoreMemory, TransfersAreExactOnADeviceThatNeedsAlignment) {
  mock.info.fill_alignment = 64;
  mock.info.update_alignment = 4;
  mock.info.max_update_length = 128;
  expect_exact_transfers(1024, 400);
}

TEST_F(CoreMemory, TransfersAreExactOnADeviceThatCanOnlyCopy) {
  mock.info.fill_alignment = 0;
  mock.info.update_alignment = 0;
  expect_exact_transfers(3 * mebibyte, 5 * mebibyte / 2);
}

TEST_F(CoreMemory, AnEightByteFillIsRefusedInTheSameWordsAsAShorterOne) {
  device = mock.open();
  const Buffer buffer = device.allocate(16).value();
  for (const Range& target : {Range::of_slot(0, 0, 8), buffer.range(16, 8), Range()}) {
    const Status refusal = device.queue().fill({}, {}, target, uint64_t{1});
    EXPECT_FALSE(refusal.ok());
    EXPECT_EQ(refusal.message(), device.queue().fill({}, {}, target, 1U).message());
  }
}

TEST_F(CoreMemory, HeapsOfTheSameMemoryCountOnceInTheLimit) {
  mock.heaps.push_back(mock.heaps[0]);
  EXPECT_EQ(mock.open().memory_statistics().limit, 2048 * mebibyte);
  mock.heaps[1].flags |= HY_HEAP_SHARES_CAPACITY;
  EXPECT_EQ(mock.open().memory_statistics().limit, 1024 * mebibyte);
}

TEST_F(CoreMemory, UncachedMemoryIsNotStagedIntoUncachedMemory) {
  mock.heaps[0].flags = HY_HEAP_MAPPABLE;
  device = mock.open("mock-polled");
  mock.release_to_poll();
  const std::vector written(mebibyte, std::byte{7});
  std::vector<std::byte> read(mebibyte);
  ASSERT_OK(device.upload(written)->read(read));
  EXPECT_EQ(read, written);
  EXPECT_EQ(device.queue_statistics()[0].submitted, 0U);
}

TEST_F(CoreMemory, ManyBuffersShareFewBlocks) {
  device = mock.open();
  std::vector<Buffer> buffers(20000);
  for (Buffer& buffer : buffers) {
    buffer = device.allocate(1000).value();
  }
  EXPECT_LE(mock.blocks, 6);
  buffers.clear();
  device.trim();
  EXPECT_EQ(mock.blocks, 0);
}

TEST_F(CoreMemory, RandomBuffersNeverOverlapOrPassTheLimit) {
  device = mock.open("mock?memory_limit=8MiB");
  std::mt19937 random(11);
  std::map<std::byte*, Mapping> live;
  int refusals = 0;
  for (int round = 0; round < 20000; ++round) {
    if (!live.empty() && random() % 100 < 45) {
      live.erase(std::next(live.begin(), static_cast<int>(random() % live.size())));
      continue;
    }
    const Result<Buffer> buffer = device.allocate(1 + random() % (1U << (random() % 21)));
    if (!buffer.ok()) {
      EXPECT_ERROR(buffer, Code::out_of_memory, "limit");
      ++refusals;
      continue;
    }
    const Mapping mapping = buffer->map().value();
    const auto after = live.lower_bound(mapping.bytes().data());
    ASSERT_TRUE(after == live.end() || &mapping.bytes().back() < after->first);
    ASSERT_TRUE(after == live.begin() ||
                &std::prev(after)->second.bytes().back() < mapping.bytes().data());
    live.emplace(mapping.bytes().data(), mapping);
    ASSERT_LE(device.memory_statistics().reserved, 8 * mebibyte);
  }
  EXPECT_GT(refusals, 0);
  live.clear();
  EXPECT_EQ(device.memory_statistics().used, 0U);
  EXPECT_OK(device.allocate(8 * mebibyte));
}

TEST_F(CoreMemory, AsksForLessWhenTheDriverIsNearlyFull) {
  device = mock.open();
  mock.memory_left = 4096;
  const Result<Buffer> last = device.allocate(4096);
  EXPECT_OK(last);
  EXPECT_ERROR(device.allocate(4096), Code::out_of_memory, "the mock is full");
}

TEST_F(CoreMemory, TwoLargeSizesInTurnKeepTheirBlocks) {
  device = mock.open();
  for (int i = 0; i < 20; ++i) {
    ASSERT_OK(device.allocate((i % 2 == 0 ? 48 : 40) * mebibyte));
  }
  EXPECT_EQ(mock.blocks_fetched, 2);
}

TEST_F(CoreMemory, SeveralLargeSizesInTurnSoonKeepTheirBlocks) {
  device = mock.open();
  const auto cycle = [&](int times) {
    for (int i = 0; i < times; ++i) {
      for (const uint64_t size : {80, 34, 66, 40, 48}) {
        EXPECT_OK(device.allocate(size * mebibyte));
      }
    }
    return mock.blocks_fetched;
  };
  const int while_learning = cycle(3);
  EXPECT_EQ(cycle(10), while_learning);
}

TEST_F(CoreMemory, AGrowingBufferLeavesFewBlocksBehind) {
  device = mock.open();
  for (uint64_t size = 33 * mebibyte; size < 60 * mebibyte; size += mebibyte) {
    ASSERT_OK(device.allocate(size));
    ASSERT_LE(device.memory_statistics().reserved, 2 * size);
  }
}

TEST_F(CoreMemory, KeptBlocksGiveWayWhenTheDriverIsFull) {
  device = mock.open();
  ASSERT_OK(device.allocate(48 * mebibyte));
  mock.memory_left = 0;
  EXPECT_OK(device.allocate(40 * mebibyte));
  EXPECT_EQ(mock.blocks, 1);
}

TEST_F(CoreMemory, ARefusalSaysWhetherThePoolIsFragmented) {
  device = mock.open("mock?memory_limit=64MiB");
  std::vector<Buffer> buffers(64);
  for (Buffer& buffer : buffers) {
    buffer = device.allocate(mebibyte).value();
  }
  const Status full = device.allocate(8 * mebibyte).status();
  EXPECT_TRUE(full.message().ends_with("in use of a limit of 67108864")) << full.message();
  for (size_t i = 0; i < buffers.size(); i += 2) {
    buffers[i] = {};
  }
  EXPECT_ERROR(device.allocate(8 * mebibyte), Code::out_of_memory,
               "fragmented: another 33554432 bytes are reserved between live buffers, in pieces "
               "of at most 1048576");
}

TEST_F(CoreMemory, AllocationAfterAFreeOnTheDeviceReusesItsStorageAtOnce) {
  device = mock.open();
  Timepoint last = use_and_free({}, 8 * mebibyte);
  for (int i = 0; i < 50; ++i) {
    last = use_and_free(last, 8 * mebibyte);
  }
  EXPECT_EQ(mock.in_flight().size(), 2 + 50 * 3U);
  EXPECT_EQ(device.memory_statistics().peak_used, 8 * mebibyte);
}

// A layer hears of the freed buffer's end while the free is finishing, and before its signal. At
// that moment, another thread submits an allocation that follows the free.
TEST_F(CoreMemory, SoDoesAnAllocationThatArrivesWhileTheFreeIsFinishing) {
  device = mock.open();
  std::function<void()> at_next_destruction;
  const Layer layer =
      *attach_layer({.size = sizeof(hy_layer),
                     .version = HY_LAYER_VERSION,
                     .self = &at_next_destruction,
                     .destroyed = [](void* self, uint64_t /*object*/) {
                       if (auto& action = *static_cast<std::function<void()>*>(self)) {
                         std::jthread(std::exchange(action, nullptr)).join();
                       }
                     }});
  // The second round frees storage that it has taken over.
  const Timepoint first = use_and_free({}, 40 * mebibyte);
  const Timepoint freed = use_and_free(first, 40 * mebibyte);
  for (uint64_t serial = 1; serial < 5; ++serial) {
    mock.finish(0, serial);
  }
  Buffer next;
  at_next_destruction = [&] { next = *device.queue().allocate(freed, {}, 40 * mebibyte); };
  mock.finish(0, 5);
  EXPECT_OK(next.map());
  EXPECT_EQ(device.memory_statistics().peak_used, 40 * mebibyte);
}

TEST_F(CoreMemory, ReuseByUnrelatedWorkAddsAWaitButNoFailure) {
  device = mock.open("mock?memory_limit=8MiB");
  const Timepoint first = use_and_free({}, 8 * mebibyte);
  const Timepoint second = use_and_free({}, 8 * mebibyte);
  EXPECT_EQ(mock.waits_of(0, 3), (Serials{{0, 2}}));
  mock.finish(0, 1, "the first user failed");
  mock.finish_all();
  EXPECT_ERROR(Fence(first).query(), Code::aborted, "the first user failed");
  EXPECT_TRUE(Fence(second).query().value());
}

TEST_F(CoreMemory, UnrelatedWorkInADeepPipelineTakesBoundedMemory) {
  device = mock.open();
  for (int i = 0; i < 100; ++i) {
    use_and_free({}, 40 * mebibyte);
  }
  EXPECT_EQ(device.memory_statistics().peak_used, 8 * (40 * mebibyte));
}

TEST_F(CoreMemory, HostCallsThatAllocateDoNotWaitForEachOthersFrees) {
  device = mock.open("mock?memory_limit=8MiB");
  const Semaphore gate = Semaphore::create();
  std::vector<Semaphore> streams = {Semaphore::create(), Semaphore::create()};
  std::atomic<int> successes = 0;
  for (const Semaphore& steps : streams) {
    ASSERT_OK(device.queue().host_call(gate.at(1), steps.at(1), [&] {
      successes += device.allocate(4 * mebibyte).ok() ? 1 : 0;
      return Status();
    }));
    ASSERT_OK(device.queue().free(steps.at(1), steps.at(2), device.allocate(4 * mebibyte).value()));
  }
  ASSERT_OK(gate.signal(1));
  ASSERT_OK(Fence({streams[0].at(2), streams[1].at(2)}).wait(patience));
  EXPECT_EQ(successes, 1);
}

TEST_F(CoreMemory, FullPoolServesWaitingAllocationsInOrder) {
  device = mock.open("mock-plain?memory_limit=8MiB");
  std::vector<Timepoint> jobs(5);
  for (Timepoint& job : jobs) {
    job = use_and_free({}, 8 * mebibyte);
  }
  for (size_t i = 0; i < jobs.size(); ++i) {
    EXPECT_FALSE(Fence(jobs[i]).query().value());
    mock.finish(0, i + 1);
    EXPECT_TRUE(Fence(jobs[i]).query().value());
  }
}

}  // namespace
}  // namespace halyard::testing
