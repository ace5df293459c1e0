// Checks a program's CPU targets against the processor. A program that does not say what it was
// compiled for passes.
#pragma once

#include "executables/program_targets.hpp"
#include "halyard/device.hpp"
#include "vm/module.hpp"

namespace halyard::detail {

using runtime::executables::compiled_targets;
using runtime::executables::CompiledTarget;

// Refuses a module whose kernels could use instructions that the processor lacks.
Status check_processor(const vm::Module& module, std::span<const Device> devices);

// Whether the module was compiled to a format that the device takes, other than that of operations.
bool has_kernels_for(const vm::Module& module, const Device& device);

}  // namespace halyard::detail
