// When no thread can start, work runs on one that exists, or fails with the cause.
#include "core/mock_driver.hpp"
#include "core/shortage/shortage.hpp"
#include "halyard/async.hpp"
#include "halyard/debug.hpp"
#include "halyard/io.hpp"

namespace halyard::testing {
namespace {

constexpr const char* no_thread = "cannot start the thread";
constexpr int plenty = 1000;

void expect_in_new_process(const std::function<void()>& checks) {
  EXPECT_EQ(run_in_new_process([&] {
              set_log_level(LogLevel::error);
              checks();
              return 0;
            }),
            0);
}

Status call_on_host(const Device& device, std::function<Status()> function) {
  const Fence done = Semaphore::create().at(1);
  HALYARD_TRY(device.queue().host_call({}, done, std::move(function)));
  return done.wait(patience);
}

// The wait has a deadline, so it does not help.
void expect_a_fill_to_work(const Device& device) {
  const Buffer buffer = device.allocate(1 << 20).value();
  const Semaphore steps = Semaphore::create();
  ASSERT_OK(device.queue().fill({}, steps.at(1), buffer, 6U));
  ASSERT_OK(device.queue().fill(steps.at(1), steps.at(2), buffer.range(1 << 19), 7U));
  ASSERT_OK(steps.wait(2, patience));
  std::array<uint32_t, 2> words{};
  ASSERT_OK(buffer.read(std::as_writable_bytes(std::span(words)), (1 << 19) - 4));
  EXPECT_EQ(words, (std::array<uint32_t, 2>{6, 7}));
}

TEST(NoThread, CommandsRunWithoutWorkers) {
  for (const bool with_supervisor : {false, true}) {
    expect_in_new_process([with_supervisor] {
      if (with_supervisor) {
        Fence(Semaphore::create().at(1)).on_done([](const Status&) {});
      }
      limit_new_threads(0);
      expect_a_fill_to_work(open_device().value());
    });
  }
}

TEST(NoThread, AHostCallFailsWithTheCauseAndALaterOneRuns) {
  for (const int allowed : {0, 1}) {
    expect_in_new_process([allowed] {
      const Device device = open_device().value();
      limit_new_threads(allowed);
      EXPECT_ERROR(call_on_host(device, [] { return Status(); }), Code::out_of_memory, no_thread);
      limit_new_threads(plenty);
      EXPECT_OK(call_on_host(device, [] { return Status(); }));
    });
  }
}

TEST(NoThread, AHostCallThatWaitsForAnotherGetsTheCause) {
  expect_in_new_process([] {
    const Device device = open_device().value();
    limit_new_threads(2);
    const auto outer = [&] { return call_on_host(device, [] { return Status(); }); };
    EXPECT_ERROR(call_on_host(device, outer), Code::out_of_memory, no_thread);
  });
}

TEST(NoThread, ACallbackIsRefusedAtOnceOrElseRuns) {
  expect_in_new_process([] {
    const Semaphore steps = Semaphore::create();
    const auto callback = [steps](const Status& outcome) {
      EXPECT_OK(outcome);
      EXPECT_OK(steps.signal(2));
    };
    limit_new_threads(0);
    EXPECT_THROW(Fence(steps.at(1)).on_done(callback), Exception);
    EXPECT_ERROR(Token::from(Fence(steps.at(1))).wait(patience), Code::out_of_memory, no_thread);
    limit_new_threads(plenty);
    Fence(steps.at(1)).on_done(callback);
    limit_new_threads(0);
    ASSERT_OK(steps.signal(1));
    EXPECT_OK(steps.wait(2, patience));
  });
}

TEST(NoThread, ATaskFailsWithTheCauseAndALaterOneRuns) {
  expect_in_new_process([] {
    limit_new_threads(0);
    EXPECT_ERROR(execute([] { return 1; }).get(patience), Code::out_of_memory, no_thread);
    limit_new_threads(plenty);
    EXPECT_EQ(execute([] { return 2; }).get(patience).value(), 2);
  });
}

TEST(NoThread, ATaskThatWaitsForAnotherGetsTheCause) {
  expect_in_new_process([] {
    limit_new_threads(1);
    const auto outer = [] { return execute([] {}).wait(patience); };
    EXPECT_ERROR(execute(outer).wait(patience), Code::out_of_memory, no_thread);
  });
}

TEST(NoThread, FileReadsNeedOnlyTheProactorsThread) {
  expect_in_new_process([] {
    setenv("HALYARD_IO", "threads", 1);
    const File zeros = File::open("/dev/zero").value();
    std::array<std::byte, 2> bytes = {std::byte{1}, std::byte{1}};
    const Proactor proactor = Proactor::of_this_thread();
    limit_new_threads(0);
    EXPECT_ERROR(proactor.read(zeros, 0, bytes).wait(patience), Code::out_of_memory, no_thread);
    limit_new_threads(1);
    EXPECT_OK(proactor.read(zeros, 0, bytes).wait(patience));
    EXPECT_EQ(bytes, (std::array<std::byte, 2>{}));
  });
}

TEST(NoThread, TheWatchdogOfTheEnvironmentIsTriedAgain) {
  expect_in_new_process([] {
    setenv("HALYARD_HANG_TIMEOUT", "1000", 1);
    limit_new_threads(0);
    EXPECT_ERROR(open_device(), Code::out_of_memory, no_thread);
    limit_new_threads(plenty);
    EXPECT_OK(open_device());
  });
}

TEST(NoThread, WorkThatNeedsAPollThreadIsRefusedAndTheDeviceGoesOn) {
  expect_in_new_process([] {
    MockDriver driver;
    const Device device = driver.open("mock-polled");
    driver.release_to_poll();
    const Buffer buffer = device.allocate(64).value();
    const Fence done = Semaphore::create().at(1);
    limit_new_threads(0);
    EXPECT_ERROR(device.queue().fill({}, done, buffer, 1U), Code::out_of_memory, no_thread);
    limit_new_threads(plenty);
    ASSERT_OK(device.queue().fill({}, done, buffer, 1U));
    EXPECT_OK(done.wait(patience));
  });
}

}  // namespace
}  // namespace halyard::testing
