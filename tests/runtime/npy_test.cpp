#include "formats/tensor/npy_header.hpp"
#include "tensor_test.hpp"

namespace halyard::formats {
namespace {

using namespace std::string_literals;

class Npy : public TensorTest {
 protected:
  // The printed tensor, or the cause of the error.
  std::string load(const std::string& bytes) const {
    const Result<std::vector<Tensor>> tensors = read({at(save("a.npy", bytes))});
    return tensors.ok() ? printed(tensors->at(0)) : std::string(tensors.status().cause());
  }
};

using ::testing::HasSubstr;

TEST_F(Npy, HeadersFromOtherWritersAreRead) {
  EXPECT_EQ(load(npy(R"({"shape":(2,),"fortran_order":False,"descr":"u1"})", "\1\2")), "2xui8=1 2");
  EXPECT_EQ(load(npy(header("=u1", "( 1L , 2L )"), "\1\2")), "1x2xui8=[1 2]");
}

TEST_F(Npy, BigEndianComplexNumbersSwapEachPart) {
  EXPECT_EQ(load(npy(header(">c8", "()"), "\1\2\3\4\5\6\7\10")), "cf64=0403020108070605");
}

TEST_F(Npy, AnyByteButZeroIsTrueAsInNumPy) {
  EXPECT_EQ(load(npy(header("|b1", "(4,)"), "\0\1\2\xfe"s)), "4xi1=00 01 01 01");
}

TEST_F(Npy, MalformedHeadersAreRefused) {
  for (const std::string& text :
       {""s, "{"s, "{'descr"s, "{'descr' '<f4'}"s, "{'descr': '<f4' 'shape': ()}"s,
        header("<f4", "(2"), header("<f4", "2"), header("<f4", "()", "0"),
        header("<f4", "()") + "x"}) {
    EXPECT_THAT(load(npy(text)), HasSubstr("header is malformed")) << text;
  }
  EXPECT_THAT(load(npy("{'descr': '<f4', 'shape': ()}")), HasSubstr("must have just the keys"));
  EXPECT_THAT(load(npy("{'shape': (), 'shape': ()}")), HasSubstr("repeats \"shape\""));
  EXPECT_THAT(load(npy(header("<f4", "(-1,)"))), HasSubstr("outside the range"));
  EXPECT_THAT(load(npy(header("<f4", "(,)"))), HasSubstr("is not an integer"));
  EXPECT_THAT(load("\x93NUMPY\4\0\0\0"s), HasSubstr("version is 4.0"));
  for (const char* dtype : {"", "<", "<f", "<f3", "<f0", "|O", "<U4", "<M8[s]", "<i4294967300"}) {
    EXPECT_THAT(load(npy(header(dtype, "()"))), HasSubstr("the NumPy type")) << dtype;
  }
}

TEST_F(Npy, HugeClaimsAreRefusedBeforeAnythingIsAllocated) {
  EXPECT_THAT(load(npy(header("<f4", "(1000000000,)"))), HasSubstr("truncated"));
  EXPECT_THAT(load(npy(header("<f4", "(4611686018427387904, 4)"))), HasSubstr("2^63"));
  EXPECT_THAT(load("\x93NUMPY\2\0\xff\xff\xff\xff"s), HasSubstr("the limit is 65535"));
  EXPECT_EQ(device.memory_statistics().peak_used, 0U);
}

TEST_F(Npy, AFileCutAtAnyByteIsTruncated) {
  const std::string whole = npy(header("<i2", "(2,)"), "\1\0\2\0"s);
  EXPECT_EQ(load(whole), "2xsi16=1 2");
  EXPECT_EQ(load(""), "the file is empty");
  for (size_t length = 1; length < whole.size(); ++length) {
    EXPECT_THAT(load(whole.substr(0, length)), HasSubstr("truncated")) << length;
  }
}

TEST_F(Npy, WrittenHeadersAlignTheElements) {
  for (size_t rank = 0; rank <= TensorType::max_rank; ++rank) {
    const std::string text =
        format_npy_header(*TensorType::create(f32, std::vector<uint64_t>(rank, 1)));
    EXPECT_EQ(text.size() % 64, 0U);
    EXPECT_EQ(text.back(), '\n');
  }
  EXPECT_THAT(format_npy_header(*TensorType::parse("3xbf16")),
              HasSubstr("{'descr': '|V2', 'fortran_order': False, 'shape': (3,), }"));
}

}  // namespace
}  // namespace halyard::formats
