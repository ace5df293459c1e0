// Corrects faults in the SPIR-V that IREE's compiler generates.
#pragma once

#include "executables/spirv_module.hpp"

namespace halyard::runtime::executables::spirv {

// Returns the module's words with these changes. A shader that was written by hand is not changed.
//
// - The header gets the version whose rules the module follows.
// - A module with cooperative matrices gets the Vulkan memory model, which they require.
// - A product of signed matrices gets a signed sum, which is the only kind that devices list.
// - Invocations that would only repeat the work of others, and race with them, are left out.
// - The atomics that store part of a word get relaxed ordering.
// - With `restores_signs`, the integers that spirv_signs.hpp describes are unpacked as signed.
std::vector<uint32_t> repaired(const Module& module, bool restores_signs);

}  // namespace halyard::runtime::executables::spirv
