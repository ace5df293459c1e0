#include "support/operation_names.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace halyard::detail {

std::string_view name_of_kind(uint32_t kind) {
  constexpr std::string_view names[] = {"",        "matmul",        "convolution", "attention",
                                        "softmax", "normalization", "max_pool"};
  return kind < std::size(names) ? names[kind] : "";
}

std::vector<std::string_view> names_of_bits(uint32_t bits,
                                            std::span<const std::string_view> names) {
  std::vector<std::string_view> set;
  for (size_t bit = 0; bit < names.size(); ++bit) {
    if ((bits >> bit & 1) != 0) {
      set.push_back(names[bit]);
    }
  }
  return set;
}

std::string to_text(const hy_offer& offer) {
  std::vector<std::string> operands;
  for (size_t role = 0; role < role_names.size(); ++role) {
    if (const auto [type, layout] = offer.operands[role]; type != 0) {
      operands.push_back(fmt::format("{} {} {}", role_names[role],
                                     fmt::join(names_of_bits(type, type_names), "|"),
                                     fmt::join(names_of_bits(layout, layout_names), "|")));
      if ((layout & HY_LAYOUT_PANELS) != 0) {
        operands.back() += fmt::format(" of {} x {}", offer.panel_width, offer.panel_depth);
      }
    }
  }
  std::string text = fmt::format("{} ({}", name_of_kind(offer.kind), fmt::join(operands, ", "));
  for (const auto& names : {names_of_bits(offer.activations, activation_names),
                            names_of_bits(offer.variants, variant_names)}) {
    text += fmt::format("{}{}", names.empty() ? "" : "; ", fmt::join(names, ", "));
  }
  if (offer.max_extent != 0) {
    text += fmt::format("; extents up to {}", offer.max_extent);
  }
  return text + ")";
}

hy_offer narrowest_offer(const hy_operation& operation) {
  hy_offer offer = {.size = sizeof(offer),
                    .kind = operation.kind,
                    .activations = operation.activation,
                    .variants = operation.variants,
                    .panel_width = operation.panel_width,
                    .panel_depth = operation.panel_depth};
  std::ranges::copy(operation.operands, offer.operands);
  return offer;
}

}  // namespace halyard::detail
