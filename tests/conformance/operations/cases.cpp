#include "conformance/operations/cases.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "halyard/operations_reference.h"

namespace halyard::conformance {
namespace {

constexpr uint32_t known_types = 2 * HY_TYPE_BOOL - 1;
constexpr uint32_t known_layouts = 2 * HY_LAYOUT_PANELS - 1;
constexpr uint32_t known_activations = 2 * HY_ACTIVATION_HARD_SWISH - 1;

// Calls `visit` with the index of each element in its binding, and with the number of its row.
void for_each_element(const OperationCase& trial, uint32_t role, const auto& visit) {
  const hy_extents extents = hy_extents_of(&trial.operation, &trial.call, role);
  const uint64_t plane = uint64_t{extents.of[1]} * extents.of[2];
  for (uint64_t row = 0; row < extents.of[0] * plane; ++row) {
    for (uint64_t d = 0; d < extents.of[3]; ++d) {
      visit(hy_reference_index(&trial.operation, &trial.call, role, row / plane,
                               row % plane / extents.of[2], row % extents.of[2], d),
            row, d);
    }
  }
}

class CaseGenerator {
 public:
  CaseGenerator(const hy_offer& offer, CaseValues values, uint64_t seed)
      : offer_(offer), values_(values), seed_(seed), random_(seed) {}

  OperationCase generate() {
    operation_ = {.size = sizeof(hy_operation),
                  .kind = offer_.kind,
                  .panel_width = offer_.panel_width,
                  .panel_depth = offer_.panel_depth,
                  .scale = 1};
    choose_operands();
    choose_activation();
    choose_sizes();
    if (values_ == CaseValues::wide) {
      choose_magnitude();
    }
    if (values_ == CaseValues::empty) {
      empty_one_axis();
    } else if (long_length_ != 0) {
      stretch();
    }
    for (uint32_t role = 0; role < HY_OPERAND_COUNT; ++role) {
      if (operation_.operands[role].type != 0) {
        choose_view(role);
        add_binding(role);
      }
    }
    return std::move(case_);
  }

  OperationCase generate_long(uint32_t axis, uint32_t length) {
    long_axis_ = axis;
    long_length_ = std::min(length, longest());
    return generate();
  }

  OperationCase refill(OperationCase trial) {
    case_ = std::move(trial);
    case_.bindings.clear();
    for (uint32_t role = 0; role < HY_OPERAND_COUNT; ++role) {
      if (operation_.operands[role].type != 0) {
        add_binding(role);
      }
    }
    return std::move(case_);
  }

 private:
  uint32_t below(uint64_t count) { return random_() % count; }
  bool one_in(uint32_t count) { return below(count) == 0; }
  double uniform() { return below(1 << 24) / double{1 << 23} - 1; }
  uint32_t longest() const { return offer_.max_extent != 0 ? offer_.max_extent : UINT32_MAX; }
  uint32_t up_to(uint32_t most) { return 1 + below(std::clamp(most, 1U, longest())); }

  // Small extents and those beside a multiple of 16 are where tiles have their edges.
  uint32_t extent(uint32_t most) {
    most = std::min({most, longest(), long_length_ != 0 ? 3 : most});
    if (one_in(3)) {
      return std::min(most, up_to(most / 16) * 16 - 1 + below(3));
    }
    return up_to(one_in(2) ? most : std::min(most, 5U));
  }

  uint32_t one_bit_of(uint32_t bits) {
    for (uint32_t skipped = bits != 0 ? below(std::popcount(bits)) : 0; skipped > 0; --skipped) {
      bits &= bits - 1;
    }
    return bits & -bits;
  }

  bool maybe_add(uint32_t variant) {
    const bool added = (offer_.variants & variant) != 0 && one_in(2);
    operation_.variants |= added ? variant : 0;
    return added;
  }

  void choose_operands() {
    for (uint32_t role = 0; role < HY_OPERAND_COUNT; ++role) {
      const auto [types, layouts] = offer_.operands[role];
      const bool is_optional =
          role >= HY_OPERAND_MASK ||
          (role == HY_OPERAND_WEIGHT && offer_.kind == HY_OPERATION_NORMALIZATION);
      if (!is_optional || one_in(2)) {
        operation_.operands[role] = {one_bit_of(types & known_types),
                                     one_bit_of(layouts & known_layouts)};
      }
    }
  }

