#include "bench_operations.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "halyard/operations_reference.h"
#include "support/operation_encoding.hpp"
#include "support/operation_names.hpp"

namespace halyard::tools {
namespace {

uint32_t lowest_bit(uint32_t bits) { return bits & -bits; }

void choose_typical_sizes(const hy_offer& offer, hy_operation& operation, hy_operation_call& call) {
  const auto up_to = [&](uint32_t extent) {
    return offer.max_extent != 0 ? std::min(extent, offer.max_extent) : extent;
  };
  std::array<uint32_t, 4> extents = {1, 1, up_to(512), up_to(512)};
  if (offer.kind == HY_OPERATION_ATTENTION) {
    extents = {1, up_to(8), up_to(256), up_to(64)};
    call.keys = extents[2];
    call.key_heads = extents[1];
  } else if (offer.kind == HY_OPERATION_CONVOLUTION || offer.kind == HY_OPERATION_MAX_POOL) {
    extents = {1, up_to(56), up_to(56), up_to(64)};
    operation.groups = 1;
    for (size_t axis = 0; axis < 2; ++axis) {
      operation.window[axis] = up_to(3);
      operation.stride[axis] = operation.dilation[axis] = 1;
      operation.padding[axis] = operation.window[axis] / 2;
    }
  }
  std::ranges::copy(extents, call.input);
  std::ranges::copy(extents, call.result);
}

// Returns the elements that the operand's binding needs.
uint64_t lay_out(const hy_operation& operation, hy_operation_call& call, uint32_t role) {
  const hy_extents extents = hy_extents_of(&operation, &call, role);
  const uint32_t layout = operation.operands[role].layout;
  uint32_t stride = 1;
  for (const size_t axis :
       layout == HY_LAYOUT_COLUMNS ? std::array{2, 3, 1, 0} : std::array{3, 2, 1, 0}) {
    call.views[role].strides[axis] = std::exchange(stride, stride * extents.of[axis]);
  }
  return layout == HY_LAYOUT_PANELS ? (uint64_t{stride} / extents.of[3] + operation.panel_depth) *
                                          (extents.of[3] + operation.panel_width)
                                    : stride;
}

}  // namespace

Result<TypicalOperation> typical_operation(const Device& device, const hy_offer& offer) {
  hy_operation operation = {.size = sizeof(operation),
                            .kind = offer.kind,
                            .panel_width = offer.panel_width,
                            .panel_depth = offer.panel_depth,
                            .scale = 1};
  hy_operation_call call{};
  choose_typical_sizes(offer, operation, call);
  std::vector<Range> bindings;
  for (uint32_t role = 0; role < HY_OPERAND_MASK && offer.operands[role].type != 0; ++role) {
    const auto [types, layouts] = offer.operands[role];
    const uint32_t type = lowest_bit(types);
    operation.operands[role] = {
        type, lowest_bit(layouts & HY_LAYOUT_PANELS ? layouts & HY_LAYOUT_PANELS : layouts)};
    // Some hardware skips zeros, or takes less power and so runs faster on them.
    const uint64_t count = lay_out(operation, call, role);
    std::vector<std::byte> bytes(count * hy_size_of_type(type));
    for (uint64_t i = 0; i < count; ++i) {
      hy_reference_store(type, bytes.data(), i,
                         static_cast<double>(i * 7919 % 251) / 1000 - 0.1255);
    }
    HALYARD_ASSIGN(bindings.emplace_back(), device.upload(bytes));
  }
  HALYARD_ASSIGN(const Executable table, device.load_executable(detail::table_of(operation),
                                                                {.format = HY_OPERATIONS_FORMAT}));
  HALYARD_ASSIGN(const Kernel kernel, table.kernel());
  HALYARD_ASSIGN(
      CommandBuffer commands,
      CommandRecorder(device).dispatch(kernel, {1}, bindings, detail::constants_of(call)).finish());

  const bool is_product = offer.kind <= HY_OPERATION_ATTENTION;
  double work = 1.0 * call.result[1] * call.result[2] * call.result[3];
  if (offer.kind == HY_OPERATION_ATTENTION) {
    work *= 4.0 * call.keys;
  } else if (is_product) {
    work *= 2.0 * call.input[3] * std::max(operation.window[0] * operation.window[1], 1U);
  }
  const auto type_of = [&](uint32_t role) {
    return detail::names_of_bits(operation.operands[role].type, detail::type_names).front();
  };
  return TypicalOperation{fmt::format("{} of {} {}", detail::name_of_kind(offer.kind),
                                      type_of(HY_OPERAND_INPUT), fmt::join(call.input, "x")),
                          std::move(commands), work, is_product};
}

}  // namespace halyard::tools
