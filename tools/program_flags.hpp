// The flags that say which compiled program to load, and on what.
#pragma once

#include "command.hpp"
#include "compile_flags.hpp"
#include "debug_flags.hpp"
#include "device_flags.hpp"
#include "halyard/program.hpp"
#include "parameter_flags.hpp"

namespace halyard::tools {

struct ProgramFlags {
  DeviceFlags devices;
  DebugFlags debugging;
  std::vector<std::filesystem::path> modules;  // in any order, and "-" is standard input
  std::optional<ModuleMode> module_mode;
  CompileFlags compiling;
  ParameterFlags parameters;
  std::vector<std::filesystem::path> executable_plugins;
  bool trace_execution = false;
};

// The options must outlive the flags.
std::vector<Flag> program_flags(ProgramFlags& options);

// What a program is made of, once the modules are read and the devices are open.
struct ProgramParts {
  Module module;
  ProgramOptions options;  // with no device if the program needs none

  // Each program has globals of its own.
  Result<Program> load() const;
};

// Gives the example inputs for compiling a model for that device.
using ExampleReader = std::function<Result<std::vector<Tensor>>(const Device&)>;

// Runs a job under the layers.
Outcome with_program_parts(const ProgramFlags& flags,
                           const std::function<Outcome(const ProgramParts&)>& job,
                           const ExampleReader& read_examples = {});

}  // namespace halyard::tools
