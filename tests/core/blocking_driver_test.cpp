// A driver's function may block until another thread has reported a completion, as when one thread
// reads all the replies of a remote device. So the core holds no lock while it calls a driver.
#include <future>
#include <thread>

#include "core/mock_driver.hpp"

namespace halyard::testing {
namespace {

class BlockingDriver : public ::testing::Test {
 protected:
  static constexpr uint64_t mib = 1 << 20;

  void TearDown() override {
    mock.finish_all();
    EXPECT_EQ(blocked_calls, 1);
  }

  static Fence new_fence() { return Semaphore::create().at(1); }

  // The first call of the returned function blocks until another thread has run `action`.
  std::function<void()> block_once_for(std::function<void()> action) {
    return [this, action = std::move(action)] {
      if (int none = 0; blocked_calls.compare_exchange_strong(none, 1)) {
        std::jthread(action).join();
      }
    };
  }

  // Leaves a fill and a free on the device. Their completion returns the storage to the pool.
  Fence use_and_free(const Buffer& buffer) const {
    const Fence filled = new_fence();
    Fence freed = new_fence();
    EXPECT_OK(device.queue().fill({}, filled, buffer.range(0, 4), 1U));
    EXPECT_OK(device.queue().free(filled, freed, buffer));
    return freed;
  }

  std::function<void()> block_until_reached(const Fence& fence) {
    return block_once_for([this, fence] {
      mock.finish_all();
      EXPECT_TRUE(fence.query().value());
    });
  }

  // Submits an allocation that signals `allocated`. The returned function lets it start.
  std::function<void()> hold_allocation(const Fence& allocated, uint64_t size) {
    const Fence gate = new_fence();
    held_buffer = device.queue().allocate(gate, allocated, size).value();
    return [gate] { EXPECT_OK(gate.signal()); };
  }

  Buffer import_word(uint32_t& word) const {
    return device.import_host_memory(std::as_writable_bytes(std::span(&word, 1))).value();
  }

