// What a compiled module holds. Nothing here runs the module or opens a device, and any thread may
// call these functions. Module::signatures gives the exported functions. Link Halyard::runtime.
#pragma once

#include "halyard/program.hpp"

namespace halyard {

// Another module that has to be in the same program. The runtime supplies its built-in modules,
// such as "hal". Any other must be in ProgramOptions::dependencies, unless it is optional.
struct ModuleDependency {
  std::string name;
  uint32_t minimum_version = 0;
  bool optional = false;
};

// A function of another module that this module calls.
struct ModuleImport {
  std::string name;       // with its module's name first, as in "hal.buffer.length"
  bool optional = false;  // whether the module loads without the function
};

struct ModuleInfo {
  std::string name;  // the name by which other modules depend on it
  uint32_t version = 0;
  bool is_native = false;  // whether it came from Module::open_native, and not from the compiler
  std::vector<ModuleDependency> dependencies;
  std::vector<ModuleImport> imports;
};

// It fails only for an empty handle, or if the host is out of memory.
HALYARD_API Result<ModuleInfo> describe_module(const Module& module);

// All of a module's executables that have one format. An executable is a set of compiled kernels.
struct ExecutableSummary {
  std::string format;  // as the compiler names it, such as "vulkan-spirv-fb"
  uint64_t count = 0;
  uint64_t bytes = 0;                                // of all of them together
  std::vector<std::span<const std::byte>> contents;  // of each; valid as long as the module is
};

// The executables that the module can load, sorted by format. The file has no table of them, so
// this follows the module's code, which takes about as long as opening the module did. It gives
// Code::out_of_range for code that carries over a million constants across its branches.
HALYARD_API Result<std::vector<ExecutableSummary>> list_executables(const Module& module);

// One of the devices that a module was compiled for.
struct TargetDevice {
  // The executable formats that the module has for this device, in its order of preference.
  std::vector<std::string> formats;
};

// The devices that the module looks for when it is loaded. The list is empty for a module that uses
// no device, and for one whose compiler did not record its targets.
HALYARD_API Result<std::vector<TargetDevice>> list_target_devices(const Module& module);

}  // namespace halyard
