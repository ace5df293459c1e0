// The modules of the inline execution models, whose programs do their work on the calling thread.
// Each is the part of the hal module that it has in common with it, and a few functions of its own.
#pragma once

#include "halyard/program.hpp"
#include "vm/module.hpp"

namespace halyard::hal_inline {

inline constexpr std::string_view module_name = "hal_inline";
inline constexpr std::string_view loader_module_name = "hal_loader";

// Tensors, as bytes that the program reads and writes itself. `host` holds them.
vm::ModulePtr create_module(const Device& host, TraceSink trace_sink);

// Executables, and dispatches over such bytes that return when they have finished.
vm::ModulePtr create_loader_module(const Device& host, std::function<Status()> interrupt_check);

}  // namespace halyard::hal_inline
