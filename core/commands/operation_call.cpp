#include "commands/operation_call.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "backend/offers.hpp"
#include "support/operation_names.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

// Four extents below 2^31 multiply to less than 2^124, so nothing here overflows.
__extension__ using WideCount = unsigned __int128;

bool convolution_sizes_agree(const hy_operation& operation, const hy_operation_call& call) {
  const uint32_t channels = call.input[3];
  const uint32_t filters = call.result[3];
  if ((operation.variants & HY_VARIANT_DEPTHWISE) != 0) {
    return channels == operation.groups && filters == operation.groups;
  }
  return channels % operation.groups == 0 && filters % operation.groups == 0;
}

bool windows_are_in_range(const hy_operation& operation, const hy_operation_call& call) {
  const auto reach = [&](size_t axis) {
    return uint64_t{call.result[axis + 1] - 1} * operation.stride[axis] +
           uint64_t{operation.window[axis] - 1} * operation.dilation[axis];
  };
  return std::max(reach(0), reach(1)) <= largest_operation_extent;
}

bool sizes_agree(const hy_operation& operation, const hy_operation_call& call) {
  const auto same = [&](size_t count) {
    return std::equal(call.input, call.input + count, call.result);
  };
  const auto has = [&](uint32_t variant) { return (operation.variants & variant) != 0; };
  switch (operation.kind) {
    case HY_OPERATION_MATMUL:
      return same(3) && (has(HY_VARIANT_BATCHED) || (call.input[0] == 1 && call.input[1] == 1));
    case HY_OPERATION_CONVOLUTION:
      return same(1) && convolution_sizes_agree(operation, call) &&
             windows_are_in_range(operation, call);
    case HY_OPERATION_ATTENTION:
      return same(3) && call.key_heads != 0 && call.input[1] % call.key_heads == 0 &&
             (has(HY_VARIANT_GROUPED) || call.key_heads == call.input[1]);
    case HY_OPERATION_MAX_POOL:
      return same(1) && call.input[3] == call.result[3] && windows_are_in_range(operation, call);
    default:
      return same(4);
  }
}

bool has_layout(uint32_t layout, const hy_view& view, const hy_extents& extents) {
  const auto has_stride = [&](size_t axis, WideCount stride) {
    return extents.of[axis] == 1 || view.strides[axis] == stride;
  };
  if (layout == HY_LAYOUT_ROWS || layout == HY_LAYOUT_COLUMNS) {
    return has_stride(layout == HY_LAYOUT_ROWS ? 3 : 2, 1);
  }
  if (layout != HY_LAYOUT_DENSE) {
    return true;
  }
  WideCount stride = 1;
  for (size_t axis = 4; axis-- > 0; stride *= extents.of[axis]) {
    if (!has_stride(axis, stride)) {
      return false;
    }
  }
  return view.offset == 0;
}

// Whether each axis steps over all the elements of the axes that have smaller strides.
bool has_distinct_elements(const hy_view& view, const hy_extents& extents) {
  std::array<size_t, 4> axes = {3, 2, 1, 0};
  std::ranges::sort(axes, {}, [&](size_t axis) { return view.strides[axis]; });
  WideCount last = 0;
  for (const size_t axis : axes) {
    if (extents.of[axis] > 1 && view.strides[axis] <= last) {
      return false;
    }
    last += WideCount{extents.of[axis] - 1} * view.strides[axis];
  }
  return true;
}

WideCount elements_in_panels(const hy_operation& operation, const hy_extents& extents) {
  const auto padded = [](WideCount count, uint32_t unit) {
    return (count + unit - 1) / unit * unit;
  };
  const uint32_t groups = operation.kind == HY_OPERATION_CONVOLUTION ? operation.groups : 1;
  const WideCount rows = WideCount{extents.of[0]} * extents.of[1] * extents.of[2];
  // No binding is as long as this bound, which keeps the product in range.
  return std::min<WideCount>(padded(rows, operation.panel_depth), UINT64_MAX) *
         padded(extents.of[3] / groups, operation.panel_width) * groups;
}

WideCount elements_spanned(const hy_view& view, const hy_extents& extents) {
  WideCount count = 1;
  for (size_t axis = 0; axis < 4; ++axis) {
    count += WideCount{extents.of[axis] - 1} * view.strides[axis];
  }
  return count;
}

Result<Footprint> check_operand(const DeviceOperation& entry, const hy_operation_call& call,
                                uint32_t role) {
  const hy_operation& operation = entry.operation;
  const auto [type, layout] = operation.operands[role];
  const hy_view& view = call.views[role];
  const hy_extents extents = hy_extents_of(&operation, &call, role);
  const auto [least, most] = std::ranges::minmax(extents.of);
  if (most > entry.max_extent) {
    return error(Code::out_of_range, "its {} is {}, but the device takes extents of up to {}",
                 role_names[role], fmt::join(extents.of, "x"), entry.max_extent);
  }
  if (least == 0) {
    return Footprint();
  }
  const bool overlaps = role == HY_OPERAND_RESULT && !has_distinct_elements(view, extents);
  if (overlaps || !has_layout(layout, view, extents)) {
    return invalid("its {} of {} has the offset {} and the strides {}, {}", role_names[role],
                   fmt::join(extents.of, "x"), view.offset, fmt::join(view.strides, ","),
                   overlaps ? "so it overlaps itself"
                            : fmt::format("which is not the layout {}",
                                          names_of_bits(layout, layout_names).front()));
  }
  const WideCount count = layout == HY_LAYOUT_PANELS ? elements_in_panels(operation, extents)
                                                     : elements_spanned(view, extents);
  const uint64_t size = hy_size_of_type(type);
  if (count > UINT64_MAX / 16) {
    return error(Code::out_of_range, "its {} reaches outside any buffer", role_names[role]);
  }
  return Footprint{view.offset * size, (view.offset + static_cast<uint64_t>(count)) * size};
}

}  // namespace

Result<Footprints> check_operation_call(const DeviceOperation& entry,
                                        const hy_operation_call& call) {
  const hy_operation& operation = entry.operation;
  Footprints footprints{};
  if (std::ranges::min(call.result) == 0) {
    return footprints;
  }
  if (!sizes_agree(operation, call)) {
    return invalid(
        "this {} cannot make a result of {} from an input of {}{}", name_of_kind(operation.kind),
        fmt::join(call.result, "x"), fmt::join(call.input, "x"),
        operation.kind == HY_OPERATION_ATTENTION ? " with " + counted(call.key_heads, "key head")
                                                 : "");
  }
  for (uint32_t role = 0; role < HY_OPERAND_COUNT; ++role) {
    if (operation.operands[role].type != 0) {
      HALYARD_ASSIGN(footprints[role], check_operand(entry, call, role));
    }
  }
  return footprints;
}

}  // namespace halyard::detail
