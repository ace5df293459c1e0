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

}  // namespace halyard::detail
