// The calls that the driver makes into cuBLAS. The conformance suite checks many more results.
#include "conformance/operations/cases.hpp"
#include "fixture.hpp"
#include "halyard/target.hpp"

namespace halyard::testing {
namespace {

using Floats = std::vector<float>;

class Multiplies : public DriverTest {
 protected:
  static Kernel load_multiply(const Device& device, uint32_t variants = 0) {
    const hy_operand rows = {HY_TYPE_F32, HY_LAYOUT_ROWS};
    const hy_operation operation = {.size = sizeof(hy_operation),
                                    .kind = HY_OPERATION_MATMUL,
                                    .operands = {rows, rows, rows},
                                    .variants = variants,
                                    .scale = 1};
    return device
        .load_executable(conformance::table_of(operation), {.format = HY_OPERATIONS_FORMAT})
        ->kernel()
        .value();
  }

  // Of 2 x k and k x 2 matrices.
  static std::vector<Constant> sizes(uint32_t k = 2, uint32_t input_stride = 2) {
    const hy_view square = {0, {0, 0, 2, 1}};
    return conformance::constants_of({.result = {1, 1, 2, 2},
                                      .input = {1, 1, 2, k},
                                      .views = {square, {0, {0, 0, input_stride, 1}}, square}});
  }

  static Buffer matrix(const Device& device, const Floats& values) {
    return device.upload(std::as_bytes(std::span(values))).value();
  }

  static Floats floats_of(const Buffer& buffer) {
    Floats values(buffer.size() / sizeof(float));
    buffer.read(std::as_writable_bytes(std::span(values))).check();
    return values;
  }

  // Slots 0 and 1 each get the product of slots 2 and 3, with no barrier between the two.
  static CommandBuffer two_products(const Device& device) {
    const Kernel multiply = load_multiply(device);
    CommandRecorder recorder(device);
    for (const uint32_t slot : {0, 1}) {
      recorder.dispatch(multiply, {1}, {Range::of_slot(slot), Range::of_slot(2), Range::of_slot(3)},
                        sizes());
    }
    return recorder.finish().value();
  }
};

TEST_F(Multiplies, CublasStartsWithTheFirstOperation) {
  const Device device = open();
  EXPECT_EQ(offered_operations(device).size(), 3);
  EXPECT_EQ(cuda_double::calls("cublasCreate"), 0);
  load_multiply(device);
  load_multiply(device, HY_VARIANT_TF32);
  EXPECT_EQ(cuda_double::calls("cublasCreate"), 1);
}

TEST_F(Multiplies, UseTf32OnlyIfAsked) {
  const Device device = open();
  const Buffer input = matrix(device, {1, 2, 3, 4});
  const Buffer result = matrix(device, Floats(4));
  EXPECT_OK(run(device, load_multiply(device), {result, input, input}, sizes()));
  EXPECT_EQ(floats_of(result), (Floats{7, 10, 15, 22}));
  EXPECT_EQ(cuda_double::calls("cublasGemm in TF32"), 0);
  EXPECT_OK(run(device, load_multiply(device, HY_VARIANT_TF32), {result, input, input}, sizes()));
  EXPECT_EQ(cuda_double::calls("cublasGemm in TF32"), 1);
}

TEST_F(Multiplies, RowsThatOverlapAreCutIntoPieces) {
  const Device device = open();
  const Buffer result = matrix(device, Floats(4));
  EXPECT_OK(run(device, load_multiply(device),
                {result, matrix(device, {1, 2, 3, 4, 5, 6}), matrix(device, Floats(8, 1))},
                sizes(4, 2)));
  EXPECT_EQ(floats_of(result), (Floats{10, 10, 18, 18}));
  EXPECT_EQ(cuda_double::calls("cublasGemm"), 2);
}

TEST_F(Multiplies, AreCapturedOnceAndAgainOnlyWhenAnOperandMoves) {
  const Device device = open();
  const CommandBuffer commands = two_products(device);
  const Buffer input = matrix(device, {1, 2, 3, 4});
  std::vector<Range> table = {matrix(device, Floats(4)), matrix(device, Floats(4)), input, input};
  EXPECT_OK(run(device, commands, table));
  EXPECT_OK(run(device, commands, table));
  EXPECT_EQ(cuda_double::calls("cuGraphAddChildGraphNode"), 2);

  const auto again = [&] { EXPECT_OK(run(device, commands, table)); };
  EXPECT_EQ(calls_during(device, again).count("cublasGemm"), 0);
  table[1] = matrix(device, Floats(4));
  EXPECT_EQ(calls_during(device, again)["cublasGemm"], 1);
  EXPECT_EQ(floats_of(table[1].buffer), (Floats{7, 10, 15, 22}));

  // cuBLAS may choose other kernels for other addresses, and CUDA then refuses the update.
  table[0] = matrix(device, Floats(4));
  cuda_double::fail("cuGraphExecChildGraphNodeSetParams", 1, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  EXPECT_EQ(calls_during(device, again)["cuGraphInstantiateWithFlags"], 1);
  EXPECT_EQ(floats_of(table[0].buffer), (Floats{7, 10, 15, 22}));
}

TEST_F(Multiplies, AFailureEndsTheCaptureAndSparesTheNextSubmission) {
  const Device device = open();
  const CommandBuffer commands = two_products(device);
  const Buffer input = matrix(device, {1, 2, 3, 4});
  const std::vector<Range> table = {matrix(device, Floats(4)), matrix(device, Floats(4)), input,
                                    input};
  EXPECT_OK(run(device, commands, table));
  cuda_double::fail("cublasGemm", 1, CUDA_ERROR_INVALID_VALUE);
  EXPECT_NE(run(device, commands, table).message().find("cuBLAS could not multiply"),
            std::string::npos);
  cuda_double::fail("cuStreamEndCapture", 1, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  EXPECT_OK(run(device, commands, table));
}

TEST_F(Multiplies, OneOfManyCallsGoesAsAGraphSoThatSubmittingDoesNotBlock) {
  const Device device = open();
  constexpr uint32_t rows = 2000;
  const hy_view repeated = {0, {0, 0, 0, 1}};
  const hy_view column = {0, {0, 0, 1, 1}};
  const Buffer two = matrix(device, {2});
  const Buffer result = matrix(device, Floats(rows));
  EXPECT_OK(run(device, load_multiply(device), {result, two, two},
                conformance::constants_of({.result = {1, 1, rows, 1},
                                           .input = {1, 1, rows, 1},
                                           .views = {column, repeated, column}})));
  EXPECT_EQ(floats_of(result), Floats(rows, 4));
  EXPECT_EQ(cuda_double::calls("cuGraphLaunch"), 1);
}

TEST_F(Multiplies, AreNotOfferedIfDisabled) {
  EXPECT_TRUE(offered_operations(open("cuda?disable=operations")).empty());
}

}  // namespace
}  // namespace halyard::testing
