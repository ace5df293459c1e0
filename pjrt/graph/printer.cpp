#include "graph/printer.hpp"

#include <algorithm>
#include <array>

namespace halyard::pjrt {
namespace {

// For each extent above 1, the first argument and axis that have it.
using ExtentSources = std::map<int64_t, std::pair<ValueId, size_t>>;

ExtentSources find_extent_sources(const Graph& graph) {
  ExtentSources sources;
  for (const ValueId argument : graph.body.arguments) {
    const Integers& shape = graph.types[argument].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] > 1) {
        sources.try_emplace(shape[axis], argument, axis);
      }
    }
  }
  return sources;
}

std::string dense_array(const Integers& values) {
  return values.empty() ? "array<i64>" : fmt::format("array<i64: {}>", fmt::join(values, ", "));
}

// The fields of an attribute such as #stablehlo.dot<...>, which are all of the operation's but one.
std::string struct_fields(const Operation& operation, std::string_view other = {}) {
  std::vector<std::string> fields;
  for (const auto& [name, values] : operation.attributes) {
    if (name == "index_vector_dim") {
      fields.push_back(fmt::format("{} = {}", name, values.at(0)));
    } else if (name != other) {
      fields.push_back(fmt::format("{} = [{}]", name, fmt::join(values, ", ")));
    }
  }
  return fmt::format("{}", fmt::join(fields, ", "));
}

std::string plain_attributes(const Operation& operation) {
  std::vector<std::string> fields;
  for (const auto& [name, values] : operation.attributes) {
    std::string text = dense_array(values);
    if (name.ends_with("dimension")) {
      text = fmt::format("{} : i64", values.at(0));
    } else if (name.ends_with("_bits")) {
      text = fmt::format("{} : i32", values.at(0));
    } else if (name == "padding") {
      std::vector<std::string> pairs;
      for (size_t i = 0; i < values.size(); i += 2) {
        pairs.push_back(fmt::format("[{}, {}]", values[i], values[i + 1]));
      }
      text = fmt::format("dense<[{}]> : tensor<{}x2xi64>", fmt::join(pairs, ", "), pairs.size());
    }
    fields.push_back(fmt::format("{} = {}", name, text));
  }
  return fmt::format("{}", fmt::join(fields, ", "));
}

std::string attributes_of(const Operation& operation) {
  if (operation.name == "compare") {
    constexpr std::array directions{"EQ", "NE", "GE", "GT", "LE", "LT"};
    return fmt::format("comparison_direction = #stablehlo<comparison_direction {}>{}",
                       directions.at(operation.integer("comparison_direction")),
                       operation.integer("compare_type") == total_order
                           ? ", compare_type = #stablehlo<comparison_type TOTALORDER>"
                           : "");
  }
  if (operation.name == "dot_general") {
    return fmt::format("dot_dimension_numbers = #stablehlo.dot<{}>", struct_fields(operation));
  }
  if (operation.name == "gather") {
    return fmt::format("dimension_numbers = #stablehlo.gather<{}>, slice_sizes = {}",
                       struct_fields(operation, "slice_sizes"),
                       dense_array(operation.integers("slice_sizes")));
  }
  if (operation.name == "scatter") {
    return fmt::format(
        "scatter_dimension_numbers = #stablehlo.scatter<{}, scatter_dims_to_operand_dims = [0]>",
        struct_fields(operation));
  }
  if (operation.name == "convolution") {
    return fmt::format(
        "dimension_numbers = #stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>, "
        "batch_group_count = 1 : i64, feature_group_count = {} : i64, window_strides = {}, "
        "rhs_dilation = {}",
        operation.integer("feature_group_count"), dense_array(operation.integers("window_strides")),
        dense_array(operation.integers("rhs_dilation")));
  }
  return plain_attributes(operation);
}

class Printer {
 public:
  Printer(const Graph& graph, bool is_dynamic) : graph_(graph), is_dynamic_(is_dynamic) {}

  std::string print() && {
    const Block& body = graph_.body;
    write("func.func @main({}) -> ({}) {{\n", declare(body.arguments), types(body.results));
    print_operations(body, "func");
    write("}}\n");
    return std::move(text_);
  }

