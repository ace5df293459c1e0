// Runs on the host, or in parts, the commands that a device cannot take as they are.
#pragma once

#include "schedule/command_emulator.hpp"

namespace halyard::detail {

// It has no state, so all devices share it.
const CommandEmulator& host_emulator();

}  // namespace halyard::detail
