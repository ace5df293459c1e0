// `halyard inspect`: says what a program or a parameter file holds.
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "command.hpp"
#include "common_flags.hpp"
#include "console.hpp"
#include "formats/tensor/conversion.hpp"
#include "halyard/inspect.hpp"
#include "model_flags.hpp"
#include "module_files.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

struct InspectOptions {
  std::filesystem::path file;
  bool json = false;
  ModelFlags model;
};

std::string dump(const nlohmann::ordered_json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// Prints a report as text or as JSON. It prints as it goes and builds no tree of all the items,
// since there may be millions.
class Report {
 public:
  Report(bool json, std::string_view title, const nlohmann::ordered_json& facts)
      : json_(json), text_(json ? dump(facts) : printable(title)) {
    if (json) {
      text_.pop_back();  // the sections go inside its braces
    }
  }

  // Adds a section. `describe` gives an item's line or lines of text, and `to_json` its object.
  Status add(std::string_view name, const auto& items, const auto& describe, const auto& to_json) {
    constexpr size_t batch = 64 << 10;
    text_ += json_ ? fmt::format(",\n\"{}\":[", name)
                   : fmt::format("\n{}:{}", name, items.empty() ? " none" : "");
    for (const auto& item : items) {
      text_ += json_ && &item != &items.front() ? ",\n  " : "\n  ";
      text_ += json_ ? dump(to_json(item)) : as_lines(describe(item));
      if (text_.size() > batch) {
        HALYARD_TRY(print(std::exchange(text_, {})));
      }
    }
    text_ += json_ ? "]" : "";
    return {};
  }

  Status finish() const { return print(text_ + (json_ ? "}\n" : "\n")); }

 private:
  static std::string as_lines(const std::string& line) { return printable(line); }
  // The lines after the first are indented under it.
  static std::string as_lines(std::vector<std::string> lines) {
    std::ranges::transform(lines, lines.begin(), printable);
    return fmt::to_string(fmt::join(lines, "\n    "));
  }

  bool json_;
  std::string text_;
};

std::string_view kind_word(ValueKind kind) {
  constexpr std::array<std::string_view, 10> words{
      "null", "i32", "i64", "f32", "f64", "tensor", "buffer", "list", "object", "reference"};
  return words.at(static_cast<size_t>(kind));
}

bool is_number(ValueKind kind) { return kind >= ValueKind::i32 && kind <= ValueKind::f64; }

std::string describe_value(const ValueInfo& value) {
  return fmt::format("{}: {}", value.name, value.type.empty() ? kind_word(value.kind) : value.type);
}

std::string describe_input(const ValueInfo& input) {
  constexpr std::array<std::string_view, 3> writes{"not written", "may be written", "written"};
  std::string text = describe_value(input);
  if (!is_number(input.kind)) {
    text += fmt::format(", {}", writes.at(static_cast<size_t>(input.written)));
  }
  if (input.storage_for) {
    text += fmt::format(", holds result {}", *input.storage_for);
  }
  return text;
}

std::vector<std::string> describe_function(const Signature& function) {
  std::vector<std::string> lines{function.text + (function.takes_fences ? ", with fences" : "")};
  for (const ValueInfo& input : function.inputs) {
    lines.push_back("input   " + describe_input(input));
  }
  for (const ValueInfo& result : function.results) {
    lines.push_back("result  " + describe_value(result));
  }
  return lines;
}

// What the file does not say is null, as is a dynamic extent.
nlohmann::ordered_json value_to_json(const ValueInfo& value) {
  using Object = nlohmann::ordered_json;
  Object shape;
  if (value.shape) {
    shape = Object::array();
    for (const int64_t extent : *value.shape) {
      shape.push_back(extent == dynamic_extent ? Object() : Object(extent));
    }
  }
  return {{"name", value.name},
          {"kind", kind_word(value.kind)},
          {"type", value.type.empty() ? Object() : Object(value.type)},
          {"element", value.element ? Object(formats::element_name(*value.element)) : Object()},
          {"shape", shape}};
}

nlohmann::ordered_json function_to_json(const Signature& function) {
  using Object = nlohmann::ordered_json;
  constexpr std::array<std::string_view, 3> writes{"no", "maybe", "yes"};
  Object inputs = Object::array();
  for (const ValueInfo& input : function.inputs) {
    Object& added = inputs.emplace_back(value_to_json(input));
    added["written"] = writes.at(static_cast<size_t>(input.written));
    added["storage_for"] = input.storage_for ? Object(*input.storage_for) : Object();
  }
  Object results = Object::array();
  for (const ValueInfo& result : function.results) {
    results.push_back(value_to_json(result));
  }
  return {{"name", function.name},
          {"signature", function.text},
          {"fences", function.takes_fences},
          {"inputs", inputs},
          {"results", results}};
}

Status inspect_program(const Module& file, const InspectOptions& options) {
  using Object = nlohmann::ordered_json;
  HALYARD_ASSIGN(const ModuleInfo module, describe_module(file));
  HALYARD_ASSIGN(const auto executables, list_executables(file));
  HALYARD_ASSIGN(const std::vector<Signature> functions, file.signatures());

  Report report(options.json, fmt::format("program {}, version {}", module.name, module.version),
                {{"version", 1},
                 {"kind", "program"},
                 {"name", module.name},
                 {"module_version", module.version}});
  HALYARD_TRY(report.add("functions", functions, describe_function, function_to_json));
  HALYARD_TRY(report.add(
      "dependencies", module.dependencies,
      [](const ModuleDependency& each) {
        return fmt::format("{}, version {} or later{}", each.name, each.minimum_version,
                           each.optional ? ", optional" : "");
      },
      [](const ModuleDependency& each) {
        return Object{{"name", each.name},
                      {"minimum_version", each.minimum_version},
                      {"optional", each.optional}};
      }));
  HALYARD_TRY(report.add(
      "executables", executables,
      [](const ExecutableSummary& each) {
        return fmt::format("{}: {}, in {} bytes", each.format, each.count, each.bytes);
      },
      [](const ExecutableSummary& each) {
        return Object{{"format", each.format}, {"count", each.count}, {"bytes", each.bytes}};
      }));
  return report.finish();
}

std::string describe_entry(const Parameter& entry) {
  std::string text = fmt::format("{}: ", entry.name());
  if (!entry.type().empty()) {
    text += fmt::format("{} [{}], ", entry.type(), fmt::join(entry.shape(), ", "));
  }
  text += counted(entry.size(), "byte");
  if (!entry.splat().empty()) {
    text += fmt::format(", a splat of {:02x}", fmt::join(entry.splat(), " "));
  }
  return text;
}

nlohmann::ordered_json entry_to_json(const Parameter& entry) {
  using Object = nlohmann::ordered_json;
  const bool typed = !entry.type().empty();
  return {{"name", entry.name()},
          {"bytes", entry.size()},
          {"type", typed ? Object(entry.type()) : Object()},
          {"shape", typed ? Object(entry.shape()) : Object()},
          {"splat", entry.splat().empty()
                        ? Object()
                        : Object(fmt::format("{:02x}", fmt::join(entry.splat(), "")))}};
}

Status inspect_parameters(const InspectOptions& options) {
  HALYARD_ASSIGN(const Parameters file, Parameters::open(options.file));
  const std::vector<Parameter> entries = file.entries();
  uint64_t bytes = 0;
  for (const Parameter& entry : entries) {
    bytes += std::min(entry.size(), UINT64_MAX - bytes);  // a splat can claim any size
  }
  Report report(
      options.json,
      fmt::format("{} file: {} in {}", file.format(), counted(bytes, "byte"),
                  counted(entries.size(), "parameter")),
      {{"version", 1}, {"kind", "parameters"}, {"format", file.format()}, {"bytes", bytes}});
  HALYARD_TRY(report.add("entries", entries, describe_entry, entry_to_json));
  return report.finish();
}

// Only a program can come from a pipe. The name counts too, so that the reader that the user has
// in mind says what is wrong with a damaged file.
bool holds_parameters(const std::filesystem::path& path) {
  constexpr std::array extensions{".irpa", ".gguf", ".safetensors", ".json"};
  std::error_code error;
  if (path == "-" || !std::filesystem::is_regular_file(path, error)) {
    return false;
  }
  return std::ranges::count(extensions, path.extension().native()) > 0 ||
         Parameters::recognises(path);
}

Outcome inspect_file(const InspectOptions& options) {
  if (options.file.empty()) {
    return {Exit::wrong_call, invalid("FILE is required; see `halyard inspect --help`")};
  }
  const bool is_weights = holds_parameters(options.file);
  if (!is_weights && names_model(options.file)) {
    return with_compiled_model(options.file, options.model, [&](const CompiledModel& compiled) {
      if (options.model.compiling.explain) {
        std::fputs(explain(compiled.report()).c_str(), stderr);
      }
      return inspect_program(compiled.module(), options);
    });
  }
  if (const Status unused = check_none_given(options.model.compiling); !unused.ok()) {
    return {Exit::wrong_call, unused};
  }
  if (is_weights) {
    return inspect_parameters(options);
  }
  HALYARD_ASSIGN(const Module file, open_bytecode(options.file, ModuleMode::mmap));
  return inspect_program(file, options);
}

}  // namespace

Command inspect_command() {
  const auto options = std::make_shared<InspectOptions>();
  const ValueTaker take_file = [options](std::string_view value) {
    return options->file.empty() ? store(options->file, as_path)(value)
                                 : invalid("give only one file");
  };
  std::vector<Flag> flags{
      {"file", "FILE", "A model, a .vmfb, .irpa, .safetensors or .gguf file, or an index of shards",
       take_file, Flag::Use::optional_positional},
      {"module", "FILE", "The same, as `halyard run` takes it", take_file},
      {"json", "", "Print JSON", turn_on(options->json)}};
  add_model_flags(flags, options->model);
  return {"inspect", "List what a model, a compiled program or a parameter file holds",
          "A model is compiled first. For any other file, this runs nothing and opens no device.",
          std::move(flags), [options] { return inspect_file(*options); }};
}

}  // namespace halyard::tools
