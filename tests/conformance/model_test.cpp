// Small models, taken through the compile step, beside the same sums on the host.
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>
#include <random>

#include "conformance/harness/compiling.hpp"
#include "conformance/harness/fixture.hpp"
#include "halyard/target.hpp"

namespace halyard::conformance {
namespace {

using Floats = std::vector<float>;

constexpr size_t width = 64;

Floats random_floats(size_t count, uint32_t seed) {
  std::mt19937 random(seed);
  Floats values(count);
  std::ranges::generate(values, [&] { return static_cast<float>(random() % 2001) / 4000 - 0.25F; });
  return values;
}

std::string mlir_constant(const Floats& values) {
  const std::span bytes(reinterpret_cast<const uint8_t*>(values.data()), values.size() * 4);
  return fmt::format("arith.constant dense<\"0x{:02X}\">", fmt::join(bytes, ""));
}

// The right operand is width by width, and may be transposed.
Floats product_of(const Floats& left, const Floats& right, bool transposed = false) {
  Floats product(left.size());
  for (size_t at = 0; at < product.size(); ++at) {
    for (size_t k = 0, j = at % width; k < width; ++k) {
      product[at] += left[at - j + k] * right[transposed ? j * width + k : k * width + j];
    }
  }
  return product;
}

class Models : public DeviceCase {
 protected:
  // With its check on, the step would look for some other way to compile a model that comes out
  // wrong, and so hide the device's fault.
  Function load(const std::string& name, const std::string& mlir) const {
    const Result<CompiledModel> model =
        compile_model(source_of(name, mlir), device, {.check = false});
    if (model.status().code() == Code::unavailable) {
      skip_required("needs the compiler: " + std::string(model.status().cause()));
    }
    return *load_program(model->module(), {.devices = {device}})->function();
  }

  // It is called twice, since a program may keep what it has made.
  Check gives(const Function& function, List<uint64_t> shape, const Floats& input,
              const Floats& expected) const {
    const uint64_t submitted = device.queue_statistics().at(0).submitted;
    for (int call = 0; call < 2; ++call) {
      const Tensor tensor = *Tensor::upload<float>(device, shape, input);
      const Floats seen = *function.call({tensor})->at(0).tensor()->read<float>();
      for (size_t i = 0; i < expected.size(); ++i) {
        if (!(std::abs(seen.at(i) - expected[i]) <= 1e-4F * (1 + std::abs(expected[i])))) {
          return mismatch(fmt::format("element {} is {}", i, expected[i]), fmt::to_string(seen[i]));
        }
      }
    }
    return device.queue_statistics().at(0).submitted > submitted || !takes_multiplies()
               ? Check(true)
               : mismatch("the device runs part of the model", "all of it ran on the CPU");
  }

 private:
  bool takes_multiplies() const {
    return has_target(device) ||
           std::ranges::any_of(offered_operations(device), [](const hy_offer& offer) {
             return offer.kind == HY_OPERATION_MATMUL &&
                    (offer.operands[0].type & offer.operands[1].type & offer.operands[2].type &
                     HY_TYPE_F32) &&
                    (offer.max_extent == 0 || offer.max_extent >= 256);
           });
  }
};

CASE(Models, APerceptronTakesBatchesOfAnySize, "model-result") {
  const Floats first = random_floats(width * width, 1);
  const Floats bias = random_floats(width, 2);
  const Floats second = random_floats(width * width, 3);
  const Function model = load(
      "perceptron", fmt::format(R"(
!rows = tensor<?x64xf32>
func.func @main(%x: !rows) -> !rows {{
  %first = {} : tensor<64x64xf32>
  %bias = {} : tensor<64xf32>
  %second = {} : tensor<64x64xf32>
  %axis = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %count = tensor.dim %x, %axis : !rows
  %empty = tensor.empty(%count) : !rows
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !rows) -> !rows
  %a = linalg.matmul ins(%x, %first : !rows, tensor<64x64xf32>) outs(%zeros : !rows) -> !rows
  %biases = linalg.broadcast ins(%bias : tensor<64xf32>) outs(%empty : !rows) dimensions = [0]
  %b = arith.addf %a, %biases : !rows
  %c = arith.maximumf %b, %zeros : !rows
  %d = linalg.matmul ins(%c, %second : !rows, tensor<64x64xf32>) outs(%zeros : !rows) -> !rows
  return %d : !rows
}})",
                                mlir_constant(first), mlir_constant(bias), mlir_constant(second)));
  for (const uint64_t rows : {37, 1, 64}) {
    const Floats input = random_floats(rows * width, 4);
    Floats hidden = product_of(input, first);
    for (size_t i = 0; i < hidden.size(); ++i) {
      hidden[i] = std::max(hidden[i] + bias[i % width], 0.0F);
    }
    EXPECT_TRUE(gives(model, {rows, width}, input, product_of(hidden, second))) << rows << " rows";
  }
}

