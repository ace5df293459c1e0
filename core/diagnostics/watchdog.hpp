// The threads behind halyard::watch_for_hangs.
#pragma once

#include "halyard/status.hpp"

namespace halyard::detail {

// Starts the watchdog of HALYARD_HANG_TIMEOUT, once for each process.
Status start_environment_watchdog();

}  // namespace halyard::detail
