// What only the C++ API can show of native modules and executable plugins: several programs in one
// process, and how long things live.
#include <gmock/gmock.h>

#include "halyard/program.hpp"
#include "support/expect.hpp"

namespace halyard {
namespace {

using ::testing::ElementsAre;

constexpr std::chrono::seconds patience{60};
const std::filesystem::path build = HALYARD_BUILD;

Module sample(const std::map<std::string, std::string>& options = {}) {
  return Module::open_native(build / "plugins/sample_module.so", {}, options).value();
}

Program probe(const ProgramOptions& options = {}) {
  const auto module = Module::open_native(build / "tests/extending/probe_module.so", "open_probe");
  return load_program(*module, options).value();
}

Value call(const Program& program, std::string_view name, List<Value> inputs = {}) {
  return program.function(name)->call(inputs).value().at(0);
}

TEST(NativeModules, GiveEachProgramItsOwnState) {
  const ProgramOptions options = {.dependencies = {sample({{"first", "10"}})}};
  const Program a = load_program(build / "programs/uses_module.vmfb", options).value();
  const Program b = load_program(build / "programs/uses_module.vmfb", options).value();
  EXPECT_EQ(*call(a, "tickets").integer(), 10);
  EXPECT_EQ(*call(a, "tickets").integer(), 12);
  EXPECT_EQ(*call(b, "tickets").integer(), 10);
}

TEST(NativeModules, ReturnBeforeTheirInputIsReady) {
  const Device device = open_device().value();
  const auto program = load_program(build / "programs/uses_module_fences.vmfb",
                                    {.devices = {device}, .dependencies = {sample()}});
  const Function function = program->function("sorted_distances").value();
  const Tensor input = Tensor::upload<float>(device, {3}, {0, 0, 0}).value();
  const Semaphore ready = Semaphore::create();
  const Call pending = function.call_async({input}, ready.at(1)).value();
  ASSERT_OK(pending.pending_results(patience).status());
  EXPECT_FALSE(*pending.done().query());
  const float late[] = {-4, 1, -2};
  ASSERT_OK(input.range().buffer.write(std::as_bytes(std::span(late))));
  ASSERT_OK(ready.signal(1));
  EXPECT_THAT(*pending.wait(patience)->at(0).tensor()->read<float>(), ElementsAre(1, 2, 4));

  const Call doomed = function.call_async({input}, ready.at(2)).value();
  ASSERT_OK(doomed.pending_results(patience).status());
  ready.fail({Code::io_error, "the input was lost"});
  EXPECT_ERROR(doomed.wait(patience), Code::io_error, "the input was lost");
}

TEST(NativeModules, ObjectsOutliveTheirProgramAndSuitAnother) {
  const Program watcher = probe();
  const int64_t before = *call(watcher, "live").integer();
  Value token = call(probe(), "token");
  EXPECT_EQ(*call(watcher, "live").integer(), before + 1);
  EXPECT_EQ(*call(watcher, "is_token", {token}).integer(), 1);
  EXPECT_EQ(*call(watcher, "is_token", {Value()}).integer(), 0);
  token = {};
  EXPECT_EQ(*call(watcher, "live").integer(), before);
}

TEST(NativeModules, TheResultsOfAFailedCallAreReleased) {
  const Program program = probe();
  const Tensor tensor = Tensor::upload<int32_t>(*open_device(), {2}, {1, 2}).value();
  const int64_t before = *call(program, "live").integer();
  EXPECT_ERROR(program.function("misuse")->call({99, tensor}), Code::not_found, "number 99");
  EXPECT_ERROR(program.function("misuse")->call({2, tensor}), Code::aborted, "out of ideas");
  EXPECT_EQ(*call(program, "live").integer(), before);
}

TEST(NativeModules, AStateLastsUntilItsLastFinish) {
  const Device device = open_device().value();
  const Program watcher = probe();
  const int64_t before = *call(watcher, "live").integer();
  const Semaphore ready = Semaphore::create();
  const Call pending =
      probe({.devices = {device}}).function("later")->call_async({}, ready.at(1)).value();
  ASSERT_OK(pending.pending_results(patience).status());
  EXPECT_EQ(*call(watcher, "live").integer(), before + 2);  // the state and the context
  ASSERT_OK(ready.signal(1));
  ASSERT_OK(pending.wait(patience).status());
  EXPECT_EQ(*call(watcher, "live").integer(), before);
}

TEST(NativeModules, WriteToMemoryThatTheHostCannotMap) {
  const Device device = open_device("template", {build / "plugins/template"}).value();
  const Tensor tensor = Tensor::upload<int32_t>(device, {2}, {1, 41}).value();
  ASSERT_FALSE(tensor.range().buffer.mappable());
  const Value same = call(probe({.devices = {device}}), "increment", {tensor});
  EXPECT_EQ(*same.tensor(), tensor);
  EXPECT_THAT(*tensor.read<int32_t>(), ElementsAre(2, 42));
  const Function unmapping = *probe({.devices = {device}}).function("increment_and_peek");
  EXPECT_EQ(*unmapping.call({tensor})->at(1).integer(), 3);
}

TEST(ExecutablePlugins, BelongToOneProgram) {
  const Device device = open_device().value();
  const Module module = Module::open(build / "programs/uses_imports.vmfb").value();
  const auto with = [&](const std::vector<std::filesystem::path>& plugins) {
    return load_program(module, {.devices = {device}, .executable_plugins = plugins});
  };
  const Program reversing = with({build / "plugins/sample_imports.so"}).value();
  const Program adding = with({build / "tests/extending/moody_plugin.so"}).value();
  EXPECT_ERROR(with({}), Code::not_found, "'bit_reverse', which no executable plugin provides");
  const Tensor words = Tensor::upload<int32_t>(device, {1}, {1 << 30}).value();
  EXPECT_THAT(*call(reversing, "", {words}).tensor()->read<int32_t>(), ElementsAre(2));
  EXPECT_THAT(*call(adding, "", {words}).tensor()->read<int32_t>(), ElementsAre((1 << 30) + 1));
}

}  // namespace
}  // namespace halyard
