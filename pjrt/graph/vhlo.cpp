#include "graph/vhlo.hpp"

#include <algorithm>
#include <set>

#include "graph/vhlo_entries.hpp"
#include "support/text.hpp"

namespace halyard::pjrt {
namespace {

// The operations other than elementwise ones that a graph may hold. Each has its attributes in the
// order in which they are stored, with "-" for one that is not needed.
const std::map<std::string_view, std::string_view>& stored_attributes() {
  static const std::map<std::string_view, std::string_view> all = {
      {"bitcast_convert_v1", ""},
      {"broadcast_in_dim_v1", "broadcast_dimensions"},
      {"case_v1", ""},
      {"compare_v1", "compare_type comparison_direction"},
      {"concatenate_v1", "dimension"},
      {"convolution_v1",
       "batch_group_count feature_group_count input_batch_dimension - input_spatial_dimensions "
       "kernel_input_feature_dimension - "
       "kernel_spatial_dimensions lhs_dilation output_batch_dimension - output_spatial_dimensions "
       "padding - rhs_dilation window_reversal window_strides"},
      {"dot_general_v2",
       "- - lhs_batching_dimensions - lhs_contracting_dimensions - - - rhs_batching_dimensions - "
       "rhs_contracting_dimensions"},
      {"dynamic_slice_v1", "slice_sizes"},
      {"dynamic_update_slice_v1", ""},
      {"gather_v2",
       "collapsed_slice_dims index_vector_dim - offset_dims operand_batching_dims slice_sizes "
       "start_index_map start_indices_batching_dims"},
      {"iota_v1", "iota_dimension"},
      {"pad_v1", "edge_padding_high edge_padding_low interior_padding"},
      {"reduce_precision_v1", "exponent_bits mantissa_bits"},
      {"reduce_v1", "dimensions"},
      {"reduce_window_v1",
       "base_dilations padding window_dilations window_dimensions window_strides"},
      {"reshape_v1", ""},
      {"reverse_v1", "dimensions"},
      {"scatter_v2", "index_vector_dim - - inserted_window_dims - - - update_window_dims"},
      {"slice_v1", "limit_indices start_indices strides"},
      {"transpose_v1", "permutation"},
      {"while_v1", ""},
  };
  return all;
}

// These give their operands back, on one device.
bool is_identity(std::string_view name) {
  static const std::set<std::string_view> names = {
      "optimization_barrier", "all_reduce", "all_gather", "all_to_all", "reduce_scatter",
      "unrealized_conversion_cast", "sharding_constraint", "sharding_group", "reshard",
      "propagation_barrier",
      // The targets of custom calls.
      "Sharding", "SPMDFullToShardShape", "SPMDShardToFullShape", "annotate_device_placement",
      "LayoutConstraint"};
  return names.contains(name);
}

// python/halyard/_jax/ lowers these two operations to one form each, the only one that is run.
void check_form(const Graph& graph, const Operation& operation) {
  const auto has = [&](std::string_view attribute, const Integers& values) {
    return operation.integers(attribute) == values;
  };
  bool is_known = true;
  if (operation.name == "scatter") {
    is_known = operation.operands.size() == 3 && has("update_window_dims", {1}) &&
               has("inserted_window_dims", {0}) && has("index_vector_dim", {1}) &&
               graph.types[operation.operands[1]].text().ends_with("x1xi32>") &&
               graph.types[operation.operands[0]].shape.size() == 2 &&
               graph.types[operation.operands[2]].shape ==
                   Integers{graph.types[operation.operands[1]].shape[0],
                            graph.types[operation.operands[0]].shape[1]};
  } else if (operation.name == "convolution") {
    is_known = has("input_batch_dimension", {0}) && has("input_spatial_dimensions", {1, 2}) &&
               has("kernel_spatial_dimensions", {0, 1}) &&
               has("output_spatial_dimensions", {1, 2}) && has("batch_group_count", {1}) &&
               has("lhs_dilation", {1, 1}) && has("padding", {0, 0, 0, 0}) &&
               has("kernel_input_feature_dimension", {2}) && has("output_batch_dimension", {0}) &&
               has("window_reversal", {0, 0});
  }
  if (!is_known) {
    fail(Code::unsupported,
         "Halyard does not support this form of stablehlo.{}; lower the program for the platform "
         "\"halyard\"",
         operation.name);
  }
}

class VhloReader {
 public:
  explicit VhloReader(std::span<const std::byte> file) : code_(read_bytecode(file)) {}

