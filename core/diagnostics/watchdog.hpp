// The threads behind halyard::watch_for_hangs.
#pragma once

#include "halyard/status.hpp"

namespace halyard::detail {

// Starts the watchdog that HALYARD_HANG_TIMEOUT asks for, once in each process.
Status start_environment_watchdog();

}  // namespace halyard::detail
