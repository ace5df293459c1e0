#include "backend/offers.hpp"

#include <algorithm>
#include <bit>

#include "support/error.hpp"
#include "support/operation_names.hpp"
#include "support/sized.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

// What the definition of one kind allows. Bit i of a set of roles stands for role i.
struct KindRules {
  uint32_t required_roles;
  uint32_t optional_roles;
  uint32_t variants;
  bool takes_panels = false;
  bool has_window = false;
};

KindRules rules_of_kind(uint32_t kind) {
  constexpr uint32_t unary = 1U << HY_OPERAND_RESULT | 1U << HY_OPERAND_INPUT;
  constexpr uint32_t weight = 1U << HY_OPERAND_WEIGHT;
  constexpr uint32_t ending =
      1U << HY_OPERAND_BIAS | 1U << HY_OPERAND_RESIDUAL | 1U << HY_OPERAND_GATE;
  switch (kind) {
    case HY_OPERATION_MATMUL:
      return {unary | weight, ending, HY_VARIANT_BATCHED | HY_VARIANT_SCALED | HY_VARIANT_TF32,
              true};
    case HY_OPERATION_CONVOLUTION:
      return {unary | weight, ending, HY_VARIANT_GROUPED | HY_VARIANT_DEPTHWISE | HY_VARIANT_TF32,
              true, true};
    case HY_OPERATION_ATTENTION:
      return {
          unary | weight | 1U << HY_OPERAND_VALUE, ending | 1U << HY_OPERAND_MASK,
          HY_VARIANT_GROUPED | HY_VARIANT_CAUSAL | HY_VARIANT_ZERO_EMPTY_ROWS | HY_VARIANT_TF32};
    case HY_OPERATION_SOFTMAX:
      return {unary, ending, HY_VARIANT_ZERO_EMPTY_ROWS};
    case HY_OPERATION_NORMALIZATION:
      return {unary, ending | weight, HY_VARIANT_UNCENTERED};
    default:
      return {unary, ending, 0, false, true};
  }
}

// These rules hold for offers and operations alike. The text completes "it ...", and is empty if
// there is no flaw.
std::string flaw_in_operands(const hy_offer& offer) {
  const KindRules rules = rules_of_kind(offer.kind);
  for (uint32_t role = 0; role < HY_OPERAND_COUNT; ++role) {
    const auto [type, layout] = offer.operands[role];
    const std::string_view name = role_names[role];
    if ((type == 0) != (layout == 0)) {
      return fmt::format("gives its {} only one of a type and a layout", name);
    }
    if (type == 0 && (rules.required_roles >> role & 1) != 0) {
      return fmt::format("lacks its {}", name);
    }
    if (type != 0 && ((rules.required_roles | rules.optional_roles) >> role & 1) == 0) {
      return fmt::format("has a {}, which this kind does not take", name);
    }
    if ((type & HY_TYPE_BOOL) != 0 && role != HY_OPERAND_MASK) {
      return fmt::format("has a {} of bool, which only a mask may be", name);
    }
    if ((layout & HY_LAYOUT_PANELS) == 0) {
      continue;
    }
    if (role != HY_OPERAND_WEIGHT || !rules.takes_panels) {
      return fmt::format("has its {} in panels, which only matmuls' and convolutions' weights are",
                         name);
    }
    if (offer.panel_width == 0 || offer.panel_depth == 0) {
      return "has panels with no width or no depth";
    }
  }
  return {};
}

std::string flaw_in_offer(const hy_offer& offer, const hy_device_info& limits) {
  const auto operand_count = static_cast<uint32_t>(
      std::ranges::count_if(offer.operands, [](hy_operand each) { return each.type != 0; }));
  if (limits.max_bindings < operand_count || limits.max_constants < operation_constant_count) {
    return fmt::format("needs a max_bindings of {} and a max_constants of {}", operand_count,
                       operation_constant_count);
  }
  return flaw_in_operands(offer);
}

