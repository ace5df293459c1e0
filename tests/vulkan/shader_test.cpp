// Loading SPIR-V, good and bad, and binding arguments to it.
#include <algorithm>
#include <cstring>

#include "fixture.hpp"

namespace halyard::testing {
namespace {

using Shaders = VulkanTest;
using BadSpirv = VulkanTest;

TEST_F(Shaders, BindingIIsTheShadersBindingIAcrossGapsAndUnusedOnes) {
  const Device device = open();
  const Kernel sparse = kernel(device, "sparse");
  EXPECT_EQ(sparse.binding_count(), 4);
  EXPECT_EQ(sparse.constant_count(), 1);
  const Buffer spare = upload(device, {9});
  const Buffer sum = upload(device, {0});
  ASSERT_OK(run(device, sparse, {upload(device, {3, 4}), spare, sum, spare}, {0}));
  EXPECT_THAT(words_of(sum), ElementsAre(7));
  EXPECT_THAT(words_of(spare), ElementsAre(9));
}

TEST_F(Shaders, AUniformBindingMayBeLongerThanTheUniformLimit) {
  const Device device = open();
  const Buffer sum = upload(device, {0});
  const Buffer input = upload(device, std::vector<uint32_t>(1 << 18, 5));
  ASSERT_OK(run(device, kernel(device, "sparse"), {input, input, sum, input}, {0}));
  EXPECT_THAT(words_of(sum), ElementsAre(10));
}

TEST_F(Shaders, ABindingHasItsOwnLengthEvenIfEmpty) {
  for (const char* options : {"min_limits=0", "min_limits=1"}) {  // with null descriptors, and not
    const Device device = open(options);
    const Kernel length = kernel(device, "length");
    const Buffer input = upload(device, {1, 2, 3, 4});
    const Buffer count = upload(device, {99});
    for (const uint32_t words : {3, 0}) {
      ASSERT_OK(run(device, length, {input.range(0, 4 * words), count}));
      EXPECT_THAT(words_of(count), ElementsAre(words)) << options;
    }
  }
}

TEST_F(Shaders, ABindingThatEndsInsideAWordHasThatWord) {
  const Device device = open();
  const Kernel length = kernel(device, "length");
  const Buffer count = upload(device, {99});
  for (const uint64_t bytes : {1, 6, 255}) {
    ASSERT_OK(run(device, length, {device.allocate(bytes).value(), count}));
    EXPECT_THAT(words_of(count), ElementsAre(bytes / 4 + 1));
  }
  const Buffer data = upload(device, {0x01020304});
  ASSERT_OK(run(device, kernel(device, "add"), {data.range(0, 1)}, {5}));
  EXPECT_THAT(words_of(data), ElementsAre(0x01020309));
}

TEST_F(Shaders, EachEntryPointHasItsOwnInterface) {
  const Device device = open("min_limits=1");
  const Executable both = load(device, "two_entries").value();
  const Kernel first = both.kernel("first").value();
  const Kernel second = both.kernel("second").value();
  EXPECT_THAT(first.workgroup_size(), ElementsAre(1, 1, 1));
  EXPECT_THAT(second.workgroup_size(), ElementsAre(2, 3, 4));

  const Buffer a = upload(device, {0});
  const Buffer b = upload(device, {0});
  ASSERT_OK(run(device, first, {a}));
  ASSERT_OK(run(device, second, {a, b}));
  EXPECT_THAT(words_of(a), ElementsAre(1));
  EXPECT_THAT(words_of(b), ElementsAre(2));
}

TEST_F(Shaders, SpecialisationSetsValuesAndTheWorkgroupSize) {
  const Device device = open();
  const Buffer result = upload(device, {0, 0, 0});
  const Kernel plain = kernel(device, "specialized");
  EXPECT_THAT(plain.workgroup_size(), ElementsAre(4, 2, 1));
  ASSERT_OK(run(device, plain, {result}));
  EXPECT_THAT(words_of(result), ElementsAre(4, 0, 10));

  const Kernel special =
      load(device, "specialized", {{0, 16}, {1, 3}, {2, 1}, {3, Constant(2.5F).bits}, {99, 1}})
          ->kernel()
          .value();
  EXPECT_THAT(special.workgroup_size(), ElementsAre(16, 2, 1));
  ASSERT_OK(run(device, special, {result}));
  EXPECT_THAT(words_of(result), ElementsAre(48, 1, 25));
}

TEST_F(Shaders, LimitsApplyAfterSpecialisation) {
  const Device device = open("min_limits=1");
  EXPECT_OK(load(device, "specialized", {{0, 64}, {1, 64}}));
  EXPECT_ERROR(load(device, "specialized", {{0, 64}, {1, 65}}), Code::out_of_range,
               "needs 16640 bytes of shared memory, but the device's limit is 16384");
  EXPECT_ERROR(load(device, "specialized", {{0, 65}}), Code::out_of_range,
               "needs 130 invocations in a workgroup");
  EXPECT_ERROR(load(device, "specialized", {{0, 129}}), Code::out_of_range, "along x");
  EXPECT_ERROR(load(device, "specialized", {{1, 0}}), Code::invalid_argument,
               "with these specialisation constants");
}

TEST_F(Shaders, NarrowAndWideTypesWorkWhereTheDeviceHasThem) {
  const Device device = open();
  const Result<Executable> sized = load(device, "sized_types");
  if (sized.status().message().find("the device lacks") != std::string::npos) {
    GTEST_SKIP() << sized.status().message();
  }
  const Buffer data = upload(device, {0x01000302, 0});
  ASSERT_OK(run(device, sized->kernel().value(), {data}));
  EXPECT_EQ(words_of(data)[1], 2 + 3 + 256);
}

TEST_F(Shaders, TheOtherByteOrderAndAnyAlignmentAreRead) {
  const Device device = open();
  std::vector<std::byte> bytes = shader_bytes("add");
  for (auto word = bytes.begin(); word != bytes.end(); word += 4) {
    std::reverse(word, word + 4);
  }
  bytes.insert(bytes.begin(), std::byte{});
  const Kernel add = device.load_executable(std::span(bytes).subspan(1))->kernel().value();
  const Buffer data = upload(device, {1});
  ASSERT_OK(run(device, add, {data}, {2}));
  EXPECT_THAT(words_of(data), ElementsAre(3));
}

TEST_F(Shaders, WhatCannotBeBoundIsNamed) {
  const Device device = open();
  EXPECT_ERROR(load(device, "image"), Code::unsupported, "uses the image 'picture'");
  EXPECT_ERROR(load(device, "image"), Code::unsupported, "samplers are out of its scope");
  EXPECT_ERROR(load(device, "formatless_image"), Code::unsupported, "out of its scope");
  EXPECT_ERROR(load(device, "sampler"), Code::unsupported, "out of its scope");
  EXPECT_ERROR(load(device, "buffer_array"), Code::unsupported, "is an array of buffers");
  EXPECT_ERROR(load(device, "no_compute"), Code::invalid_argument, "no compute entry point");
}

TEST_F(Shaders, AnInterfacePastALimitIsNamed) {
  const Device device = open("min_limits=1");
  EXPECT_ERROR(load(device, "many_constants"), Code::out_of_range, "132 bytes of push constants");
  EXPECT_ERROR(load(device, "many_bindings"), Code::out_of_range, "5 bindings");
  EXPECT_ERROR(load(device, "large_uniform"), Code::out_of_range, "16400 bytes in a uniform");
}

TEST_F(BadSpirv, OtherKindsOfFileAreRecognised) {
  const Device device = open();
  const auto load_text = [&](std::string_view text) {
    return device.load_executable(std::as_bytes(std::span(text)));
  };
  EXPECT_ERROR(load_text(""), Code::invalid_argument, "empty");
  EXPECT_ERROR(load_text("#version 450\nvoid main() {}\n"), Code::invalid_argument,
               "compile GLSL with glslangValidator");
  EXPECT_ERROR(load_text("DXBC\1\2\3\4"), Code::invalid_argument, "dxc -spirv");
  EXPECT_ERROR(load_text("\177ELF\2\1\1\3"), Code::invalid_argument, "lacks the magic number");
}

TEST_F(BadSpirv, EveryTruncationSaysSoInOneLine) {
  const Device device = open();
  const std::vector<std::byte> bytes = shader_bytes("add");
  for (size_t length = 4; length < bytes.size(); ++length) {
    const Result<Executable> cut = device.load_executable(std::span(bytes).first(length));
    EXPECT_ERROR(cut, Code::invalid_argument, "truncated") << length;
    EXPECT_EQ(cut.status().message().find('\n'), std::string::npos);
  }
}

// In the module `add`, word 1 is the version, and words 5 and 6 declare the capability Shader.
Result<Executable> load_with_word(const Device& device, std::vector<std::byte> bytes, size_t index,
                                  uint32_t word) {
  std::memcpy(&bytes[4 * index], &word, sizeof(word));
  return device.load_executable(bytes);
}

TEST_F(BadSpirv, WhatHalyardLacksIsNotBlamedOnTheShaderOrTheDevice) {
  const Device device = open();
  const std::vector<std::byte> add = shader_bytes("add");
  EXPECT_ERROR(load_with_word(device, add, 6, 4472), Code::unsupported,
               "the capability RayQueryKHR, but Halyard does not support it");
  EXPECT_ERROR(load_with_word(device, add, 6, 60000), Code::unsupported,
               "the capability 60000, but Halyard does not support it");
  EXPECT_ERROR(load_with_word(device, add, 1, 0x10700), Code::unsupported,
               "version 1.7, but Halyard reads up to 1.6");
}

TEST_F(BadSpirv, AnOpenClModuleAndAnEmptyInstructionAreRecognised) {
  const Device device = open();
  const std::vector<std::byte> add = shader_bytes("add");
  EXPECT_ERROR(load_with_word(device, add, 6, 6), Code::invalid_argument, "compiled for OpenCL");
  EXPECT_ERROR(load_with_word(device, add, 5, 17), Code::invalid_argument,
               "the instruction at byte 20 has a length of 0");
}

TEST_F(BadSpirv, AnInvalidModuleGetsTheValidatorsReason) {
  std::vector<std::byte> bytes = shader_bytes("add");
  std::fill_n(bytes.begin() + 12, 4, std::byte{});  // the header's bound on ids
  EXPECT_ERROR(open().load_executable(bytes), Code::invalid_argument, "the SPIR-V is invalid: ");
}

}  // namespace
}  // namespace halyard::testing
