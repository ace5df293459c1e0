// Finding, ranking and opening devices.
#include <cstdlib>

#include "fixture.hpp"
#include "halyard/interop.hpp"

namespace halyard::testing {
namespace {

using Discovery = VulkanTest;

// Sets a variable of the Vulkan loader for one test.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) {
      old_ = old;
    }
    setenv(name, value, 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

std::vector<std::string> listed_names() {
  std::vector<std::string> names;
  for (const DriverInfo& driver : list_drivers()) {
    for (const DeviceInfo& device : driver.devices) {
      if (driver.name == "vulkan") {
        names.push_back(device.name);
      }
    }
  }
  return names;
}

TEST_F(Discovery, DescribesTheDeviceAndLogsTheChoice) {
  const Device device = open();
  EXPECT_THAT(device.info().ids, ElementsAre("vulkan"));
  EXPECT_EQ(device.info().formats.at(0), "spirv");
  EXPECT_THAT(device.info().abilities, ::testing::IsSupersetOf({"semaphore", "fence"}));
  EXPECT_THAT(take_log(LogLevel::info), Contains(HasSubstr(device.info().name)));
}

TEST_F(Discovery, RanksDiscreteThenIntegratedThenSoftware) {
  pretend({{"software", VK_PHYSICAL_DEVICE_TYPE_CPU, 1},
           {"integrated", VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, 2},
           {"first discrete", VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, 3},
           {"second discrete", VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, 4}});
  EXPECT_THAT(listed_names(),
              ElementsAre("first discrete", "second discrete", "integrated", "software"));
  EXPECT_EQ(open().info().name, "first discrete");
  EXPECT_EQ(open_device("vulkan://02020202-0202-0202-0202-020202020202")->info().kind,
            DeviceKind::integrated);
}

TEST_F(Discovery, ListsAGpuWithTwoDriversOnce) {
  pretend({{.name = "one", .uuid = 1}, {.name = "again", .uuid = 1}, {.name = "two", .uuid = 2}});
  EXPECT_THAT(listed_names(), ElementsAre("one", "two"));
}

TEST_F(Discovery, PassesOverDevicesBeforeVulkan12) {
  const FakeDevice old{.name = "old", .version = VK_API_VERSION_1_1};
  pretend({old, {.name = "new", .uuid = 2}});
  EXPECT_THAT(listed_names(), ElementsAre("new"));
  pretend({old});
  EXPECT_ERROR(open_device("vulkan"), Code::unavailable, "old does not offer Vulkan 1.2");
}

TEST_F(Discovery, SaysThatThereIsNoDevice) {
  pretend({});
  EXPECT_ERROR(open_device("vulkan"), Code::unavailable, "found no device");
}

TEST_F(Discovery, SaysThatThereIsNoIcd) {
  const ScopedVariable old_name("VK_ICD_FILENAMES", "/nonexistent/icd.json");
  const ScopedVariable new_name("VK_DRIVER_FILES", "/nonexistent/icd.json");
  EXPECT_ERROR(open_device("vulkan"), Code::unavailable, "found no driver (ICD)");
}

TEST_F(Discovery, ValidationWithoutItsLayerIsAnError) {
  const ScopedVariable layers("VK_LAYER_PATH", "/nonexistent");
  EXPECT_ERROR(open_device("vulkan://?validation=1"), Code::unavailable,
               "VK_LAYER_KHRONOS_validation");
  EXPECT_OK(open_device("vulkan"));
}

TEST_F(Discovery, RefusesOptionsOutOfRange) {
  for (const std::string key : {"validation", "queues", "force_staging", "min_limits"}) {
    EXPECT_THAT(open_device("vulkan://?" + key + "=3").status().message(), HasSubstr(key));
  }
}

TEST_F(Discovery, MinLimitsGivesTheSpecificationsMinimum) {
  const Limits limits = open("min_limits=1").info().limits;
  EXPECT_THAT(limits.max_workgroups, Each(65535));
  EXPECT_EQ(limits.max_bindings, 4);
  EXPECT_EQ(limits.max_constants, 32);
  EXPECT_EQ(limits.binding_alignment, 256);
  EXPECT_EQ(limits.max_binding_length, 128 << 20);
}

TEST_F(Discovery, ACopyEngineIsQueueOneAndSharesBuffers) {
  constexpr VkQueueFlags video_decode = 0x20;
  pretend({{.extra_families = {VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT,
                               video_decode | VK_QUEUE_TRANSFER_BIT,
                               VK_QUEUE_TRANSFER_BIT | VK_QUEUE_SPARSE_BINDING_BIT}}});
  const Device device = open();
  ASSERT_EQ(device.info().queues.size(), 2);
  EXPECT_FALSE(device.info().queues[1].dispatch);
  EXPECT_THAT(loader_state().pool_families, ElementsAre(0, 0, 3));
  ASSERT_OK(device.allocate(64));
  EXPECT_EQ(loader_state().sharing_families, 2);

  EXPECT_EQ(open("queues=1").info().queues.size(), 1);
  EXPECT_EQ(loader_state().sharing_families, 0);
}

TEST_F(Discovery, AComputeOnlyFamilyRunsTheKernelsOnRequest) {
  pretend({{.extra_families = {VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT}}});
  const Device device = open("compute_only=1");
  EXPECT_THAT(loader_state().pool_families, ::testing::Each(1));
  EXPECT_EQ(native_handle(device, "queueFamilyIndex").value(), 1);
}

TEST_F(Discovery, ADeviceWithNoComputeOnlyFamilyRefusesTheOption) {
  pretend({{}});
  EXPECT_ERROR(open_device("vulkan://?compute_only=1"), Code::unsupported, "no compute-only");
}

}  // namespace
}  // namespace halyard::testing
