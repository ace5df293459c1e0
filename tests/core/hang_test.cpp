// What a wait that times out, and a watchdog, say of the cause.
#include <future>
#include <thread>

#include "core/mock_driver.hpp"

namespace halyard::testing {
namespace {

class HangReport : public ::testing::Test {
 protected:
  HangReport() { buffer.set_name("x"); }
  ~HangReport() override {
    for (const Semaphore& semaphore : {a, b, c}) {
      semaphore.fail({});
    }
    mock.finish_all();
  }

  Device open_for_kernels() {
    std::ranges::fill(mock.info.max_workgroups, 1);
    return mock.open();
  }

  static Semaphore named(std::string_view name) {
    Semaphore semaphore = Semaphore::create();
    semaphore.set_name(name);
    return semaphore;
  }

  // For what another thread has yet to reach.
  static std::string explain_once(const Fence& fence, std::string_view part) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    std::string text;
    while ((text = explain(fence)).find(part) == std::string::npos &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    return text;
  }

  // Reports after the first are counted.
  HangWatch watch() {
    return watch_for_hangs(std::chrono::milliseconds(20),
                           [this](const std::string& text) {
                             if (++reports == 1) {
                               first_report.set_value(text);
                             }
                           })
        .value();
  }

  std::string await_report() {
    std::future<std::string> text = first_report.get_future();
    return text.wait_for(patience) == std::future_status::ready ? text.get() : "no report";
  }

