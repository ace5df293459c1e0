// What a call does to its inputs, and what it says about wrong ones.
#include <gmock/gmock.h>

#include "halyard/program.hpp"
#include "support/expect.hpp"

namespace halyard {
namespace {

using Floats = std::vector<float>;

Floats floats_in(const Value& value) { return value.tensor()->read<float>().value(); }

class CallInputs : public ::testing::TestWithParam<std::string> {
 protected:
  Tensor tensor(List<uint64_t> shape, List<float> values) const {
    return Tensor::upload<float>(program.lead_device(), shape, values).value();
  }

  // It holds 1, 2 and so on.
  Tensor constant(List<uint64_t> shape) const {
    alignas(64) static constexpr float values[] = {1, 2, 3, 4};
    const Buffer buffer =
        program.lead_device().import_constant_memory(std::as_bytes(std::span(values))).value();
    return Tensor::wrap(buffer, Element::f32, shape).value();
  }

  Tensor mask(List<uint8_t> values) const {
    return Tensor::upload<uint8_t>(program.lead_device(), {4}, values).value();
  }

  // Each way to call gives the result, and leaves the inputs as they were.
  void expect_pure(std::string_view name, const std::vector<Value>& inputs,
                   const Floats& expected) const {
    const Function function = program.function(name).value();
    std::vector<Floats> before;
    std::ranges::transform(inputs, std::back_inserter(before), floats_in);
    EXPECT_EQ(floats_in(function.call(inputs).value().at(0)), expected);
    EXPECT_EQ(floats_in(function.call_async(inputs)->wait(testing::patience).value().at(0)),
              expected);
    for (size_t i = 0; i < inputs.size(); ++i) {
      EXPECT_EQ(floats_in(inputs[i]), before[i]) << name << ", input " << i;
    }
  }

