// The threads behind halyard::watch_for_hangs.
#pragma once

#include <memory>

#include "halyard/status.hpp"

namespace halyard::detail {

class DeviceState;

// Lets watchdogs find its operations, even if no thread waits for them.
void list_for_watchdogs(const std::shared_ptr<DeviceState>& device);

// Starts the watchdog of HALYARD_HANG_TIMEOUT, once for each process.
Status start_environment_watchdog();

}  // namespace halyard::detail
