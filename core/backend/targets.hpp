// The target extension: reading a driver's, and making that of the host's processor.
#pragma once

#include "halyard/target.hpp"

namespace halyard::detail {

// The table must name a back end.
KernelTarget read_target(const hy_target_extension& table);

// The table lasts for the life of the process.
const hy_target_extension& host_target_table();

}  // namespace halyard::detail