  void choose_activation() {
    const bool has_none = values_ != CaseValues::wide && one_in(3);
    operation_.activation = has_none ? 0 : one_bit_of(offer_.activations & known_activations);
    operation_.lowest = one_in(2) ? 0 : -0.5F;
    operation_.highest = one_in(2) ? INFINITY : 0.75F;
  }

  void set_extents(std::array<uint32_t, 4> input, std::array<uint32_t, 4> result) {
    std::ranges::copy(input, call_.input);
    std::ranges::copy(result, call_.result);
  }

  void choose_sizes() {
    if (offer_.kind == HY_OPERATION_MATMUL) {
      choose_matmul();
    } else if (offer_.kind == HY_OPERATION_ATTENTION) {
      choose_attention();
    } else if (offer_.kind == HY_OPERATION_CONVOLUTION || offer_.kind == HY_OPERATION_MAX_POOL) {
      choose_windows();
    } else {
      const bool is_softmax = offer_.kind == HY_OPERATION_SOFTMAX;
      maybe_add(is_softmax ? HY_VARIANT_ZERO_EMPTY_ROWS : HY_VARIANT_UNCENTERED);
      operation_.scale = one_in(2) ? 1e-5F : 0.25F;
      const std::array extents = {up_to(2), up_to(3), extent(9), extent(300)};
      set_extents(extents, extents);
    }
  }

  void choose_matmul() {
    maybe_add(HY_VARIANT_TF32);
    operation_.scale = maybe_add(HY_VARIANT_SCALED) ? -0.375F : 1;
    const uint32_t most = maybe_add(HY_VARIANT_BATCHED) ? 3 : 1;
    const std::array input = {up_to(most), up_to(most), extent(50), extent(150 / most)};
    set_extents(input, {input[0], input[1], input[2], extent(100)});
  }

  void choose_attention() {
    maybe_add(HY_VARIANT_TF32);
    maybe_add(HY_VARIANT_ZERO_EMPTY_ROWS);
    call_.key_heads = up_to(2);
    const uint32_t sharing = maybe_add(HY_VARIANT_GROUPED) ? up_to(std::min(3U, longest() / 2)) : 1;
    const std::array input = {up_to(2), call_.key_heads * sharing, extent(35), extent(40)};
    set_extents(input, {input[0], input[1], input[2], extent(40)});
    call_.keys = extent(140);
    operation_.scale = 2 / std::sqrt(static_cast<float>(input[3]));
    if (maybe_add(HY_VARIANT_CAUSAL)) {
      call_.causal_offset = static_cast<int32_t>(one_in(2) ? call_.keys - input[2] : below(7) - 2);
    }
  }

  void choose_windows() {
    const bool is_usual = one_in(3);
    // As in the first layer of an image model, or of one that cuts an image into patches.
    const uint32_t widest = long_length_ == 0 && one_in(4) ? 16 : 4;
    std::array input = {up_to(2), extent(14), extent(18), extent(35)};
    std::array result = input;
    for (size_t axis = 0; axis < 2; ++axis) {
      operation_.window[axis] = is_usual ? std::min(3U, longest()) : up_to(widest);
      operation_.stride[axis] = is_usual ? 1 : up_to(widest == 4 ? 3 : widest);
      operation_.dilation[axis] = is_usual ? 1 : up_to(2);
      operation_.padding[axis] = below(is_usual ? 2 : widest);
      const uint32_t padded = input[axis + 1] + operation_.padding[axis] + below(3);
      const uint32_t reach = (operation_.window[axis] - 1) * operation_.dilation[axis] + 1;
      result[axis + 1] =
          std::min(longest(), (padded - std::min(padded, reach)) / operation_.stride[axis] + 1);
    }
    operation_.groups = 1;
    if (offer_.kind == HY_OPERATION_CONVOLUTION) {
      maybe_add(HY_VARIANT_TF32);
      if (maybe_add(HY_VARIANT_DEPTHWISE)) {
        operation_.groups = input[3];
      } else {
        const uint32_t groups =
            maybe_add(HY_VARIANT_GROUPED) ? std::min(2 + below(3), longest()) : 1;
        const uint32_t most = std::max(std::min(35U, longest()) / groups, 1U);
        operation_.groups = groups;
        input[3] = groups * extent(most);
        result[3] = groups * extent(most);
      }
    }
    set_extents(input, result);
  }

