// What a shader needs of a device, and the refusal that names what is missing.
#include <algorithm>
#include <sstream>

#include "shader_fixture.hpp"

namespace halyard::testing {
namespace {

struct Need {
  const char* shader;
  const char* feature;
};

// Each shader has a neighbour in this list, whose feature allows the same capability.
constexpr Need needs[] = {{"buffer_float_add", "shaderBufferFloat32AtomicAdd"},
                          {"shared_float_add", "shaderSharedFloat32AtomicAdd"},
                          {"buffer_float_exchange", "shaderBufferFloat32Atomics"},
                          {"buffer_int64_add", "shaderBufferInt64Atomics"},
                          {"shared_int64_add", "shaderSharedInt64Atomics"},
                          {"buffer_int8", "storageBuffer8BitAccess"},
                          {"uniform_int16", "uniformAndStorageBuffer16BitAccess"},
                          {"constant_int8", "storagePushConstant8"},
                          {"scalar_layout", "scalarBlockLayout"},
                          {"raw_address", "bufferDeviceAddress"}};

class ShaderFeatures : public ShaderTest {
 protected:
  static Device open_lacking(std::string_view lacking) {
    FakeDevice fake{
        .features = {{"shaderInt8", true}, {"shaderInt16", true}, {"shaderInt64", true}}};
    for (const Need& need : needs) {
      fake.features[need.feature] = need.feature != lacking;
    }
    return open_fake(std::move(fake));
  }
};

TEST_F(ShaderFeatures, EachShaderNeedsItsOwnFeatureAndNoNeighbours) {
  for (const Need& lacking : needs) {
    const Device device = open_lacking(lacking.feature);
    for (const Need& need : needs) {
      if (&need == &lacking) {
        EXPECT_ERROR(load(device, need.shader), Code::unsupported,
                     std::string("the device lacks ") + need.feature);
      } else {
        EXPECT_OK(load(device, need.shader)) << need.shader << " without " << lacking.feature;
      }
    }
  }
}

// Int8 makes such a module valid, though the device still needs the feature for the storage.
TEST_F(ShaderFeatures, NarrowStorageIsCheckedEvenIfItsCapabilityIsNotDeclared) {
  constexpr uint32_t op_capability = 0x20011, storage_8_bit = 4448, int8 = 39;
  const std::vector<std::byte> bytes = shader_bytes("buffer_int8");
  std::vector<uint32_t> words(bytes.size() / 4);
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(words)).begin());
  const auto declared = std::ranges::search(words, std::array{op_capability, storage_8_bit});
  ASSERT_FALSE(declared.empty());
  declared.back() = int8;
  EXPECT_ERROR(
      open_lacking("storageBuffer8BitAccess").load_executable(std::as_bytes(std::span(words))),
      Code::unsupported, "8-bit numbers in a buffer, but the device lacks storageBuffer8BitAccess");
}

TEST_F(ShaderFeatures, ANewerVersionNeedsANewerDevice) {
  EXPECT_ERROR(load(open_fake({.version = VK_API_VERSION_1_2}), "subgroups_1_6"), Code::unsupported,
               "SPIR-V 1.6 needs Vulkan 1.3");
}

class CooperativeMatrices : public ShaderTest {
 protected:
  void SetUp() override {
    if (HALYARD_TEST_HAS_CURRENT_GLSLANG == 0) {
      GTEST_SKIP() << "needs a current glslang";
    }
  }
};

// The half-precision bits of a whole number from 0 to 4.
uint32_t half_of(uint32_t value) {
  return std::array<uint32_t, 5>{0, 0x3c00, 0x4000, 0x4200, 0x4400}.at(value);
}

