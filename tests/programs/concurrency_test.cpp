// Which calls of one program run at once, and which keep their order.
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "serving.hpp"

namespace halyard::testing {
namespace {

class StatelessPrograms : public LoadedProgram {};
INSTANTIATE_TEST_SUITE_P(Each, StatelessPrograms, ::testing::Values("serving", "serving_fences"),
                         name_of_program);

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back(work, i);
  }
}

std::set<std::string> stateful_functions(const std::string& name) {
  const Program program = load_program(program_path(name)).value();
  std::set<std::string> names;
  for (const Function& function : program.functions()) {
    if (!function.is_stateless()) {
      names.emplace(function.name());
    }
  }
  EXPECT_EQ(program.is_stateless(), names.empty()) << name;
  return names;
}

TEST(StateAnalysis, FindsExactlyTheFunctionsThatUseState) {
  using ::testing::ElementsAre;
  for (const char* name : {"serving", "serving_fences", "inputs_vmvx", "inputs_inline", "torch"}) {
    EXPECT_THAT(stateful_functions(name), ElementsAre()) << name;
  }
  for (const char* name : {"session", "session_fences"}) {
    EXPECT_THAT(stateful_functions(name), ElementsAre("count", "row", "step")) << name;
  }
  EXPECT_THAT(stateful_functions("tour"), ElementsAre("accumulate", "accumulate_twice"));
  EXPECT_THAT(stateful_functions("models_dynamic"), ElementsAre("accumulate"));
  EXPECT_THAT(stateful_functions("held"), ElementsAre("commit", "committed", "exchange", "stage"));
  EXPECT_THAT(stateful_functions("indirect"), ElementsAre("stamp_through_global"));
  // This program uses collectives.
  EXPECT_THAT(stateful_functions("direct"), ::testing::Contains("second_item"));
}

TEST_P(StatelessPrograms, HaveEightCallsInsideTheirFunctionAtOnce) {
  constexpr size_t callers = 8;
  std::mutex mutex;
  std::condition_variable arrived;
  std::set<std::thread::id> inside;
  bool is_loaded = false;
  const auto meet = [&] {
    std::unique_lock lock(mutex);
    if (!is_loaded) {
      return Status();
    }
    inside.insert(std::this_thread::get_id());
    arrived.notify_all();
    return arrived.wait_for(lock, patience, [&] { return inside.size() == callers; })
               ? Status()
               : Status(Code::deadline_exceeded, "the calls took turns");
  };
  program = *load_program(program_path(GetParam()), {.devices = {device}, .interrupt_check = meet});
  is_loaded = true;
  on_threads(callers, [&](int) {
    // Each call writes to storage of its own.
    const Tensor x = upload({1, 2, 3, 4});
    EXPECT_OK(function("add_into").call({x, x, *device.allocate(16)}));
  });
}

TEST_P(StatelessPrograms, GiveEachThreadItsOwnResultsFromOneCopyOfTheWeights) {
  const Tensor shared = upload({1, 1, 1, 1});
  on_threads(8, [&](int thread) {
    const Function shift = function("shift");
    const Function scale = function("scale");
    for (int round = 0; round < 25; ++round) {
      const auto x = static_cast<float>(100 * thread + round);
      const Numbers shifted = numbers_in(shift.call({upload(Numbers(1 + thread + round, x))}));
      EXPECT_EQ(std::ssize(shifted), 1 + thread + round);
      EXPECT_EQ(shifted.back(), x + static_cast<float>(thread + round));
      const Call scaled = scale.call_async({upload(Numbers(4, x)), shared}).value();
      EXPECT_EQ(numbers_in(scaled.wait(patience)),
                (Numbers{x - 1, 2 * x - 1, 3 * x - 1, 4 * x - 1}));
    }
  });
  EXPECT_LT(device.memory_statistics().peak_used, 3 << 19);
}

TEST_P(StatelessPrograms, DoNotHoldLaterCallsBehindOneThatWaits) {
  const Tensor held = start("shift", {upload({5, 5})}, gate.at(1));
  EXPECT_EQ(numbers_in(function("shift").call_async({upload({1, 1})})->wait(patience)),
            (Numbers{1, 2}));
  EXPECT_EQ(numbers_in(function("shift").call({upload({2, 2})})), (Numbers{2, 3}));
  ASSERT_OK(gate.signal(1));
  EXPECT_EQ(numbers_in(held), (Numbers{5, 6}));
}

// Calls of a function without fences have always been complete in the order of their making.
class CallsWithoutFences : public LoadedProgram {};
INSTANTIATE_TEST_SUITE_P(Each, CallsWithoutFences, ::testing::Values("serving"), name_of_program);

