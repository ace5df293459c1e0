// What a program was compiled for. Only the text of the error that it raises for a missing device
// says so, so a program that has no such text passes every check.
#pragma once

#include "halyard/device.hpp"
#include "vm/module.hpp"

namespace halyard::detail {

struct CompiledTarget {
  std::string_view format;    // "embedded-elf-x86_64"
  std::string_view settings;  // {cpu = "znver4", cpu_features = "+adx,+aes", ...} and what follows
};

// For each device of the program, the targets among which it chooses. The module owns the text.
std::vector<std::vector<CompiledTarget>> compiled_targets(const vm::Module& module);

// Refuses a module whose kernels could use instructions that the processor lacks.
Status check_processor(const vm::Module& module, std::span<const Device> devices);

}  // namespace halyard::detail
