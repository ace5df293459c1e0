// What the compilers of HLSL, Slang and WGSL write, beyond what GLSL's does.
#include "shader_fixture.hpp"

namespace halyard::testing {
namespace {

using CompilerOutput = ShaderTest;

TEST_F(CompilerOutput, AnnotationsAndUnknownLanguagesAreIgnored) {
  // Vulkan 1.2 has no LocalSizeId without maintenance4.
  pretend({{.version = VK_API_VERSION_1_2, .features = {{"maintenance4", false}}}});
  const Device device = open();
  const Kernel annotated = kernel(device, "annotated");
  EXPECT_THAT(annotated.workgroup_size(), ElementsAre(4, 1, 1));
  const Buffer result = upload(device, {9, 9, 9, 9});
  ASSERT_OK(run(device, annotated, {result}));
  EXPECT_THAT(words_of(result), ElementsAre(30, 20, 10, 0));
  // A current validation layer objects to the stride of the shared memory, and to nothing else.
  EXPECT_THAT(take_log(LogLevel::error), Each(HasSubstr("VUID-StandaloneSpirv-None-10684")));
}

TEST_F(CompilerOutput, DebugInformationIsIgnored) {
  if (HALYARD_TEST_HAS_CURRENT_GLSLANG == 0) {
    GTEST_SKIP() << "needs a current glslang";
  }
  const Device device = open();
  const Buffer data = upload(device, {1});
  ASSERT_OK(run(device, kernel(device, "debug_info"), {data}, {2}));
  EXPECT_THAT(words_of(data), ElementsAre(3));
}

TEST_F(CompilerOutput, HlslsBuffersGlobalsAndCountersAreBindings) {
  const Device device = open();
  const Kernel hlsl = kernel(device, "hlsl");
  ASSERT_THAT(hlsl.binding_numbers(), ElementsAre(0, 1, 10, 20, 21));
  const Buffer result = upload(device, {0, 0, 0});
  const Buffer counter = upload(device, {1});
  ASSERT_OK(run(device, hlsl,
                {upload(device, {2, 0, 0, 0}), upload(device, {3}), upload(device, {0, 1}), result,
                 counter}));
  EXPECT_THAT(words_of(result), ElementsAre(0, 321, 0));
  EXPECT_THAT(words_of(counter), ElementsAre(2));
}

TEST_F(CompilerOutput, HlslsRegistersMustNotShareABinding) {
  const Device device = open();
  EXPECT_ERROR(load(device, "hlsl_clash"), Code::unsupported,
               "both at binding 0 of set 0; give each its own binding, with [[vk::binding(N)]]");
  EXPECT_ERROR(load(device, "hlsl_counter_clash"), Code::unsupported, "'result@count'");
}

TEST_F(CompilerOutput, SharedMemoryStartsAsZerosWhereTheDeviceCanDoThat) {
  const Device device = open();
  if (!offers(device, "shaderZeroInitializeWorkgroupMemory")) {
    EXPECT_ERROR(load(device, "zeroed_shared"), Code::unsupported,
                 "the device lacks shaderZeroInitializeWorkgroupMemory");
    return;
  }
  const Kernel zeroed = kernel(device, "zeroed_shared");
  const Buffer result = upload(device, {9});
  for (int round = 0; round < 2; ++round) {
    ASSERT_OK(run(device, zeroed, {result}));
    EXPECT_THAT(words_of(result), ElementsAre(1));
  }
}

}  // namespace
}  // namespace halyard::testing
