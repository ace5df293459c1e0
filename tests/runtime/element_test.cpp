#include "formats/tensor/element.hpp"

#include <fmt/format.h>

#include <cmath>

#include "support/expect.hpp"

namespace halyard::formats {
namespace {

// The element as a message would describe it, or the error.
std::string reading(std::string_view type_name, std::string_view text) {
  const ElementType type = parse_element_type(type_name).value();
  std::vector<std::byte> element(type.size);
  const Status status = parse_element(type, text, element.data());
  return status.ok() ? describe_element(type, element.data()) : status.message();
}

TEST(ElementType, NamesAreReadAndWrittenAlike) {
  for (const auto& [name, size] : {std::pair{"i1", 1U},
                                   {"i8", 1U},
                                   {"si16", 2U},
                                   {"ui64", 8U},
                                   {"f16", 2U},
                                   {"bf16", 2U},
                                   {"f8E4M3FN", 1U},
                                   {"ui4", 1U},
                                   {"i3", 1U},
                                   {"si24", 4U},
                                   {"ui48", 8U},
                                   {"cf32", 4U},
                                   {"f64", 8U},
                                   {"cf128", 16U}}) {
    EXPECT_EQ(parse_element_type(name)->name(), name);
    EXPECT_EQ(parse_element_type(name)->size, size);
  }
  for (const char* name :
       {"", "f8", "i0", "f4", "f24", "i65", "i128", "bf32", "cf16", "F32", "float32", "*16"}) {
    EXPECT_ERROR(parse_element_type(name), Code::invalid_argument, "is not an element type");
  }
}

TEST(Element, IntegersOfOddWidthsHaveTheirOwnRange) {
  EXPECT_EQ(reading("i3", "7"), "-1");
  EXPECT_EQ(reading("ui3", "8"), R"("8" is outside the range 0 to 7)");
  EXPECT_EQ(reading("si48", "-140737488355328"), "-140737488355328");
  EXPECT_EQ(reading("cf32", "1+2j"), "1+2j");
}

TEST(Element, IntegersTakeTheirWholeRangeAndNoMore) {
  EXPECT_EQ(reading("si8", "-128"), "-128");
  EXPECT_EQ(reading("si8", "128"), R"("128" is outside the range -128 to 127)");
  EXPECT_EQ(reading("ui8", "-1"), R"("-1" is outside the range 0 to 255)");
  EXPECT_EQ(reading("i8", "255"), "-1");
  EXPECT_EQ(reading("i8", "-129"), R"("-129" is outside the range -128 to 255)");
  EXPECT_EQ(reading("i64", "-9223372036854775808"), "-9223372036854775808");
  EXPECT_EQ(reading("ui64", "18446744073709551615"), "18446744073709551615");
  EXPECT_EQ(reading("ui64", "18446744073709551616"),
            R"("18446744073709551616" is outside the range 0 to 18446744073709551615)");
}

TEST(Element, IntegersAreDecimalUnlessMarkedHexadecimal) {
  EXPECT_EQ(reading("i32", "+010"), "10");
  EXPECT_EQ(reading("i32", "-0x10"), "-16");
  for (const std::string text : {"", "1.5", "1e3", "--1", "+-1", "0x", "0x-1", "1_000", "7a"}) {
    EXPECT_EQ(reading("i32", text), fmt::format("{:?} is not an integer", text));
  }
}

TEST(Element, RealsTakeSignsExponentsAndSpecialValues) {
  EXPECT_EQ(reading("f32", "+.5"), "0.5");
  EXPECT_EQ(reading("f32", "-2."), "-2");
  EXPECT_EQ(reading("f32", "1.5E+03"), "1500");
  EXPECT_EQ(reading("f32", "-0"), "-0");
  EXPECT_EQ(reading("f32", "-Infinity"), "-inf");
  EXPECT_EQ(reading("bf16", "NaN"), "nan");
  EXPECT_EQ(reading("f64", "0.1"), "0.1");
  for (const std::string text : {"", "1e", "1.5f", "--1", "1.2.3", "1;2", "0x10"}) {
    EXPECT_EQ(reading("f32", text), fmt::format("{:?} is not a number", text));
  }
}

TEST(Element, RealsUnderflowToZeroButDoNotOverflow) {
  EXPECT_EQ(reading("f32", "1e-45"), "1e-45");
  EXPECT_EQ(reading("f32", "1e-60"), "0");
  EXPECT_EQ(reading("f16", "65519"), "65504");
  EXPECT_EQ(reading("f16", "65520"), R"("65520" is outside the range of its type)");
  EXPECT_EQ(reading("f32", "-1e39"), R"("-1e39" is outside the range of its type)");
  EXPECT_EQ(reading("bf16", "1e39"), R"("1e39" is outside the range of its type)");
}

TEST(Element, HalvesRoundTiesToEven) {
  EXPECT_EQ(reading("f16", "2049"), "2048");
  EXPECT_EQ(reading("f16", "2051"), "2052");
  EXPECT_EQ(reading("bf16", "257"), "256");
  EXPECT_EQ(reading("bf16", "259"), "260");
}

TEST(Element, EveryHalfSurvivesPrinting) {
  for (const ElementType type : {f16, bf16}) {
    for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
      const auto* original = reinterpret_cast<const std::byte*>(&bits);
      uint32_t parsed = 0;
      auto* copy = reinterpret_cast<std::byte*>(&parsed);
      ASSERT_OK(parse_element(type, format_element(type, original), copy));
      ASSERT_TRUE(std::isnan(load_real(type, original)) ? std::isnan(load_real(type, copy))
                                                        : parsed == bits)
          << type.name() << " with bits " << bits;
    }
  }
}

TEST(Element, BooleansAreWordsOrDigits) {
  EXPECT_EQ(reading("i1", "true"), "01");
  EXPECT_EQ(reading("i1", "1"), "01");
  EXPECT_EQ(reading("i1", "00"), "00");
  EXPECT_EQ(reading("i1", "2"), R"("2" is not 0, 1, true or false)");
}

TEST(Element, ComplexNumbersAreWrittenAsInPythonOrAsBytes) {
  EXPECT_EQ(reading("cf64", "3"), "3+0j");
  EXPECT_EQ(reading("cf64", "-2e-1j"), "0-0.2j");
  EXPECT_EQ(reading("cf128", "(-1e+2-2E+1j)"), "-100-20j");
  EXPECT_EQ(reading("cf64", "0000803F00000040"), "1+2j");
  EXPECT_EQ(reading("cf64", "1+2i"), R"("1+2i" is not a number)");
}

}  // namespace
}  // namespace halyard::formats
