#include "compile/trial.hpp"

#include <algorithm>
#include <cstdio>

#include "compile/step_process.hpp"
#include "compile/trial_main.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace halyard::compile {
namespace {

Result<Json> save_elements(Element element, std::span<const uint64_t> shape,
                           std::span<const std::byte> bytes, const fs::path& file) {
  HALYARD_TRY(write_file(file, bytes));
  return Json{{"file", encode_bytes(file.native())},
              {"element", static_cast<uint32_t>(element)},
              {"shape", std::vector(shape.begin(), shape.end())}};
}

template <class Number>
Result<Json> save_number(Number number, const fs::path& file) {
  return save_elements(element_of<Number>(), {}, std::as_bytes(std::span(&number, 1)), file);
}

Result<Json> save_result(const Value& value, const fs::path& file) {
  switch (value.kind()) {
    case ValueKind::i32:
      return save_number(static_cast<int32_t>(*value.integer()), file);
    case ValueKind::i64:
      return save_number(*value.integer(), file);
    case ValueKind::f32:
      return save_number(static_cast<float>(*value.real()), file);
    case ValueKind::f64:
      return save_number(*value.real(), file);
    default:
      HALYARD_ASSIGN(const Tensor tensor, value.tensor());
      return save_tensor(tensor, file);
  }
}

// An integer narrower than its parameter, such as an i1, arrives with its own width.
Result<Value> to_number(ValueKind kind, Element element, std::string_view bytes) {
  const auto read = [&]<class Number>(Number number) -> Result<Value> {
    if (bytes.size() > sizeof(Number) ||
        (std::is_floating_point_v<Number> && element != element_of<Number>())) {
      return invalid("an input does not fit the number that the function takes");
    }
    std::memcpy(&number, bytes.data(), bytes.size());
    return Value(number);
  };
  return kind == ValueKind::i32   ? read(int32_t{})
         : kind == ValueKind::i64 ? read(int64_t{})
         : kind == ValueKind::f32 ? read(float{})
                                  : read(double{});
}

Result<std::vector<Value>> load_inputs(const Json& inputs, const Function& function,
                                       const Device& device) {
  std::vector<Value> values;
  for (const Json& input : inputs) {
    const auto element = static_cast<Element>(input.at("element").get<uint32_t>());
    const std::vector<uint64_t> shape = input.at("shape");
    HALYARD_ASSIGN(const std::string bytes,
                   detail::read_file(decode_bytes(input.at("file")), SIZE_MAX));
    const std::span<const ValueKind> kinds = function.inputs();
    const ValueKind kind = values.size() < kinds.size() ? kinds[values.size()] : ValueKind::null;
    if (kind >= ValueKind::i32 && kind <= ValueKind::f64) {
      HALYARD_ASSIGN(values.emplace_back(), to_number(kind, element, bytes));
    } else {
      HALYARD_ASSIGN(values.emplace_back(),
                     Tensor::upload(device, element, shape, std::as_bytes(std::span(bytes))));
    }
  }
  return values;
}

// The first call, which has been made, is left out, since it also prepares the device's work.
Result<double> median_seconds(const Function& function, std::span<const Value> inputs) {
  constexpr double usual_total = 0.3;
  constexpr double longest_total = 5;
  constexpr size_t fewest_calls = 5;
  constexpr size_t most_calls = 1000;
  std::vector<double> times;
  for (double total = 0; total < (times.size() < fewest_calls ? longest_total : usual_total) &&
                         times.size() < most_calls;) {
    const auto start = std::chrono::steady_clock::now();
    HALYARD_TRY(function.call(inputs).status());
    times.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    total += times.back();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

Result<Json> run_trial(const Json& trial, ProgramOptions options) {
  if (trial.at("on_cpu")) {
    HALYARD_ASSIGN(const Device cpu, open_device("local-task"));
    options.devices = {cpu};
  }
  for (const auto& item : trial.at("parameters").items()) {
    const std::string& scope = item.key();
    std::erase_if(options.parameters, [&](const auto& each) { return each.scope == scope; });
    HALYARD_ASSIGN(Parameters opened, Parameters::open(decode_bytes(item.value())));
    options.parameters.push_back({scope, std::move(opened)});
  }
  options.trace_sink = [](std::string_view, std::span<const Tensor>) { return Status(); };
  // The file is in the work folder, whose name would mean nothing in an error.
  HALYARD_ASSIGN(const detail::Descriptor file, open_to_read(decode_bytes(trial.at("program"))));
  HALYARD_ASSIGN(const Module module,
                 Module::from_descriptor(file.get(), ModuleMode::mmap, "the program"));
  HALYARD_ASSIGN(const Program program, load_program(module, options));
  HALYARD_ASSIGN(const Function function,
                 program.function(trial.at("function").get<std::string>()));
  const Device lead = program.lead_device() ? program.lead_device() : options.devices.at(0);
  HALYARD_ASSIGN(const std::vector<Value> inputs, load_inputs(trial.at("inputs"), function, lead));
  HALYARD_ASSIGN(const std::vector<Value> results, function.call(inputs));
  if (trial.at("timed")) {
    HALYARD_ASSIGN(const double seconds, median_seconds(function, inputs));
    return Json{{"seconds", seconds}};
  }
  const fs::path folder = decode_bytes(trial.at("folder"));
  Json saved = Json::array();
  for (const Value& result : results) {
    HALYARD_ASSIGN(Json each, save_result(result, folder / fmt::format("result{}", saved.size())));
    saved.push_back(std::move(each));
  }
  return Json{{"results", std::move(saved)}};
}

Status serve_trial(const fs::path& trial_file, const fs::path& answer_file) {
  HALYARD_ASSIGN(const std::string text, detail::read_file(trial_file, SIZE_MAX));
  const Json trial = Json::parse(text);
  ProgramOptions options;
  if (!trial.at("on_cpu")) {
    const Json& origin = trial.at("device");
    const Result<Device> device =
        open_device(decode_bytes(origin.at("uri")), {decode_bytes(origin.at("driver"))});
    if (!device.ok()) {
      return write_file(answer_file, to_line({{"unreachable", true}}));
    }
    options.devices = {*device};
  }
  return write_file(answer_file, to_line(answer_trial(trial, options)));
}

}  // namespace

Result<Json> save_tensor(const Tensor& tensor, const fs::path& file) {
  HALYARD_TRY(tensor.wait());
  std::vector<std::byte> bytes(tensor.range().length);
  HALYARD_TRY(tensor.read(tensor.element(), bytes));
  return save_elements(tensor.element(), tensor.shape(), bytes, file);
}

Json answer_trial(const Json& trial, ProgramOptions options) {
  Result<Json> answer =
      detail::guarded("the trial", [&] { return run_trial(trial, std::move(options)); });
  return answer.ok() ? *std::move(answer) : Json{{"failure", to_message(answer.status())}};
}

int trial_main(int argc, char** argv) {
  const Status status = detail::guarded([&] {
    return argc == 3 ? serve_trial(argv[1], argv[2])
                     : invalid("only Halyard's compile step starts this program");
  });
  if (!status.ok()) {
    std::fprintf(stderr, "%s\n", status.message().c_str());
  }
  return status.ok() ? 0 : 1;
}

}  // namespace halyard::compile
