// The features that the driver enables, and the facts that it publishes about a device.
#include <algorithm>
#include <cstdlib>

#include "fixture.hpp"
#include "halyard/target.hpp"

namespace halyard::testing {
namespace {

using ::testing::IsSupersetOf;
using ::testing::Key;
using ::testing::Not;
using ::testing::Pair;

class DeviceProperties : public VulkanTest {
 protected:
  static auto properties_of(const FakeDevice& fake, std::string_view options = {}) {
    pretend({fake});
    return open(options).info().properties;
  }
};

TEST_F(DeviceProperties, AreTheSameWhetherListedOrOpen) {
  const std::vector<DriverInfo> drivers = list_drivers();
  const auto vulkan = std::ranges::find(drivers, "vulkan", &DriverInfo::name);
  ASSERT_NE(vulkan, drivers.end());
  const auto properties = open("disable=interop").info().properties;
  EXPECT_EQ(vulkan->devices.at(0).properties, properties);
  EXPECT_EQ(properties.at("robustBufferAccess"), "1");
}

TEST_F(DeviceProperties, FollowMinLimits) {
  EXPECT_THAT(properties_of({.vendor = 0x1002, .subgroups = FakeSubgroups()}, "min_limits=1"),
              ::testing::AllOf(IsSupersetOf({Pair("maxComputeSharedMemorySize", "16384"),
                                             Pair("maxComputeWorkGroupSize[2]", "64"),
                                             Pair("robustBufferAccess2", "0")}),
                               Not(Contains(Key("architecture")))));
}

TEST_F(DeviceProperties, EachFeatureIsEnabledAndPublishedOnlyIfItIsOffered) {
  for (const char* feature :
       {"shaderFloat64", "storagePushConstant16", "storagePushConstant8", "computeFullSubgroups",
        "shaderBufferFloat32AtomicAdd", "shaderSharedFloat32AtomicAdd", "shaderSharedInt64Atomics",
        "shaderBufferFloat16AtomicMinMax", "shaderIntegerDotProduct", "maintenance4"}) {
    for (const bool offered : {false, true}) {
      EXPECT_EQ(properties_of({.features = {{feature, offered}}}).at(feature), offered ? "1" : "0")
          << feature;
      EXPECT_EQ(loader_state().enabled.contains(feature), offered) << feature;
    }
  }
}

TEST_F(DeviceProperties, SubgroupSizeControlIsCoreFromVulkan13AndAnExtensionBefore) {
  const std::string extension = "VK_EXT_subgroup_size_control";
  FakeDevice fake{.subgroups = FakeSubgroups()};
  const auto sizes = [&] {
    const auto all = properties_of(fake);
    return all.at("minSubgroupSize") + " " + all.at("subgroupSize") + " " +
           all.at("maxSubgroupSize");
  };
  EXPECT_EQ(sizes(), "32 64 64");
  EXPECT_THAT(loader_state().enabled, Contains(extension));

  fake.features[extension] = false;
  EXPECT_EQ(sizes(), "64 64 64");
  EXPECT_THAT(loader_state().enabled, Not(Contains("subgroupSizeControl")));

  fake.version = VK_API_VERSION_1_3;
  EXPECT_EQ(sizes(), "32 64 64");
  EXPECT_THAT(loader_state().enabled, Contains("subgroupSizeControl"));

  fake.subgroups->required_stages = VK_SHADER_STAGE_FRAGMENT_BIT;
  EXPECT_EQ(sizes(), "64 64 64");
}

TEST_F(DeviceProperties, NameTheArchitectureOnlyWhereATargetIsKnownToSuit) {
  const auto architecture = [](uint32_t vendor, FakeSubgroups subgroups) {
    return properties_of({.vendor = vendor, .subgroups = subgroups})["architecture"];
  };
  EXPECT_EQ(architecture(0x10de, {32, 32, 32}), "pascal");
  EXPECT_EQ(architecture(0x1002, {64, 32, 64}), "rdna2");
  EXPECT_EQ(architecture(0x1002, {64, 64, 64}), "");
  EXPECT_EQ(architecture(0x13b5, {16, 16, 16}), "valhall4");
  EXPECT_EQ(architecture(0x13b5, {8, 8, 8}), "");
  EXPECT_EQ(architecture(0x5143, {128, 64, 128}), "adreno");
  EXPECT_EQ(architecture(0x8086, {32, 8, 32}), "");
}

TEST_F(DeviceProperties, TheTargetHasOnlySubgroupsThatAPipelineCanBePromised) {
  const auto settings_of = [](const FakeDevice& fake) {
    pretend({fake});
    return declared_target(open())->settings;
  };
  EXPECT_EQ(settings_of({.subgroups = FakeSubgroups{64, 32, 64}}).at("subgroupSize"), "32");
  EXPECT_EQ(settings_of({.subgroups = FakeSubgroups{128, 64, 128}}).at("subgroupSize"), "64");
  FakeDevice varying{.features = {{"shaderFloat64", false}}, .subgroups = FakeSubgroups{32, 8, 32}};
  varying.subgroups->required_stages = VK_SHADER_STAGE_FRAGMENT_BIT;
  EXPECT_THAT(settings_of(varying),
              IsSupersetOf({Pair("subgroupSupportedOperations", "0"), Pair("shaderFloat64", "0")}));
}

TEST_F(DeviceProperties, ThePortabilitySubsetIsEnabledWhereItIsOffered) {
  properties_of({.features = {{"VK_KHR_portability_subset", true}}});
  EXPECT_THAT(loader_state().enabled, Contains("VK_KHR_portability_subset"));
}

#ifdef VK_KHR_cooperative_matrix
TEST_F(DeviceProperties, ListTheMatrixShapesThatAnyKernelCanUse) {
  constexpr uint32_t i8 = 3, u8 = 7, i32 = 5, workgroup = 2, unknown_type = 1000491000;
  const auto properties = properties_of({.vendor = 0x1002,
                                         .features = {{"cooperativeMatrix", true}},
                                         .subgroups = FakeSubgroups(),
                                         .matrix_shapes = {{},
                                                           {.saturating = true},
                                                           {.scope = workgroup},
                                                           {.a = unknown_type},
                                                           {16, 8, 32, i8, u8, i32, i32}}});
  EXPECT_THAT(loader_state().enabled,
              IsSupersetOf({"VK_KHR_cooperative_matrix", "cooperativeMatrix"}));
  EXPECT_EQ(properties.at("cooperativeMatrixShapes"),
            "16x16x16:f16,f16,f32,f32 16x8x32:i8,u8,i32,i32");
  EXPECT_EQ(properties.at("architecture"), "rdna3");
}

TEST_F(DeviceProperties, ACurrentLavapipeHasCooperativeMatrices) {
  const char* implementation = std::getenv("HALYARD_TEST_VULKAN");
  if (!implementation || std::string_view(implementation) != "current-lavapipe") {
    GTEST_SKIP() << "this is not the run on a current lavapipe";
  }
  EXPECT_THAT(open().info().properties.at("cooperativeMatrixShapes"),
              HasSubstr("8x8x8:f16,f16,f32,f32"));
}
#else
TEST_F(DeviceProperties, AFeatureThatTheHeadersLackIsNotBlamedOnTheDevice) {
  EXPECT_THAT(properties_of({.features = {{"VK_KHR_cooperative_matrix", true}}}),
              Not(Contains(Key("cooperativeMatrix"))));
  EXPECT_EQ(properties_of({}).at("cooperativeMatrix"), "0");
}
#endif

}  // namespace
}  // namespace halyard::testing