  Graph read() && {
    if (Cursor properties = code_.module.properties; !properties.at_end()) {
      const uint64_t name_and_is_present = properties.number();
      graph_.name = (name_and_is_present & 1) != 0 ? entries_.text(name_and_is_present >> 1) : "";
    }
    for (const EncodedOperation& each : code_.module.regions.at(0).operations) {
      if (each.name == "func_v1") {
        functions_[entries_.text(property(each, 3))] = &each;
      }
    }
    const EncodedOperation& main = function("main");
    graph_.body = read_block(main.regions.at(0), {});
    graph_.is_donated.resize(graph_.body.arguments.size());
    const std::vector<size_t> dictionaries = entries_.items(property(main, 0));
    for (size_t i = 0; i < dictionaries.size(); ++i) {
      const std::vector<size_t> items = entries_.items(dictionaries[i]);
      for (size_t key = 0; key < items.size(); key += 2) {
        const std::string_view name = entries_.text(items[key]);
        if (name == "tf.aliasing_output" || name == "jax.buffer_donor") {
          graph_.is_donated.at(i) = true;
        }
      }
    }
    remove_unused(graph_);
    return std::move(graph_);
  }

 private:
  using Scope = std::shared_ptr<ValueIds>;  // by the bytecode's numbers; null starts a new one

  static size_t property(const EncodedOperation& operation, size_t index) {
    Cursor cursor = operation.properties;
    for (; index > 0; --index) {
      cursor.number();
    }
    return cursor.number();
  }

  const EncodedOperation& function(std::string_view name) const {
    const auto found = functions_.find(name);
    if (found == functions_.end()) {
      fail(Code::invalid_argument, "the program has no function {}", name);
    }
    return *found->second;
  }

  ValueIds add_values(const std::vector<size_t>& types) {
    ValueIds values;
    for (const size_t type : types) {
      values.push_back(graph_.add_value(entries_.array_type(type)));
    }
    return values;
  }

  Block read_block(const EncodedRegion& region, const Scope& scope) {
    Block block{add_values(region.argument_types)};
    Builder builder(graph_, block);
    block.results = inline_region(builder, region, scope, block.arguments);
    return block;
  }

  ValueIds inline_region(Builder& builder, const EncodedRegion& region, Scope scope,
                         const ValueIds& arguments) {
    constexpr int deepest = 512;
    if (++depth_ > deepest) {
      fail(Code::unsupported, "the program nests over {} calls and regions", deepest);
    }
    scope = scope ? scope : std::make_shared<ValueIds>();
    scope->resize(region.first_value + region.value_count);
    size_t next = region.first_value;
    const auto define = [&](const ValueIds& values, size_t count) {
      for (size_t i = 0; i < count; ++i) {
        scope->at(next++) = values.at(i);
      }
    };
    define(arguments, region.argument_types.size());
    ValueIds operands;
    for (const EncodedOperation& each : region.operations) {
      operands.clear();
      for (const size_t number : each.operands) {
        operands.push_back(scope->at(number));
      }
      if (&each != &region.operations.back()) {  // which returns its operands
        define(read_operation(builder, each, operands, each.is_isolated ? nullptr : scope),
               each.result_types.size());
      }
    }
    --depth_;
    return operands;
  }

  ValueIds call(Builder& builder, size_t name, const ValueIds& arguments) {
    return inline_region(builder, function(entries_.text(name)).regions.at(0), {}, arguments);
  }