TEST_P(CallsWithoutFences, HaveReadTheirInputsOnceTheSameThreadsLaterCallReturns) {
  const Tensor input = upload({1, 1});
  std::vector<Tensor> results(50);
  std::ranges::generate(results, [&] { return start("shift", {input}); });
  ASSERT_OK(function("shift").call({input}));
  const Numbers other{9, 9};
  ASSERT_OK(input.range().buffer.write(std::as_bytes(std::span(other))));
  for (const Tensor& result : results) {
    EXPECT_EQ(numbers_in(result), (Numbers{1, 2}));
  }
}

TEST_P(CallsWithoutFences, KeepTheirOrderAroundOneThatWritesToItsInput) {
  const Tensor storage = upload({0, 0, 0, 0});
  const Tensor ones = upload({1, 1, 1, 1});
  const Tensor before = start("shift", {storage}, gate.at(1));
  ASSERT_OK(function("add_into").call_async({ones, ones, storage.range()}));
  Tensor after;
  on_threads(1, [&](int) { after = start("shift", {storage}); });
  ASSERT_OK(gate.signal(1));
  EXPECT_EQ(numbers_in(before), (Numbers{0, 1, 2, 3}));
  EXPECT_EQ(numbers_in(after), (Numbers{2, 3, 4, 5}));
}

TEST_P(StatelessPrograms, TakeTurnsToWriteToTheSameMemory) {
  const Tensor total = upload({0, 0, 0, 0});
  const Tensor ones = upload({1, 1, 1, 1});
  on_threads(4, [&](int) {
    const Function add = function("add_into");
    for (int round = 0; round < 100; ++round) {
      EXPECT_OK(add.call({total, ones, total.range()}));
    }
  });
  EXPECT_EQ(numbers_in(total), Numbers(4, 400));
}

TEST_P(StatelessPrograms, KeepANewlyFoundWriterAwayFromARunningReader) {
  const Tensor ones = upload({1, 1, 1, 1});
  const Tensor storage = upload({0, 0, 0, 0});
  std::atomic<bool> starts_writer = false;
  std::jthread writer;
  const auto inside_reader = [&] {
    if (starts_writer.exchange(false)) {
      const Semaphore found = Semaphore::create();
      writer = std::jthread([&, found] {
        const Function add = function("add_into");
        EXPECT_OK(found.signal(1));
        EXPECT_OK(add.call({ones, ones, storage.range()}));
        EXPECT_OK(gate.signal(1));
      });
      EXPECT_OK(found.wait(1, patience));
      // The writer cannot finish, however long this waits.
      EXPECT_ERROR(gate.wait(1, std::chrono::milliseconds(20)), Code::deadline_exceeded, "");
    }
    return Status();
  };
  program = *load_program(program_path(GetParam()),
                          {.devices = {device}, .interrupt_check = inside_reader});
  starts_writer = true;
  EXPECT_EQ(numbers_in(function("shift").call({storage})), (Numbers{0, 1, 2, 3}));
  writer.join();
  EXPECT_EQ(numbers_in(storage), Numbers(4, 2));
}

TEST(Sinks, RunOneAtATimeAcrossThreadsAndForks) {
  int traces = 0;
  std::atomic<bool> is_inside = false;
  const auto count = [&](auto, auto) {
    EXPECT_FALSE(is_inside.exchange(true));
    std::this_thread::yield();
    ++traces;
    is_inside = false;
    return Status();
  };
  const Program program = *load_program(program_path("tour"), {.trace_sink = count});
  const std::array instances{program, program.fork().value()};
  const Tensor row = *Tensor::upload<float>(program.lead_device(), {4}, {1, 2, 3, 4});
  on_threads(4, [&](int thread) {
    const Function traced = instances.at(thread % 2).function("traced").value();
    for (int round = 0; round < 50; ++round) {
      EXPECT_OK(traced.call({row}));
    }
  });
  EXPECT_EQ(traces, 200);
}

class Sessions : public LoadedProgram {
 protected:
  static Numbers row_of(const Program& instance) {
    return numbers_in(instance.function("row")->call());
  }
  static int64_t count_of(const Program& instance) {
    return instance.function("count")->call()->at(0).integer().value();
  }
};
INSTANTIATE_TEST_SUITE_P(Each, Sessions, ::testing::Values("session", "session_fences"),
                         name_of_program);

TEST_P(Sessions, LoseNoUpdateWhenThreadsShareOne) {
  const Tensor ones = upload({1, 1});
  on_threads(4, [&](int) {
    for (int round = 0; round < 25; ++round) {
      EXPECT_OK(function("step").call({ones}));
      EXPECT_EQ(numbers_in(function("weigh").call({ones})), (Numbers{1, 2}));
    }
  });
  EXPECT_EQ(row_of(program), (Numbers{100, 200}));
  EXPECT_EQ(count_of(program), 100);
}

