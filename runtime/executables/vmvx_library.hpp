// The host loader for kernels in bytecode: a module whose exports each run one workgroup.
#pragma once

#include "halyard/extend.hpp"

namespace halyard::runtime::executables {

inline constexpr char vmvx_format[] = "vmvx-bytecode-fb";

// The specialisation with the id i is the module's constant i.
Result<HostExecutable> load_vmvx_library(const hy_host& host, const hy_executable_source& source);

}  // namespace halyard::runtime::executables
