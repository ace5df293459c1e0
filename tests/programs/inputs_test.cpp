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
  alignas(64) static constexpr float square[] = {1, 2, 3, 4};
  const Buffer buffer =
      program.lead_device().import_constant_memory(std::as_bytes(std::span(square))).value();
  const Tensor constant = Tensor::wrap(buffer, Element::f32, {2, 2}).value();
  EXPECT_ERROR(program.function("square_into")->call({tensor({2, 2}, {1, 1, 1, 1}), constant}),
               Code::invalid_argument, "writes to input1, which is constant memory; pass a copy");
  expect_pure("accumulate", {constant, tensor({2, 2}, {1, 2, 3, 4})}, {44, 64, 96, 140});
}

class TorchInputs : public CallInputs {
 protected:
  Tensor mask(List<uint8_t> values) const {
    return Tensor::upload<uint8_t>(program.lead_device(), {4}, values).value();
  }
};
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
  EXPECT_EQ(floats_in(cache), (Floats{2, 30}));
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
