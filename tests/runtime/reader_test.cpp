#include "tensor_test.hpp"

namespace halyard::formats {
namespace {

class Reader : public TensorTest {
 protected:
  std::string all_bytes(const std::vector<std::string>& values) const {
    std::string bytes;
    for (const Tensor& each : *read(values)) {
      bytes += bytes_of(each) + " ";
    }
    return bytes;
  }
};

TEST_F(Reader, PrefixesChooseTheFirstTheNextOrTheRest) {
  const std::string one_byte = header("|u1", "()");
  const std::string file =
      save("a.npy", npy(one_byte, "a") + npy(one_byte, "b") + npy(one_byte, "c"));
  EXPECT_EQ(all_bytes({"@" + file, "+" + file, "@" + file}), "a b a ");
  EXPECT_EQ(all_bytes({"+" + file, "i8=33", "*" + file}), "a ! b c ");
  EXPECT_EQ(all_bytes({"*" + file, "*" + file}), "a b c ");
  EXPECT_ERROR(read({"*" + file, "+" + file}), invalid, "a.npy: the file has no more arrays");
  const std::string empty = save("empty.npy", "");
  EXPECT_ERROR(read({"*" + empty}), invalid, "the file is empty");
}

TEST_F(Reader, RawFilesMustBeUsedUpExactly) {
  const std::string file = save("a.bin", "abcdefgh");
  EXPECT_EQ(all_bytes({"f64=@" + file}), "abcdefgh ");
  EXPECT_EQ(all_bytes({"2xi8=@" + file, "3xi16=+" + file}), "ab cdefgh ");
  EXPECT_ERROR(read({"3xf32=@" + file}), invalid, "it has 8 bytes, and needs 12");
  EXPECT_ERROR(read({"f32=@" + file}), invalid, "the values take 4 bytes, but the file has 8");
  EXPECT_ERROR(read({"f32=@" + file, "f64=@" + file}), invalid, "the values take 4 bytes");
  EXPECT_ERROR(read({"@" + file}), invalid, "raw data needs a type");
}

TEST_F(Reader, AnNpyHeaderIsNeverReadAsValues) {
  const std::string bytes = npy(header("<f4", "(1,)"), "abcd");
  const std::string file = save("a.bin", bytes);
  EXPECT_EQ(all_bytes({"1xf32=@" + file}), "abcd ");
  EXPECT_ERROR(read({std::to_string(bytes.size()) + "xi8=@" + file}), invalid,
               "the .npy array is 1xf32, not");
}

TEST_F(Reader, OpaqueElementsNeedAType) {
  const std::string file = save("a.npy", npy(header("|V2", "(2,)"), "\xc0\x3f\x20\x41"));
  EXPECT_ERROR(read({"@" + file}), invalid, "as in 2xbf16=@" + file);
  EXPECT_ERROR(read({"2xf32=@" + file}), invalid, "not 2xf32");
  EXPECT_EQ(printed(tensor("2xbf16=@" + file)), "2xbf16=1.5 10");
  EXPECT_OK(read({"@" + file}, {.allow_opaque = true}));
}

TEST_F(Reader, UnreadableFilesAreNamed) {
  EXPECT_ERROR(read({at(path("none.npy"))}), Code::not_found, "none.npy: No such file");
  EXPECT_ERROR(read({"@" + folder}), Code::io_error, "Is a directory");
}

TEST_F(Reader, RunningOutOfMemoryLeavesTheDeviceUsable) {
  EXPECT_ERROR(read({"1000000000000000xf32=1"}), Code::out_of_memory, "1000000000000000xf32");
  EXPECT_EQ(printed(tensor("f32=1")), "f32=1");
}

}  // namespace
}  // namespace halyard::formats