  bool stretches(uint32_t axis) const {
    return long_axis_ == axis || (long_axis_ == every_axis && axis >= 2);
  }

  void stretch() {
    const uint32_t length = long_length_;
    const bool has_windows = operation_.window[0] != 0;
    const bool is_matmul = offer_.kind == HY_OPERATION_MATMUL;
    const bool is_attention = offer_.kind == HY_OPERATION_ATTENTION;
    const bool is_depthwise = (operation_.variants & HY_VARIANT_DEPTHWISE) != 0;
    const bool has_columns =
        is_matmul || is_attention || (offer_.kind == HY_OPERATION_CONVOLUTION && !is_depthwise);
    const uint32_t groups = has_columns && has_windows ? operation_.groups : 1;
    for (uint32_t axis = 0; axis < 3; ++axis) {
      if (stretches(axis) && (!is_matmul || axis == 2 || (offer_.variants & HY_VARIANT_BATCHED))) {
        operation_.variants |= is_matmul && axis < 2 ? HY_VARIANT_BATCHED : 0;
        const uint32_t step = has_windows && axis > 0 ? operation_.stride[axis - 1] : 1;
        call_.input[axis] = length;
        call_.result[axis] = (length + step - 1) / step;
        call_.key_heads = is_attention && axis == 1 ? length : call_.key_heads;
      }
    }
    if (stretches(3)) {
      call_.input[3] = length / groups * groups;
      call_.result[3] = has_columns ? call_.result[3] : length;
      operation_.groups = is_depthwise ? length : operation_.groups;
      operation_.scale =
          is_attention ? 2 / std::sqrt(static_cast<float>(length)) : operation_.scale;
    }
    if (stretches(columns_axis) && has_columns) {
      call_.result[3] = length / groups * groups;
    }
    if (stretches(keys_axis) && is_attention) {
      call_.keys = length;
      call_.causal_offset = static_cast<int32_t>(length - call_.input[2]);
    }
  }

  // Empties either the result, which the driver then never sees, or the axis that is summed over.
  void empty_one_axis() {
    const bool sums_nothing = one_in(2);
    if (sums_nothing && offer_.kind == HY_OPERATION_MATMUL) {
      call_.input[3] = 0;
    } else if (sums_nothing && offer_.kind == HY_OPERATION_ATTENTION) {
      call_.keys = 0;
    } else if (sums_nothing && operation_.window[0] != 0) {
      call_.input[1 + below(2)] = 0;
    } else {
      call_.input[2] = call_.result[2] = 0;
    }
  }

