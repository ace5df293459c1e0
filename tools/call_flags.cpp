#include "call_flags.hpp"

#include "common_flags.hpp"
#include "console.hpp"
#include "hal/tensors.hpp"
#include "program/state.hpp"
#include "program/values.hpp"
#include "tensor/print.hpp"
#include "tensor/reader.hpp"
#include "tensor/text.hpp"

namespace halyard::tools {
namespace {

using runtime::ElementType;
using runtime::invalid;

// The type of a bare number is not known yet, and f64 takes any.
Result<std::string> parse_input(std::string_view text) {
  HALYARD_ASSIGN(const runtime::ValueSpec value, runtime::parse_value(text, runtime::f64));
  if (std::holds_alternative<runtime::IgnoredValue>(value)) {
    return invalid("only an expected output can be (ignored)");
  }
  return std::string(text);
}

std::optional<ElementType> scalar_type(ValueKind kind) {
  switch (kind) {
    case ValueKind::i32:
      return runtime::i32;
    case ValueKind::i64:
      return ElementType{runtime::ElementKind::integer, sizeof(int64_t)};
    case ValueKind::f32:
      return runtime::f32;
    case ValueKind::f64:
      return runtime::f64;
    default:
      return std::nullopt;
  }
}

std::vector<std::optional<ElementType>> scalar_types(std::span<const ValueKind> kinds) {
  std::vector<std::optional<ElementType>> types;
  for (const ValueKind kind : kinds) {
    types.push_back(scalar_type(kind));
  }
  return types;
}

// Calls `use` with a zero of the C++ type that a kind of number has.
auto with_number_type(ValueKind kind, const auto& use) {
  switch (kind) {
    case ValueKind::i32:
      return use(int32_t{});
    case ValueKind::i64:
      return use(int64_t{});
    case ValueKind::f32:
      return use(float{});
    default:
      return use(double{});
  }
}

Result<Value> to_input(const runtime::Tensor& read, ValueKind parameter, bool is_storage) {
  const std::optional<ElementType> scalar = scalar_type(parameter);
  if (!scalar) {
    HALYARD_ASSIGN(const Tensor tensor, hal::from_stored(read));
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

// Moves the tensors whose buffers end inside a word to ones that do not.
Status pad(std::span<std::optional<runtime::Tensor>> tensors, const Device& device, Memory memory) {
  for (std::optional<runtime::Tensor>& tensor : tensors) {
    if (tensor && hal::padded(tensor->buffer.size()) != tensor->buffer.size()) {
      HALYARD_ASSIGN(Buffer larger, device.allocate(hal::padded(tensor->buffer.size()), memory));
      const Fence copied = Semaphore::create().at(1);
      HALYARD_TRY(device.queue().copy({}, copied, tensor->buffer, larger));
      HALYARD_TRY(copied.wait());
      tensor->buffer = std::move(larger);
    }
  }
  return {};
}

// A wrong count is left for the call to report.
Result<std::vector<Value>> to_inputs(const Function& function, std::span<const std::string> texts,
                                     std::span<const std::optional<runtime::Tensor>> read) {
  const std::span<const ValueKind> parameters = function.inputs();
  std::vector<Value> inputs(read.size());
  if (read.size() != parameters.size()) {
    return inputs;
  }
  std::vector<bool> is_storage(read.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    if (const auto position = runtime::position_of(texts, i, read.size())) {
      is_storage[*position] = runtime::unquote(texts[i]).starts_with('&');
    }
  }
  for (size_t i = 0; i < read.size(); ++i) {
    if (const std::optional<runtime::Tensor>& tensor = read[i]) {
      const Result<Value> input = to_input(*tensor, parameters[i], is_storage[i]);
      HALYARD_TRY(
          input.status().with_context(fmt::format("calling {}: input{}", function.signature(), i)));
      inputs[i] = *input;
    }
  }
  return inputs;
}

// What is saved or compared for a result. Only a tensor or a number has a type of its own.
Result<runtime::Tensor> bytes_of(const Value& result, const Device& device) {
  if (result.kind() == ValueKind::tensor) {
    return hal::to_stored(*result.tensor());
  }
  if (const std::optional<ElementType> scalar = scalar_type(result.kind())) {
    HALYARD_ASSIGN(const Buffer buffer, with_number_type(result.kind(), [&]<class T>(T number) {
                     number = std::is_integral_v<T> ? static_cast<T>(*result.integer())
                                                    : static_cast<T>(*result.real());
                     return device.upload(std::as_bytes(std::span(&number, 1)), Memory::mappable);
                   }));
    return runtime::Tensor{*runtime::TensorType::create(*scalar, {}), buffer};
  }
  const Range range = result.kind() == ValueKind::buffer ? *result.buffer() : Range({}, 0, 0);
  HALYARD_ASSIGN(auto type, runtime::TensorType::create(runtime::i8, {range.length}));
  return runtime::Tensor{std::move(type), range.buffer, range.offset};
}

Status print_result(const Value& result, const runtime::Tensor& bytes,
                    const ResultOptions& options) {
  if (result.kind() == ValueKind::tensor) {
    return print_view(bytes, options);
  }
  if (scalar_type(result.kind())) {
    HALYARD_TRY(runtime::print_tensor(bytes, 1, print));
    return print("\n");
  }
  return print(result.kind() == ValueKind::null
                   ? "(null)\n"
                   : fmt::format("{}\n(no printer)\n", detail::type_name_of(result)));
}

bool is_saved(const ResultOptions& options, size_t index) {
  return index < options.outputs.size() && !options.outputs[index].path.empty();
}

}  // namespace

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
  return with_program_parts(flags.program, [&](const ProgramParts& parts) -> Outcome {
    HALYARD_ASSIGN(const Program program, parts.load());
    const Result<Function> function = program.function(flags.function);
    HALYARD_TRY(function.status().with_context("--function"));
    const auto values = runtime::parse_values(flags.inputs, scalar_types(function->inputs()));
    if (!values.ok()) {
      return {Exit::wrong_call,
              values.status().with_context(fmt::format("--input for {}", function->signature()))};
    }
    std::vector<Device> devices(program.devices().begin(), program.devices().end());
    if (devices.empty()) {
      HALYARD_ASSIGN(devices.emplace_back(), detail::open_host_memory());
    }
    const Memory memory = devices.size() > 1 ? Memory::mappable : Memory::device;
    HALYARD_ASSIGN(auto read, runtime::read_values(devices.front(), *values, {memory}));
    HALYARD_TRY(pad(read, devices.front(), memory));
    HALYARD_ASSIGN(auto inputs, to_inputs(*function, flags.inputs, read));
    return job({devices.front(), *function, std::move(inputs)});
  });
}

Outcome call_and_deliver(const PreparedCall& call, const ResultOptions& options) {
  std::vector<Value> results;
  const auto compute = [&]() -> Result<std::vector<runtime::Tensor>> {
    HALYARD_ASSIGN(results, call.function.call(call.inputs));
    std::vector<runtime::Tensor> tensors;
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].kind() == ValueKind::object && is_saved(options, i)) {
        return invalid("result {} is a {}, which cannot be saved", i,
                       detail::type_name_of(results[i]));
      }
      HALYARD_ASSIGN(runtime::Tensor tensor, bytes_of(results[i], call.device));
      tensors.push_back(std::move(tensor));
    }
    HALYARD_TRY(print(fmt::format("EXEC @{}\n", printable(call.function.name()))));
    return tensors;
  };
  const auto print_one = [&](size_t index, const runtime::Tensor& bytes) {
    if (options.outputs.empty()) {
      HALYARD_TRY(print(fmt::format("result[{}]: ", index)));
    }
    return print_result(results[index], bytes, options);
  };
  const auto scalars = scalar_types(call.function.results());
  return deliver_results(options, call.device, scalars.size(), compute, {scalars, print_one});
}

}  // namespace halyard::tools
