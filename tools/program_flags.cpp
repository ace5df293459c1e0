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

Outcome assemble(const ProgramFlags& flags,
                 const std::function<Outcome(const ProgramParts&)>& job) {
  ProgramParts parts;
  std::vector<Module>& modules = parts.options.dependencies;
  for (const std::filesystem::path& path : flags.modules) {
    HALYARD_ASSIGN(modules.emplace_back(), open_module(path, flags.module_mode));
  }
  const bool uses_devices = needs_devices(modules);
  HALYARD_ASSIGN(parts.module, take_main_module(modules));
  parts.options.executable_plugins = flags.executable_plugins;
  if (flags.trace_execution) {
    parts.options.instruction_sink = print_instruction;
  }
  if (Outcome chosen = choose_devices(flags.devices, uses_devices, parts.options);
      chosen.exit != Exit::success) {
    return chosen;
  }
  HALYARD_TRY(open_parameters(flags.parameters, parts.options));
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
       "Required: a .vmfb file, - for standard input, or FILE.so[@entry][?key=value&...]",
       append(options.modules, as_path), repeated},
      {"module_mode", "MODE", "preload (the default), or mmap to map the files",
       store(options.module_mode, parse_module_mode)},
      parameters_flag(options.parameters),
      unchecked_parameters_flag(options.parameters),
      parameter_mode_flag(options.parameters),
      {"executable_plugin", "FILE", "A library that provides the imports of CPU kernels",
       append(options.executable_plugins, as_path), repeated},
      {"trace_execution", "", "Print each instruction to standard error",
       turn_on(options.trace_execution)},
  };
  add_device_flags(flags, options.devices);
  add_debug_flags(flags, options.debugging);
  return flags;
}

Result<Program> ProgramParts::load() const { return load_program(module, options); }

Outcome with_program_parts(const ProgramFlags& flags,
                           const std::function<Outcome(const ProgramParts&)>& job) {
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
                        [&] { return assemble(flags, job); });
}

}  // namespace halyard::tools
