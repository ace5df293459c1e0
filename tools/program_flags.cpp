#include "program_flags.hpp"

#include <algorithm>
#include <cstdio>

#include "common_flags.hpp"
#include "console.hpp"
#include "program/state.hpp"
#include "tensor/text.hpp"

namespace halyard::tools {
namespace {

Result<ModuleMode> parse_module_mode(std::string_view text) {
  if (text != "preload" && text != "mmap") {
    return runtime::invalid("{} is neither preload nor mmap", runtime::quote(text));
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
  for (const std::filesystem::path& path : flags.modules) {
    HALYARD_ASSIGN(parts.options.dependencies.emplace_back(),
                   Module::open(path == "-" ? "/dev/stdin" : path, flags.module_mode));
  }
  std::vector<Module>& modules = parts.options.dependencies;
  const bool needs_devices = detail::needs_devices(modules);
  const auto main = modules.begin() + static_cast<ptrdiff_t>(detail::find_main_module(modules));
  parts.module = *main;
  modules.erase(main);
  if (flags.trace_execution) {
    parts.options.instruction_sink = print_instruction;
  }
  if (!needs_devices) {
    return job(parts);
  }
  const Result<DeviceGroup> group = DeviceGroup::open(
      flags.devices.empty() ? std::vector<std::string>(1) : flags.devices, flags.driver_path);
  if (!group.ok()) {
    const bool malformed = group.status().code() == Code::invalid_argument;
    return {malformed ? Exit::wrong_call : Exit::failure, group.status()};
  }
  parts.options.devices.assign(group->devices().begin(), group->devices().end());
  HALYARD_TRY(open_parameters(flags.parameters, parts.options));
  return job(parts);
}

}  // namespace

std::vector<Flag> program_flags(ProgramFlags& options) {
  constexpr Flag::Use repeated = Flag::Use::repeated;
  return {
      {"module", "FILE",
       "Required: a .vmfb file, or - for standard input; repeat it for imported modules",
       append(options.modules, as_path), repeated},
      {"module_mode", "MODE", "preload (the default), or mmap to map the files",
       store(options.module_mode, parse_module_mode)},
      parameters_flag(options.parameters),
      parameter_mode_flag(options.parameters),
      {"device", "URI", "driver[://index-or-uuid][?key=value&...] (default local-task)",
       append(options.devices, as_text), repeated},
      driver_path_flag(options.driver_path),
      layer_flag(options.layers),
      {"trace_execution", "", "Print each instruction to standard error",
       [&options](std::string_view) {
         options.trace_execution = true;
         return Status();
       }},
  };
}

Result<Program> ProgramParts::load() const { return load_program(module, options); }

Outcome with_program_parts(const ProgramFlags& flags,
                           const std::function<Outcome(const ProgramParts&)>& job) {
  if (flags.modules.empty()) {
    return {Exit::wrong_call, runtime::invalid("--module is required")};
  }
  if (std::ranges::count(flags.modules, "-") > 1) {
    return {Exit::wrong_call, runtime::invalid("only one --module can be standard input")};
  }
  return with_layers(flags.layers, flags.driver_path, [&] { return assemble(flags, job); });
}

}  // namespace halyard::tools
