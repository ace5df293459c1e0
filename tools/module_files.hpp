// Opens the files that --module names, and finds the program among them.
#pragma once

#include "halyard/program.hpp"

namespace halyard::tools {

// Opens a .vmfb file. "-" is standard input.
Result<Module> open_bytecode(const std::filesystem::path& path, ModuleMode mode);

// As open_bytecode, but FILE.so[@entry][?key=value&...] opens a native module.
Result<Module> open_module(const std::filesystem::path& path, ModuleMode mode);

// Whether a value of --module names a model, which has to be compiled and not opened.
bool names_model(const std::filesystem::path& path);

// Removes the program's main module from a list in any order, and returns it. That is the last
// compiled module on which no other depends, or else the last of all. The list must not be empty.
Result<Module> take_main_module(std::vector<Module>& modules);

}  // namespace halyard::tools