  std::atomic<int> blocked_calls = 0;
  std::array<uint32_t, 2> words{};
  MockDriver mock;
  Device device;
  Buffer held_buffer;
};

TEST_F(BlockingDriver, WorkCompletesDuringABlockingAllocation) {
  device = mock.open();
  mock.during_allocate = block_until_reached(use_and_free(*device.allocate(64)));
  EXPECT_OK(device.allocate(40 * mib));
}

TEST_F(BlockingDriver, WorkCompletesDuringAQueueOrderedAllocation) {
  device = mock.open();
  mock.during_allocate = block_until_reached(use_and_free(*device.allocate(64)));
  const Fence allocated = new_fence();
  const Result<Buffer> buffer = device.queue().allocate({}, allocated, 40 * mib);
  EXPECT_TRUE(allocated.query().value());
  EXPECT_EQ(device.memory_statistics().used, 40 * mib);
}

TEST_F(BlockingDriver, WorkCompletesWhileABlockIsFreed) {
  device = mock.open();
  const Fence freed = use_and_free(*device.allocate(64));
  ASSERT_OK(device.allocate(40 * mib));
  mock.during_free = block_until_reached(freed);
  device.trim();
}

TEST_F(BlockingDriver, WorkCompletesDuringAnImport) {
  mock.can_import = true;
  device = mock.open();
  const Fence freed = use_and_free(import_word(words[0]));
  mock.during_import = block_until_reached(freed);
  const Buffer second = import_word(words[1]);
  EXPECT_EQ(mock.imports, 1);
}

TEST_F(BlockingDriver, WorkCompletesWhileAFreeReleasesAnImport) {
  mock.can_import = true;
  device = mock.open();
  const Fence first = use_and_free(import_word(words[0]));
  mock.during_release = block_until_reached(use_and_free(import_word(words[1])));
  mock.finish(0, 1);
  mock.finish(0, 2);
  EXPECT_TRUE(first.query().value());
  EXPECT_EQ(mock.imports, 0);
}

TEST_F(BlockingDriver, WorkCompletesWhileAFreeReleasesAnotherDevicesImport) {
  mock.can_import = true;
  device = mock.open();
  const Device owner = open_device("local-sync").value();
  const Buffer lent = *owner.allocate(64);
  const Fence freed = new_fence();
  const Fence filled = new_fence();
  ASSERT_OK(device.queue().fill({}, filled, lent, 1U));
  ASSERT_OK(owner.queue().free(filled, freed, lent));
  mock.during_release = block_once_for([&] { EXPECT_OK(owner.allocate(64)); });
  mock.finish_all();
  EXPECT_TRUE(freed.query().value());
  EXPECT_EQ(mock.imports, 0);
}

TEST_F(BlockingDriver, TwoThreadsThatImportTheSameBufferKeepOneImport) {
  mock.can_import = true;
  device = mock.open();
  const Buffer foreign = *open_device("local-sync")->allocate(64);
  const auto fill = [&] { EXPECT_OK(device.queue().fill({}, {}, foreign, 1U)); };
  mock.during_import = block_once_for(fill);
  fill();
  EXPECT_EQ(mock.imports, 1);
  EXPECT_EQ(mock.in_flight().size(), 2U);
}

TEST_F(BlockingDriver, TwoThreadsMayFetchStagingMemoryAtOnce) {
  mock.info.fill_alignment = 0;
  device = mock.open();
  const Buffer buffer = *device.allocate(8);
  mock.during_allocate =
      block_once_for([&] { EXPECT_OK(device.queue().fill({}, {}, buffer.range(0, 4), 7U)); });
  ASSERT_OK(device.queue().fill({}, {}, buffer.range(4, 4), 9U));
  mock.finish_all();
  ASSERT_OK(buffer.read(std::as_writable_bytes(std::span(words))));
  EXPECT_EQ(words, (std::array{7U, 9U}));
}

TEST_F(BlockingDriver, AnAllocationThatArrivesDuringGrowthSharesTheNewBlock) {
  device = mock.open();
  const Fence allocated = new_fence();
  mock.during_allocate = block_once_for(hold_allocation(allocated, 64));
  const Result<Buffer> first = device.allocate(64);
  EXPECT_TRUE(allocated.query().value());
  EXPECT_EQ(mock.blocks_fetched, 1);
}

TEST_F(BlockingDriver, AnAllocationWithNoWaitsReturnsWithItsStorageDuringGrowth) {
  device = mock.open();
  std::future<Status> written;
  mock.during_allocate = block_once_for([&] {
    written = std::async(std::launch::async, [&] {
      return device.queue().allocate({}, {}, 64)->write(std::as_bytes(std::span(words)));
    });
    // The other thread stays in its call until the driver has returned, however long that takes.
    EXPECT_EQ(written.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  });
  ASSERT_OK(device.allocate(64));
  EXPECT_OK(written.get());
}

TEST_F(BlockingDriver, ABlockCountsAgainstTheLimitWhileItIsAllocated) {
  device = mock.open("mock?memory_limit=8MiB");
  const Fence allocated = new_fence();
  mock.during_allocate = block_once_for(hold_allocation(allocated, 6 * mib));
  const Result<Buffer> first = device.allocate(6 * mib);
  EXPECT_OK(first);
  EXPECT_ERROR(allocated.query(), Code::out_of_memory, "no room");
  EXPECT_EQ(mock.most_memory_held, 6 * mib);
}

TEST_F(BlockingDriver, AnAllocationWaitsForTheRoomOfABlockThatIsBeingFreed) {
  device = mock.open("mock?memory_limit=8MiB");
  ASSERT_OK(device.allocate(8 * mib));
  const Fence allocated = new_fence();
  mock.during_free = block_once_for(hold_allocation(allocated, 6 * mib));
  device.trim();
  EXPECT_TRUE(allocated.query().value());
  EXPECT_EQ(mock.most_memory_held, 8 * mib);
}

TEST_F(BlockingDriver, RoomThatIsMadeWhileTheDriverRefusesIsUsed) {
  device = mock.open();
  const Fence freed = use_and_free(*device.allocate(40 * mib));
  mock.memory_left = 0;
  mock.during_allocate = block_until_reached(freed);
  EXPECT_OK(device.allocate(40 * mib));
  EXPECT_EQ(mock.blocks_fetched, 1);
}

// The test's thread is the driver's only reader. It reports completions, and it has to return from
// that before it can read the reply to any call.
class RemoteDriver : public ::testing::Test {
 protected:
  RemoteDriver() {
    mock.info.fill_alignment = 0;  // so that each fill takes staging memory
    mock.can_import = true;
    device = mock.open("mock-remote://host:7000/0");
    buffer = *device.allocate(8);
    EXPECT_OK(device.queue().copy({}, steps.at(1), buffer.range(0, 4), buffer.range(4, 4)));
  }

  void TearDown() override { EXPECT_EQ(replies, 1); }

  void answer_after_reading(const std::function<void()>& report) {
    const Fence reader_is_free = Semaphore::create().at(1);
    mock.during_allocate = mock.during_release = [this, reader_is_free] {
      EXPECT_OK(reader_is_free.wait(patience));
      ++replies;
    };
    report();
    ASSERT_OK(reader_is_free.signal());
  }

  std::atomic<int> replies = 0;
  std::array<std::byte, 4> bytes{};
  MockDriver mock;
  Device device;
  Buffer buffer;
  const Semaphore steps = Semaphore::create();
};

TEST_F(RemoteDriver, ACompletionMayReleaseAnAllocationThatGrowsThePool) {
  const Result<Buffer> large = device.queue().allocate(steps.at(1), steps.at(2), 40 << 20);
  answer_after_reading([this] { mock.finish(0, 1); });
  EXPECT_OK(steps.wait(2, patience));
  EXPECT_OK(large->write(bytes));
}

TEST_F(RemoteDriver, ACompletionMayReleaseWorkThatNeedsStaging) {
  ASSERT_OK(device.queue().fill(steps.at(1), steps.at(2), buffer, 7U));
  answer_after_reading([this] { mock.finish(0, 1); });
  mock.await(0, 2);
  mock.finish(0, 2);
  EXPECT_OK(steps.wait(2, patience));
  EXPECT_EQ(buffer.map()->as<uint32_t>()[1], 7U);
}

TEST_F(RemoteDriver, ALossMayReleaseAnImport) {
  ASSERT_OK(
      device.queue().copy({}, steps.at(2), *device.import_host_memory(bytes), buffer.range(0, 4)));
  answer_after_reading([this] { mock.lose_device("the link is down"); });
  EXPECT_ERROR(steps.wait(2, patience), Code::device_lost, "the link is down");
  EXPECT_OK(device.close(patience));
}

// Each thread holds at most a quarter of the limit, so no allocation may fail.
TEST(ConcurrentGrowth, NeverPassesTheLimitOrFailsBelowIt) {
  constexpr uint64_t quarter = 2 << 20;
  MockDriver mock;
  mock.during_allocate = mock.during_free = [] { std::this_thread::yield(); };
  const Device device = mock.open("mock?memory_limit=8MiB");
  const auto allocate_in_turn = [&](uint64_t first_round) {
    for (uint64_t round = first_round; round < first_round + 200; ++round) {
      const uint64_t size = quarter - round % 3 * quarter / 4;
      if (round % 2 == 0) {
        EXPECT_OK(device.allocate(size));
      } else {
        const Semaphore steps = Semaphore::create();
        const Buffer buffer = *device.queue().allocate({}, steps.at(1), size);
        EXPECT_OK(device.queue().free(steps.at(1), steps.at(2), buffer));
        EXPECT_OK(steps.wait(2));
      }
      if (round % 16 == 0) {
        device.trim();
      }
    }
  };
  {
    std::array<std::jthread, 4> threads;
    for (uint64_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread(allocate_in_turn, i);
    }
  }
  EXPECT_LE(mock.most_memory_held, 4 * quarter);
  EXPECT_EQ(device.memory_statistics().used, 0U);
}

}  // namespace
}  // namespace halyard::testing
