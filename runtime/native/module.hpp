// Native modules (halyard/module.h), as modules of the VM.
#pragma once

#include "halyard/program.hpp"
#include "vm/module.hpp"

namespace halyard::native {

// Replaces each native module with one that creates its tensors on the device. Without that, they
// are in host memory.
void give_device(std::span<vm::ModulePtr> modules, const Device& device);

}  // namespace halyard::native
