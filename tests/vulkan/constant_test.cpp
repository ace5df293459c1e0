// Push constants and specialisation constants, of every width.
#include <bit>

#include "halyard/interop.hpp"
#include "shader_fixture.hpp"

namespace halyard::testing {
namespace {

using Constants = ShaderTest;

const FakeDevice with_wide_types{
    .features = {{"shaderFloat64", true}, {"shaderInt64", true}, {"shaderInt16", true}}};

TEST_F(Constants, EachWordOfABlockHasItsType) {
  const Device device = open();
  const Kernel layout = kernel(device, "constant_layout");
  EXPECT_EQ(layout.constant_types(), "i?fffff?fff?ifif");
  const Buffer result = upload(device, {0});
  ASSERT_OK(run(device, layout, {result},
                {1, 0, 0, 20.0F, 0, 0, 0, 0, 0, 0, 300.0F, 0, 0, 0, 0, 4000.0F}));
  EXPECT_THAT(words_of(result), ElementsAre(Constant(4321.0F).bits));
}

TEST_F(Constants, SixtyFourBitsArriveWhole) {
  const Device device = open();
  if (!offers(device, "shaderFloat64") || !offers(device, "shaderInt64")) {
    GTEST_SKIP() << "the device lacks 64-bit numbers";
  }
  const Kernel wide =
      load(device, "wide_constants",
           {{0, std::bit_cast<uint64_t>(0.1), 8}, {1, uint64_t{1} << 40, 8}, {2, 0xfffe}, {3, 7}})
          ->kernel()
          .value();
  EXPECT_EQ(wide.constant_types(), "f-F-I-");
  const Buffer result = upload(device, {0, 0, 0, 0});
  ASSERT_OK(run(device, wide, {result}, {0.0F, 0x1p100, -(int64_t{1} << 33)}));
  std::array<double, 2> found{};
  ASSERT_OK(result.read(std::as_writable_bytes(std::span(found))));
  EXPECT_THAT(found, ElementsAre(0.1 * 0x1p100, 0x1p40 - 0x1p33 - 2 + 7));
}

TEST_F(Constants, ASpecialisationOfTheWrongWidthIsRefused) {
  const Device device = open_fake(with_wide_types);
  EXPECT_ERROR(load(device, "wide_constants", {{0, 1}}), Code::invalid_argument,
               "constant 0 has 64 bits, but was given a value of 32");
  EXPECT_ERROR(load(device, "wide_constants", {{3, 1, 8}}), Code::invalid_argument,
               "constant 3 has 32 bits, but was given a value of 64");
  EXPECT_ERROR(load(device, "wide_constants", {{2, 0x10000}}), Code::invalid_argument,
               "constant 2 is an integer of 16 bits");
  EXPECT_OK(load(device, "wide_constants", {{2, Constant(-2).bits}, {99, 1, 8}}));
}

TEST_F(Constants, ABufferAddressIsAConstant) {
  const Device device = open();
  if (!offers(device, "bufferDeviceAddress")) {
    GTEST_SKIP() << "the device lacks bufferDeviceAddress";
  }
  const Kernel raw = kernel(device, "raw_address");
  EXPECT_EQ(raw.constant_types(), "i-I-");
  const Buffer target = upload(device, {0, 0});
  const ExportedMemory address = export_memory(target, "VkDeviceAddress").value();
  ASSERT_OK(run(device, raw, {}, {5, address.handle + address.offset}));
  EXPECT_THAT(words_of(target), ElementsAre(5, 6));
}

}  // namespace
}  // namespace halyard::testing
