// The constants of halyard/operations.h as words, for messages and for descriptions of devices.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "halyard/operations.h"

namespace halyard::detail {

inline constexpr std::array<std::string_view, HY_OPERAND_COUNT> role_names = {
    "result", "input", "weight", "value", "mask", "bias", "residual", "gate"};

// In each of these, element i names the constant 1 << i.
inline constexpr std::string_view type_names[] = {"f32", "f16", "bf16", "bool"};
inline constexpr std::string_view layout_names[] = {"dense", "rows", "columns", "strided",
                                                    "panels"};
inline constexpr std::string_view activation_names[] = {"clamp", "gelu", "gelu_tanh", "silu",
                                                        "hard_swish"};
inline constexpr std::string_view variant_names[] = {
    "batched", "grouped", "depthwise", "causal", "zero_empty_rows", "uncentered", "scaled", "tf32"};

// Empty for a kind that this release does not know.
std::string_view name_of_kind(uint32_t kind);
// The names of the bits that are set, without those that have none.
std::vector<std::string_view> names_of_bits(uint32_t bits, std::span<const std::string_view> names);

// Such as "matmul (result f32 rows, input f32 rows, weight f32|bf16 panels of 16 x 1; batched)".
std::string to_text(const hy_offer& offer);

// The offer that takes this operation and nothing wider.
hy_offer narrowest_offer(const hy_operation& operation);

}  // namespace halyard::detail
