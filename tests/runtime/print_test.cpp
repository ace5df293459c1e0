#include "tensor_test.hpp"

namespace halyard::formats {
namespace {

using Print = TensorTest;

TEST_F(Print, EveryAxisButTheLastHasBrackets) {
  for (const char* text : {"f32=1.5", "3xi8=1 2 3", "1x2xi8=[1 2]", "2x1x2xi8=[[1 2]][[3 4]]",
                           "0xf32=", "0x3xf32=", "2x0xf32=[][]", "2x0x3xf32=[][]"}) {
    EXPECT_EQ(printed(tensor(text)), text);
  }
}

TEST_F(Print, ElementsLookAsInIree) {
  EXPECT_EQ(printed(tensor("4xf32=nan,-inf,1e10,1234567.8")), "4xf32=NAN -INF 1E+10 1.23457E+06");
  EXPECT_EQ(printed(tensor("2xbf16=1.1,3")), "2xbf16=1.10156 3");
  EXPECT_EQ(printed(tensor("2xi1=true,false")), "2xi1=01 00");
  EXPECT_EQ(printed(tensor("cf64=1+2j")), "cf64=0000803F00000040");
}

TEST_F(Print, DotsStandForElementsPastTheLimit) {
  EXPECT_EQ(printed(tensor("2x2x3xi32=7"), 4), "2x2x3xi32=[[7 7 7][7...]][[...][...]]");
  EXPECT_EQ(printed(tensor("2x2xi32=7"), 2), "2x2xi32=[7 7][...]");
  EXPECT_EQ(printed(tensor("2xi32=7"), 2), "2xi32=7 7");
  EXPECT_EQ(printed(tensor("i32=7"), 0), "i32=...");
}

TEST_F(Print, EndlessEmptyRowsAreLeftOutSoThatTheTextReadsBack) {
  for (const char* text : {"2x1000000000000000x0xf32=", "2332x2332x2x0x2x0xi32="}) {
    EXPECT_EQ(printed(tensor(text)), text);
  }
}

TEST_F(Print, EndlessRowsOfDotsAreCutOff) {
  const std::string text = printed(tensor("2x100000x1xi8"), 1);
  EXPECT_LT(text.size(), 400'000U);
  EXPECT_THAT(text, ::testing::EndsWith("[...][...]...]"));
}

}  // namespace
}  // namespace halyard::formats