  static constexpr std::chrono::milliseconds briefly{1};
  MockDriver mock;
  Device device = open_for_kernels();
  Queue queue = device.queue();
  Buffer buffer = device.allocate(256).value();
  Semaphore a = named("a");
  Semaphore b = named("b");
  Semaphore c = named("c");
  std::promise<std::string> first_report;
  std::atomic<int> reports = 0;
};

TEST_F(HangReport, FollowsAChainToAValueThatNobodySignals) {
  ASSERT_OK(queue.fill(a.at(3), b.at(1), buffer, 0));
  ASSERT_OK(queue.barrier(b.at(1), c.at(1)));
  ASSERT_OK(a.signal(2));
  const Status status = c.wait(1, briefly);
  EXPECT_EQ(status.code(), Code::deadline_exceeded);
  EXPECT_EQ(
      status.message(),
      R"(timed out waiting for "c" to go from 0 to 1: nobody will signal "a" to 3, unless the host does
  1. "c" = 1 (now 0), which should come from a barrier on queue 0 of mock://0
  2. it waits for "b" = 1 (now 0), which should come from a fill of "x" on queue 0 of mock://0
  3. it waits for "a" = 3 (now 2), which no submitted operation signals)");
  EXPECT_EQ(c.wait(1, std::chrono::seconds(0)).message(),
            R"(timed out waiting for "c" to go from 0 to 1)");
}

TEST_F(HangReport, FindsACycleAcrossDevices) {
  const Device other = open_device("local-sync").value();
  other.set_name("host");
  ASSERT_OK(queue.barrier(a.at(1), b.at(1)));
  ASSERT_OK(other.queue().barrier(b.at(1), a.at(1)));
  ASSERT_OK(queue.barrier(b.at(1), c.at(1)));
  const std::string text = explain(c.at(1));
  EXPECT_CONTAINS(text, "a cycle of 2 operations can never finish");
  EXPECT_CONTAINS(text, R"(a barrier on queue 0 of "host" (local-sync://0))");
  EXPECT_CONTAINS(text, "that is the operation of step 2 again");
}

TEST_F(HangReport, ATimelineThatWasNeverStartedIsNoCycle) {
  ASSERT_OK(queue.barrier(a.at(1), a.at(2)));
  ASSERT_OK(queue.barrier(a.at(2), a.at(3)));
  EXPECT_CONTAINS(explain(a.at(3)), R"(nobody will signal "a" to 1)");
  EXPECT_CONTAINS(explain(a.at(1)), R"(nobody will signal "a" to 1)");
  EXPECT_EQ(explain(a.at(1)).find("should come from"), std::string::npos);
}

TEST_F(HangReport, ACycleThatRunningWorkWillBreakIsNotBlamed) {
  ASSERT_OK(queue.barrier(a.at(1), b.at(1)));
  ASSERT_OK(queue.barrier(b.at(1), a.at(1)));
  ASSERT_OK(queue.fill({}, a.at(5), buffer, 0));
  EXPECT_CONTAINS(explain(b.at(1)), "work is stuck or still running on mock://0");
  EXPECT_CONTAINS(explain(b.at(1)), "as 5 should come from a fill");
}

TEST_F(HangReport, NamesWorkOnTheDeviceAndWhatIsAheadOfIt) {
  mock.entries = {{.size = sizeof(hy_entry), .name = "spin"}};
  const Kernel kernel = device.load_executable(std::as_bytes(std::span("k")))->kernel().value();
  const CommandBuffer commands = CommandRecorder(device).dispatch(kernel, {}, {}).finish().value();
  commands.set_name("step");
  ASSERT_OK(queue.execute({}, a.at(1), commands));
  ASSERT_OK(queue.fill({}, b.at(1), buffer, 0));
  const std::string text = explain(b.at(1));
  EXPECT_CONTAINS(text, "work is stuck or still running on mock://0");
  EXPECT_CONTAINS(text,
                  R"(serial 2, and has not completed it, nor serial 1, which is "step" ("spin"))");
  mock.finish_all();
  EXPECT_EQ(explain(b.at(1)), "the fence is reached");
}

TEST_F(HangReport, SaysWhenTheDriverIsBusy) {
  mock.ring_size = 1;
  ASSERT_OK(queue.fill({}, a.at(1), buffer, 0));
  ASSERT_OK(queue.fill({}, b.at(1), buffer, 0));
  EXPECT_CONTAINS(explain(b.at(1)), "the driver has not taken it");
}

TEST_F(HangReport, BlamesTheHopelessEntryOfAllAndTheHopefulOneOfAny) {
  ASSERT_OK(queue.fill({}, a.at(1), buffer, 0));
  EXPECT_CONTAINS(Fence({a.at(1), b.at(1)}).wait(briefly).message(), R"(nobody will signal "b")");
  EXPECT_CONTAINS(Fence({b.at(1), a.at(1)}).wait_any(briefly).status().message(), "stuck");
}

TEST_F(HangReport, FollowsTheWaitOfAHostCall) {
  ASSERT_OK(queue.barrier(a.at(1), b.at(1)));
  ASSERT_OK(queue.host_call({}, a.at(1), [awaited = b] { return awaited.wait(1); }));
  const std::string text = explain_once(b.at(1), "cycle");
  EXPECT_CONTAINS(text, "a cycle of 2 operations");
  EXPECT_CONTAINS(text, R"(it has started, and waits for "b" = 1)");
}

TEST_F(HangReport, NamesAFileThatGivesNothing) {
  Pipe pipe;
  ASSERT_OK(queue.read({}, a.at(1), pipe.source(), 0, buffer));
  EXPECT_CONTAINS(explain(a.at(1)), "a file transfer has not ended");
  pipe.hang_up();
  EXPECT_FALSE(a.wait(1, patience).ok());
  EXPECT_CONTAINS(explain(a.at(1)), R"("a" has failed: )");
}

TEST_F(HangReport, NamesAnAllocationThatWaitsForRoom) {
  const Device small = open_device("local-sync?memory_limit=4MiB").value();
  const Buffer all = small.allocate(4 << 20).value();
  ASSERT_OK(queue.fill({}, a.at(1), buffer, 0));
  ASSERT_OK(small.queue().free(a.at(1), {}, all));
  small.queue().allocate({}, b.at(1), 4096)->set_name("more");
  EXPECT_EQ(explain(b.at(1)), R"(local-sync://0 is out of memory
  1. "b" = 1 (now 0), which should come from the allocation of "more" (4096 bytes) on queue 0 of local-sync://0
  it waits for submitted frees to make room)");
  mock.finish_all();
  EXPECT_OK(b.wait(1, patience));
}

TEST_F(HangReport, ALongChainIsShownByItsEnds) {
  constexpr uint64_t length = 5000;
  for (uint64_t step = 1; step <= length; ++step) {
    ASSERT_OK(queue.barrier(a.at(step), a.at(step + 1)));
  }
  const std::string text = explain(a.at(length + 1));
  EXPECT_CONTAINS(text, R"(nobody will signal "a" to 1)");
  EXPECT_CONTAINS(text, "... 4989 more steps ...");
  EXPECT_CONTAINS(a.wait(length, briefly).message(), "more than 1000 operations are pending");
}

TEST_F(HangReport, APollingThreadFollowsLessUntilItRests) {
  constexpr uint64_t length = 999;
  for (uint64_t step = 1; step <= length; ++step) {
    ASSERT_OK(queue.barrier(a.at(step), a.at(step + 1)));
  }
  const auto poll = [&](std::chrono::microseconds timeout) {
    return a.wait(length + 1, timeout).message();
  };
  const auto give_up = std::chrono::steady_clock::now() + patience;
  std::string text;
  do {
    text = poll(std::chrono::microseconds(1));
  } while (text.find("nobody") != std::string::npos && std::chrono::steady_clock::now() < give_up);
  EXPECT_CONTAINS(text, "operations are pending");
  EXPECT_CONTAINS(poll(std::chrono::milliseconds(25)), R"(nobody will signal "a" to 1)");
}

TEST_F(HangReport, NamesStayText) {
  a.set_name(std::string_view("q\"\n\x1b\xff\0rest", 10));
  EXPECT_CONTAINS(explain(a.at(1)), R"("q\"\n\x1b\xff" to 1)");
}

TEST_F(HangReport, CanBeMadeWhileTheWorkEnds) {
  const Device cpu = open_device().value();
  const Buffer target = cpu.allocate(1 << 20).value();
  for (uint64_t step = 0; step < 100; ++step) {
    ASSERT_OK(cpu.queue().fill(a.at(step), a.at(step + 1), target, 0));
    EXPECT_EQ(explain(a.at(step + 1)).find("nobody"), std::string::npos);
  }
  EXPECT_EQ(explain_once(a.at(100), "is reached"), "the fence is reached");
}

TEST_F(HangReport, AWatchdogReportsAWaitingThreadAndFailsNothing) {
  const HangWatch watching = watch();
  std::future<Status> waited =
      std::async(std::launch::async, [this] { return a.wait(1, patience); });
  EXPECT_CONTAINS(await_report(), R"(is waiting for "a" to go from 0 to 1: nobody will signal)");
  ASSERT_OK(a.signal(1));
  EXPECT_OK(waited.get());
}

TEST_F(HangReport, AWatchdogReportsOnceWorkThatNoThreadWaitsFor) {
  ASSERT_OK(queue.fill({}, a.at(1), buffer, 0));
  const HangWatch watching = watch();
  EXPECT_CONTAINS(await_report(),
                  R"(a fill of "x" on queue 0 of mock://0 has not finished: work is stuck)");
  // A slower watchdog's report shows that the first has looked many times since.
  std::promise<void> later;
  const auto slower = watch_for_hangs(std::chrono::milliseconds(100),
                                      [&](const std::string&) { later.set_value(); });
  ASSERT_EQ(later.get_future().wait_for(patience), std::future_status::ready);
  EXPECT_EQ(reports, 1);
}

}  // namespace
}  // namespace halyard::testing
