#include "tensor_test.hpp"

namespace halyard::formats {
namespace {

using ValueSyntax = TensorTest;

TEST_F(ValueSyntax, SeparatorsAndBracketsAreInterchangeable) {
  for (const char* text : {"2x2xi32=1,2,3,4", "2x2xi32=[[1 2][3 4]]", "2x2xi32=[[1, 2], [3, 4]]",
                           " 2 x 2 x i32 = 1\t2\r\n3 4\r\n", "2x2xi32=+1,+2,+3,+4,",
                           "&2x2xi32=[1 2 3 4]", "\"2x2xi32=1 2 3 4\""}) {
    EXPECT_EQ(printed(tensor(text)), "2x2xi32=[1 2][3 4]") << text;
  }
}

TEST_F(ValueSyntax, OneValueRepeatsAndNoneMeansZeros) {
  EXPECT_EQ(printed(tensor("3xf64=1.5")), "3xf64=1.5 1.5 1.5");
  EXPECT_EQ(printed(tensor("3xf32")), "3xf32=0 0 0");
  EXPECT_EQ(printed(tensor("3xi8=")), "3xi8=0 0 0");
  EXPECT_EQ(printed(tensor("0xf32=7")), "0xf32=");
}

TEST_F(ValueSyntax, BareNumbersHaveRankZero) {
  EXPECT_EQ(printed(tensor("-123")), "i32=-123");
  EXPECT_EQ(printed(tensor("+3.25")), "f32=3.25");
  EXPECT_EQ(printed(tensor("1e3")), "f32=1000");
}

TEST_F(ValueSyntax, APlusBeforeANameContinuesAFile) {
  const auto file = std::get<FileValue>(*parse_value("2xf32=+1.bin"));
  EXPECT_EQ(file.path, "1.bin");
  EXPECT_EQ(file.take, FileValue::Take::next);
  EXPECT_EQ(std::get<FileValue>(*parse_value("@a=b x.npy")).path, "a=b x.npy");
  EXPECT_ERROR(parse_value("i32=+1.5"), invalid, "is not an integer");
}

TEST_F(ValueSyntax, MistakesAreNamed) {
  EXPECT_ERROR(parse_value("4xf32=1,2"), invalid, "4xf32 takes 4 values, not 2");
  EXPECT_ERROR(parse_value("f32=2,5"), invalid, "f32 takes 1 value, not 2");
  EXPECT_ERROR(parse_value("2xf32=[]"), invalid, "takes 2 values, not 0");
  EXPECT_ERROR(parse_value("2x3xi8=[1 2][3 4][5 6]"), invalid, "a bracket closes after 2");
  EXPECT_ERROR(parse_value("2x2xf32=7,,,"), invalid, "a value is missing");
  EXPECT_ERROR(parse_value("2x2xf32=1, ,2\n3,4,"), invalid, "a value is missing");
  EXPECT_ERROR(parse_value("2x2xf32=[[1 2][3 4"), invalid, "do not pair up");
  EXPECT_ERROR(parse_value("1,2"), invalid, "needs a shape and a type");
  EXPECT_ERROR(parse_value("4xi8=1..."), invalid, "cut short");
  EXPECT_ERROR(parse_value("x.npy"), invalid, "put @ before its name");
  EXPECT_ERROR(parse_value("@"), invalid, "a file's name must follow @");
  EXPECT_ERROR(parse_value("2xxf32"), invalid, "the shape: \"\" is not an integer");
  EXPECT_ERROR(parse_value("-1xf32"), invalid, "outside the range");
  EXPECT_ERROR(parse_value(""), invalid, "not an element type");
  EXPECT_ERROR(parse_output("out.npy"), invalid, "@FILE to write");
}

TEST_F(ValueSyntax, SizesCannotOverflow) {
  EXPECT_ERROR(parse_value("4294967296x4294967296xi8"), invalid, "limit of 2^63 bytes");
  EXPECT_ERROR(parse_value("2305843009213693952xf64=1"), invalid, "limit of 2^63 bytes");
  EXPECT_ERROR(parse_value("0x4294967296x4294967296xi8"), invalid, "limit of 2^63 bytes");
  EXPECT_OK(TensorType::create(f32, std::vector<uint64_t>(64, 1)));
  EXPECT_ERROR(TensorType::create(f32, std::vector<uint64_t>(65, 1)), invalid, "the limit is 64");
}

}  // namespace
}  // namespace halyard::formats
