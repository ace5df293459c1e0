// What Device::allocate does when its wait for open-ended work times out, and before that.
#include <gtest/gtest.h>
#include <unistd.h>

#include <future>

#include "device/device_state.hpp"

namespace halyard::detail {
namespace {

class BlockingAllocation : public ::testing::Test {
 protected:
  static constexpr uint64_t mib = 1 << 20;

  static Fence new_fence() { return Semaphore::create().at(1); }

  void TearDown() override { release.fail({}); }

  // Its signal comes once `release` has been signalled.
  Fence blocked_host_call() const {
    Fence returned = new_fence();
    EXPECT_TRUE(
        device.queue().host_call({}, returned, [wait = release] { return wait.wait(); }).ok());
    return returned;
  }

  const Device device = open_device("local-task?memory_limit=8MiB", {HALYARD_CPU_DRIVER}).value();
  Allocator& allocator = Access::state(device)->device().allocator();
  const Fence release = new_fence();
};

TEST_F(BlockingAllocation, GivesUpOnAFreeThatMayNeedItsOwnThread) {
  allocator.set_open_ended_timeout(std::chrono::milliseconds(1));
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Queue queue = device.queue();
  const Buffer first = *device.allocate(4 * mib);
  const Fence read = new_fence();
  const Fence freed = {Semaphore::create().at(1), Semaphore::create().at(1)};
  ASSERT_TRUE(queue.read({}, read, *File::from_descriptor(ends[0]), 0, first.range(0, 1)).ok());
  ASSERT_TRUE(queue.free(read, freed.timepoints()[0], first).ok());
  ASSERT_TRUE(
      queue.free(blocked_host_call(), freed.timepoints()[1], *device.allocate(4 * mib)).ok());
  const Status refusal = device.allocate(mib).status();
  EXPECT_EQ(refusal.code(), Code::out_of_memory);
  EXPECT_NE(refusal.message().find("wait for that work first"), std::string_view::npos);
  EXPECT_EQ(write(ends[1], "x", 1), 1);
  ASSERT_TRUE(release.signal().ok());
  ASSERT_TRUE(freed.wait().ok());
  EXPECT_TRUE(device.allocate(8 * mib).ok());
  std::ranges::for_each(ends, close);
}

TEST_F(BlockingAllocation, WaitsForADroppedBufferBehindAHostCall) {
  EXPECT_GE(allocator.open_ended_timeout(), std::chrono::seconds(10));
  ASSERT_TRUE(device.queue().fill(blocked_host_call(), {}, *device.allocate(8 * mib), 1U).ok());
  auto allocated = std::async(std::launch::async, [&] { return device.allocate(8 * mib); });
  EXPECT_EQ(allocated.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  ASSERT_TRUE(release.signal().ok());
  EXPECT_TRUE(allocated.get().ok());
}

}  // namespace
}  // namespace halyard::detail