TEST_P(Sessions, ForkWithTheStateOfAllCallsSoFarAndThenDiverge) {
  for (int i = 0; i < 10; ++i) {
    ASSERT_OK(function("step").call_async({upload({1, 1})}, gate.at(1)));
  }
  const std::jthread opener([&] { EXPECT_OK(gate.signal(1)); });
  const Program fork = program.fork().value();
  ASSERT_OK(function("step").call({upload({5, 5})}));
  EXPECT_EQ(row_of(fork), (Numbers{10, 20}));
  ASSERT_OK(fork.function("step")->call({upload({1, 2})}));
  ASSERT_OK(fork.function("step")->call({upload({1, 2})}));
  EXPECT_EQ(row_of(program), (Numbers{15, 30}));
  EXPECT_EQ(count_of(program), 11);
  program = {};
  const Program grandchild = fork.fork().value();
  EXPECT_EQ(row_of(grandchild), (Numbers{12, 28}));
  EXPECT_EQ(count_of(grandchild), 12);
}

TEST_P(Sessions, ForkWithoutTheStateOfACancelledCall) {
  const Call cancelled = function("step").call_async({upload({1, 1})}, gate.at(1)).value();
  gate.fail({Code::aborted, "the client went away"});
  const Program fork = program.fork().value();
  EXPECT_EQ(row_of(fork), (Numbers{0, 0}));
  EXPECT_EQ(count_of(fork), 0);
  EXPECT_FALSE(cancelled.wait(patience).ok());
}

TEST_P(Sessions, ShareTheirWeightsWithForksThatRunAtOnce) {
  on_threads(16, [&](int thread) {
    const Program fork = program.fork().value();
    const auto x = static_cast<float>(thread);
    for (int round = 0; round < 10; ++round) {
      EXPECT_OK(fork.function("step")->call({upload({x, x})}));
    }
    EXPECT_EQ(row_of(fork), (Numbers{10 * x, 20 * x}));
  });
  EXPECT_EQ(row_of(program), (Numbers{0, 0}));
  EXPECT_LT(device.memory_statistics().peak_used, (1 << 20) * 11 / 10);
}

int64_t call_for_integer(const Program& program, std::string_view name, List<Value> inputs = {}) {
  const std::vector<Value> results = program.function(name)->call(inputs).value();
  return results.empty() ? 0 : results[0].integer().value();
}

TEST(Forks, GetTheirOwnListsAndTheBuffersThatCommandsCaptured) {
  const Program first = load_program(program_path("held")).value();
  call_for_integer(first, "stage", {7});
  call_for_integer(first, "exchange", {1});
  const Program second = first.fork().value();
  call_for_integer(first, "stage", {8});
  call_for_integer(second, "commit");
  EXPECT_EQ(call_for_integer(first, "committed"), 0);
  EXPECT_EQ(call_for_integer(second, "committed"), 7);
  call_for_integer(first, "commit");
  EXPECT_EQ(call_for_integer(first, "committed"), 8);
  EXPECT_EQ(call_for_integer(second, "exchange", {2}), 1);
  EXPECT_EQ(call_for_integer(first, "exchange", {3}), 1);
}

TEST(Forks, CopyTheStateOfAnInlineProgram) {
  const Program first = load_program(program_path("models_dynamic")).value();
  const auto add = [&](const Program& instance, int32_t x) {
    const Tensor pair = *Tensor::upload<int32_t>(first.lead_device(), {2}, {x, x});
    return instance.function("accumulate")->call({pair})->at(0).tensor()->read<int32_t>()->at(0);
  };
  EXPECT_EQ(add(first, 10), 11);
  const Program second = first.fork().value();
  EXPECT_EQ(add(second, 100), 111);
  EXPECT_EQ(add(first, 1), 12);
}

TEST(Forks, AreRefusedWithTheCause) {
  EXPECT_ERROR(load_program(program_path("direct"))->fork(), Code::unsupported, "collectives");
  EXPECT_ERROR(Program().fork(), Code::invalid_argument, "Program handle is empty");

  const Device small = open_device("local-task?memory_limit=8MiB").value();
  const Program program = load_program(program_path("state"), {.devices = {small}}).value();
  const Tensor large = *Tensor::upload<float>(small, {5 << 18}, Numbers(5 << 18, 1));
  EXPECT_ERROR(program.function("patch")->call({large}), Code::out_of_memory, "");
  EXPECT_ERROR(program.fork(), Code::failed_precondition, "state is lost");
}

}  // namespace
}  // namespace halyard::testing