TEST_F(CooperativeMatrices, MultiplyWhereTheDeviceHasThem) {
  const Device device = open();
  const std::string shapes = property(device, "cooperativeMatrixShapes");
  const size_t types = shapes.find(":f16,f16,f32,f32");
  if (types == std::string::npos) {
    // Any one of these may be the first that is missing.
    const Result<Executable> refused = load(device, "matrices");
    EXPECT_EQ(refused.status().code(), Code::unsupported);
    EXPECT_THAT(std::string(refused.status().message()),
                ::testing::ContainsRegex("cooperativeMatrix|shaderFloat16|16BitAccess"));
    return;
  }
  uint32_t m = 0, n = 0, k = 0;
  char times = 0;
  std::istringstream(shapes.substr(shapes.rfind(' ', types) + 1)) >> m >> times >> n >> times >> k;
  const auto a = [](uint32_t index) { return index % 5; };
  const auto b = [](uint32_t index) { return index % 3; };
  const auto halves = [&](uint32_t count, auto value) {
    std::vector<uint32_t> words(count / 2);
    for (uint32_t i = 0; i < count; ++i) {
      words[i / 2] |= half_of(value(i)) << (i % 2 * 16);
    }
    return upload(device, words);
  };
  std::vector<uint32_t> wanted;
  for (uint32_t cell = 0; cell < m * n; ++cell) {
    uint32_t sum = 0;
    for (uint32_t i = 0; i < k; ++i) {
      sum += a(cell / n * k + i) * b(i * n + cell % n);
    }
    wanted.push_back(Constant(static_cast<float>(sum)).bits);
  }
  const Buffer product = upload(device, std::vector<uint32_t>(wanted.size()));
  const Kernel multiply =
      load(device, "matrices", {{0, m}, {1, n}, {2, k}, {3, number(device, "subgroupSize")}})
          ->kernel()
          .value();
  ASSERT_OK(run(device, multiply, {halves(m * k, a), halves(k * n, b), product}));
  EXPECT_EQ(words_of(product), wanted);
}

#ifdef VK_KHR_cooperative_matrix

class MatrixShapes : public CooperativeMatrices {
 protected:
  static Device open_with(std::vector<FakeMatrixShape> shapes) {
    return open_fake({.features = {{"cooperativeMatrix", true},
                                   {"shaderFloat16", true},
                                   {"storageBuffer16BitAccess", true},
                                   {"vulkanMemoryModel", true},
                                   {"vulkanMemoryModelDeviceScope", true},
                                   {"subgroupSizeControl", true},
                                   {"computeFullSubgroups", true}},
                      .subgroups = FakeSubgroups(),
                      .matrix_shapes = std::move(shapes)});
  }
};

TEST_F(MatrixShapes, AreCheckedAfterSpecialisation) {
  const Device device = open_with({{.m = 16, .n = 8, .k = 16}, {.c = 0, .result = 0}});
  EXPECT_OK(load(device, "matrices", {{1, 8}}));
  EXPECT_ERROR(
      load(device, "matrices"), Code::unsupported,
      "multiply-add of 16x16x16:f16,f16,f32,f32, but the device's cooperativeMatrix shapes "
      "(MxNxK:A,B,C,result) are 16x8x16:f16,f16,f32,f32; 16x16x16:f16,f16,f16,f16");
  EXPECT_ERROR(load(device, "matrices", {{0, 8}, {1, 16}}), Code::unsupported, "of 8x16x16:");
}

TEST_F(MatrixShapes, NeedFullSubgroups) {
  const Device device = open_with({FakeMatrixShape()});
  for (const uint32_t width : {64, 32}) {
    EXPECT_EQ(load(device, "matrices", {{3, width}})->kernel()->subgroup_size(), width);
    EXPECT_EQ(loader_state().pipelines.back().required_subgroup_size, width);
    EXPECT_EQ(loader_state().pipelines.back().flags,
              VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT);
  }
  EXPECT_ERROR(load(device, "matrices", {{3, 16}}), Code::unsupported, "needs full subgroups");
  EXPECT_ERROR(load_with_subgroups(device, "matrices", 64, {{3, 32}}), Code::unsupported,
               "only 32 to cooperative matrices in a workgroup of 32x1x1");
}

#endif

}  // namespace
}  // namespace halyard::testing
