// Prints, saves and checks the results of a call, as iree-run-module does.
#include "call_flags.hpp"
#include "console.hpp"
#include "formats/tensor/conversion.hpp"
#include "numbers.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

// Only a tensor or a number has a type of its own.
Result<formats::Tensor> bytes_of(const Value& result, const Device& device) {
  if (const std::optional<formats::ElementType> scalar = scalar_type(result.kind())) {
    HALYARD_ASSIGN(const Buffer buffer, with_number_type(result.kind(), [&]<class T>(T number) {
                     number = std::is_integral_v<T> ? static_cast<T>(*result.integer())
                                                    : static_cast<T>(*result.real());
                     return device.upload(std::as_bytes(std::span(&number, 1)), Memory::mappable);
                   }));
    return formats::Tensor{*formats::TensorType::create(*scalar, {}), buffer};
  }
  switch (result.kind()) {
    case ValueKind::null:
      return null_tensor();
    case ValueKind::tensor:
      return formats::to_stored(*result.tensor());
    case ValueKind::buffer:
      return formats::to_stored_bytes(*result.buffer());
    default:
      return invalid("a {} cannot be saved or compared", result.type_name());
  }
}

// Of a list, only the heading.
Status print_item(const Value& value, const ResultOptions& options) {
  const std::string_view type = value.type_name();
  switch (value.kind()) {
    case ValueKind::null:
      return print("(null)\n");
    case ValueKind::i32:
    case ValueKind::i64:
      return print(fmt::format("{}={}\n", type, *value.integer()));
    case ValueKind::f32:
    case ValueKind::f64:
      return print(fmt::format("{}={:g}\n", type, *value.real()));
    case ValueKind::tensor: {
      HALYARD_ASSIGN(const formats::Tensor tensor, formats::to_stored(*value.tensor()));
      return print_view(tensor, options);
    }
    case ValueKind::list:
      return print(fmt::format("{}\n", type));
    default:
      return print(fmt::format("{}\n(no printer)\n", printable(type)));
  }
}

Status print_result(const Value& result, const ResultOptions& options) {
  std::vector<std::pair<std::vector<Value>, size_t>> lists;  // with the index of the next item
  for (Value next = result;;) {
    HALYARD_TRY(print_item(next, options));
    if (next.kind() == ValueKind::list) {
      lists.emplace_back(*next.items(), 0);
    }
    for (; !lists.empty() && lists.back().second == lists.back().first.size(); lists.pop_back()) {
      HALYARD_TRY(print("\n"));
    }
    if (lists.empty()) {
      return {};
    }
    auto& [items, index] = lists.back();
    HALYARD_TRY(print(fmt::format("child_list[{}]: ", index)));
    next = items[index++];
  }
}

}  // namespace

Outcome call_and_deliver(const PreparedCall& call, const ResultOptions& options) {
  std::vector<Value> results;
  const auto compute =
      [&](const std::vector<bool>& needs_bytes) -> Result<std::vector<formats::Tensor>> {
    HALYARD_ASSIGN(results, call.function.call(call.inputs));
    std::vector<formats::Tensor> tensors;
    for (size_t i = 0; i < results.size(); ++i) {
      const auto tensor = needs_bytes[i] ? bytes_of(results[i], call.device) : null_tensor();
      HALYARD_TRY(tensor.status().with_context(fmt::format("result {}", i)));
      tensors.push_back(*tensor);
    }
    HALYARD_TRY(print(fmt::format("EXEC @{}\n", printable(call.function.name()))));
    return tensors;
  };
  const auto print_one = [&](size_t index) {
    if (options.outputs.empty()) {
      HALYARD_TRY(print(fmt::format("result[{}]: ", index)));
    }
    return print_result(results[index], options);
  };
  const auto scalars = scalar_types(call.function.results());
  return deliver_results(options, call.device, scalars.size(), compute, {scalars, print_one});
}

}  // namespace halyard::tools
