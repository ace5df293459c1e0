// The host loader for the CPU libraries that IREE's compiler makes.
#pragma once

#include "halyard/extend.hpp"

namespace halyard::runtime::executables {

// Both are shared objects. The embedded kind needs no other library.
#if defined(__x86_64__)
inline constexpr char embedded_elf_format[] = "embedded-elf-x86_64";
inline constexpr char system_elf_format[] = "system-elf-x86_64";
#elif defined(__aarch64__)
inline constexpr char embedded_elf_format[] = "embedded-elf-arm_64";
inline constexpr char system_elf_format[] = "system-elf-arm_64";
#endif

// The specialisation with the id i is constant i.
// The compiler gives `least` as 0 even when kernels read constants, so more are no error.
Result<std::vector<uint32_t>> read_constants(const hy_executable_source& source, uint32_t least);

Result<HostExecutable> load_cpu_library(const hy_host& host, const hy_executable_source& source);

}  // namespace halyard::runtime::executables
