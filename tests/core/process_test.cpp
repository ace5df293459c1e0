// Forking, exiting, and the process's affinity mask. Each case runs its checks in a child.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "core/fixtures.hpp"
#include "support/fork.hpp"

namespace halyard::testing {
namespace {

void expect_in_child(const std::function<void()>& checks) {
  const pid_t child = fork_child();
  if (child == 0) {
    alarm(patience.count());
    checks();
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

// It needs both the proactor and the workers.
Status fill_and_wait(const Device& device) {
  HALYARD_ASSIGN(const Buffer buffer, device.allocate(1 << 20));
  const Fence done = Semaphore::create().at(1);
  const Fence read = Semaphore::create().at(1);
  HALYARD_TRY(device.queue().read({}, read, File::open("/dev/zero").value(), 0, buffer));
  HALYARD_TRY(device.queue().fill(read, done, buffer, 1));
  return done.wait(patience);
}

TEST(Fork, InheritedObjectsGiveErrorsAndDieQuietly) {
  Device device = open_device().value();
  ASSERT_OK(fill_and_wait(device));
  Buffer buffer = device.allocate(16).value();
  Executable executable = device.load_executable_file(kernel_file("store_two")).value();
  const Semaphore steps = Semaphore::create();
  const Proactor proactor = Proactor::of_device(device);
  const IoRequest timer = proactor.timer({});
  ASSERT_OK(device.queue().fill(steps.at(1), steps.at(2), buffer, 5));

  expect_in_child([&] {
    EXPECT_ERROR(device.allocate(1), Code::failed_precondition, "forked");
    EXPECT_ERROR(device.queue().barrier({}, {}), Code::failed_precondition, "forked");
    EXPECT_ERROR(device.close(), Code::failed_precondition, "forked");
    EXPECT_ERROR(buffer.map(), Code::failed_precondition, "forked");
    EXPECT_ERROR(steps.signal(1), Code::failed_precondition, "forked");
    EXPECT_ERROR(steps.wait(2), Code::failed_precondition, "forked");
    EXPECT_ERROR(proactor.timer({}).wait(patience), Code::failed_precondition, "forked");
    timer.cancel();
    executable = {};
    buffer = {};
    device = {};
  });

  timer.cancel();
  ASSERT_OK(steps.signal(1));
  EXPECT_OK(steps.wait(2, patience));
}

TEST(Fork, ChildCanOpenItsOwnDevice) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot start threads in the child of a threaded process";
#endif
  const Device device = open_device().value();
  ASSERT_OK(fill_and_wait(device));
  expect_in_child([] { EXPECT_OK(fill_and_wait(open_device().value())); });
}

// Exit handlers run in the reverse order of their registration, so the core's is between these two.
[[noreturn]] void exit_while_a_driver_closes() {
  static auto* const mock = new MockDriver;
  static std::atomic<bool> closing = false;
  static std::atomic<bool> exiting = false;
  std::atexit([] {
    const int status = mock->closes == 1 ? 0 : 1;
    delete mock;
    _exit(status);
  });
  mock->during_close = [] {
    closing = true;
    closing.notify_one();
    exiting.wait(false);
  };
  Device device = mock->open();
  std::atexit([] {
    exiting = true;
    exiting.notify_one();
  });
  std::thread([device = std::move(device)]() mutable { device = {}; }).detach();
  closing.wait(false);
  std::exit(2);
}

TEST(Exit, WaitsForADriverThatIsClosingOnAnotherThread) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_while_a_driver_closes(), ::testing::ExitedWithCode(0), "");
}

TEST(Affinity, MaskCapsTheWorkers) {
  expect_in_child([] {
    const int cpu = sched_getcpu();
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    // A sanitizer's own thread counts towards the process's mask too.
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      ASSERT_EQ(sched_setaffinity(std::stoi(task.path().filename()), sizeof(only), &only), 0);
    }
    EXPECT_EQ(open_device()->info().concurrency, 1U);
    std::vector<int> cpus;
    for (const NumaNodeInfo& node : list_numa_nodes()) {
      cpus.insert(cpus.end(), node.cpus.begin(), node.cpus.end());
    }
    EXPECT_EQ(cpus, std::vector<int>{cpu});
  });
}

}  // namespace
}  // namespace halyard::testing
