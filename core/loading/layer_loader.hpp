// Loads layer plugins by name, and detaches their layers at exit.
#pragma once

#include "halyard/status.hpp"

namespace halyard::detail {

// Attaches the layers that HALYARD_LAYERS names. After one call has succeeded, later calls do
// nothing. After a failure, the next call tries again.
Status load_environment_layers();

}  // namespace halyard::detail
