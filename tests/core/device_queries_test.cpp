// How a device is named, and what it and its objects say of themselves.
#include "core/mock_driver.hpp"

namespace halyard::testing {
namespace {

TEST(DeviceQueries, ADriverMayTakeAnAddressOfItsOwn) {
  MockDriver mock;
  mock.device_count = 2;
  const Device far = mock.open("mock-remote://host:7000/0?memory_limit=1MiB");
  EXPECT_EQ(mock.opened_address, "host:7000/0");
  EXPECT_EQ(far.info().uri, "mock-remote://host:7000/0");
  EXPECT_EQ(far.memory_statistics().limit, 1U << 20);

  EXPECT_EQ(mock.open("mock-remote://1").info().uri, "mock-remote://1");
  EXPECT_EQ(mock.opened_index, 1U);
  mock.install("mock");
  EXPECT_ERROR(open_device("mock://host:7000/0", {mock.folder.path()}), Code::not_found,
               "no such device");
}

TEST(DeviceQueries, PropertiesAndFlagsComeFromTheDriver) {
  MockDriver mock;
  static constexpr hy_property properties[] = {{"architecture", "m1"}, {}};
  EXPECT_FALSE(mock.open().info().waiters_run_work);
  mock.info.properties = properties;
  mock.info.flags = HY_DEVICE_WAITERS_RUN_WORK;
  const Device device = mock.open();
  EXPECT_EQ(device.info().properties.at("architecture"), "m1");
  EXPECT_TRUE(device.info().waiters_run_work);
}

TEST(DeviceQueries, BuffersAndQueuesKnowTheirDevice) {
  MockDriver mock;
  Device device = mock.open();
  const Buffer buffer = device.allocate(4).value();
  EXPECT_EQ(buffer.device(), device);
  EXPECT_EQ(device.queue().device(), device);
  EXPECT_FALSE(Buffer().device());

  device = {};
  EXPECT_EQ(buffer.device().info().name, "mock device");
  EXPECT_ERROR(buffer.device().allocate(4), Code::failed_precondition, "closed");
}

TEST(DeviceQueries, ADeviceSaysWhichBuffersItCanBind) {
  MockDriver mock;
  const Buffer foreign = open_device("local-sync")->allocate(4).value();
  const Device plain = mock.open();
  EXPECT_TRUE(plain.can_bind(plain.allocate(4).value()));
  EXPECT_FALSE(plain.can_bind(foreign));
  EXPECT_FALSE(plain.can_bind({}));
  mock.can_import = true;
  EXPECT_TRUE(mock.open().can_bind(foreign));
}

}  // namespace
}  // namespace halyard::testing
