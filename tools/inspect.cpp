// `halyard inspect`: says what a program or a parameter file holds.
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common_flags.hpp"
#include "console.hpp"
#include "executable_scan.hpp"
#include "formats/tensor/input_file.hpp"
#include "parameters/formats.hpp"
#include "program/state.hpp"
#include "program_flags.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

struct InspectOptions {
  std::filesystem::path file;
  bool json = false;
};

std::string dump(const nlohmann::ordered_json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// One item to a line in either form, and no tree of them all, since there may be millions.
class Report {
 public:
  Report(bool json, std::string_view title, const nlohmann::ordered_json& facts)
      : json_(json), text_(json ? dump(facts) : printable(title)) {
    if (json) {
      text_.pop_back();  // the sections go inside its braces
    }
  }

  // `describe` gives an item's line of text, and `to_json` its object.
  Status add(std::string_view name, const auto& items, const auto& describe, const auto& to_json) {
    constexpr size_t batch = 64 << 10;
    text_ += json_ ? fmt::format(",\n\"{}\":[", name)
                   : fmt::format("\n{}:{}", name, items.empty() ? " none" : "");
    for (const auto& item : items) {
      text_ += json_ && &item != &items.front() ? ",\n  " : "\n  ";
      text_ += json_ ? dump(to_json(item)) : printable(describe(item));
      if (text_.size() > batch) {
        HALYARD_TRY(print(std::exchange(text_, {})));
      }
    }
    text_ += json_ ? "]" : "";
    return {};
  }

  Status finish() const { return print(text_ + (json_ ? "}\n" : "\n")); }

 private:
  bool json_;
  std::string text_;
};

Status inspect_program(const InspectOptions& options) {
  using Object = nlohmann::ordered_json;
  HALYARD_ASSIGN(const Module file, open_bytecode(options.file, ModuleMode::mmap));
  const vm::Module& module = *detail::RuntimeAccess::state(file)->module;
  HALYARD_ASSIGN(const auto formats, scan_executables(module));
  std::vector<vm::Export> functions;
  std::ranges::copy_if(module.exports, std::back_inserter(functions), detail::is_public);

  Report report(options.json, fmt::format("program {}, version {}", module.name, module.version),
                {{"version", 1},
                 {"kind", "program"},
                 {"name", module.name},
                 {"module_version", module.version}});
  HALYARD_TRY(report.add(
      "functions", functions,
      [](const vm::Export& each) {
        return detail::signature_of(each) + (detail::takes_fences(each) ? ", with fences" : "");
      },
      [](const vm::Export& each) {
        return Object{{"name", each.name},
                      {"signature", detail::signature_of(each)},
                      {"fences", detail::takes_fences(each)}};
      }));
  HALYARD_TRY(report.add(
      "dependencies", module.dependencies,
      [](const vm::Dependency& each) {
        return fmt::format("{}, version {} or later{}", each.name, each.minimum_version,
                           each.optional ? ", optional" : "");
      },
      [](const vm::Dependency& each) {
        return Object{{"name", each.name},
                      {"minimum_version", each.minimum_version},
                      {"optional", each.optional}};
      }));
  HALYARD_TRY(report.add(
      "executables", formats,
      [](const ExecutableFormat& each) {
        return fmt::format("{}: {}, in {} bytes", each.name, each.count, each.bytes);
      },
      [](const ExecutableFormat& each) {
        return Object{{"format", each.name}, {"count", each.count}, {"bytes", each.bytes}};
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
  Result<formats::InputFile> file = formats::InputFile::open(path);
  const auto start = file.ok() ? file->peek(parameters::telling_bytes) : file.status();
  return std::ranges::count(extensions, path.extension().native()) > 0 ||
         (start.ok() && parameters::recognise(*start).has_value());
}

}  // namespace

Command inspect_command() {
  const auto options = std::make_shared<InspectOptions>();
  return {"inspect",
          "List what a compiled program or a parameter file holds",
          "It runs nothing, and opens no device.",
          {{"file", "FILE", "A .vmfb, .irpa, .safetensors or .gguf file, or an index of shards",
            store(options->file, as_path), Flag::Use::positional},
           {"json", "", "Print JSON", turn_on(options->json)}},
          [options] {
            return Outcome(holds_parameters(options->file) ? inspect_parameters(*options)
                                                           : inspect_program(*options));
          }};
}

}  // namespace halyard::tools
