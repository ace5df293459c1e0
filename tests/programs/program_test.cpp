// The C++ API for compiled programs, through the shared library.
#include "halyard/program.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <thread>

#include "support/expect.hpp"

namespace halyard {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using testing::patience;

template <class T>
std::vector<T> only_result(const Result<std::vector<Value>>& results) {
  return results->at(0).tensor()->read<T>().value();
}

// The parameter names the same program in each calling model.
class Programs : public ::testing::TestWithParam<std::string> {
 protected:
  static std::string path() { return HALYARD_PROGRAM_DIR "/" + GetParam() + ".vmfb"; }

  Function function(std::string_view name, const TraceSink& sink = {}) const {
    return load_program(module, {.devices = {device}, .trace_sink = sink})->function(name).value();
  }

  Tensor row(List<float> values) const { return *Tensor::upload<float>(device, {4}, values); }
  Tensor pair(int32_t a, int32_t b) const { return *Tensor::upload<int32_t>(device, {2}, {a, b}); }

  Device device = open_device().value();
  Module module = Module::open(path()).value();
};

INSTANTIATE_TEST_SUITE_P(Each, Programs, ::testing::Values("tour", "tour_fences"),
                         [](const auto& test) { return test.param; });

TEST_P(Programs, DescribeTheirFunctions) {
  const Program program = load_program(path()).value();
  EXPECT_EQ(program.devices()[0].info().driver, "local-task");
  EXPECT_EQ(program.functions().front().name(), "dynamic");
  EXPECT_EQ(program.functions().back().name(), "bool");
  const Function loop = program.function("loop").value();
  EXPECT_EQ(loop.signature(),
            "@loop(%input0: tensor<4xf32>, %input1: i32) -> (%output0: tensor<4xf32>)");
  EXPECT_EQ(std::vector(loop.inputs().begin(), loop.inputs().end()),
            (std::vector{ValueKind::reference, ValueKind::i32}));
}

TEST(BuiltInModules, OpenNoDeviceForAProgramThatNeedsNone) {
  const Module pong = Module::open(HALYARD_PROGRAM_DIR "/pong_optional.vmfb").value();
  const Program program =
      load_program(HALYARD_PROGRAM_DIR "/ping.vmfb", {.dependencies = {pong}}).value();
  EXPECT_TRUE(program.devices().empty());
  EXPECT_EQ(program.function("forward")->call({4})->at(0).integer().value(), 8);
}

TEST(BuiltInModules, RunAnInlineProgramOnTensorsOfAnyDevice) {
  const Program program = load_program(HALYARD_PROGRAM_DIR "/models_dynamic.vmfb").value();
  const Function add = program.function("accumulate").value();
  const Tensor own = *Tensor::upload<int32_t>(program.devices()[0], {2}, {10, 20});
  const Tensor other = *Tensor::upload<int32_t>(*open_device(), {2}, {100, 200});
  EXPECT_THAT(only_result<int32_t>(add.call({own})), ElementsAre(11, 22));
  EXPECT_THAT(only_result<int32_t>(add.call_async({other})->wait(patience)), ElementsAre(111, 222));
}

TEST(BuiltInModules, KeepAnInlineProgramInHostMemoryAndLetItBeInterrupted) {
  const ProgramOptions options = {.devices = {*open_device()}, .interrupt_check = [] {
                                    return Status(Code::cancelled, "stop");
                                  }};
  const Program program = load_program(HALYARD_PROGRAM_DIR "/models_dynamic.vmfb", options).value();
  EXPECT_EQ(program.lead_device().info().driver, "local-sync");
  const Tensor pair = *Tensor::upload<int32_t>(program.lead_device(), {2}, {1, 2});
  EXPECT_ERROR(program.function("accumulate")->call({pair}), Code::cancelled, "stop");
}

TEST_P(Programs, ConvertNumbersThatFit) {
  const Function numbers = function("numbers");
  const auto results = numbers.call({int64_t{-3}, 4, 0.5}).value();
  EXPECT_EQ(results[0].real().value(), 0.5);
  EXPECT_EQ(results[1].kind(), ValueKind::i64);
  EXPECT_EQ(results[1].integer().value(), 8);
  EXPECT_EQ(results[2].integer().value(), -3);
  EXPECT_EQ(numbers.call({size_t{5}, 4LL, 0.5})->at(2).integer().value(), 5);
  EXPECT_ERROR(numbers.call({int64_t{1} << 32, 4, 0.5}), Code::invalid_argument, "does not fit");
  EXPECT_ERROR(numbers.call_async({1.5, 4, 0.5}), Code::invalid_argument,
               "input0: the value is an f64, not an integer");
}

TEST_P(Programs, KeepGlobalsOfTheirOwnOnAnyThread) {
  const auto count = [&](int32_t step) {
    const Function add = function("accumulate");
    for (int32_t i = 1; i < 1 << 24; i = 2 * i + 1) {
      EXPECT_THAT(only_result<int32_t>(add.call({pair(step, 1)})), ElementsAre(i * step, i));
    }
  };
  const std::jthread other(count, 3);
  count(5);
}

TEST_P(Programs, RunCallsInOrderAndOnlyAfterTheirWaits) {
  const Function accumulate = function("accumulate");
  const Semaphore ready = Semaphore::create();
  const Tensor late = pair(0, 0);
  const Call first = accumulate.call_async({late}, ready.at(1)).value();
  const Call second = accumulate.call_async({pair(1, 2)}).value();
  EXPECT_ERROR(second.wait(0s), Code::deadline_exceeded, "");

  const std::array<int32_t, 2> values{10, 20};
  ASSERT_OK(late.range().buffer.write(std::as_bytes(std::span(values))));
  ASSERT_OK(ready.signal(1));
  EXPECT_THAT(only_result<int32_t>(accumulate.call({pair(0, 0)})), ElementsAre(42, 84));
  ASSERT_OK(second.done().wait(patience));
  EXPECT_THAT(only_result<int32_t>(second.wait()), ElementsAre(21, 42));
  EXPECT_THAT(only_result<int32_t>(first.wait(patience)), ElementsAre(10, 20));
}

TEST_P(Programs, PassPendingResultsOn) {
  const Function loop = function("loop");
  const Semaphore ready = Semaphore::create();
  const Call first = loop.call_async({row({1, 2, 3, 4}), 1}, ready.at(1)).value();
  // With fences, the function returns although its work cannot start.
  if (GetParam() == "tour_fences") {
    ASSERT_OK(first.pending_results(patience));
  }
  EXPECT_FALSE(first.done().query().value());
  ASSERT_OK(ready.signal(1));
  const Call second = *loop.call_async({first.pending_results(patience)->at(0), 2}, first.done());
  EXPECT_THAT(only_result<float>(second.wait(patience)), ElementsAre(6, 12, 18, 24));
}

TEST_P(Programs, FailOnlyTheCallThatWentWrong) {
  const Function loop = function("loop");
  const Semaphore ready = Semaphore::create();
  const Call starved = loop.call_async({row({1, 2, 3, 4}), 1}, ready.at(1)).value();
  const Call misfed = loop.call_async({pair(1, 2), 1}).value();
  ready.fail({Code::io_error, "the input never came"});
  EXPECT_ERROR(starved.wait(patience), Code::io_error, "the input never came");
  EXPECT_ERROR(misfed.done().wait(patience), Code::invalid_argument, "must be 4xf32");
  EXPECT_THAT(only_result<float>(loop.call({row({1, 2, 3, 4}), 1})), ElementsAre(2, 4, 6, 8));
}

TEST_P(Programs, OutliveTheirHandlesAndBytes) {
  std::string bytes(std::filesystem::file_size(path()), '\0');
  std::ifstream(path(), std::ios::binary).read(bytes.data(), std::ssize(bytes));
  module = Module::from_bytes(std::as_bytes(std::span(bytes))).value();
  bytes.assign(bytes.size(), '\0');
  const Tensor ones = *Tensor::upload<float>(device, {2, 3}, {1, 1, 1, 1, 1, 1});
  const Call call = function("matmul").call_async({ones}).value();
  module = {};
  EXPECT_THAT(only_result<float>(call.wait(patience)), ElementsAre(9, 12.5, 9, 12.5));
}

TEST_P(Programs, KeepTheDevicesThatTheyOpenedUntilTheirCallsEnd) {
  const Semaphore ready = Semaphore::create();
  const Call call =
      *load_program(module)->function("loop")->call_async({row({1, 2, 3, 4}), 1}, ready.at(1));
  if (GetParam() == "tour_fences") {
    ASSERT_OK(call.pending_results(patience));
  }
  ASSERT_OK(ready.signal(1));
  EXPECT_OK(call.wait(patience));
}

TEST_P(Programs, WriteIntoTheStorageThatTheyAreGiven) {
  const Buffer storage = device.allocate(128).value();
  const Function into = function("into");
  ASSERT_OK(into.call({row({1, 2, 3, 4}), storage.range(64)}));
  EXPECT_THAT(*Tensor::wrap(storage.range(64), Element::f32, {4})->read<float>(),
              ElementsAre(2, 4, 6, 8));
  EXPECT_ERROR(into.call({row({1, 2, 3, 4}), storage.range(4)}), Code::invalid_argument,
               "not a multiple of 64");
}

TEST_P(Programs, GiveTracesToTheSink) {
  std::vector<Tensor> seen;
  const Function traced = function("traced", [&](std::string_view key, auto tensors) {
    EXPECT_EQ(key, "before and after");
    seen.assign(tensors.begin(), tensors.end());
    return Status();
  });
  ASSERT_OK(traced.call({row({1, 2, 3, 4})}));
  ASSERT_EQ(seen.size(), 2);
  EXPECT_THAT(*seen[1].read<float>(), ElementsAre(2, 4, 6, 8));
}

TEST_P(Programs, StopAtASinkThatThrowsOrCallsBack) {
  const Function throwing =
      function("traced", [](auto, auto) -> Status { throw std::runtime_error("no room"); });
  EXPECT_ERROR(throwing.call({row({1, 2, 3, 4})}), Code::aborted, "no room");
  Function recursive;
  recursive =
      function("traced", [&](auto, auto seen) { return recursive.call({seen[0]}).status(); });
  EXPECT_ERROR(recursive.call({row({1, 2, 3, 4})}), Code::failed_precondition,
               "a sink cannot call");
}

TEST(Calls, StopWhenTheInterruptCheckSaysSo) {
  int checks = 0;
  const auto check = [&] { return ++checks == 10 ? Status(Code::cancelled, "enough") : Status(); };
  const Program program =
      *load_program(HALYARD_PROGRAM_DIR "/tour.vmfb", {.interrupt_check = check});
  // Doubling zero never reaches the limit.
  const Tensor zero = *Tensor::upload<int32_t>(program.lead_device(), {}, {0});
  EXPECT_ERROR(program.function("double_until")->call({zero, 1}), Code::cancelled, "enough");
}

TEST(Calls, AreInterruptedInTheMiddleOfAWaitForADevice) {
  int checks = -100;
  const auto check = [&] { return ++checks == 3 ? Status(Code::cancelled, "enough") : Status(); };
  const Device device = *open_device("template", {HALYARD_PROGRAM_DIR "/../plugins/template"});
  const Program program = *load_program(HALYARD_PROGRAM_DIR "/direct.vmfb",
                                        {.devices = {device}, .interrupt_check = check});
  checks = 0;
  EXPECT_ERROR(program.function("wait_for_good")->call({}), Code::cancelled, "enough");
}

TEST(Calls, TakeAndGiveLists) {
  const Program program = *load_program(HALYARD_PROGRAM_DIR "/direct.vmfb");
  const Tensor tensor = *Tensor::upload<float>(program.lead_device(), {1}, {3});
  const std::vector<Value> items = *program.function("nested")->call({tensor, 0.5})->at(0).items();
  EXPECT_EQ(*items.at(0).tensor(), tensor);
  EXPECT_EQ(*items.at(1).items()->at(0).integer(), 7);
  EXPECT_EQ(items.at(3).kind(), ValueKind::null);
  EXPECT_ERROR(items[0].items(), Code::invalid_argument, "a tensor, not a list");
  const Value list = *Value::list({tensor, 42});
  EXPECT_EQ(*program.function("second_item")->call({list})->at(0).integer(), 42);
}

TEST(Tensors, CheckTheirSizesAndTypes) {
  const Device device = open_device().value();
  const Tensor tensor = *Tensor::upload<uint16_t>(device, {1, 2}, {1, 65535});
  EXPECT_EQ(tensor.element(), Element::ui16);
  EXPECT_THAT(*tensor.read<int16_t>(), ElementsAre(1, -1));
  EXPECT_ERROR(tensor.read<float>(), Code::invalid_argument, "1x2xui16 cannot be read as f32");
  EXPECT_ERROR(Tensor::upload<float>(device, {3}, {1, 2}), Code::invalid_argument,
               "3xf32 takes 12 bytes, but was given 8");
  EXPECT_ERROR(Tensor::wrap(tensor.range(), Element::i8, {5}), Code::invalid_argument, "5 bytes");
  EXPECT_ERROR(Tensor::wrap(tensor.range(), Element::i8, {whole, 2}), Code::invalid_argument,
               "past the limit");
  EXPECT_ERROR(Tensor::wrap(tensor.range().buffer.range(64), Element::i8, {}), Code::out_of_range,
               "outside its buffer");
}

TEST(Handles, GiveErrorsWhenEmpty) {
  EXPECT_ERROR(load_program(Module()), Code::invalid_argument, "Module handle is empty");
  EXPECT_ERROR(Program().function(), Code::invalid_argument, "Program handle is empty");
  EXPECT_ERROR(Function().call(), Code::invalid_argument, "Function handle is empty");
  EXPECT_ERROR(Call().wait(), Code::invalid_argument, "Call handle is empty");
  EXPECT_ERROR(Tensor().read<float>(), Code::invalid_argument, "Tensor handle is empty");
  EXPECT_FALSE(Call().done().query().ok());
}

}  // namespace
}  // namespace halyard