  Program program = load_program(HALYARD_PROGRAM_DIR "/" + GetParam() + ".vmfb").value();
};

class DeclaredInputs : public CallInputs {};
INSTANTIATE_TEST_SUITE_P(Each, DeclaredInputs,
                         ::testing::Values("inputs", "inputs_fences", "inputs_vmvx",
                                           "inputs_inline", "inputs_inline_static"),
                         [](const auto& test) { return test.param; });

TEST_P(DeclaredInputs, NeverChange) {
  const Tensor square = tensor({2, 2}, {1, 2, 3, 4});
  const Tensor pair = tensor({2}, {5, 6});
  expect_pure("stamp", {tensor({3}, {1, 2, 3}), pair}, {5, 6, 3});
  expect_pure("stamp", {Value::host_array(tensor({3}, {1, 2, 3})), pair}, {5, 6, 3});
  expect_pure("sort", {tensor({4}, {3, 1, 4, 2})}, {1, 2, 3, 4});
  expect_pure("accumulate", {tensor({2, 2}, {1, 1, 1, 1}), square}, {41, 60, 85, 124});
  expect_pure("accumulate", {square, square}, {44, 64, 96, 140});
}

TEST_P(DeclaredInputs, AreCopiedOnlyOnceTheWaitIsReached) {
  const Semaphore ready = Semaphore::create();
  const Tensor late = tensor({3}, {0, 0, 0});
  const Call call =
      *program.function("stamp")->call_async({late, tensor({2}, {5, 6})}, ready.at(1));
  if (GetParam() == "inputs_fences") {
    ASSERT_OK(call.pending_results(testing::patience));
  }
  const Floats values{1, 2, 3};
  ASSERT_OK(late.range().buffer.write(std::as_bytes(std::span(values))));
  ASSERT_OK(ready.signal(1));
  EXPECT_EQ(floats_in(call.wait(testing::patience).value().at(0)), (Floats{5, 6, 3}));
}

TEST_P(DeclaredInputs, AreNotCopiedIfTheyAreOnlyRead) {
#ifdef __x86_64__
  const bool kernels_are_read = GetParam() != "inputs_vmvx";
#else
  const bool kernels_are_read = GetParam() == "inputs_inline_static";
#endif
  if (!kernels_are_read) {
    GTEST_SKIP() << "nothing says which bindings these kernels write";
  }
  const Floats ones(1 << 16, 1);
  const Tensor input = tensor({ones.size()}, ones);
  EXPECT_EQ(floats_in(program.function("twice")->call({input}).value().at(0)).back(), 2);
  EXPECT_LT(program.lead_device().memory_statistics().peak_used, 3 * input.range().length);
}

TEST_P(DeclaredInputs, ReceiveTheResultThatTheyAreStorageFor) {
  const Function square_into = program.function("square_into").value();
  const Tensor square = tensor({2, 2}, {1, 2, 3, 4});
  const Tensor storage = tensor({2, 2}, {0, 0, 0, 0});
  ASSERT_OK(square_into.call({square, storage}));
  EXPECT_EQ(floats_in(storage), (Floats{7, 10, 15, 22}));
  EXPECT_ERROR(square_into.call_async({square, Value::host_array(storage)}), Code::invalid_argument,
               "writes to input1, but a call never changes an array; pass a Tensor");
  ASSERT_OK(square_into.call({square, square}));
  EXPECT_EQ(floats_in(square), (Floats{7, 10, 15, 22}));
}

TEST_P(DeclaredInputs, AreNeverWrittenInConstantMemory) {
  const Tensor square = constant({2, 2});
  EXPECT_ERROR(program.function("square_into")->call({tensor({2, 2}, {1, 1, 1, 1}), square}),
               Code::invalid_argument, "writes to input1, which is constant memory; pass a copy");
  expect_pure("accumulate", {square, tensor({2, 2}, {1, 2, 3, 4})}, {44, 64, 96, 140});
}

class TorchInputs : public CallInputs {};
INSTANTIATE_TEST_SUITE_P(Each, TorchInputs, ::testing::Values("torch", "torch_vmvx"),
                         [](const auto& test) { return test.param; });

TEST_P(TorchInputs, ReceiveWritesUnlessTheyAreArrays) {
  const Tensor factors = tensor({2}, {2, 3});
  const Function scale = program.function("scale").value();
  const Tensor cache = tensor({2}, {1, 10});
  ASSERT_OK(scale.call({cache, Value::host_array(factors)}));
  EXPECT_EQ(floats_in(cache), (Floats{2, 30}));
  EXPECT_ERROR(scale.call({Value::host_array(cache), factors}), Code::invalid_argument,
               "writes to input0, but a call never changes an array; pass a Tensor");
  EXPECT_ERROR(scale.call({Value::host_array(cache), factors}), Code::invalid_argument,
               "scratch space, as a sort does, pass a fresh device.tensor(x) to each call");
  EXPECT_EQ(floats_in(cache), (Floats{2, 30}));
  EXPECT_ERROR(scale.call({constant({2}), factors}), Code::invalid_argument,
               "writes to input0, which is constant memory");
}

TEST_P(TorchInputs, AreNamedWithTheTypeThatTheyMustHave) {
  const Function pick = program.function("pick").value();
  const auto refuses = [&](const Value& second, const char* message) {
    EXPECT_ERROR(pick.call({mask({0, 0, 0, 0}), second}), Code::invalid_argument, message);
  };
  refuses(tensor({}, {1}), "input1 is f32, but must be ?x4xf32");
  refuses(tensor({2}, {1, 2}), "input1 is 2xf32, but must be ?x4xf32");
  refuses(tensor({1, 2}, {1, 2}), "input1 is 1x2xf32, but must be ?x4xf32");
  refuses(*Tensor::upload<double>(program.lead_device(), {1, 4}, {1, 2, 3, 4}),
          "input1 is 1x4xf64, but must be ?x4xf32");
  refuses({}, "input1 is null, but must be ?x4xf32");
}

TEST_P(TorchInputs, TakeBytesForBooleansOnlyIfTheyAre0Or1) {
  const Function pick = program.function("pick").value();
  const Tensor row = tensor({1, 4}, {1, 2, 3, 4});
  EXPECT_EQ(floats_in(pick.call({mask({0, 1, 1, 0}), row}).value().at(0)), (Floats{-1, 2, 3, -4}));
  EXPECT_ERROR(pick.call({mask({0, 1, 2, 255}), row}), Code::invalid_argument,
               "input0 must hold booleans, but its element 2 is 2");
}

class IndirectInputs : public CallInputs {
 protected:
  Function function(std::string_view name) const { return program.function(name).value(); }
  bool takes_fences() const { return GetParam() == "indirect_vmvx_fences"; }
};
INSTANTIATE_TEST_SUITE_P(Each, IndirectInputs,
                         ::testing::Values("indirect", "indirect_vmvx_fences"),
                         [](const auto& test) { return test.param; });

TEST_P(IndirectInputs, AreCopiedWholeBeforeTheFunctionRuns) {
  Floats values(1 << 20);
  values.back() = 7;
  const Value array = Value::host_array(tensor({values.size()}, values));
  EXPECT_EQ(floats_in(function("last").call({array}).value().at(0)), (Floats{0, -7}));
  const Semaphore ready = Semaphore::create();
  const Call call = function("last").call_async({array}, ready.at(1)).value();
  if (takes_fences()) {
    EXPECT_OK(call.pending_results(testing::patience));
  }
  ASSERT_OK(ready.signal(1));
  EXPECT_EQ(floats_in(call.wait(testing::patience).value().at(0)), (Floats{0, -7}));
}

TEST_P(IndirectInputs, NeverChangeInsideAList) {
  const Tensor pair = tensor({2}, {5, 6});
  for (const Tensor& item : {tensor({4}, {1, 2, 3, 4}), constant({4})}) {
    const Value inner = Value::list({item}).value();
    const Value outer = Value::list({inner}).value();
    EXPECT_EQ(floats_in(function("stamp_item").call({pair, outer}).value().at(0)),
              (Floats{5, 6, 3, 4}));
    EXPECT_EQ(floats_in(item), (Floats{1, 2, 3, 4}));
    EXPECT_EQ(inner.items().value().at(0).tensor()->range().buffer, item.range().buffer);
  }
  EXPECT_ERROR(Value::list({Value::host_array(pair)}), Code::invalid_argument,
               "cannot hold an array");
}

TEST_P(IndirectInputs, AreCopiedFromAListOnlyOnceTheWaitIsReached) {
  const Semaphore ready = Semaphore::create();
  const Tensor late = tensor({4}, {0, 0, 0, 0});
  const Value outer = Value::list({Value::list({late}).value()}).value();
  const Call call = *function("stamp_item").call_async({tensor({2}, {5, 6}), outer}, ready.at(1));
  const Floats values{1, 2, 3, 4};
  ASSERT_OK(late.range().buffer.write(std::as_bytes(std::span(values))));
  ASSERT_OK(ready.signal(1));
  EXPECT_EQ(floats_in(call.wait(testing::patience).value().at(0)), (Floats{5, 6, 3, 4}));
}

TEST_P(IndirectInputs, AreNotCopiedFromAListThatIsOnlyRead) {
  const Tensor item = tensor({2}, {1, 2});
  const Value found = function("first_item").call({Value::list({item}).value()}).value().at(0);
  EXPECT_EQ(found.tensor()->range().buffer, item.range().buffer);
}

TEST_P(IndirectInputs, AreFollowedThroughListsAndGlobals) {
  const Tensor pair = tensor({2}, {5, 6});
  const Tensor row = tensor({4}, {1, 2, 3, 4});
  for (const Value& given : {Value::host_array(row), Value(constant({4}))}) {
    EXPECT_ERROR(function("stamp_through_list").call({pair, given}), Code::invalid_argument,
                 "writes to input1");
    EXPECT_ERROR(function("stamp_through_global").call({pair, given}), Code::invalid_argument,
                 "writes to input1");
  }
  EXPECT_EQ(floats_in(row), (Floats{1, 2, 3, 4}));
}

TEST_P(IndirectInputs, AreCheckedWithoutHoldingUpTheCaller) {
  const Semaphore ready = Semaphore::create();
  const Value row = Value::host_array(tensor({4}, {1, 2, 3, 4}));
  const Tensor late = mask({9, 9, 9, 9});
  const Call good = *function("pick").call_async({late, row}, ready.at(1));
  const Call bad = *function("pick").call_async({mask({0, 2, 0, 0}), row}, ready.at(1));
  const Call writing =
      *function("stamp_through_list").call_async({tensor({2}, {5, 6}), row}, ready.at(1));
  if (takes_fences()) {
    EXPECT_OK(writing.pending_results(testing::patience));
  }
  const std::array<uint8_t, 4> bytes{0, 1, 1, 0};
  ASSERT_OK(late.range().buffer.write(std::as_bytes(std::span(bytes))));
  ASSERT_OK(ready.signal(1));
  EXPECT_EQ(floats_in(good.wait(testing::patience).value().at(0)), (Floats{-1, 2, 3, -4}));
  EXPECT_ERROR(bad.wait(testing::patience), Code::invalid_argument, "its element 1 is 2");
  EXPECT_ERROR(writing.wait(testing::patience), Code::invalid_argument, "writes to input1");
}

TEST(ImportedMemory, IsNoTensorUnlessKernelsCanBindIt) {
  alignas(64) std::array<std::byte, 80> bytes{};
  const Buffer buffer = open_device()->import_host_memory(std::span(bytes).subspan(16)).value();
  EXPECT_ERROR(Tensor::wrap(buffer, Element::f32, {4}), Code::invalid_argument,
               "address of the imported memory is not a multiple of 64");
}

TEST(OddWidths, TakeAsManyBytesAsTheCompilerGivesThem) {
  const Buffer buffer = open_device()->allocate(256).value();
  for (const auto& [bits, bytes] : {std::pair(3U, 8U), {4, 4}, {6, 8}, {24, 32}, {48, 64}}) {
    const auto element = static_cast<Element>(0x10000000 | bits);
    EXPECT_EQ(Tensor::wrap(buffer, element, {8})->range().length, bytes) << "i" << bits;
  }
}

}  // namespace
}  // namespace halyard
