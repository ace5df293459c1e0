#include "call_flags.hpp"

#include <algorithm>

#include "common_flags.hpp"
#include "formats/tensor/conversion.hpp"
#include "formats/tensor/reader.hpp"
#include "numbers.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

using formats::ElementType;

Result<Value> to_input(const formats::Tensor& read, ValueKind parameter, bool is_storage) {
  const std::optional<ElementType> scalar = scalar_type(parameter);
  if (!scalar) {
    HALYARD_ASSIGN(const Tensor tensor, formats::from_stored(read));
    return is_storage ? Value(tensor.range()) : Value(tensor);
  }
  if (!read.type.shape().empty() || !read.type.element().fits(*scalar)) {
    return invalid("the value is {}, not a single {}", read.type.name(), scalar->name());
  }
  return with_number_type(parameter, [&](auto number) -> Result<Value> {
    HALYARD_TRY(read.buffer.read(std::as_writable_bytes(std::span(&number, 1))));
    return Value(number);
  });
}

// A wrong count is left for the call to report.
Result<std::vector<Value>> to_inputs(const Function& function, std::span<const std::string> texts,
                                     std::span<const std::optional<formats::Tensor>> read) {
  const std::span<const ValueKind> parameters = function.inputs();
  std::vector<Value> inputs(read.size());
  if (read.size() != parameters.size()) {
    return inputs;
  }
  std::vector<bool> is_storage(read.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    if (const auto position = formats::position_of(texts, i, read.size())) {
      is_storage[*position] = unquote(texts[i]).starts_with('&');
    }
  }
  for (size_t i = 0; i < read.size(); ++i) {
    if (const std::optional<formats::Tensor>& tensor = read[i]) {
      const Result<Value> input = to_input(*tensor, parameters[i], is_storage[i]);
      HALYARD_TRY(
          input.status().with_context(fmt::format("calling {}: input{}", function.signature(), i)));
      inputs[i] = *input;
    }
  }
  return inputs;
}

}  // namespace

// The type of a bare number is not known yet, and f64 takes any.
Result<std::string> parse_input(std::string_view text) {
  HALYARD_ASSIGN(const formats::ValueSpec value, formats::parse_value(text, formats::f64));
  if (std::holds_alternative<formats::IgnoredValue>(value)) {
    return invalid("only an expected output can be (ignored)");
  }
  return std::string(text);
}

Result<std::vector<Tensor>> to_examples(const ReadInputs& inputs) {
  std::vector<Tensor> examples;
  for (const std::optional<formats::Tensor>& input : inputs) {
    if (!input) {
      return std::vector<Tensor>();
    }
    HALYARD_ASSIGN(examples.emplace_back(), formats::from_stored(*input));
  }
  return examples;
}

std::vector<Flag> call_flags(CallFlags& options) {
  std::vector<Flag> flags = program_flags(options.program);
  flags.push_back({"function", "NAME", "The function, if the program has more than one",
                   store(options.function, as_text)});
  flags.push_back({"input", "VALUE", "The next input", append(options.inputs, parse_input),
                   Flag::Use::repeated});
  add_result_flags(flags, options.delivery);
  return flags;
}

Outcome with_call(const CallFlags& flags, const std::function<Outcome(const PreparedCall&)>& job) {
  // A model's inputs are read before it is compiled, and only once, since they may come from a
  // pipe.
  std::optional<ReadInputs> read_early;
  const auto read_examples = [&](const Device& device) -> Result<std::vector<Tensor>> {
    const auto values = formats::parse_values(flags.inputs, {});
    if (!values.ok() || !(flags.function.empty() || flags.function == "main")) {
      return std::vector<Tensor>();
    }
    HALYARD_ASSIGN(read_early, formats::read_values(device, *values));
    return to_examples(*read_early);
  };
  const auto call = [&](const ProgramParts& parts) -> Outcome {
    const std::optional<ReadInputs> examples = std::exchange(read_early, {});
    HALYARD_ASSIGN(const Program program, parts.load());
    const Result<Function> function = program.function(flags.function);
    HALYARD_TRY(function.status().with_context("--function"));
    const auto values = formats::parse_values(flags.inputs, scalar_types(function->inputs()));
    if (!values.ok()) {
      return {Exit::wrong_call,
              values.status().with_context(fmt::format("--input for {}", function->signature()))};
    }
    Device lead = program.lead_device();
    if (!lead) {
      // The program needs no device, but its inputs need buffers.
      HALYARD_ASSIGN(lead, open_host_device());
    }
    // The function's signature gives a bare number its type.
    const bool takes_numbers = std::ranges::any_of(
        function->inputs(), [](ValueKind kind) { return scalar_type(kind).has_value(); });
    HALYARD_ASSIGN(const ReadInputs read,
                   examples && !takes_numbers ? *examples : formats::read_values(lead, *values));
    for (size_t i = 0; i < read.size(); ++i) {
      if (read[i]) {
        read[i]->buffer.set_name("input " + std::to_string(i));
      }
    }
    HALYARD_ASSIGN(auto inputs, to_inputs(*function, flags.inputs, read));
    return job({lead, *function, std::move(inputs)});
  };
  return with_program_parts(flags.program, call, read_examples);
}

}  // namespace halyard::tools
