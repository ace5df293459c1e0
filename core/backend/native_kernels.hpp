// Loads the format halyard-cpu, which is shared objects written against halyard/kernel.h.
#pragma once

#include "halyard/extend.hpp"

namespace halyard::detail {

Result<HostExecutable> load_native_kernels(const hy_host& host, const hy_executable_source& source);

}  // namespace halyard::detail
