#include "compile_flags.hpp"

#include <cstdio>

#include "common_flags.hpp"
#include "console.hpp"
#include "file_conflicts.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

Result<int64_t> parse_extent(std::string_view text) {
  const std::optional<uint64_t> extent = parse_unsigned(text);
  if (!extent || *extent > INT64_MAX) {
    return invalid("{} is not a size", quote(text));
  }
  return static_cast<int64_t>(*extent);
}

// Such as "1x3x?x?". The shape of a single number is empty.
Result<std::vector<int64_t>> parse_shape(std::string_view text) {
  std::vector<int64_t> shape;
  if (!text.empty()) {
    for (const std::string_view extent : split(text, text.find(',') == text.npos ? 'x' : ',')) {
      HALYARD_ASSIGN(shape.emplace_back(), extent == "?" ? dynamic_extent : parse_extent(extent));
    }
  }
  return shape;
}

// Takes NAME=VALUE, where the name may hold any character.
template <class T>
ValueTaker store_named(std::map<std::string, T>& target, Result<T> (*parse)(std::string_view),
                       std::string_view example) {
  return [&target, parse, example](std::string_view given) -> Status {
    const std::string_view text = unquote(given);
    const size_t equals = text.rfind('=');
    if (equals == 0 || equals == text.npos) {
      return invalid("{} is not a name and a value, such as {}", quote(text), example);
    }
    HALYARD_ASSIGN(T value, parse(trim(text.substr(equals + 1))));
    const std::string_view name = text.substr(0, equals);
    return target.emplace(name, std::move(value)).second
               ? Status()
               : invalid("{} is given twice", quote(name));
  };
}

ValueTaker turn_off(bool& target) {
  return [&target](std::string_view) {
    target = false;
    return Status();
  };
}

}  // namespace

void add_compile_flags(std::vector<Flag>& flags, CompileFlags& options) {
  constexpr Flag::Use repeated = Flag::Use::repeated;
  CompileOptions& step = options.options;
  std::vector<Flag> added{
      {"size", "NAME=N", "Fix each dynamic size of the model that has that name",
       store_named(step.sizes, parse_extent, "batch_size=1"), repeated},
      {"shape", "INPUT=SHAPE", "Fix the extents of an input, by name or position, as in 0=1x3x?x?",
       store_named(step.shapes, parse_shape, "pixels=1x3x224x224"), repeated},
      {"tune", "", "Time the ways to compile the model on the device, and keep the fastest",
       turn_on(step.tune)},
      {"no_check", "", "Do not compare a new program's results with the CPU's",
       turn_off(step.check)},
      {"portable", "", "Use none of the device's own operations, so that IREE's runtime can run it",
       turn_on(step.portable)},
      {"allow_tf32", "", "Let the device multiply f32 as TF32", turn_on(step.allow_tf32)},
      {std::string(compiler_flag_name), "FLAG",
       "A flag for iree-compile; one that starts with --iree- may be given bare",
       append(step.flags, as_text), repeated},
      {"no_cache", "", "Neither read nor write the cache of compiled models",
       turn_off(step.use_cache)},
      {"explain", "", "Say where each part of the model runs, and why", turn_on(options.explain)},
  };
  for (Flag& flag : added) {
    flag.take = [&options, name = flag.name, take = flag.take](std::string_view value) {
      options.first_given = options.first_given.empty() ? name : options.first_given;
      return take(value);
    };
    flags.push_back(std::move(flag));
  }
}

Status check_none_given(const CompileFlags& flags) {
  if (flags.first_given.empty()) {
    return {};
  }
  return invalid("--{} says how to compile a model, and cannot change a compiled file",
                 flags.first_given);
}

std::string explain(const CompileReport& report) {
  std::string text;
  for (const std::string& lines : report.explanation) {
    for (const std::string& line : split_nonempty(lines, '\n')) {
      text += printable(line) + "\n";
    }
  }
  return text;
}

Result<Module> compile_to_run(const std::filesystem::path& model, const Device& device,
                              const CompileOptions& options, bool explains) {
  HALYARD_ASSIGN(const CompiledModel compiled, compile_model({model}, device, options));
  command_files().add_model(compiled.report().files_read);
  HALYARD_TRY(command_files().check());
  if (explains) {
    std::fputs(explain(compiled.report()).c_str(), stderr);
  }
  return compiled.module();
}

}  // namespace halyard::tools
