#include "graph/graph.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <set>

namespace halyard::pjrt {
namespace {

void remove_unused_in(Block& block, std::vector<bool>& is_used) {
  const auto mark = [&](ValueId value) { is_used[value] = true; };
  std::ranges::for_each(block.results, mark);
  std::vector<Operation> kept;
  for (auto each = block.operations.rbegin(); each != block.operations.rend(); ++each) {
    if (std::ranges::any_of(each->results, [&](ValueId value) { return is_used[value]; })) {
      std::ranges::for_each(each->operands, mark);
      for (Block& region : each->regions) {
        remove_unused_in(region, is_used);
      }
      kept.push_back(std::move(*each));
    }
  }
  std::ranges::reverse(kept);
  block.operations = std::move(kept);
}

void rewrite_block(Graph& graph, Block& block, const Rewrite& replace, ValueIds& replacements) {
  const auto update = [&](ValueIds& values) {
    for (ValueId& value : values) {
      value = replacements[value];
    }
  };
  Builder builder(graph, block);
  for (Operation& operation : std::exchange(block.operations, {})) {
    update(operation.operands);
    for (Block& region : operation.regions) {
      rewrite_block(graph, region, replace, replacements);
    }
    const ValueIds results = operation.results;
    if (const std::optional<ValueIds> others = replace(builder, operation)) {
      for (size_t i = 0; i < results.size(); ++i) {
        replacements[results[i]] = others->at(i);
      }
    } else {
      builder.append(std::move(operation));
    }
  }
  update(block.results);
}

}  // namespace

const Integers& Operation::integers(std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  if (found == attributes.end()) {
    fail(Code::invalid_argument, "the operation {} lacks its {}", name, attribute);
  }
  return found->second;
}

ValueId Graph::add_value(ArrayType type) {
  constexpr size_t most_values = 4'000'000;
  if (types.size() == most_values) {
    fail(Code::unsupported, "with its calls inlined, the program has over {} values", most_values);
  }
  types.push_back(std::move(type));
  return types.size() - 1;
}

bool is_transcendental(const Operation& operation) {
  static const std::set<std::string_view> names = {
      "atan2", "cbrt",         "cosine",   "erf",   "exponential", "exponential_minus_one",
      "log",   "log_plus_one", "logistic", "power", "sine",        "tan",
      "tanh"};
  return names.contains(operation.name);
}

bool is_elementwise(const Graph& graph, const Operation& operation) {
  static const std::set<std::string_view> names = {"abs",
                                                   "add",
                                                   "and",
                                                   "ceil",
                                                   "compare",
                                                   "complex",
                                                   "convert",
                                                   "count_leading_zeros",
                                                   "divide",
                                                   "floor",
                                                   "imag",
                                                   "is_finite",
                                                   "maximum",
                                                   "minimum",
                                                   "multiply",
                                                   "negate",
                                                   "not",
                                                   "or",
                                                   "popcnt",
                                                   "real",
                                                   "reduce_precision",
                                                   "remainder",
                                                   "round_nearest_afz",
                                                   "round_nearest_even",
                                                   "rsqrt",
                                                   "select",
                                                   "shift_left",
                                                   "shift_right_arithmetic",
                                                   "shift_right_logical",
                                                   "sign",
                                                   "sqrt",
                                                   "subtract",
                                                   "xor"};
  return names.contains(operation.name) || is_transcendental(operation) ||
         (operation.name == "bitcast_convert" &&
          graph.types[operation.operands[0]].shape == graph.types[operation.results[0]].shape);
}

bool only_moves(const Operation& operation) {
  static const std::set<std::string_view> names = {"bitcast_convert",
                                                   "broadcast_in_dim",
                                                   "concatenate",
                                                   "constant",
                                                   "dynamic_slice",
                                                   "dynamic_update_slice",
                                                   "iota",
                                                   "pad",
                                                   "reshape",
                                                   "reverse",
                                                   "slice",
                                                   "transpose"};
  return names.contains(operation.name);
}

void for_each_operation(const Block& block, const std::function<void(const Operation&)>& visit) {
  for (const Operation& operation : block.operations) {
    visit(operation);
    for (const Block& region : operation.regions) {
      for_each_operation(region, visit);
    }
  }
}

void for_each_use(const Operation& operation, const std::function<void(ValueId)>& visit) {
  std::ranges::for_each(operation.operands, std::ref(visit));
  for (const Block& region : operation.regions) {
    for (const Operation& inner : region.operations) {
      for_each_use(inner, visit);
    }
    std::ranges::for_each(region.results, std::ref(visit));
  }
}

void remove_unused(Graph& graph) {
  std::vector<bool> is_used(graph.types.size());
  remove_unused_in(graph.body, is_used);
}

ValueId Builder::add(std::string name, ValueIds operands, ArrayType type, Attributes attributes) {
  const ValueId result = graph_.add_value(std::move(type));
  append({std::move(name), std::move(operands), {result}, std::move(attributes)});
  return result;
}

ValueId Builder::map(std::string name, ValueIds operands) {
  ArrayType result = type(operands.back());
  return add(std::move(name), std::move(operands), std::move(result));
}

ValueId Builder::compare(Direction direction, ValueId left, ValueId right) {
  return add("compare", {left, right}, {scalar_named("i1"), type(left).shape},
             {{"compare_type", {0}}, {"comparison_direction", {static_cast<int64_t>(direction)}}});
}

ValueId Builder::convert(ValueId value, const Scalar* scalar) {
  return type(value).scalar == scalar ? value
                                      : add("convert", {value}, {scalar, type(value).shape});
}

ValueId Builder::reshape(ValueId value, const Integers& shape) {
  return type(value).shape == shape ? value : add("reshape", {value}, {type(value).scalar, shape});
}

ValueId Builder::broadcast_scalar(ValueId value, const Integers& shape) {
  return type(value).shape == shape ? value
                                    : add("broadcast_in_dim", {value}, {type(value).scalar, shape},
                                          {{"broadcast_dimensions", {}}});
}

ValueId Builder::splat_bytes(const ArrayType& type, std::span<const std::byte> element) {
  const size_t size = type.scalar->size();
  const ValueId scalar = add("constant", {}, {type.scalar});
  const Bytes& bytes = block_.operations.back().constant = allocate_bytes(size);
  std::memset(bytes.get(), 0, size);
  std::memcpy(bytes.get(), element.data(), std::min(size, element.size()));
  return broadcast_scalar(scalar, type.shape);
}

void rewrite(Graph& graph, const Rewrite& replace) {
  ValueIds replacements(graph.types.size());
  std::iota(replacements.begin(), replacements.end(), 0);
  rewrite_block(graph, graph.body, replace, replacements);
}

}  // namespace halyard::pjrt