std::string flaw_in_operation(const hy_operation& operation) {
  const KindRules rules = rules_of_kind(operation.kind);
  const auto has_several = [](hy_operand each) {
    return std::popcount(each.type) > 1 || std::popcount(each.layout) > 1;
  };
  if (std::ranges::any_of(operation.operands, has_several) ||
      std::popcount(operation.activation) > 1) {
    return "has several types, layouts or activations in one place";
  }
  if ((operation.variants & ~rules.variants) != 0) {
    return "has a variant that this kind does not take";
  }
  if (operation.kind == HY_OPERATION_MATMUL && operation.scale != 1 &&
      (operation.variants & HY_VARIANT_SCALED) == 0) {
    return "has a scale other than 1, but is not of the variant scaled";
  }
  for (size_t axis = 0; axis < 2 && rules.has_window; ++axis) {
    const auto [least, most] =
        std::minmax({operation.window[axis], operation.stride[axis], operation.dilation[axis]});
    if (least == 0 || std::max(most, operation.padding[axis]) > largest_operation_extent) {
      return "has a window, a stride, a dilation or a padding that is out of range";
    }
  }
  const int groupings = std::popcount(operation.variants & ~uint32_t{HY_VARIANT_TF32});
  if (operation.kind == HY_OPERATION_CONVOLUTION &&
      (operation.groups == 0 || groupings > 1 || (operation.groups > 1 && groupings == 0))) {
    return "has a count of groups that does not suit its variants";
  }
  return flaw_in_operands(narrowest_offer(operation));
}

bool has_unknown_bits(const hy_operation& operation) {
  const auto is_unknown = [](hy_operand each) {
    return each.type >> std::size(type_names) != 0 || each.layout >> std::size(layout_names) != 0;
  };
  return std::ranges::any_of(operation.operands, is_unknown) ||
         operation.activation >> std::size(activation_names) != 0 ||
         operation.variants >> std::size(variant_names) != 0;
}

bool offer_takes(const hy_offer& offer, const hy_operation& operation) {
  const auto includes = [](uint32_t set, uint32_t bits) { return (bits & ~set) == 0; };
  const bool in_panels = operation.operands[HY_OPERAND_WEIGHT].layout == HY_LAYOUT_PANELS;
  return offer.kind == operation.kind && includes(offer.activations, operation.activation) &&
         includes(offer.variants, operation.variants) &&
         std::ranges::equal(offer.operands, operation.operands,
                            [&](hy_operand offered, hy_operand used) {
                              return includes(offered.type, used.type) &&
                                     includes(offered.layout, used.layout);
                            }) &&
         (!in_panels || (offer.panel_width == operation.panel_width &&
                         offer.panel_depth == operation.panel_depth));
}

}  // namespace

Result<std::vector<hy_offer>> read_offers(const hy_operations_extension& table,
                                          const hy_device_info& limits) {
  std::vector<hy_offer> offers = read_sized_array(table.offers, table.offer_count);
  if (offers.size() != table.offer_count) {
    return broken_rule("offers-valid", "its offers are missing, or have no size");
  }
  std::erase_if(offers, [](const hy_offer& offer) { return name_of_kind(offer.kind).empty(); });
  for (hy_offer& offer : offers) {
    offer.size = sizeof(offer);
    if (const std::string flaw = flaw_in_offer(offer, limits); !flaw.empty()) {
      return broken_rule("offers-valid", fmt::format("the offer of {} {}", to_text(offer), flaw));
    }
  }
  return offers;
}

Status check_operation(const hy_operation& operation) {
  if (name_of_kind(operation.kind).empty() || has_unknown_bits(operation)) {
    return {Code::unsupported,
            "it has a kind, a type, a layout or a variant that this release of Halyard lacks"};
  }
  const std::string flaw = flaw_in_operation(operation);
  return flaw.empty() ? Status() : invalid("this {} {}", name_of_kind(operation.kind), flaw);
}

std::optional<uint32_t> offered_extent(std::span<const hy_offer> offers,
                                       const hy_operation& operation) {
  std::optional<uint32_t> largest;
  for (const hy_offer& offer : offers) {
    if (offer_takes(offer, operation)) {
      const uint32_t limit = offer.max_extent == 0 ? UINT32_MAX : offer.max_extent;
      largest = std::max(largest.value_or(0), std::min(limit, largest_operation_extent));
    }
  }
  return largest;
}

}  // namespace halyard::detail
