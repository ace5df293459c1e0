// Recognises kernels that are wrong because their target lacks a type of fewer than 32 bits.
//
// The compiler does not refuse such a type. It puts a 32-bit type in its place, with two faults:
//
// - A buffer of f16, or one of another narrow type that the kernel reads in vectors, is addressed
//   as if its elements had 32 bits.
// - Narrow integers do not wrap around, so a comparison, division or shift sees the wrong value.
//
// The code has no trace of the intended type. The evidence here is the kernel's name, in which the
// compiler lists the types of its main operation, and the declaration of its function. A kernel
// that leaves neither is caught, if at all, by spirv_overruns.hpp.
#pragma once

#include <string_view>

#include "executables/kernel_names.hpp"
#include "executables/program_targets.hpp"
#include "executables/spirv_module.hpp"

namespace halyard::runtime::executables::spirv {

// The type that the kernel gets wrong, such as "f16", or nothing. `declaration` is that of the
// kernel's function, and may be empty. The result lives as long as the kernel's name.
std::string_view miscompiled_type(const Module& module, const KernelName& name,
                                  std::string_view declaration, const VulkanTarget& target);

}  // namespace halyard::runtime::executables::spirv
