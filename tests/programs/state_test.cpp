// A program's state after one of its calls has failed.
#include <gmock/gmock.h>

#include "halyard/program.hpp"
#include "support/expect.hpp"

namespace halyard {
namespace {

class ProgramState : public ::testing::TestWithParam<std::string> {
 protected:
  using Row = std::vector<float>;

  Function function(std::string_view name) const { return program.function(name).value(); }
  Tensor row(const Row& values) const {
    return Tensor::upload<float>(device, {values.size()}, values).value();
  }
  Row total() const { return function("get").call().value().at(0).tensor()->read<float>().value(); }

  // Starts a call, lets it queue its work if it can, and then fails its wait.
  void cancel(std::string_view name, const Row& input) const {
    const Semaphore gate = Semaphore::create();
    const Call call = function(name).call_async({row(input)}, gate.at(1)).value();
    if (GetParam() == "state_fences") {
      ASSERT_OK(call.pending_results(testing::patience));
    }
    gate.fail({Code::aborted, "the client went away"});
    EXPECT_ERROR(call.wait(testing::patience), Code::aborted, "the client went away");
  }

  // The pool has room for this input, but not for another of its size.
  void exhaust_memory(std::string_view name) const {
    EXPECT_ERROR(function(name).call({row(Row(5 << 18, 1))}), Code::out_of_memory, "");
  }

  Device device = open_device("local-task?memory_limit=8MiB").value();
  Program program =
      load_program(HALYARD_PROGRAM_DIR "/" + GetParam() + ".vmfb", {.devices = {device}}).value();
};

INSTANTIATE_TEST_SUITE_P(Each, ProgramState, ::testing::Values("state", "state_fences"),
                         [](const auto& test) { return test.param; });

TEST_P(ProgramState, IsAsItWasAfterACancelledCall) {
  ASSERT_OK(function("add").call({row({1, 2, 3, 4})}));
  cancel("add", {9, 9, 9, 9});
  cancel("put", {9, 9});
  EXPECT_EQ(total(), (Row{1, 2, 3, 4}));
  cancel("set", {9, 9, 9, 9});
  ASSERT_OK(function("add").call({row({1, 1, 1, 1})}));
  EXPECT_EQ(function("additions").call().value().at(0).integer().value(), 2);
  EXPECT_EQ(total(), (Row{2, 3, 4, 5}));
}

TEST(StateOfAFunctionWithTooManyPaths, IsSaidToBeLostAfterACancelledCall) {
  const Program program = load_program(HALYARD_PROGRAM_DIR "/tangled.vmfb").value();
  const Tensor row = Tensor::upload<float>(program.lead_device(), {4}, {1, 2, 3, 4}).value();
  const Function add = program.function("add").value();
  const Function get = program.function("get").value();
  ASSERT_OK(add.call({row, 0}));
  EXPECT_EQ(get.call().value().at(0).tensor()->read<float>().value(), row.read<float>().value());
  const Semaphore gate = Semaphore::create();
  const Call call = add.call_async({row, 0}, gate.at(1)).value();
  EXPECT_OK(call.pending_results(testing::patience));
  gate.fail({Code::aborted, "the client went away"});
  EXPECT_ERROR(call.wait(testing::patience), Code::aborted, "the client went away");
  EXPECT_ERROR(get.call(), Code::failed_precondition, "state is lost, because an earlier call");
}

TEST_P(ProgramState, HoldsTheCallsThatSucceededBehindACancelledOne) {
  const Semaphore gate = Semaphore::create();
  const Call first = *function("add").call_async({row({9, 9, 9, 9})}, gate.at(1));
  const Call second = *function("add").call_async({row({1, 1, 1, 1})});
  if (GetParam() == "state_fences") {
    ASSERT_OK(second.pending_results(testing::patience));
  }
  gate.fail({Code::aborted, "the client went away"});
  EXPECT_FALSE(first.wait(testing::patience).ok());
  // With fences, the second has queued its work on top of the first's.
  EXPECT_EQ(second.wait(testing::patience).ok(), GetParam() == "state");
  EXPECT_EQ(total(), Row(4, GetParam() == "state" ? 1 : 0));
}

TEST_P(ProgramState, IsAsItWasAfterMemoryRanOutForItsReplacement) {
  ASSERT_OK(function("set").call({row({1, 2, 3, 4})}));
  exhaust_memory("replace");
  ASSERT_OK(function("replace").call({row({1, 1, 1, 1})}));
  EXPECT_EQ(total(), (Row{3, 4, 5, 6}));
}

TEST_P(ProgramState, IsReportedLostIfAChangeInPlaceFailed) {
  exhaust_memory("patch");
  for (const char* name : {"add", "add", "replace"}) {
    EXPECT_ERROR(function(name).call({row({1, 1, 1, 1})}), Code::failed_precondition,
                 "state is lost, because an earlier call of @patch failed");
  }
  ASSERT_OK(function("set").call({row({1, 2, 3, 4})}));
  EXPECT_EQ(total(), (Row{1, 2, 3, 4}));
}

TEST_P(ProgramState, NeverSharesTheBytesOfAnInput) {
  const Tensor given = row({1, 2, 3, 4});
  ASSERT_OK(function("set").call({given}));
  ASSERT_OK(function("put").call({row({8, 9})}));
  EXPECT_EQ(total(), (Row{8, 9, 3, 4}));
  EXPECT_EQ(given.read<float>().value(), (Row{1, 2, 3, 4}));
}

}  // namespace
}  // namespace halyard