 private:
  template <class... Arguments>
  void write(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Arguments>(arguments)...);
  }

  static std::string joined(const ValueIds& values, const auto& describe) {
    std::vector<std::string> words(values.size());
    std::ranges::transform(values, words.begin(), describe);
    return fmt::format("{}", fmt::join(words, ", "));
  }

  // Values are numbered in the order of the text, so that equal programs get equal texts.
  std::string name(ValueId value) {
    return fmt::format("%v{}", numbers_.try_emplace(value, numbers_.size()).first->second);
  }
  std::string type(ValueId value) const { return graph_.types[value].text(is_dynamic_); }
  std::string names(const ValueIds& values) {
    return joined(values, [this](ValueId value) { return name(value); });
  }
  std::string types(const ValueIds& values) const {
    return joined(values, [this](ValueId value) { return type(value); });
  }
  std::string declare(const ValueIds& values) {
    return joined(values, [this](ValueId value) { return name(value) + ": " + type(value); });
  }

  void print_operations(const Block& block, std::string_view dialect_of_return) {
    for (const Operation& operation : block.operations) {
      if (operation.name == "constant") {
        print_constant(operation);
      } else if (operation.name == "broadcast_in_dim" &&
                 type(operation.results[0]).find('?') != std::string::npos) {
        print_dynamic_broadcast(operation);
      } else {
        print_operation(operation);
      }
    }
    write("\"{}.return\"({}) : ({}) -> ()\n", dialect_of_return, names(block.results),
          types(block.results));
  }

  void print_operation(const Operation& operation) {
    write("{} = ", names(operation.results));
    write("\"{}.{}\"({})", operation.name == "erf" ? "chlo" : "stablehlo", operation.name,
          names(operation.operands));
    for (const Block& region : operation.regions) {
      write("{}{{\n^block({}):\n", &region == &operation.regions.front() ? " (" : ", ",
            declare(region.arguments));
      print_operations(region, "stablehlo");
      write("}}{}", &region == &operation.regions.back() ? ")" : "");
    }
    write(" {{{}}} : ({}) -> ({})\n", attributes_of(operation), types(operation.operands),
          types(operation.results));
  }

  void print_constant(const Operation& operation) {
    const ValueId result = operation.results[0];
    const ArrayType& stored = graph_.types[result];
    const std::span bytes(reinterpret_cast<const uint8_t*>(operation.constant.get()),
                          stored.length());
    if (stored.scalar->category != Category::boolean) {
      write("{} = stablehlo.constant dense<\"0x{:02X}\"> : {}\n", name(result),
            fmt::join(bytes, ""), stored.text());
      return;
    }
    // MLIR's releases differ in how they pack booleans in hexadecimal.
    const std::string flat = ArrayType{stored.scalar, {std::ssize(bytes)}}.text();
    write("{}_flat = stablehlo.constant dense<[{}]> : {}\n", name(result), fmt::join(bytes, ", "),
          flat);
    write("{0} = stablehlo.reshape {0}_flat : ({1}) -> {2}\n", name(result), flat, stored.text());
  }

  void print_dynamic_broadcast(const Operation& operation) {
    const ValueId operand = operation.operands[0];
    const std::string result = name(operation.results[0]);
    const Integers& shape = graph_.types[operation.results[0]].shape;
    const ExtentSources sources = find_extent_sources(graph_);
    std::vector<std::string> extents;
    for (const int64_t extent : shape) {
      const std::string& each = extents.emplace_back(fmt::format("{}_{}", result, extents.size()));
      if (extent == 1) {
        write("{} = arith.constant 1 : index\n", each);
      } else {
        const auto [argument, axis] = sources.at(extent);
        write("{0}_axis = arith.constant {1} : index\n{0} = tensor.dim {2}, {0}_axis : {3}\n", each,
              axis, name(argument), type(argument));
      }
    }
    std::array<Integers, 2> kept_and_expanded;
    const Integers& axes = operation.integers("broadcast_dimensions");
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      kept_and_expanded.at(graph_.types[operand].shape[axis] == shape[axes[axis]] ? 0 : 1)
          .push_back(static_cast<int64_t>(axis));
    }
    write("{0}_shape = tensor.from_elements {1} : tensor<{2}xindex>\n", result,
          fmt::join(extents, ", "), shape.size());
    write(
        "{0} = \"stablehlo.dynamic_broadcast_in_dim\"({1}, {0}_shape) {{broadcast_dimensions = "
        "{2}, "
        "known_nonexpanding_dimensions = {3}, known_expanding_dimensions = {4}}} : ({5}, "
        "tensor<{6}xindex>) -> {7}\n",
        result, name(operand), dense_array(axes), dense_array(kept_and_expanded[0]),
        dense_array(kept_and_expanded[1]), type(operand), shape.size(), type(operation.results[0]));
  }

  const Graph& graph_;
  const bool is_dynamic_;
  std::map<ValueId, size_t> numbers_;
  std::string text_;
};

}  // namespace

bool suits_any_shape(const Graph& graph) {
  // A longer program is a function of the user's, which deserves code for its own shapes.
  constexpr int most_arithmetic = 4;
  const ExtentSources sources = find_extent_sources(graph);
  int arithmetic = 0;
  for (const Operation& operation : graph.body.operations) {
    const ArrayType& result = graph.types[operation.results[0]];
    if (is_elementwise(graph, operation) || operation.name == "reduce" ||
        operation.name == "dot_general") {
      arithmetic += result.count() > 1 ? 1 : 0;
    } else if (operation.name != "broadcast_in_dim" && operation.name != "transpose" &&
               (operation.name != "constant" || result.count() != 1)) {
      return false;
    }
    if (!std::ranges::all_of(result.shape, [&](int64_t extent) {
          return extent == 1 || sources.contains(extent);
        })) {
      return false;
    }
  }
  return !sources.empty() && arithmetic <= most_arithmetic;
}

std::string print_stablehlo(const Graph& graph, bool is_dynamic) {
  return Printer(graph, is_dynamic).print();
}

}  // namespace halyard::pjrt
