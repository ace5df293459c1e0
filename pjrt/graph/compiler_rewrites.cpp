#include "graph/compiler_rewrites.hpp"

#include <algorithm>

#include "graph/compiler_math.hpp"
#include "graph/rewrites.hpp"

namespace halyard::pjrt {
namespace {

// The compiler adds terms one after another, which in f32 loses 0.4% of a sum of 250,000 equal
// terms. So a long sum is taken in blocks, which also lets several cores share it.
constexpr int64_t most_terms = 4096;
constexpr int64_t block_terms = 1024;

bool is_sum_of_reals(const Graph& graph, const Operation& operation) {
  if (operation.name != "reduce" || operation.results.size() != 1) {
    return false;
  }
  const std::vector<Operation>& reducer = operation.regions[0].operations;
  const Category category = graph.types[operation.results[0]].scalar->category;
  return reducer.size() == 1 && reducer[0].name == "add" &&
         (category == Category::real || category == Category::complex);
}

ValueId add_sum(Builder& builder, ValueId terms, ValueId initial, const Integers& axes) {
  const ArrayType type = builder.type(terms);
  Graph& graph = builder.graph();
  Block reducer{{graph.add_value({type.scalar}), graph.add_value({type.scalar})}};
  reducer.results = {Builder(graph, reducer).map("add", reducer.arguments)};
  const ValueId sum =
      graph.add_value({type.scalar, pick(type.shape, other_axes(type.shape.size(), axes))});
  builder.append({"reduce", {terms, initial}, {sum}, {{"dimensions", axes}}, {std::move(reducer)}});
  return sum;
}

// Sums blocks along one axis, which stays, with an element for each block.
ValueId sum_blocks(Builder& builder, ValueId terms, int64_t axis) {
  ArrayType type = builder.type(terms);
  const ValueId zero = builder.splat({type.scalar}, 0);
  const int64_t extent = type.shape[axis];
  // A divisor of the extent saves a padded copy.
  int64_t block = std::min(extent, block_terms);
  while (extent % block != 0 && block > block_terms / 16) {
    --block;
  }
  if (extent % block != 0) {
    block = block_terms;
    const Integers none(type.shape.size());
    Integers high = none;
    high[axis] = block - extent % block;
    type.shape[axis] += high[axis];
    terms = builder.add(
        "pad", {terms, zero}, type,
        {{"edge_padding_low", none}, {"edge_padding_high", high}, {"interior_padding", none}});
  }
  type.shape[axis] /= block;
  type.shape.insert(type.shape.begin() + axis + 1, block);
  return add_sum(builder, builder.reshape(terms, type.shape), zero, {axis + 1});
}

std::optional<ValueIds> split_long_sum(Builder& builder, Operation& operation) {
  if (!is_sum_of_reals(builder.graph(), operation)) {
    return {};
  }
  const Integers& axes = operation.integers("dimensions");
  ValueId& terms = operation.operands[0];
  while (product(pick(builder.type(terms).shape, axes)) > most_terms) {
    const Integers shape = builder.type(terms).shape;
    // The last axis is the cheapest to sum, unless it is short.
    const int64_t last = std::ranges::max(axes);
    const int64_t longest = std::ranges::max(axes, {}, [&](int64_t axis) { return shape[axis]; });
    terms = sum_blocks(builder, terms, shape[last] >= 64 ? last : longest);
  }
  return {};
}

// An inner product is a long sum too.
std::optional<ValueIds> expand_inner_product(Builder& builder, Operation& operation) {
  if (operation.name != "dot_general" || builder.type(operation.results[0]).count() != 1 ||
      operation.integers("lhs_contracting_dimensions").size() != 1) {
    return {};
  }
  const ArrayType result = builder.type(operation.results[0]);
  const auto length = static_cast<int64_t>(builder.type(operation.operands[0]).count());
  if (length <= most_terms || result.scalar->category != Category::real) {
    return {};
  }
  const Scalar* const wide = result.scalar->is_narrow() ? scalar_named("f32") : result.scalar;
  for (ValueId& operand : operation.operands) {
    operand = builder.convert(builder.reshape(operand, {length}), wide);
  }
  const ValueId products = builder.map("multiply", operation.operands);
  const ValueId sum = add_sum(builder, products, builder.splat({wide}, 0), {0});
  return ValueIds{builder.reshape(builder.convert(sum, result.scalar), result.shape)};
}

// The compiler crashes on padding complex numbers, and devices multiply only real matrices.
std::optional<ValueIds> split_complex(Builder& builder, Operation& operation) {
  const ArrayType result = builder.type(operation.results[0]);
  if ((operation.name != "pad" && operation.name != "dot_general") ||
      result.scalar->category != Category::complex) {
    return {};
  }
  const Scalar* const real = scalar_named(result.scalar->bits == 64 ? "f32" : "f64");
  const auto of_parts = [&](const char* left, const char* right) {
    ValueIds parts;
    for (const char* part : {left, right}) {
      const ValueId whole = builder.convert(operation.operands[parts.size()], result.scalar);
      parts.push_back(builder.add(part, {whole}, {real, builder.type(whole).shape}));
    }
    return builder.add(operation.name, parts, {real, result.shape}, operation.attributes);
  };
  ValueIds parts{of_parts("real", "real"), of_parts("imag", "imag")};
  if (operation.name == "dot_general") {
    parts = {builder.map("subtract", parts),
             builder.map("add", {of_parts("real", "imag"), of_parts("imag", "real")})};
  }
  return ValueIds{builder.add("complex", parts, result)};
}

// JAX gives the gradient of a weight as the transpose of a product. Swapping the factors saves that
// pass.
void swap_transposed_products(Graph& graph) {
  std::vector<int> uses(graph.types.size());
  for (const Operation& operation : graph.body.operations) {
    for_each_use(operation, [&](ValueId value) { ++uses[value]; });
  }
  for (const ValueId result : graph.body.results) {
    ++uses[result];
  }
  std::map<ValueId, Operation> products;
  rewrite(graph, [&](Builder& builder, Operation& operation) -> std::optional<ValueIds> {
    const ArrayType result = builder.type(operation.results[0]);
    if (operation.name == "dot_general" && result.shape.size() == 2 &&
        uses[operation.results[0]] == 1 && operation.integers("lhs_batching_dimensions").empty() &&
        builder.type(operation.operands[0]).shape.size() ==
            builder.type(operation.operands[1]).shape.size()) {
      products.emplace(operation.results[0], operation);
    }
    if (operation.name != "transpose" || !products.contains(operation.operands[0]) ||
        operation.integers("permutation") != Integers{1, 0}) {
      return {};
    }
    Operation& swapped = products.at(operation.operands[0]);
    std::swap(swapped.attributes["lhs_contracting_dimensions"],
              swapped.attributes["rhs_contracting_dimensions"]);
    return ValueIds{builder.add("dot_general", {swapped.operands[1], swapped.operands[0]}, result,
                                swapped.attributes)};
  });
}

void check_types(const Graph& graph) {
  const auto check = [&](ValueId value) {
    if (const Scalar& scalar = *graph.types[value].scalar; !scalar.element) {
      fail(Code::unsupported, "a compiled program cannot hold the type {}", scalar.name);
    }
  };
  for_each_operation(graph.body, [&](const Operation& operation) {
    std::ranges::for_each(operation.operands, check);
    std::ranges::for_each(operation.results, check);
  });
}

}  // namespace

void adapt_to_compiler(Graph& graph, bool is_for_gpu) {
  check_types(graph);
  swap_transposed_products(graph);
  if (is_for_gpu) {
    rewrite(graph, mend_remainder);
    widen_arithmetic(graph);
  }
  for (const auto replace : {mend_math, split_complex, expand_inner_product, split_long_sum}) {
    rewrite(graph, replace);
  }
  remove_unused(graph);
}

}  // namespace halyard::pjrt
