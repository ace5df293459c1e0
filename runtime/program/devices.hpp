// The devices that a program's options name.
#pragma once

#include "halyard/program.hpp"

namespace halyard::detail {

// It opens nothing.
Status check_device_options(const ProgramOptions& options);

// Those that are open already, or else a new group. There is one at least.
Result<std::vector<Device>> open_devices(const ProgramOptions& options);

}  // namespace halyard::detail