CASE(Models, AConvolutionIsPooled, "model-result") {
  constexpr size_t channels = 16;
  const Floats filters = random_floats(9 * channels * width, 1);
  const Function model = load("convolution", fmt::format(R"(
!image = tensor<1x10x10x16xf32>
!features = tensor<1x8x8x64xf32>
!pooled = tensor<1x4x4x64xf32>
func.func @main(%x: !image) -> !pooled {{
  %filters = {} : tensor<3x3x16x64xf32>
  %zeros = arith.constant dense<0.0> : !features
  %lowest = arith.constant dense<0xFF800000> : !pooled
  %window = tensor.empty() : tensor<2x2xf32>
  %a = linalg.conv_2d_nhwc_hwcf ins(%x, %filters : !image, tensor<3x3x16x64xf32>) outs(%zeros : !features) -> !features
  %b = linalg.pooling_nhwc_max {{strides = dense<2> : tensor<2xi64>}}
      ins(%a, %window : !features, tensor<2x2xf32>) outs(%lowest : !pooled) -> !pooled
  return %b : !pooled
}})",
                                                         mlir_constant(filters)));
  const Floats input = random_floats(100 * channels, 2);
  Floats expected(16 * width, -HUGE_VALF);
  for (size_t at = 0; at < 64 * width; ++at) {
    const size_t y = at / width / 8, x = at / width % 8, filter = at % width;
    float sum = 0;
    for (size_t term = 0; term < 9 * channels; ++term) {
      const size_t pixel = (y + term / channels / 3) * 10 + x + term / channels % 3;
      sum += input[pixel * channels + term % channels] * filters[term * width + filter];
    }
    float& largest = expected[(y / 2 * 4 + x / 2) * width + filter];
    largest = std::max(largest, sum);
  }
  EXPECT_TRUE(gives(model, {1, 10, 10, channels}, input, expected));
}

CASE(Models, AnAttentionFeedsOneResultToTheNext, "model-result") {
  const Floats weights = random_floats(width * width, 1);
  const Function model = load("attention", fmt::format(R"(
!square = tensor<64x64xf32>
func.func @main(%x: !square) -> !square {{
  %weights = {} : !square
  %zeros = arith.constant dense<0.0> : !square
  %empty = tensor.empty() : !square
  %queries = linalg.matmul ins(%x, %weights : !square, !square) outs(%zeros : !square) -> !square
  %keys = linalg.transpose ins(%x : !square) outs(%empty : !square) permutation = [1, 0]
  %scores = linalg.matmul ins(%queries, %keys : !square, !square) outs(%zeros : !square) -> !square
  %shares = linalg.softmax dimension(1) ins(%scores : !square) outs(%empty : !square) -> !square
  %mixed = linalg.matmul ins(%shares, %x : !square, !square) outs(%zeros : !square) -> !square
  return %mixed : !square
}})",
                                                       mlir_constant(weights)));
  Floats input = random_floats(width * width, 2);
  std::ranges::transform(input, input.begin(), [](float value) { return 4 * value; });
  Floats shares = product_of(product_of(input, weights), input, true);
  for (size_t start = 0; start < shares.size(); start += width) {
    const std::span row = std::span(shares).subspan(start, width);
    std::ranges::transform(row, row.begin(), [](float score) { return std::exp(score); });
    const float total = std::reduce(row.begin(), row.end());
    std::ranges::transform(row, row.begin(), [&](float share) { return share / total; });
  }
  EXPECT_TRUE(gives(model, {width, width}, input, product_of(shares, input)));
}

}  // namespace
}  // namespace halyard::conformance