  void choose_view(uint32_t role) {
    const uint32_t layout = operation_.operands[role].layout;
    const hy_extents extents = hy_extents_of(&operation_, &call_, role);
    const bool is_dense = layout == HY_LAYOUT_DENSE;
    std::array<size_t, 4> innermost_first = {3, 2, 1, 0};
    if (layout == HY_LAYOUT_COLUMNS) {
      std::swap(innermost_first[0], innermost_first[1]);
    }
    for (size_t i = layout == HY_LAYOUT_STRIDED ? 0 : 1; i < 3 && !is_dense; ++i) {
      std::swap(innermost_first[i], innermost_first[i + below(4 - i)]);
    }
    hy_view& view = call_.views[role];
    view.offset = is_dense ? 0 : below(6) + (long_length_ != 0 && one_in(4) ? 70'000 : 0);
    uint32_t stride = layout == HY_LAYOUT_STRIDED ? 1 + below(2) : 1;
    for (const size_t axis : innermost_first) {
      const bool is_free = layout == HY_LAYOUT_STRIDED || (!is_dense && axis != innermost_first[0]);
      if (extents.of[axis] == 1) {
        view.strides[axis] = below(1000);
      } else if (is_free && role != HY_OPERAND_RESULT && one_in(6)) {
        view.strides[axis] = 0;
      } else {
        view.strides[axis] = stride;
        stride = stride * extents.of[axis] + (is_dense ? 0 : below(3));
      }
    }
  }

  uint64_t elements_in_binding(uint32_t role) const {
    uint64_t count = 0;
    for_each_element(case_, role,
                     [&](uint64_t index, auto...) { count = std::max(count, index + 1); });
    if (count > 0 && operation_.operands[role].layout == HY_LAYOUT_PANELS) {
      const uint64_t tile = uint64_t{operation_.panel_width} * operation_.panel_depth;
      const uint64_t offset = call_.views[role].offset;
      count = offset + (count - offset + tile - 1) / tile * tile;
    }
    return count;
  }

  // Every fifth row of a mask hides all of its keys.
  double mask_value(uint64_t row) {
    const bool hides = row % 5 == 4 || one_in(3);
    if (operation_.operands[HY_OPERAND_MASK].type == HY_TYPE_BOOL) {
      return hides ? 0 : 1;
    }
    return hides ? -HUGE_VAL : uniform();
  }

  // The powers lie on both sides of where exp overflows in f16, f32 and f64, and of f16's range.
  void choose_magnitude() {
    static constexpr std::array powers{5, 8, 3, 17, 40, -8, -40, 6};
    const int power = powers.at(seed_ % powers.size());
    const bool has_f16 = std::ranges::any_of(
        operation_.operands, [](const auto& operand) { return operand.type == HY_TYPE_F16; });
    magnitude_ = std::ldexp(1.0, has_f16 ? std::clamp(power, 0, 8) : power);
    const bool ends_with_sum = operation_.operands[HY_OPERAND_BIAS].type != 0 ||
                               operation_.operands[HY_OPERAND_RESIDUAL].type != 0;
    if (offer_.kind != HY_OPERATION_SOFTMAX && offer_.kind != HY_OPERATION_NORMALIZATION) {
      case_.error_scale = magnitude_;
    } else if (ends_with_sum) {
      case_.error_scale = std::max(magnitude_, 1.0);
    }
  }

  double wide_value(uint32_t role, uint64_t row, uint64_t column) {
    if (role == HY_OPERAND_INPUT && offer_.kind == HY_OPERATION_SOFTMAX) {
      return magnitude_ * (uniform() + 2 * (static_cast<double>(row % 3) - 1));
    }
    if (role == HY_OPERAND_INPUT && offer_.kind == HY_OPERATION_NORMALIZATION) {
      // A row with next to no spread would magnify the rounding of its mean.
      if (call_.views[role].strides[3] == 0) {
        return uniform();
      }
      const double spread = (column % 2 == 0 ? 1 : -1) + uniform() / 2;
      return row % 3 == 2 && call_.input[3] >= 16 ? spread + 100 : spread * magnitude_;
    }
    // An attention gets either large scores or values far from 1.
    const bool scales_values = offer_.kind == HY_OPERATION_ATTENTION && magnitude_ != 256;
    const bool is_scaled = role == (scales_values ? HY_OPERAND_VALUE : HY_OPERAND_INPUT) ||
                           role == HY_OPERAND_BIAS || role == HY_OPERAND_RESIDUAL;
    return finite_value(role, row) * (is_scaled ? magnitude_ : 1);
  }

  double finite_value(uint32_t role, uint64_t row) {
    if (role == HY_OPERAND_MASK) {
      return mask_value(row);
    }
    if (role == HY_OPERAND_INPUT && offer_.kind == HY_OPERATION_SOFTMAX) {
      // Far enough from 0 that exp overflows or vanishes unless the maximum is subtracted.
      return 4 * uniform() + 100 * (static_cast<double>(row % 3) - 1);
    }
    if (role == HY_OPERAND_INPUT && offer_.kind == HY_OPERATION_NORMALIZATION) {
      return uniform() + static_cast<double>(row % 3);
    }
    return role == HY_OPERAND_BIAS ? 6 * uniform() : uniform() * scale_of(role);
  }

  // Hardware that narrows the factors to f16, or to fixed point, loses these.
  double scale_of(uint32_t role) const {
    const auto is_wide = [&](uint32_t factor) {
      return (operation_.operands[factor].type & (HY_TYPE_F32 | HY_TYPE_BF16)) != 0;
    };
    if (values_ != CaseValues::scaled || !is_wide(HY_OPERAND_INPUT) ||
        !is_wide(HY_OPERAND_WEIGHT) || offer_.kind == HY_OPERATION_NORMALIZATION ||
        (role != HY_OPERAND_INPUT && role != HY_OPERAND_WEIGHT)) {
      return 1;
    }
    return (role == HY_OPERAND_INPUT) == (call_.input[3] % 2 == 0) ? 0x1p30 : 0x1p-30;
  }

  // The definitions leave open what a smooth activation makes of an infinity, and whether a hidden
  // key or a weight on padding is read. Masks give attention its infinities.
  void add_special_values(uint32_t role, std::span<std::byte> bytes) {
    const bool is_attention = offer_.kind == HY_OPERATION_ATTENTION;
    const bool hides_keys = operation_.operands[HY_OPERAND_MASK].type != 0 ||
                            (operation_.variants & HY_VARIANT_CAUSAL) != 0;
    if (role == HY_OPERAND_MASK || (is_attention && hides_keys && role < HY_OPERAND_MASK) ||
        (role == HY_OPERAND_WEIGHT && offer_.kind == HY_OPERATION_CONVOLUTION)) {
      return;
    }
    const bool only_nans = is_attention || operation_.activation > HY_ACTIVATION_CLAMP;
    const uint32_t type = operation_.operands[role].type;
    const bool has_empty_rows = role == HY_OPERAND_INPUT && offer_.kind == HY_OPERATION_SOFTMAX;
    const uint64_t rarity = 1 + bytes.size() / hy_size_of_type(type) / 2;
    for_each_element(case_, role, [&](uint64_t index, uint64_t row, uint64_t) {
      if (has_empty_rows && row % 4 == 1) {
        hy_reference_store(type, bytes.data(), index, -HUGE_VAL);
      } else if (one_in(rarity)) {
        const double infinity = one_in(2) ? HUGE_VAL : -HUGE_VAL;
        hy_reference_store(type, bytes.data(), index, only_nans || one_in(3) ? NAN : infinity);
      }
    });
  }

  void add_binding(uint32_t role) {
    const auto [type, layout] = operation_.operands[role];
    std::vector<std::byte>& bytes =
        case_.bindings.emplace_back(elements_in_binding(role) * hy_size_of_type(type),
                                    layout == HY_LAYOUT_PANELS ? std::byte{0} : std::byte{0xff});
    if (role == HY_OPERAND_RESULT) {
      return;
    }
    for_each_element(case_, role, [&](uint64_t index, uint64_t row, uint64_t column) {
      hy_reference_store(
          type, bytes.data(), index,
          values_ == CaseValues::wide ? wide_value(role, row, column) : finite_value(role, row));
    });
    if (values_ == CaseValues::special) {
      add_special_values(role, bytes);
    }
  }

  const hy_offer& offer_;
  const CaseValues values_;
  const uint64_t seed_;
  std::mt19937_64 random_;
  double magnitude_ = 1;
  uint32_t long_axis_ = 0;
  uint32_t long_length_ = 0;  // 0 unless an axis is stretched
  OperationCase case_;
  hy_operation& operation_ = case_.operation;
  hy_operation_call& call_ = case_.call;
};

// The terms of each sum are at most about 1, so the error may grow with their count.
double absolute_tolerance(const OperationCase& trial) {
  const hy_operation& operation = trial.operation;
  double terms = 64;
  if (operation.kind == HY_OPERATION_MATMUL || operation.kind == HY_OPERATION_ATTENTION) {
    terms = trial.call.input[3];
  } else if (operation.kind == HY_OPERATION_CONVOLUTION) {
    const hy_extents weight = hy_extents_of(&operation, &trial.call, HY_OPERAND_WEIGHT);
    terms = static_cast<double>(weight.of[0]) * weight.of[1] * weight.of[2];
  } else if (operation.kind != HY_OPERATION_NORMALIZATION) {
    terms = 0;
  }
  return (operation.variants & HY_VARIANT_TF32) != 0 ? 2e-3 * std::sqrt(terms + 8)
                                                     : 4e-6 * (terms + 8);
}

double relative_tolerance(uint32_t type) {
  if (type == HY_TYPE_F32) {
    return 1e-5;
  }
  return type == HY_TYPE_F16 ? 1.0 / 1024 : 1.0 / 128;
}

std::string joined_words(std::span<const uint32_t> words) {
  std::string text;
  for (const uint32_t word : words) {
    text.append(text.empty() ? "" : ",").append(std::to_string(word));
  }
  return text;
}

}  // namespace

OperationCase generate_case(const hy_offer& offer, CaseValues values, uint64_t seed) {
  return CaseGenerator(offer, values, seed).generate();
}

OperationCase generate_long_case(const hy_offer& offer, uint32_t axis, uint32_t length,
                                 uint64_t seed) {
  return CaseGenerator(offer, CaseValues::finite, seed).generate_long(axis, length);
}

OperationCase with_other_values(const hy_offer& offer, OperationCase trial, uint64_t seed) {
  return CaseGenerator(offer, CaseValues::finite, seed).refill(std::move(trial));
}

std::string first_difference(OperationCase trial, std::span<const std::byte> result) {
  std::vector<void*> addresses;
  addresses.reserve(trial.bindings.size());
  for (std::vector<std::byte>& binding : trial.bindings) {
    addresses.push_back(binding.data());
  }
  hy_reference_run(&trial.operation, &trial.call, addresses.data());

  const uint32_t type = trial.operation.operands[HY_OPERAND_RESULT].type;
  const uint64_t size = hy_size_of_type(type);
  const double tolerance = absolute_tolerance(trial) * trial.error_scale;
  std::vector<std::byte>& wanted = trial.bindings.front();
  std::string difference;
  for_each_element(trial, HY_OPERAND_RESULT, [&](uint64_t index, uint64_t row, uint64_t column) {
    const double expected = hy_reference_load(type, wanted.data(), index);
    const double seen = hy_reference_load(type, result.data(), index);
    const bool agrees =
        std::isfinite(expected)
            ? std::abs(seen - expected) <= tolerance + relative_tolerance(type) * std::abs(expected)
            : seen == expected || (std::isnan(seen) && std::isnan(expected));
    if (!agrees && difference.empty()) {
      difference = std::to_string(seen) + " in row " + std::to_string(row) + " at column " +
                   std::to_string(column) + ", where the reference has " + std::to_string(expected);
    }
    std::memcpy(&wanted[index * size], &result[index * size], size);
  });
  if (difference.empty() && !std::ranges::equal(wanted, result)) {
    difference = "a write between the elements of the result";
  }
  return difference;
}

std::string describe_case(const OperationCase& trial) {
  const hy_operation& operation = trial.operation;
  const hy_operation_call& call = trial.call;
  std::string text = "input " + joined_words(call.input) + ", result " + joined_words(call.result);
  if (operation.kind == HY_OPERATION_ATTENTION) {
    text += ", keys " + std::to_string(call.keys) + ", key_heads " +
            std::to_string(call.key_heads) + ", causal_offset " +
            std::to_string(call.causal_offset);
  } else if (operation.window[0] != 0) {
    text += ", groups " + std::to_string(operation.groups) + ", window " +
            joined_words(operation.window) + ", stride " + joined_words(operation.stride) +
            ", dilation " + joined_words(operation.dilation) + ", padding " +
            joined_words(operation.padding);
  }
  for (uint32_t role = 0; role < HY_OPERAND_COUNT; ++role) {
    if (operation.operands[role].type != 0) {
      text += "; view " + std::to_string(role) + " from " +
              std::to_string(call.views[role].offset) + " by " +
              joined_words(call.views[role].strides);
    }
  }
  return text;
}

}  // namespace halyard::conformance
