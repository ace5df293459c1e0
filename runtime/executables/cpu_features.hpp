// Which instructions the processor has.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace halyard::runtime::executables {

// The first word of hy_library_environment.cpu_features. The others are 0.
uint64_t host_cpu_features();

// By LLVM's name for a feature, such as "avx2". Empty for one that LLVM does not use for ordinary
// code, such as "sgx", whose absence is no reason to refuse a program. Asking about AMX also asks
// the kernel for the permission that a process needs to use it.
std::optional<bool> host_has(std::string_view feature);

}  // namespace halyard::runtime::executables
