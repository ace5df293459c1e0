// Which instructions the processor has.
#pragma once

#include <optional>
#include <string_view>

#include "executables/cpu_abi.hpp"

namespace halyard::runtime::executables {

abi::CpuFeatures host_cpu_features();

// By LLVM's name for a feature, such as "avx2". Empty for one that LLVM does not use for ordinary
// code, such as "sgx", whose absence is no reason to refuse a program. Asking about AMX also asks
// the kernel for the permission that a process needs to use it.
std::optional<bool> host_has(std::string_view feature);

}  // namespace halyard::runtime::executables
