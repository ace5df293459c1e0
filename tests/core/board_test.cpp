// What the core does for a small board: dividing submissions, one client, and a watchdog.
#include <future>

#include "core/mock_driver.hpp"
#include "halyard/debug.hpp"

namespace halyard::testing {
namespace {

using namespace std::chrono_literals;

class Board : public ::testing::Test {
 protected:
  void TearDown() override { mock.finish_all(); }

  // Copies the first byte along the buffer, with a barrier after each copy.
  Fence relay(uint64_t hops, const Fence& wait = {}) {
    std::vector<std::byte> bytes(hops + 1);
    bytes[0] = std::byte{7};
    row = *device.upload(bytes, Memory::mappable);
    CommandRecorder recorder(device);
    for (uint64_t i = 0; i < hops; ++i) {
      recorder.copy(row.range(i, 1), row.range(i + 1, 1)).barrier();
    }
    Fence done = Semaphore::create().at(1);
    EXPECT_OK(device.queue().execute(wait, done, *recorder.finish()));
    return done;
  }

  MockDriver mock;
  Device device;
  Buffer row;
};

TEST_F(Board, ALongSubmissionGoesInPartsEachAfterTheLast) {
  mock.info.max_commands = 4;
  device = mock.open("mock-plain");
  const Fence done = relay(99);
  for (uint64_t serial = 1; serial <= 50; ++serial) {
    ASSERT_EQ(mock.in_flight(), (Serials{{0, serial}}));
    // A barrier at the edge of a part is dropped.
    ASSERT_EQ(mock.command_count_of(0, serial), serial < 50 ? 3U : 1U);
    ASSERT_FALSE(*done.query());
    mock.finish(0, serial);
  }
  ASSERT_OK(done.wait(patience));
  EXPECT_EQ(row.map()->bytes().back(), std::byte{7});
}

TEST_F(Board, PartsWaitOnTheDeviceWhereItCan) {
  mock.info.max_commands = 1;
  device = mock.open();
  const Fence first = relay(1);
  const Fence done = relay(3, first);
  EXPECT_EQ(mock.in_flight().size(), 4U);
  for (uint64_t serial = 2; serial <= 4; ++serial) {
    EXPECT_EQ(mock.waits_of(0, serial), (Serials{{0, serial - 1}}));
  }
  // The whole must not end, and free its buffers, while a part is still running.
  mock.finish(0, 1);
  mock.finish(0, 2, "the first part faulted");
  mock.finish(0, 3);
  EXPECT_FALSE(*done.query());
  mock.finish(0, 4);
  EXPECT_ERROR(done.wait(patience), Code::aborted, "the first part faulted");
}

TEST_F(Board, CommandsThatTheCoreAddsCountTowardsTheLimit) {
  mock.info.max_commands = 2;
  mock.info.fill_alignment = 0;
  device = mock.open("mock-plain");
  row = *device.allocate(3 << 20, Memory::mappable);
  const Fence done = Semaphore::create().at(1);
  ASSERT_OK(device.queue().fill({}, done, row, uint8_t{9}));
  EXPECT_EQ(mock.command_count_of(0, 1), 2U);
  mock.finish(0, 1);
  mock.finish(0, 2);
  ASSERT_OK(done.wait(patience));
  EXPECT_EQ(row.map()->bytes().back(), std::byte{9});
}

TEST_F(Board, OneClientIsRefusedASecondInstanceUntilItsBuffersHaveGone) {
  mock.info.flags |= HY_DEVICE_ONE_CLIENT;
  device = mock.open();
  row = *device.allocate(4);
  device = {};
  EXPECT_ERROR(open_device("mock", {mock.folder.path()}), Code::unavailable, "takes one client");
  row = {};
  EXPECT_OK(open_device("mock", {mock.folder.path()}));
}

TEST_F(Board, TheWatchdogFailsWorkThatNeverEndsAndKeepsItsMemory) {
  device = mock.open("mock?watchdog_ms=200");
  const Fence done = relay(1);
  row = {};
  EXPECT_ERROR(done.wait(patience), Code::device_lost, "saw no submission end for 200 ms");
  EXPECT_GT(device.memory_statistics().used, 0U);
  EXPECT_ERROR(device.allocate(4), Code::device_lost, "watchdog");
}

TEST_F(Board, TheWatchdogLeavesWorkThatWaitsForTheHost) {
  device = mock.open("mock?watchdog_ms=200");
  const Fence never = Semaphore::create().at(1);
  EXPECT_EQ(relay(1, never).wait(600ms).code(), Code::deadline_exceeded);
  EXPECT_OK(device.allocate(4));
}

TEST_F(Board, AHangReportNamesAThreadThatIsInsideTheDriver) {
  device = mock.open();
  std::promise<std::string> report;
  const std::shared_future<std::string> reported = report.get_future();
  const HangWatch watch =
      *watch_for_hangs(50ms, [&, is_first = true](const std::string& text) mutable {
        if (std::exchange(is_first, false)) {
          report.set_value(text);
        }
      });
  mock.during_allocate = [&] { reported.wait_for(patience); };
  EXPECT_OK(device.allocate(4));
  ASSERT_EQ(reported.wait_for(0s), std::future_status::ready);
  EXPECT_CONTAINS(reported.get(), "is inside the driver of mock://0: allocate has not returned");
}

}  // namespace
}  // namespace halyard::testing
