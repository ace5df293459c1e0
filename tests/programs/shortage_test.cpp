// Calls that find no host memory or no thread. Each gives an error, and the next call works.
#include "core/shortage/shortage.hpp"

#include "halyard/program.hpp"

namespace halyard::testing {
namespace {

struct Loaded {
  explicit Loaded(const std::string& name)
      : program(load_program(HALYARD_PROGRAM_DIR "/" + name + ".vmfb").value()) {}

  // One that has its input copied, or one that changes the state.
  Status call(bool async) const {
    HALYARD_ASSIGN(const Function function, program.function(has_state ? "add" : "stamp"));
    const auto inputs = std::span(values).first(has_state ? 1 : 2);
    if (!async) {
      return function.call(inputs).status();
    }
    HALYARD_ASSIGN(const Call started, function.call_async(inputs, gate.at(1)));
    (void)gate.signal(1);
    return started.wait().status();
  }

  Program program;
  bool has_state = program.function("additions").ok();
  Semaphore gate = Semaphore::create();
  std::vector<Value> values = {*Tensor::upload<float>(program.lead_device(), {4}, {1, 2, 3, 4}),
                               *Tensor::upload<float>(program.lead_device(), {2}, {5, 6})};
};

// Fails each allocation of the trial in turn, or each `stride`th.
void sweep_program(const std::string& name, const std::function<void(const Loaded&)>& prepare,
                   const std::function<Status(const Loaded&)>& trial, int64_t stride = 1) {
  enum { ran_out = 10, had_enough };
  int64_t allowed = 0;
  for (int answer = ran_out; answer == ran_out; allowed += stride) {
    answer = run_in_new_process([&] {
      set_log_level(LogLevel::error);
      const Loaded loaded(name);
      prepare(loaded);
      fail_allocations(allowed, 1);
      const Status outcome = trial(loaded);
      const bool failed = restore_allocations();
      if (!failed || outcome.code() != Code::out_of_memory) {
        EXPECT_OK(outcome);
      }
      EXPECT_OK(loaded.call(false));
      return failed ? ran_out : had_enough;
    });
    ASSERT_TRUE(answer == ran_out || answer == had_enough) << name << ", after " << allowed;
  }
  EXPECT_GT(allowed, stride) << "the trial allocates nothing";
}

TEST(ProgramWithNoHostMemory, FailsOnlyThatCall) {
  for (const char* name : {"inputs", "inputs_fences", "state_fences"}) {
    for (const bool async : {false, true}) {
      sweep_program(
          name, [](const Loaded& loaded) { (void)loaded.program.functions(); },
          [async](const Loaded& loaded) { return loaded.call(async); });
    }
  }
}

TEST(ProgramWithNoHostMemory, FailsOnlyThatLookup) {
  sweep_program(
      "inputs", [](const Loaded&) {},
      [](const Loaded& loaded) { return loaded.program.function("accumulate").status(); }, 41);
}

TEST(ProgramWithNoHostMemory, FailsOnlyThatLoad) {
  const std::filesystem::path path = HALYARD_PROGRAM_DIR "/inputs.vmfb";
  sweep_program(
      "state_fences", [](const Loaded&) {},
      [&](const Loaded&) { return load_program(path).status(); }, 29);
}

TEST(ProgramWithNoThread, FailsOnlyThatCall) {
  EXPECT_EQ(run_in_new_process([] {
              set_log_level(LogLevel::error);
              const Loaded loaded("inputs");
              limit_new_threads(0);
              EXPECT_ERROR(loaded.call(true), Code::out_of_memory, "cannot start the thread");
              EXPECT_OK(loaded.call(false));
              limit_new_threads(1000);
              EXPECT_OK(loaded.call(true));
              return 0;
            }),
            0);
}

}  // namespace
}  // namespace halyard::testing
