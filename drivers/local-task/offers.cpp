#include "offers.hpp"

#include "operations/library.hpp"

namespace halyard::local_task {
namespace {

constexpr uint32_t any_float = HY_TYPE_F32 | HY_TYPE_F16 | HY_TYPE_BF16;
constexpr uint32_t by_rows = HY_LAYOUT_DENSE | HY_LAYOUT_ROWS;
constexpr uint32_t any_strides = by_rows | HY_LAYOUT_COLUMNS | HY_LAYOUT_STRIDED;
constexpr hy_operand f32_rows = {HY_TYPE_F32, by_rows};

constexpr hy_offer plain_offer(uint32_t kind, uint32_t variants, hy_operand input = f32_rows) {
  hy_offer offer = {.size = sizeof(hy_offer), .kind = kind, .variants = variants};
  offer.operands[HY_OPERAND_RESULT] = f32_rows;
  offer.operands[HY_OPERAND_INPUT] = input;
  return offer;
}

// With a weight, and every ending.
constexpr hy_offer weighted_offer(uint32_t kind, uint32_t variants, hy_operand weight,
                                  hy_operand input = f32_rows) {
  hy_offer offer = plain_offer(kind, variants, input);
  offer.operands[HY_OPERAND_WEIGHT] = weight;
  offer.operands[HY_OPERAND_BIAS] = f32_rows;
  offer.operands[HY_OPERAND_RESIDUAL] = f32_rows;
  offer.operands[HY_OPERAND_GATE] = f32_rows;
  offer.activations = HY_ACTIVATION_CLAMP | HY_ACTIVATION_GELU | HY_ACTIVATION_GELU_TANH |
                      HY_ACTIVATION_SILU | HY_ACTIVATION_HARD_SWISH;
  if (weight.layout & HY_LAYOUT_PANELS) {
    offer.panel_width = operations::panel_width;
    offer.panel_depth = 1;
  }
  return offer;
}

constexpr hy_offer attention_offer() {
  hy_offer offer = plain_offer(HY_OPERATION_ATTENTION,
                               HY_VARIANT_GROUPED | HY_VARIANT_CAUSAL | HY_VARIANT_ZERO_EMPTY_ROWS,
                               {HY_TYPE_F32, any_strides});
  offer.operands[HY_OPERAND_WEIGHT] = {any_float, any_strides};
  offer.operands[HY_OPERAND_VALUE] = {any_float, any_strides};
  offer.operands[HY_OPERAND_MASK] = {HY_TYPE_F32 | HY_TYPE_BOOL, any_strides};
  return offer;
}

constexpr hy_offer all_offers[] = {
    weighted_offer(HY_OPERATION_MATMUL, HY_VARIANT_BATCHED | HY_VARIANT_SCALED,
                   {any_float, any_strides | HY_LAYOUT_PANELS}, {HY_TYPE_F32, any_strides}),
    weighted_offer(HY_OPERATION_CONVOLUTION, HY_VARIANT_GROUPED,
                   {any_float, HY_LAYOUT_DENSE | HY_LAYOUT_PANELS}),
    weighted_offer(HY_OPERATION_CONVOLUTION, HY_VARIANT_DEPTHWISE, {HY_TYPE_F32, HY_LAYOUT_DENSE}),
    attention_offer(),
    plain_offer(HY_OPERATION_SOFTMAX, HY_VARIANT_ZERO_EMPTY_ROWS),
    weighted_offer(HY_OPERATION_NORMALIZATION, HY_VARIANT_UNCENTERED, f32_rows),
    plain_offer(HY_OPERATION_MAX_POOL, 0),
};

}  // namespace

std::span<const hy_offer> offers() { return all_offers; }

}  // namespace halyard::local_task
