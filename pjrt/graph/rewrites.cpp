#include "graph/rewrites.hpp"

#include <algorithm>

namespace halyard::pjrt {
namespace {

const Scalar* widened(const Scalar* scalar) {
  if (!scalar->is_narrow()) {
    return scalar;
  }
  return scalar_named(scalar->category == Category::real             ? "f32"
                      : scalar->category == Category::signed_integer ? "i8"
                                                                     : "ui8");
}

bool is_product(const Operation& operation) {
  return operation.name == "dot_general" || operation.name == "convolution";
}

std::optional<ValueIds> widen_operation(Builder& builder, Operation& operation) {
  const std::string& name = operation.name;
  // Those that count bits would see the wrong width.
  const bool computes = is_product(operation) || name == "iota" ||
                        (is_elementwise(builder.graph(), operation) && name != "select" &&
                         name != "bitcast_convert" && name != "popcnt" &&
                         name != "count_leading_zeros" && !name.starts_with("shift_right"));
  if (!computes) {
    return {};
  }
  const ArrayType result = builder.type(operation.results[0]);
  for (ValueId& operand : operation.operands) {
    operand = builder.convert(
        operand, widened(is_product(operation) ? result.scalar : builder.type(operand).scalar));
  }
  const ValueId wide =
      name == "convert" ? builder.convert(operation.operands[0], widened(result.scalar))
                        : builder.add(name, operation.operands,
                                      {widened(result.scalar), result.shape}, operation.attributes);
  return ValueIds{builder.convert(wide, result.scalar)};
}

std::optional<ValueIds> bypass_empty_operands(Builder& builder, Operation& operation) {
  const auto is_empty = [&](ValueId value) { return builder.graph().types[value].count() == 0; };
  const std::string& name = operation.name;
  ValueIds& operands = operation.operands;
  if (name == "while" || name == "case" || std::ranges::none_of(operands, is_empty)) {
    return {};
  }
  if (name == "gather" && !is_empty(operands[0]) && !is_empty(operation.results[0])) {
    return {};  // an index of no axes still selects a window
  }
  if (name == "concatenate" && !is_empty(operation.results[0])) {
    std::erase_if(operands, is_empty);
    return {};
  }
  if (name == "dynamic_update_slice" || name == "scatter") {
    return ValueIds{operands[0]};
  }
  ValueIds results;
  for (const ValueId result : operation.results) {
    const ArrayType type = builder.type(result);
    // These end with a value to start from, or to pad with, for each result.
    if (name == "pad" || name == "reduce" || name == "reduce_window") {
      results.push_back(
          builder.broadcast_scalar(operands[operands.size() / 2 + results.size()], type.shape));
    } else {
      results.push_back(builder.splat(type, 0));
    }
  }
  return results;
}

}  // namespace

void widen_arithmetic(Graph& graph) { rewrite(graph, widen_operation); }

void remove_empty_arrays(Graph& graph) {
  // A constant takes the place of each empty argument.
  Block start;
  Builder builder(graph, start);
  for (ValueId& argument : graph.body.arguments) {
    if (const ArrayType type = builder.type(argument); type.count() == 0) {
      builder.splat(type, 0);
      std::swap(argument, start.operations.back().results[0]);
    }
  }
  graph.body.operations.insert(graph.body.operations.begin(), start.operations.begin(),
                               start.operations.end());
  rewrite(graph, bypass_empty_operands);
  remove_unused(graph);
}

}  // namespace halyard::pjrt
