// Running out of descriptors is reported as that, and does no lasting harm.
#include <sys/resource.h>

#include "core/shortage/shortage.hpp"
#include "halyard/extend.hpp"
#include "halyard/interop.hpp"
#include "halyard/io.hpp"

namespace halyard::testing {
namespace {

// Takes every descriptor, and then gives one back for each try. Gives the count of failed tries.
int tries_until_it_works(const std::function<Status()>& attempt) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = 64;
  EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
  std::vector<int> taken;
  for (int fd = 0; (fd = dup(STDERR_FILENO)) >= 0;) {
    taken.push_back(fd);
  }
  int failures = 0;
  for (Status status = attempt(); !status.ok() && !taken.empty(); status = attempt()) {
    EXPECT_CONTAINS(status.message(), "Too many open files");
    EXPECT_NE(status.code(), Code::not_found);
    EXPECT_NE(status.code(), Code::invalid_argument);
    ++failures;
    close(taken.back());
    taken.pop_back();
  }
  EXPECT_FALSE(taken.empty());
  return failures;
}

class NoDescriptors : public ::testing::Test {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "UndefinedBehaviorSanitizer needs descriptors of its own to check an object";
#endif
  }
};

TEST_F(NoDescriptors, OpeningADevice) {
  const auto trial = [] { return tries_until_it_works([] { return open_device().status(); }); };
  EXPECT_GT(run_in_new_process(trial), 0);
}

TEST_F(NoDescriptors, LoadingALayerIsNotSaidToFindNone) {
  const auto trial = [] {
    return tries_until_it_works([] {
      const Status status = load_layer("absent").status();
      return status.code() == Code::not_found ? Status() : status;
    });
  };
  EXPECT_GT(run_in_new_process(trial), 0);
}

TEST_F(NoDescriptors, UsingAnOpenDevice) {
  const std::vector<std::function<Status(const Device&)>> uses = {
      [](const Device& device) {
        return device.load_executable_file(kernel_file("store_two")).status();
      },
      [](const Device& device) { return allocate_shared(device, "memfd", 64).status(); },
      [](const Device& device) { return import_sync(device, "sync_fd", STDERR_FILENO).status(); },
      [](const Device& device) { return Proactor::of_device(device).backend().status(); },
      [](const Device&) { return Fence().export_descriptor().status(); }};
  for (const auto& use : uses) {
    const auto trial = [&] {
      const Device device = open_device().value();
      return tries_until_it_works([&] { return use(device); });
    };
    EXPECT_GT(run_in_new_process(trial), 0);
  }
}

}  // namespace
}  // namespace halyard::testing
