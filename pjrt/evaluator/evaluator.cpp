#include "evaluator/evaluator.hpp"

#include <cmath>

#include "graph/rewrites.hpp"

namespace halyard::pjrt {
namespace {

constexpr double cost_of_step = 60;

double cost_of_element(const Graph& graph, const Operation& operation) {
  const std::string& name = operation.name;
  if (name == "constant" || name == "reshape" || name == "bitcast_convert") {
    return 0;
  }
  const Scalar& scalar = *graph.types[operation.results[0]].scalar;
  const bool is_slow = is_transcendental(operation) || name == "gather" || name == "remainder" ||
                       (name == "divide" && scalar.category != Category::real) ||
                       (scalar.is_narrow() && !only_moves(operation));
  return is_slow ? 8 : 0.1 * static_cast<double>(std::max<size_t>(scalar.size(), 4));
}

double cost_of_block(const Graph& graph, const Block& block, double lanes);

double cost_of_operation(const Graph& graph, const Operation& operation, double lanes) {
  const auto count = [&](ValueId value) { return static_cast<double>(graph.types[value].count()); };
  const std::string& name = operation.name;
  double elements = count(operation.results[0]);
  if (name == "while" || name == "case") {
    constexpr double passes = 2;
    double cost = 0;
    for (const Block& region : operation.regions) {
      cost += cost_of_block(graph, region, lanes) * (name == "while" ? passes : 1);
    }
    return cost;
  }
  if (name == "scatter") {
    const double rows = count(operation.operands[1]);
    return elements / 4 + rows * cost_of_block(graph, operation.regions[0],
                                               count(operation.operands[2]) / std::max(rows, 1.0));
  }
  if (name == "reduce" || name == "reduce_window") {
    const double terms =
        name == "reduce"
            ? count(operation.operands[0])
            : elements * static_cast<double>(product(operation.integers("window_dimensions")));
    const double halvings = std::log2(terms / std::max(elements, 1.0) + 2);
    return terms + halvings * cost_of_block(graph, operation.regions[0], terms / halvings);
  }
  if (name == "dot_general") {
    elements *=
        static_cast<double>(product(pick(graph.types[operation.operands[0]].shape,
                                         operation.integers("lhs_contracting_dimensions"))));
  } else if (name == "convolution") {
    const Integers& filters = graph.types[operation.operands[1]].shape;
    elements *= static_cast<double>(product(std::span(filters).first(3)));
  } else if (name == "dynamic_update_slice") {
    elements = count(operation.operands[1]);
  }
  return elements * lanes * cost_of_element(graph, operation);
}

double cost_of_block(const Graph& graph, const Block& block, double lanes) {
  double cost = cost_of_step;
  for (const Operation& operation : block.operations) {
    cost += cost_of_step + cost_of_operation(graph, operation, lanes);
  }
  return cost;
}

Routine plan(Graph& graph) {
  widen_arithmetic(graph);
  return {graph, graph.body};
}

}  // namespace

Evaluator::Evaluator(Graph graph) : routine_(plan(graph)), value_count_(graph.types.size()) {}

std::vector<Bytes> Evaluator::operator()(const std::vector<Bytes>& arguments) const {
  Frame frame{std::vector<Bytes>(value_count_)};
  // The caller's references keep any step from writing to an argument.
  std::vector<Bytes> values = arguments;
  routine_.run(frame, values);
  return values;
}

double estimate_evaluation(const Graph& graph) {
  double cost = cost_of_block(graph, graph.body, 1);
  // Outside a loop, an update has to copy its array.
  for (const Operation& operation : graph.body.operations) {
    if (operation.name == "dynamic_update_slice") {
      cost += 0.1 * static_cast<double>(graph.types[operation.results[0]].length());
    }
  }
  return cost;
}

}  // namespace halyard::pjrt
