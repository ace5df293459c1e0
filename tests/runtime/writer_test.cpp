#include "formats/tensor/writer.hpp"

#include <sys/resource.h>

#include "formats/tensor/compare.hpp"
#include "tensor_test.hpp"

namespace halyard::formats {
namespace {

namespace fs = std::filesystem;

std::string plus(const std::string& path) { return "+" + path; }

class Writer : public TensorTest {
 protected:
  // The results are the letters a, b, c and so on. Printing one fails.
  Status write(const std::vector<std::string>& outputs) const {
    std::vector<OutputSpec> specs;
    std::vector<Tensor> results;
    for (const std::string& output : outputs) {
      specs.push_back(parse_output(output).value());
      results.push_back(tensor("i8=" + std::to_string('a' + results.size() % 26)));
    }
    HALYARD_ASSIGN(ResultWriter writer, ResultWriter::open(specs));
    HALYARD_TRY(
        writer.write(results, [](size_t) { return Status(Code::io_error, "cannot print"); }));
    return writer.commit(results);
  }

  ptrdiff_t file_count() const { return std::distance(fs::directory_iterator(folder), {}); }
};

TEST_F(Writer, ReplacesAppendsAndDrops) {
  const std::string file = save("out.bin", "old");
  ASSERT_OK(write({"+" + file, "", plus(path("./out.bin"))}));
  EXPECT_EQ(contents("out.bin"), "oldac");
  ASSERT_OK(write({"@" + file, "+" + file, plus(path("new.bin"))}));
  EXPECT_EQ(contents("out.bin"), "ab");
  EXPECT_EQ(contents("new.bin"), "c");
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Writer, ALateFailureChangesNoFile) {
  EXPECT_ERROR(
      write({at(save("replaced", "old")), plus(save("appended", "old")), at(path("created")), "-"}),
      Code::io_error, "cannot print");
  EXPECT_EQ(contents("replaced"), "old");
  EXPECT_EQ(contents("appended"), "old");
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Writer, KeepsLinksAndPermissions) {
  constexpr fs::perms secret = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(save("real", "old"), secret);
  fs::create_symlink("real", path("link"));
  fs::create_symlink("absent", path("dangling"));
  ASSERT_OK(write({at(path("link")), at(path("dangling"))}));
  EXPECT_TRUE(fs::is_symlink(path("link")));
  EXPECT_EQ(contents("real"), "a");
  EXPECT_EQ(contents("absent"), "b");
  EXPECT_EQ(fs::status(path("real")).permissions(), secret);
}

TEST_F(Writer, RefusesToOverwriteAnEarlierResult) {
  EXPECT_ERROR(write({at(path("out")), at(path("out"))}), Code::invalid_argument, "put +");
  EXPECT_EQ(file_count(), 0);
}

TEST_F(Writer, DescriptorsDoNotLimitTheCountOfFiles) {
  std::vector<std::string> outputs;
  std::vector<std::string> inputs;
  for (int i = 0; i < 300; ++i) {
    const std::string name = std::to_string(i);
    outputs.push_back((i % 3 == 0 ? "+" : "@") + (i % 30 == 1 ? save(name, "old") : path(name)));
    inputs.push_back("i8=@" + path(name));
  }
  outputs.push_back(plus(path("299")));
  inputs.push_back("i8=+" + path("299"));
  rlimit before{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &before), 0);
  const rlimit few = {64, before.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &few), 0);
  const Status written = write(outputs);
  const Result<std::vector<Tensor>> found = read(inputs);
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &before), 0);
  ASSERT_OK(written);
  ASSERT_OK(found);
  EXPECT_EQ(file_count(), 300);
  for (size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_EQ(bytes_of(found->at(i)), std::string(1, static_cast<char>('a' + i % 26)));
  }
}

TEST_F(Writer, TypesThatNumPyLacksAreSavedAndReadBack) {
  const Tensor odd = tensor("2xi3=@" + save("spare bits", "\x17\xf2"));
  EXPECT_EQ(printed(odd), "2xi3=-1 2");
  for (const Tensor& each : {odd, tensor("2xcf32=1+2j,3")}) {
    const OutputSpec output = *parse_output(at(path("out.npy")));
    ResultWriter writer = *ResultWriter::open({&output, 1});
    ASSERT_OK(writer.write({&each, 1}, {}));
    ASSERT_OK(writer.commit({&each, 1}));
    EXPECT_EQ(*find_difference(each, tensor(each.type.name() + "=@" + path("out.npy")), {}),
              std::nullopt);
  }
  EXPECT_THAT(contents("out.npy"), ::testing::HasSubstr("|V4"));
  EXPECT_ERROR(read({"1xsi3=@" + save("big.npy", npy(header("|i1", "(1,)"), "\x09"))}), invalid,
               "outside the range");
}

TEST_F(Writer, BadPathsAreNamed) {
  fs::create_symlink("loop", path("loop"));
  EXPECT_ERROR(write({at(path("no/out"))}), Code::not_found, "no/out: No such file");
  EXPECT_ERROR(write({"@" + folder}), Code::io_error, "Is a directory");
  EXPECT_ERROR(write({at(path("loop"))}), Code::io_error, "symbolic links");
}

}  // namespace
}  // namespace halyard::formats
