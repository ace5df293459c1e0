#include "program_flags.hpp"

#include <algorithm>
#include <cstdio>

#include "common_flags.hpp"
#include "console.hpp"
#include "module_files.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

Result<ModuleMode> parse_module_mode(std::string_view text) {
  if (text != "preload" && text != "mmap") {
    return invalid("{} is neither preload nor mmap", quote(text));
  }
  return text == "mmap" ? ModuleMode::mmap : ModuleMode::preload;
}

Status print_instruction(std::string_view line) {
  std::fputs((printable(line) + "\n").c_str(), stderr);
  return {};
}

// Fills each empty place among the options' dependencies with the model that --module gave there.
Status compile_models(const ProgramFlags& flags, const ExampleReader& read_examples,
                      ProgramOptions& program) {
  const Device& lead = program.devices.at(program.lead_device.value_or(0));
  CompileOptions options = flags.compiling.options;
  options.module_mode = flags.module_mode.value_or(options.module_mode);
  options.executable_plugins = program.executable_plugins;
  options.parameters = program.parameters;
  if (read_examples) {
    HALYARD_ASSIGN(options.examples, read_examples(lead));
  }
  for (size_t i = 0; i < flags.modules.size(); ++i) {
    if (!program.dependencies[i]) {
      options.dependencies = program.dependencies;
      std::erase(options.dependencies, Module());
      HALYARD_ASSIGN(program.dependencies[i],
                     compile_to_run(flags.modules[i], lead, options, flags.compiling.explain));
    }
  }
  return {};
}

Outcome assemble(const ProgramFlags& flags, const std::function<Outcome(const ProgramParts&)>& job,
                 const ExampleReader& read_examples) {
  ProgramParts parts;
  std::vector<Module>& modules = parts.options.dependencies;
  for (const std::filesystem::path& path : flags.modules) {
    modules.emplace_back();
    if (!names_model(path)) {
      HALYARD_ASSIGN(modules.back(),
                     open_module(path, flags.module_mode.value_or(ModuleMode::preload)));
    }
  }
  const bool has_model = std::ranges::count(modules, Module()) > 0;
  if (const Status unused = check_none_given(flags.compiling); !has_model && !unused.ok()) {
    return {Exit::wrong_call, unused};
  }
  const bool uses_devices = has_model || needs_devices(modules);
  parts.options.executable_plugins = flags.executable_plugins;
  if (flags.trace_execution) {
    parts.options.instruction_sink = print_instruction;
  }
  if (Outcome chosen = choose_devices(flags.devices, uses_devices, parts.options);
      chosen.exit != Exit::success) {
    return chosen;
  }
  HALYARD_TRY(open_parameters(flags.parameters, parts.options));
  if (has_model) {
    HALYARD_TRY(compile_models(flags, read_examples, parts.options));
  }
  HALYARD_ASSIGN(parts.module, take_main_module(modules));
  Outcome outcome = job(parts);
  if (flags.devices.print_statistics) {
    print_statistics(parts.options.devices);
  }
  return outcome;
}

}  // namespace

std::vector<Flag> program_flags(ProgramFlags& options) {
  constexpr Flag::Use repeated = Flag::Use::repeated;
  std::vector<Flag> flags{
      {"module", "FILE",
       "Required: a model, a .vmfb file, - for standard input, or FILE.so[@entry][?key=value&...]",
       append(options.modules, as_path), repeated},
      {"module_mode", "MODE", "preload (the default for a .vmfb file), or mmap to map the files",
       store(options.module_mode, parse_module_mode)},
      parameters_flag(options.parameters),
      unchecked_parameters_flag(options.parameters),
      parameter_mode_flag(options.parameters),
      {"executable_plugin", "FILE", "A library that provides the imports of CPU kernels",
       append(options.executable_plugins, as_path), repeated},
      {"trace_execution", "", "Print each instruction to standard error",
       turn_on(options.trace_execution)},
  };
  add_compile_flags(flags, options.compiling);
  add_device_flags(flags, options.devices);
  add_debug_flags(flags, options.debugging);
  return flags;
}

Result<Program> ProgramParts::load() const { return load_program(module, options); }

Outcome with_program_parts(const ProgramFlags& flags,
                           const std::function<Outcome(const ProgramParts&)>& job,
                           const ExampleReader& read_examples) {
  for (const ListingRequest& request : flags.devices.listings) {
    HALYARD_TRY(print_listing(request, flags.devices.driver_path));
  }
  if (!flags.devices.listings.empty()) {
    return Exit::success;
  }
  if (flags.modules.empty()) {
    return {Exit::wrong_call, invalid("--module is required")};
  }
  if (std::ranges::count(flags.modules, "-") > 1) {
    return {Exit::wrong_call, invalid("only one --module can be standard input")};
  }
  return with_debugging(flags.debugging, flags.devices.driver_path,
                        [&] { return assemble(flags, job, read_examples); });
}

}  // namespace halyard::tools
