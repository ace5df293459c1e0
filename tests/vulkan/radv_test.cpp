// AMD's real shader compiler, through RADV's null device, which compiles for a GPU that is absent.
#include "fixture.hpp"
#include "halyard/program.hpp"

namespace halyard::testing {
namespace {

class Radv : public VulkanTest {
 protected:
  // The null device has no memory types and no semaphores, so the double stands in for both.
  static Device open_null_device() {
    pretend({{.vendor = 0x1002,
              .version = VK_API_VERSION_1_3,
              .heaps = {{1 << 30}},
              .memory_types = {{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT |
                                    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                    VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
                                0}}}});
    change_loader([](LoaderState& state) {
      state.compiles_only = true;
      state.inspect_pipelines = true;
    });
    return open_device("vulkan").value();
  }

  Device device = open_null_device();
};

TEST_F(Radv, CompilesAShaderThatNamesNoSizeAsWave64) {
  EXPECT_EQ(device.info().properties.at("driverName"), "radv");
  ASSERT_OK(load(device, "by_address"));
  EXPECT_EQ(loader_state().pipelines.at(0).compiled_subgroup_size, 64);
}

TEST_F(Radv, CompilesTheSumForRdna3AsWave32) {
  ASSERT_OK(load_program(HALYARD_PROGRAM_DIR "/vulkan_sum_rdna3.vmfb", {.devices = {device}}));
  const std::vector<PipelineRequest> pipelines = loader_state().pipelines;
  ASSERT_EQ(pipelines.size(), 1);
  EXPECT_EQ(pipelines[0].required_subgroup_size, 32);
  EXPECT_EQ(pipelines[0].compiled_subgroup_size, 32);
}

}  // namespace
}  // namespace halyard::testing
