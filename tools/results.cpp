#include "results.hpp"

#include <algorithm>
#include <cmath>

#include "common_flags.hpp"
#include "console.hpp"
#include "formats/tensor/print.hpp"
#include "formats/tensor/reader.hpp"
#include "interruption.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

// The type of a bare number is not known yet, and f64 takes any.
Result<std::string> parse_expected(std::string_view text) {
  HALYARD_TRY(formats::parse_value(text, formats::f64).status());
  return std::string(text);
}

Result<bool> parse_is_exact(std::string_view text) {
  if (trim(text) != "exact" && trim(text) != "approximate") {
    return invalid("{} is neither approximate nor exact", quote(text));
  }
  return trim(text) == "exact";
}

Flag tolerance_flag(std::string_view name, std::string_view meaning, double& target) {
  return {fmt::format("expected_{}", name), "X", fmt::format("{} (default {})", meaning, target),
          store(target, parse_tolerance)};
}

Status check_count(std::string_view flag, size_t given, size_t results) {
  if (given != results) {
    return invalid("{} gives {} for {}; give one for each result", flag, counted(given, "value"),
                   counted(results, "result"));
  }
  return {};
}

bool is_null(const formats::ValueSpec& value) {
  return std::holds_alternative<formats::NullValue>(value);
}

// A null is a tensor with no buffer.
Result<std::optional<std::string>> find_mismatch(const formats::Tensor& result,
                                                 const formats::Tensor& wanted,
                                                 const formats::Tolerance& tolerance) {
  if (result.buffer && wanted.buffer) {
    return formats::find_difference(result, wanted, tolerance);
  }
  if (!result.buffer && !wanted.buffer) {
    return std::optional<std::string>();
  }
  return std::optional(result.buffer ? fmt::format("it is {}, not null", result.type.name())
                                     : fmt::format("it is null, not {}", wanted.type.name()));
}

Outcome print_verdict(std::span<const formats::Tensor> results,
                      std::span<const std::optional<formats::Tensor>> expected,
                      const formats::Tolerance& tolerance) {
  Exit exit = Exit::success;
  for (size_t i = 0; i < results.size(); ++i) {
    if (const std::optional<formats::Tensor>& wanted = expected[i]) {
      HALYARD_ASSIGN(const auto difference, find_mismatch(results[i], *wanted, tolerance));
      if (difference) {
        HALYARD_TRY(print(fmt::format("[FAILED] result[{}]: {}\n", i, *difference)));
        exit = Exit::failure;
      }
    }
  }
  if (exit == Exit::success) {
    return print("[SUCCESS] all function outputs matched their expected values.\n");
  }
  return exit;
}

}  // namespace

void add_result_flags(std::vector<Flag>& flags, ResultOptions& options) {
  formats::Tolerance& tolerance = options.tolerance;
  const auto parse_count = [](std::string_view text) { return parse_integer(text, 0, UINT64_MAX); };
  flags.insert(
      flags.end(),
      {
          {"output", "TARGET", "For each result: @FILE writes, +FILE appends, - prints, '' drops",
           append(options.outputs, formats::parse_output), Flag::Use::repeated},
          {"output_max_element_count", "N",
           fmt::format("Elements to print of each result (default {})",
                       options.max_printed_elements),
           store(options.max_printed_elements, parse_count)},
          {"expected_output", "VALUE", "For each result: what it must be, or (ignored)",
           append(options.expected, parse_expected), Flag::Use::repeated},
          tolerance_flag("f16_threshold", "Absolute tolerance for f16", tolerance.absolute_f16),
          tolerance_flag("bf16_threshold", "Absolute tolerance for bf16", tolerance.absolute_bf16),
          tolerance_flag("f32_threshold", "Absolute tolerance for f32", tolerance.absolute_f32),
          tolerance_flag("f64_threshold", "Absolute tolerance for f64", tolerance.absolute_f64),
          tolerance_flag("rtol", "Relative tolerance, added to those", tolerance.relative),
          {"equality_mode", "MODE", "approximate (the default), or exact to compare bytes",
           store(tolerance.exact, parse_is_exact)},
      });
}

formats::Tensor null_tensor() { return {*formats::TensorType::create(formats::i8, {0}), {}}; }

Status print_view(const formats::Tensor& tensor, const ResultOptions& options) {
  HALYARD_TRY(print("hal.buffer_view\n"));
  HALYARD_TRY(formats::print_tensor(tensor, options.max_printed_elements, print));
  return print("\n");
}

Outcome deliver_results(const ResultOptions& options, const Device& device, size_t count,
                        const ComputeResults& compute, const ResultStyle& style) {
  const bool checked = !options.expected.empty();
  std::vector<formats::OutputSpec> outputs = options.outputs;
  if (outputs.empty()) {
    outputs.resize(
        count,
        {checked ? formats::OutputSpec::Action::drop : formats::OutputSpec::Action::print, {}});
  }
  const auto values = formats::parse_values(options.expected, style.scalars);
  if (!values.ok()) {
    return {Exit::wrong_call, values.status().with_context("--expected_output")};
  }
  if (!style.print && std::ranges::any_of(*values, is_null)) {
    return {Exit::wrong_call,
            invalid("--expected_output: a result is never null; use (ignored) to skip one")};
  }
  HALYARD_ASSIGN(auto expected,
                 formats::read_values(device, *values, {Memory::mappable, /*allow_opaque=*/true}));
  for (const Status& counted :
       {check_count("--output", outputs.size(), count),
        checked ? check_count("--expected_output", expected.size(), count) : Status()}) {
    if (!counted.ok()) {
      return {Exit::wrong_call, counted};
    }
  }
  for (size_t i = 0; i < values->size(); ++i) {
    if (is_null((*values)[i])) {
      const auto position = formats::position_of(options.expected, i, count);
      if (!position) {
        return {Exit::wrong_call, invalid("(null) cannot stand between two *FILE values")};
      }
      expected[*position] = null_tensor();
    }
  }
  std::vector<bool> needs_bytes(count);
  for (size_t i = 0; i < count; ++i) {
    needs_bytes[i] = !outputs[i].path.empty() || (checked && expected[i].has_value());
  }
  HALYARD_ASSIGN(formats::ResultWriter writer, formats::ResultWriter::open(outputs));
  HALYARD_ASSIGN(const std::vector<formats::Tensor> results, compute(needs_bytes));
  HALYARD_TRY(writer.write(results, [&](size_t index) {
    if (style.print) {
      return style.print(index);
    }
    HALYARD_TRY(print(fmt::format("result[{}]: ", index)));
    return print_view(results[index], options);
  }));
  {
    // Ctrl-C must not leave half of a result at the end of a file.
    const DeferredInterruption interruption;
    HALYARD_TRY(writer.commit(results));
  }
  return checked ? print_verdict(results, expected, options.tolerance) : Exit::success;
}

}  // namespace halyard::tools
