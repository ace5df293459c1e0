// The size of a kernel's subgroups: on the real device, and as requests on pretended hardware.
#include "shader_fixture.hpp"

namespace halyard::testing {
namespace {

using Subgroups = ShaderTest;

TEST_F(Subgroups, EachSizeThatIsPromisedIsKept) {
  const Device device = open();
  const Buffer result = upload(device, {0, 0});
  const uint32_t largest = number(device, "maxSubgroupSize");
  for (const char* shader : {"subgroups", "subgroups_1_6"}) {
    if (shader != std::string_view("subgroups") &&
        number(device, "apiVersion") < VK_API_VERSION_1_3) {
      continue;
    }
    for (uint32_t size = number(device, "minSubgroupSize"); size <= largest; size *= 2) {
      const Kernel sized = load_with_subgroups(device, shader, size, {{0, 128}})->kernel().value();
      EXPECT_EQ(sized.subgroup_size(), size);
      ASSERT_OK(run(device, sized, {result}));
      EXPECT_THAT(words_of(result), ElementsAre(size, size)) << shader;
    }
    ASSERT_OK(run(device, load(device, shader, {{0, 128}})->kernel().value(), {result}));
    EXPECT_EQ(words_of(result)[0], words_of(result)[1]) << shader;
  }
}

TEST_F(Subgroups, AnotherSizeIsRefusedEvenForAKernelThatIgnoresIt) {
  const Device device = open();
  for (const char* shader : {"subgroups", "add"}) {
    EXPECT_ERROR(load_with_subgroups(device, shader, 256), Code::unsupported,
                 "needs subgroups of 256 invocations, but the device");
    EXPECT_ERROR(load_with_subgroups(device, shader, 256), Code::unsupported,
                 property(device, "maxSubgroupSize"));
  }
}

class SubgroupRequests : public ShaderTest {
 protected:
  static constexpr bool full = true;

  static Device open_with(FakeSubgroups subgroups) {
    return open_fake({.version = VK_API_VERSION_1_3,
                      .features = {{"subgroupSizeControl", true}, {"computeFullSubgroups", true}},
                      .subgroups = subgroups});
  }

  // The size that the pipeline required, whether it required full subgroups, and the size that the
  // kernel reports.
  static std::tuple<uint32_t, bool, uint32_t> request_of(const Result<Executable>& loaded) {
    const uint32_t reported = loaded.value().kernel()->subgroup_size();
    const PipelineRequest request = loader_state().pipelines.back();
    EXPECT_EQ(request.flags & ~VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT, 0);
    return {request.required_subgroup_size, request.flags != 0, reported};
  }
};

using ::testing::FieldsAre;

TEST_F(SubgroupRequests, AWantedSizeIsRequiredEvenIfItIsTheDefault) {
  const Device device = open_with({.default_size = 64, .min_size = 32, .max_size = 64});
  EXPECT_THAT(request_of(load_with_subgroups(device, "subgroups", 32)), FieldsAre(32, full, 32));
  EXPECT_THAT(request_of(load_with_subgroups(device, "subgroups", 64)), FieldsAre(64, full, 64));
  EXPECT_THAT(request_of(load_with_subgroups(device, "subgroups_1_6", 32)),
              FieldsAre(32, full, 32));
  EXPECT_THAT(request_of(load_with_subgroups(device, "subgroups", 32, {{0, 8}, {1, 8}})),
              FieldsAre(32, !full, 32));
  for (const uint32_t size : {16, 48}) {
    EXPECT_ERROR(load_with_subgroups(device, "subgroups", size), Code::unsupported,
                 "the device has only subgroups of 32 or 64");
  }
}

TEST_F(SubgroupRequests, TheSizeThatAShaderIsToldIsTheRealOne) {
  const Device device = open_with({.default_size = 32, .min_size = 8, .max_size = 32});
  EXPECT_THAT(request_of(load(device, "subgroups")), FieldsAre(32, full, 32));
  EXPECT_THAT(request_of(load(device, "subgroups_1_6")), FieldsAre(0, !full, 0));
  EXPECT_THAT(request_of(load(device, "add")), FieldsAre(0, !full, 0));
}

TEST_F(SubgroupRequests, AWorkgroupMayHaveTooManySubgroupsOfASmallSize) {
  const Device device =
      open_with({.default_size = 32, .min_size = 8, .max_size = 32, .max_per_workgroup = 8});
  EXPECT_THAT(request_of(load_with_subgroups(device, "subgroups", 8)), FieldsAre(8, full, 8));
  EXPECT_ERROR(load_with_subgroups(device, "subgroups", 8, {{0, 128}}), Code::unsupported,
               "have 8 to 32, can promise only 16 or 32 to a workgroup of 128x1x1");
}

TEST_F(SubgroupRequests, WithoutARequiredSizeOnlyFullSubgroupsOfTheDefaultAreSure) {
  const Device device =
      open_with({.default_size = 64, .min_size = 32, .max_size = 64, .required_stages = 0});
  EXPECT_THAT(request_of(load_with_subgroups(device, "subgroups", 64)), FieldsAre(0, full, 64));
  EXPECT_ERROR(load_with_subgroups(device, "subgroups", 32), Code::unsupported, "only 64");
  EXPECT_ERROR(load_with_subgroups(device, "subgroups", 64, {{0, 32}}), Code::unsupported,
               "can promise no size");
  EXPECT_ERROR(load_with_subgroups(device, "subgroups_1_6", 64), Code::unsupported,
               "can promise no size");
  EXPECT_THAT(request_of(load(device, "subgroups", {{0, 32}})), FieldsAre(0, !full, 0));
}

TEST_F(SubgroupRequests, ADeviceWithOneSizeIsNotAskedForIt) {
  const Device device =
      open_with({.default_size = 8, .min_size = 8, .max_size = 8, .max_per_workgroup = 2});
  EXPECT_THAT(request_of(load_with_subgroups(device, "subgroups", 8)), FieldsAre(0, full, 8));
  EXPECT_THAT(request_of(load(device, "add")), FieldsAre(0, !full, 8));
}

}  // namespace
}  // namespace halyard::testing
