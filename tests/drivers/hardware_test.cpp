// That the simulated hardware is as awkward as it claims, and what happens when it hangs.
#include <atomic>
#include <thread>

#include "core/fixtures.hpp"

namespace halyard::testing {
namespace {

using namespace std::chrono_literals;

class Hardware : public ::testing::TestWithParam<std::string> {
 protected:
  Hardware() { set_log_level(LogLevel::info); }

  static Device open(const std::string& options) {
    return open_device(GetParam() + "?" + options, {HALYARD_SIMULATED_DIR}).value();
  }

  // Submits unrelated fills while the engine is occupied, and closes the device when they are done.
  static void submit_a_backlog(const std::string& options, uint32_t count) {
    const Device device = open(options);
    const Buffer word = device.allocate(4).value();
    const Mapping mapping = word.map().value();
    const std::atomic_ref state(mapping.as<uint32_t>()[0]);
    state = 0;
    const Kernel hold = device.load_executable_file(kernel_file("hold"))->kernel().value();
    device.queue().dispatch({}, {}, hold, {1}, {word}).check();
    const auto give_up = std::chrono::steady_clock::now() + patience;
    while (state == 0 && std::chrono::steady_clock::now() < give_up) {
      std::this_thread::yield();
    }

    const Buffer target = device.allocate(4 * count).value();
    std::vector<uint32_t> expected;
    for (uint32_t i = 0; i < count; ++i) {
      EXPECT_OK(device.queue().fill({}, {}, target.range(4 * i, 4), i));
      expected.push_back(i);
    }
    EXPECT_EQ(state.exchange(2), 1U);
    ASSERT_OK(device.close(patience));
    EXPECT_TRUE(std::ranges::equal(target.map()->as<uint32_t>(), expected));
  }

  const CapturedLog log;
  const Semaphore steps = Semaphore::create();
};

TEST_P(Hardware, ARingOfFourHoldsFour) {
  submit_a_backlog("ring=4", 3);
  EXPECT_EQ(log.text(), "2 simulated: closed after 0 busy and 0 reordered\n");
}

TEST_P(Hardware, ARingOfFourAnswersBusyToTheFifth) {
  submit_a_backlog("ring=4", 4);
  EXPECT_EQ(log.text(), "2 simulated: closed after 1 busy and 0 reordered\n");
}

TEST_P(Hardware, ABacklogRunsNewestFirst) {
  submit_a_backlog("out_of_order=1", 10);
  EXPECT_EQ(log.text(), "2 simulated: closed after 0 busy and 9 reordered\n");
}

TEST_P(Hardware, AnAbortedDriverIsNotAskedToFlush) {
  const Device device = open("hang=1&abort=1&non_coherent=1");
  const Buffer buffer = device.allocate(64, Memory::mappable).value();
  const Mapping mapping = buffer.map().value();
  ASSERT_OK(device.queue().fill({}, steps.at(1), *device.allocate(64), 1U));
  EXPECT_EQ(device.close(10ms).code(), Code::deadline_exceeded);
  EXPECT_ERROR(mapping.flush(), Code::device_lost, "did not finish in time");
  EXPECT_ERROR(mapping.invalidate(), Code::device_lost, "did not finish in time");
}

class HungHardware : public Hardware {
 protected:
  // The second fill hangs. Behind it are a dependent, and more work than the ring holds.
  void hang(const std::string& options) {
    device = open("hang=2&ring=4&" + options);
    buffer = device.allocate(64).value();
    const Queue queue = device.queue();
    ASSERT_OK(queue.fill({}, steps.at(1), buffer, 1U));
    ASSERT_OK(steps.wait(1, patience));
    ASSERT_OK(queue.fill({}, steps.at(2), buffer, 2U));
    ASSERT_OK(queue.fill(steps.at(2), steps.at(3), buffer, 3U));
    for (Fence& signal : stuck) {
      signal = Semaphore::create().at(1);
      ASSERT_OK(queue.fill({}, signal, device.allocate(4).value(), 4U));
    }
  }

  void expect_it_times_out_and_closes() {
    EXPECT_ERROR(steps.wait(2, 20ms), Code::deadline_exceeded, "");
    EXPECT_EQ(steps.query().value(), 1U);
    std::jthread waiter([&] { EXPECT_ERROR(steps.wait(3), Code::deadline_exceeded, "closed"); });
    EXPECT_ERROR(device.close(20ms), Code::deadline_exceeded, "did not finish in time");
    waiter.join();
    for (const Fence& signal : stuck) {
      EXPECT_ERROR(signal.query(), Code::deadline_exceeded, "did not finish in time");
    }
    EXPECT_ERROR(device.queue().barrier({}, {}), Code::deadline_exceeded, "closed");
    EXPECT_EQ(buffer.map()->as<uint32_t>()[0], 1U);
    buffer = {};
  }

  Device device;
  Buffer buffer;
  std::array<Fence, 6> stuck;
};

TEST_P(HungHardware, IsAbortedAndGivesEverythingBack) {
  ASSERT_NO_FATAL_FAILURE(hang("abort=1"));
  expect_it_times_out_and_closes();
  EXPECT_CONTAINS(log.text(), "aborted serial 2\n");
  EXPECT_EQ(device.memory_statistics().reserved, 0U);
  device = {};
  EXPECT_CONTAINS(log.text(), "closed after");
  EXPECT_PRED_FORMAT2(::testing::IsNotSubstring, "the core asked for", log.text());
}

TEST_P(HungHardware, ThatCannotAbortKeepsItsMemoryAndItsDriverOpen) {
  ASSERT_NO_FATAL_FAILURE(hang("abort=0"));
  expect_it_times_out_and_closes();
  EXPECT_GE(device.memory_statistics().used, 64U);
  device = {};
  EXPECT_EQ(log.text(), "");

  const Device next = open("abort=0");
  const Fence filled = Semaphore::create().at(1);
  ASSERT_OK(next.queue().fill({}, filled, next.allocate(4).value(), 1U));
  EXPECT_OK(filled.wait(patience));
}

const auto both_drivers = ::testing::Values("simulated", "simulated-timeline");
INSTANTIATE_TEST_SUITE_P(Simulated, Hardware, both_drivers);
INSTANTIATE_TEST_SUITE_P(Simulated, HungHardware, both_drivers);

}  // namespace
}  // namespace halyard::testing
