#include "formats/tensor/compare.hpp"

#include <fmt/format.h>

#include "tensor_test.hpp"

namespace halyard::formats {
namespace {

class Compare : public TensorTest {
 protected:
  std::string difference(const std::string& actual, const std::string& expected,
                         const Tolerance& tolerance = {}) const {
    return find_difference(tensor(actual), tensor(expected), tolerance)->value_or("");
  }
  bool match(const std::string& actual, const std::string& expected,
             const Tolerance& tolerance = {}) const {
    return difference(actual, expected, tolerance).empty();
  }
};

TEST_F(Compare, EachTypeHasItsAbsoluteTolerance) {
  for (const auto& [type, exponent] : {std::pair<std::string, std::string>{"f16", "-3"},
                                       {"bf16", "-2"},
                                       {"f32", "-4"},
                                       {"f64", "-4"},
                                       {"cf64", "-4j"}}) {
    EXPECT_TRUE(match(fmt::format("{}=0.9e{}", type, exponent), type)) << type;
    EXPECT_FALSE(match(fmt::format("{}=1.1e{}", type, exponent), type)) << type;
  }
}

TEST_F(Compare, TheRelativeToleranceScalesWithTheExpectedValue) {
  EXPECT_TRUE(match("f64=1000009", "f64=1000000"));
  EXPECT_FALSE(match("f64=1000011", "f64=1000000"));
  EXPECT_TRUE(match("f32=1", "f32=2", {.relative = 0.5}));
  EXPECT_FALSE(match("f32=2", "f32=1", {.relative = 0.5}));
}

TEST_F(Compare, NansMatchNansAndInfinitiesOnlyThemselves) {
  EXPECT_TRUE(match("3xf32=nan,inf,-inf", "3xf32=-nan,inf,-inf"));
  EXPECT_FALSE(match("f32=nan", "f32=0"));
  EXPECT_FALSE(match("f32=0", "f32=nan"));
  EXPECT_FALSE(match("f32=3e38", "f32=inf"));
  EXPECT_FALSE(match("f32=-inf", "f32=inf"));
}

TEST_F(Compare, ExactModeAndIntegersGoByBytes) {
  EXPECT_TRUE(match("f32=-0", "f32=0"));
  EXPECT_FALSE(match("f32=-0", "f32=0", {.exact = true}));
  EXPECT_FALSE(match("i64=9007199254740993", "i64=9007199254740992"));
}

TEST_F(Compare, ShapesAndTypesMustFit) {
  EXPECT_EQ(difference("4xf32", "2x2xf32"), "it is 4xf32, but 2x2xf32 was expected");
  EXPECT_FALSE(match("f32", "i32"));
  EXPECT_FALSE(match("f16", "bf16"));
  EXPECT_FALSE(match("i1", "i8"));
  EXPECT_FALSE(match("si8=-1", "ui8=255"));
  EXPECT_TRUE(match("i8=-1", "ui8=255"));
}

TEST_F(Compare, TheFirstDifferenceIsShownAndAllAreCounted) {
  const Tensor actual = tensor("3000000xi32=7");
  for (const uint64_t index : {1'500'000, 2'999'999}) {
    ASSERT_OK(actual.buffer.write(std::array{std::byte{8}}, index * 4));
  }
  EXPECT_EQ(*find_difference(actual, tensor("3000000xi32=7")),
            "element at index 1500000 (8) does not match the expected (7); 2 of 3000000 differ");
}

}  // namespace
}  // namespace halyard::formats
