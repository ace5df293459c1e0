#include "conformance/harness/vendor_cases.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <set>

#include "conformance/harness/fixture.hpp"
#include "support/descriptor.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace halyard::conformance {
namespace {

namespace fs = std::filesystem;

// The command runs in the file's folder, so that the file can name its neighbours.
class VendorCase : public ::testing::Test {
 public:
  explicit VendorCase(fs::path file) : file_(std::move(file)) {}

 private:
  std::vector<std::string> command() const {
    std::vector<std::string> words = split_nonempty(configuration().launcher, ' ');
    words.insert(words.end(), {fs::read_symlink("/proc/self/exe").replace_filename("halyard"),
                               "dispatch", "--device=" + configuration().device_uri,
                               "--flagfile=" + file_.filename().string()});
    for (const fs::path& place : configuration().driver_path) {
      words.push_back("--driver_path=" + fs::absolute(place).string());
    }
    return words;
  }

  void TestBody() override {
    std::vector<std::string> words = command();
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    const detail::Descriptor output(::memfd_create("output", MFD_CLOEXEC));
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addchdir_np(&actions, file_.parent_path().c_str());
    ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDERR_FILENO);
    pid_t child = 0;
    const int problem =
        ::posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    ASSERT_EQ(problem, 0) << "starting " << words[0];
    int status = 0;
    ASSERT_EQ(TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)), child);

    const std::string printed =
        *detail::read_file("/proc/self/fd/" + std::to_string(output.get()), SIZE_MAX);
    if (status != 0) {
      EXPECT_TRUE(mismatch("the results that " + file_.string() + " expects",
                           WIFSIGNALED(status) ? "a crash" : std::string(trim(printed))));
    } else if (printed.find("[SUCCESS]") == std::string::npos) {
      EXPECT_TRUE(mismatch("an --expected_output in " + file_.string(), "none"));
    }
  }

  fs::path file_;
};

}  // namespace

void register_vendor_cases() {
  const fs::path& folder = configuration().vendor_cases;
  if (folder.empty()) {
    return;
  }
  std::set<fs::path> files;
  std::ranges::copy_if(fs::directory_iterator(folder), std::inserter(files, files.end()),
                       [](const fs::path& file) { return file.extension() == ".flags"; });
  if (files.empty()) {
    throw std::runtime_error(folder.string() + " has no file NAME.flags");
  }
  for (const fs::path& file : files) {
    // In a filter, any other character would mean something else.
    std::string name = file.stem();
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    for (int count = 2; is_registered("Vendor." + name); ++count) {
      name += '_' + std::to_string(count);
    }
    const Registration registration("Vendor." + name, "kernels-own");
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): GoogleTest keeps the factory
    ::testing::RegisterTest("Vendor", name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                            [file]() -> ::testing::Test* { return new VendorCase(file); });
  }
}

}  // namespace halyard::conformance
