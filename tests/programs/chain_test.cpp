// Tensors that carry a fence from one call to the next, and inputs that are donated.
#include <atomic>
#include <thread>

#include "serving.hpp"

namespace halyard::testing {
namespace {

class Chains : public LoadedProgram {};
INSTANTIATE_TEST_SUITE_P(Each, Chains, ::testing::Values("serving", "serving_fences"),
                         name_of_program);

// The chain is longer than the backlog at which a caller pauses.
TEST_P(Chains, AreMadeWholeBeforeTheirFirstCallCanRun) {
  const Function shift = function("shift");
  Tensor x = start("shift", {upload({0, 0, 0})}, gate.at(1));
  for (int i = 1; i < 1100; ++i) {
    x = shift.call_async({x})->tensor().value();
  }
  EXPECT_EQ(x.element(), Element::f32);
  EXPECT_EQ(x.device(), device);
  EXPECT_FALSE(x.ready().query().value());
  ASSERT_OK(gate.signal(1));
  EXPECT_EQ(numbers_in(x), (Numbers{0, 1100, 2200}));
  EXPECT_THAT(x.shape(), ::testing::ElementsAre(3));
}

TEST_P(Chains, KnowAStaticShapeAtOnceAndCrossProgramsAndDevices) {
  const Tensor ones = upload({1, 1, 1, 1});
  const Tensor first = start("scale", {start("shift", {ones}, gate.at(1)), ones});
  EXPECT_TRUE(first.has_shape());
  EXPECT_THAT(first.shape(), ::testing::ElementsAre(4));
  const Device other = open_device("local-sync").value();
  const Tensor moved = first.copy_to(other).value();
  EXPECT_EQ(moved.device(), other);
  const Program tour = load_program(program_path("tour"), {.devices = {other}}).value();
  const Call last = tour.function("loop")->call_async({moved, 1}).value();
  ASSERT_OK(gate.signal(1));
  EXPECT_EQ(numbers_in(last.wait(patience)), (Numbers{0, 6, 16, 30}));
  EXPECT_EQ(numbers_in(function("shift").call({first})), (Numbers{0, 4, 10, 18}));
}

TEST_P(Chains, CarryAFailureToTheirEnd) {
  const Tensor first = start("shift", {upload({1, 2})}, gate.at(1));
  const Tensor second = start("shift", {first});
  const Tensor copy = second.copy_to(device).value();
  gate.fail({Code::io_error, "the input never came"});
  EXPECT_ERROR(second.read<float>(), Code::io_error, "the input never came");
  EXPECT_ERROR(copy.wait(patience), Code::io_error, "the input never came");
  EXPECT_ERROR(function("shift").call({second}), Code::io_error, "the input never came");

  const Tensor misfed = start("scale", {start("shift", {upload({1})}), upload({1, 1, 1, 1})});
  EXPECT_ERROR(start("shift", {misfed}).wait(patience), Code::invalid_argument, "must be 4xf32");
  EXPECT_EQ(numbers_in(function("shift").call({upload({1, 1})})), (Numbers{1, 2}));
}

TEST_P(Chains, CarryAFailureThroughACallThatIgnoresItsInput) {
  const Tensor pending = *Tensor::wrap(upload({0, 0}).range(), Element::f32, {2}, gate.at(1));
  const Call call = function("ignore").call_async({pending}).value();
  gate.fail({Code::io_error, "the input never came"});
  EXPECT_ERROR(call.wait(patience), Code::io_error, "the input never came");
  const Tensor sound = start("shift", {upload({1})});
  EXPECT_EQ(numbers_in(start("ignore", {sound})), (Numbers{1, 2}));
}

TEST_P(Chains, StartFromATensorThatTheCallerGaveAFence) {
  const Tensor late = upload({0, 0});
  const Tensor pending = Tensor::wrap(late.range(), Element::f32, {2}, gate.at(1)).value();
  const Tensor result = start("shift", {pending});
  const Program indirect = *load_program(program_path("indirect"), {.devices = {device}});
  const Call listed = *indirect.function("first_item")->call_async({*Value::list({pending})});
  EXPECT_ERROR(pending.wait(std::chrono::seconds(0)), Code::deadline_exceeded, "");
  EXPECT_FALSE(listed.done().query().value());
  const Numbers values{7, 7};
  ASSERT_OK(late.range().buffer.write(std::as_bytes(std::span(values))));
  ASSERT_OK(gate.signal(1));
  EXPECT_EQ(numbers_in(result), (Numbers{7, 8}));
  EXPECT_EQ(numbers_in(listed.wait(patience)), values);
}

TEST_P(Chains, TakeOnlyResultsThatAreTensors) {
  const Call call = function("both").call_async({upload({1, 2, 3, 4}), 5}).value();
  EXPECT_EQ(*call.tensor(1), *call.wait(patience)->at(1).tensor());
  EXPECT_EQ(call.tensors()->size(), 2);
  EXPECT_ERROR(call.tensor(2), Code::out_of_range, "the function has 2 results");
  const Function numbers = *load_program(program_path("tour"))->function("numbers");
  const Call other = numbers.call_async({1, 2, 3.0}).value();
  EXPECT_ERROR(other.tensors(), Code::invalid_argument, "does not show result 0 as a tensor");
  EXPECT_OK(other.wait(patience));
  EXPECT_ERROR(function("both").call_async({start("shift", {upload({1})}), 0.5}),
               Code::invalid_argument, "not an integer");
}

class Donations : public LoadedProgram {
 protected:
  // Whether @stamp worked in the memory of its donated input.
  bool stamps_in_place(const Tensor& x) const {
    const Buffer buffer = x.range().buffer;
    const auto results = function("stamp").call({Value::donate(x), upload({8, 9})});
    EXPECT_EQ(numbers_in(results).at(1), 9);
    return results->at(0).tensor()->range().buffer == buffer;
  }
};
INSTANTIATE_TEST_SUITE_P(Each, Donations, ::testing::Values("serving", "serving_fences"),
                         name_of_program);

TEST_P(Donations, SaveTheCopyAndEndTheTensorsUse) {
  const Tensor x = upload({1, 2, 3});
  ASSERT_OK(function("stamp").call({x, upload({8, 9})}));
  EXPECT_EQ(numbers_in(x), (Numbers{1, 2, 3}));
  EXPECT_TRUE(stamps_in_place(x));
  EXPECT_TRUE(x.is_donated());
  EXPECT_ERROR(x.read<float>(), Code::failed_precondition, "was donated");
  EXPECT_ERROR(x.copy_to(device), Code::failed_precondition, "was donated");
  EXPECT_ERROR(function("shift").call({x}), Code::failed_precondition, "rows: the tensor was");
  EXPECT_ERROR(function("shift").call_async({x}), Code::failed_precondition, "was donated");
  EXPECT_ERROR(Value::list({x}), Code::failed_precondition, "was donated");
}

TEST_P(Donations, PassOneBufferAlongAChain) {
  Tensor x = upload({1, 2, 3});
  const Buffer buffer = x.range().buffer;
  for (int i = 0; i < 10; ++i) {
    x = start("stamp", {Value::donate(x), upload({static_cast<float>(i), 0})}, gate.at(1));
  }
  ASSERT_OK(gate.signal(1));
  EXPECT_EQ(numbers_in(x), (Numbers{9, 0, 3}));
  EXPECT_EQ(x.range().buffer, buffer);
}

TEST_P(Donations, AreNotTakenByACallThatIsRefused) {
  const Tensor x = upload({1, 2, 3});
  const Function stamp = function("stamp");
  EXPECT_ERROR(stamp.call({Value::donate(x), upload({1})}), Code::invalid_argument, "must be 2x");
  EXPECT_ERROR(stamp.call_async({Value::donate(x), 5}), Code::invalid_argument, "not a tensor");
  EXPECT_EQ(numbers_in(x), (Numbers{1, 2, 3}));
}

TEST_P(Donations, LeaveAloneBytesThatSomethingElseUses) {
  const Tensor read_later = upload({1, 2, 3});
  const Tensor reader = start("shift", {read_later}, gate.at(1));
  EXPECT_FALSE(stamps_in_place(read_later));
  ASSERT_OK(gate.signal(1));
  EXPECT_EQ(numbers_in(reader), (Numbers{1, 3, 5}));

  const Tensor returned = upload({1, 2, 3});
  EXPECT_FALSE(stamps_in_place(start("same", {returned})));
  EXPECT_EQ(numbers_in(returned), (Numbers{1, 2, 3}));

  const std::vector<Value> twins = function("both").call({upload({1, 2, 3, 4}), 0}).value();
  stamps_in_place(*twins[0].tensor());
  EXPECT_EQ(numbers_in(*twins[1].tensor()), (Numbers{2, 4, 6, 8}));

  const Tensor pair = upload({1, 2});
  const Buffer buffer = pair.range().buffer;
  EXPECT_NE(function("stamp").call({Value::donate(pair), pair})->at(0).tensor()->range().buffer,
            buffer);
}

TEST_P(Donations, LeaveAloneATensorThatAnotherThreadsCallIsReading) {
  const Tensor x = upload({1, 2, 3});
  std::atomic<bool> donates = false;
  const auto donate_once = [&] {
    if (donates.exchange(false)) {
      std::thread([&] { EXPECT_FALSE(stamps_in_place(x)); }).join();
    }
    return Status();
  };
  const Program reader = *load_program(program_path(GetParam()),
                                       {.devices = {device}, .interrupt_check = donate_once});
  donates = true;
  EXPECT_EQ(numbers_in(reader.function("shift")->call({x})), (Numbers{1, 3, 5}));
  EXPECT_TRUE(x.is_donated());
}

TEST_P(Donations, LeaveAloneTheBytesOfATrace) {
  Tensor traced;
  const auto keep_last = [&](std::string_view /*key*/, std::span<const Tensor> tensors) {
    traced = tensors.back();
    return Status();
  };
  const Program tour =
      *load_program(program_path("tour"), {.devices = {device}, .trace_sink = keep_last});
  ASSERT_OK(tour.function("traced")->call({upload({1, 2, 3, 4})}));
  EXPECT_FALSE(stamps_in_place(traced));
}

TEST_P(Donations, NeverChangeAProgramsState) {
  const Program state = *load_program(program_path("state"), {.devices = {device}});
  stamps_in_place(*state.function("add")->call({upload({1, 2, 3, 4})})->at(0).tensor());
  stamps_in_place(*state.function("get")->call()->at(0).tensor());
  EXPECT_EQ(numbers_in(state.function("get")->call()), (Numbers{1, 2, 3, 4}));
}

}  // namespace
}  // namespace halyard::testing