  ValueIds read_operation(Builder& builder, const EncodedOperation& encoded, ValueIds operands,
                          const Scope& scope) {
    std::string_view name = encoded.name;
    if (encoded.dialect == "vhlo") {
      name = name.substr(0, name.rfind("_v"));
    }
    if (name == "call") {
      return call(builder, property(encoded, 0), operands);
    }
    if (name == "manual_computation" || name == "named_computation") {
      return inline_region(builder, encoded.regions.at(0), scope, operands);
    }
    if (name == "composite" || name == "custom_call") {
      const std::string_view target = entries_.text(property(encoded, 2));
      if (target == "chlo.erf" || target == "mhlo.erf") {
        return {builder.map("erf", operands)};
      }
      if (name == "composite") {
        return call(builder, property(encoded, 1), operands);
      }
      if (!is_identity(target)) {
        fail(Code::unsupported, "Halyard does not support the custom call {}", quote(target));
      }
      return operands;
    }
    if (is_identity(name)) {
      return operands;
    }
    if (name == "constant") {
      return {read_constant(builder, property(encoded, 0))};
    }
    if (name == "create_token" || name == "after_all" || name == "partition_id" ||
        name == "replica_id") {
      return {builder.splat(entries_.array_type(encoded.result_types.at(0)), 0)};
    }
    if (name == "clamp") {
      const Integers shape = builder.type(operands.at(1)).shape;
      const ValueId raised =
          builder.map("maximum", {operands[1], builder.broadcast_scalar(operands[0], shape)});
      return {builder.map("minimum", {raised, builder.broadcast_scalar(operands.at(2), shape)})};
    }
    if (name == "select") {
      operands[0] = builder.broadcast_scalar(operands.at(0), builder.type(operands.at(1)).shape);
    }
    return append(builder, encoded, {std::string(name), std::move(operands)}, scope);
  }

  ValueId read_constant(Builder& builder, size_t attribute) {
    DenseElements dense = entries_.elements(attribute);
    if (dense.is_splat) {
      return builder.splat_bytes(dense.type, {dense.bytes.get(), dense.type.scalar->size()});
    }
    const ValueId result = graph_.add_value(std::move(dense.type));
    builder.append({.name = "constant", .results = {result}, .constant = std::move(dense.bytes)});
    return result;
  }

  ValueIds append(Builder& builder, const EncodedOperation& encoded, Operation operation,
                  const Scope& scope) {
    const auto stored = stored_attributes().find(encoded.name);
    if (stored != stored_attributes().end()) {
      Cursor properties = encoded.properties;
      for (const std::string& name : split_nonempty(stored->second, ' ')) {
        if (const size_t attribute = properties.number(); name != "-") {
          operation.attributes[name] = entries_.integers(attribute);
        }
      }
    } else if (encoded.dialect != "vhlo" || !is_elementwise(graph_, operation)) {
      fail(Code::unsupported, "Halyard does not support the operation {}.{}",
           encoded.dialect == "vhlo" ? "stablehlo" : encoded.dialect, operation.name);
    }
    ValueIds results = operation.results = add_values(encoded.result_types);
    const bool may_change_nothing =
        operation.name == "convert" || operation.name == "reshape" ||
        (operation.name == "broadcast_in_dim" &&
         std::ranges::is_sorted(operation.integers("broadcast_dimensions")));
    if (may_change_nothing &&
        builder.type(operation.operands.at(0)) == builder.type(results.at(0))) {
      return operation.operands;
    }
    for (const EncodedRegion& region : encoded.regions) {
      operation.regions.push_back(read_block(region, scope));
    }
    check_form(graph_, operation);
    builder.append(std::move(operation));
    return results;
  }

  const Bytecode code_;
  const VhloEntries entries_{code_};
  std::map<std::string_view, const EncodedOperation*> functions_;
  Graph graph_;
  int depth_ = 0;
};

}  // namespace

Graph read_vhlo(std::span<const std::byte> file) { return VhloReader(file).read(); }

}  // namespace halyard::pjrt
