// Layers that are plugins: loading them by name, and ending them at exit.
#pragma once

#include "halyard/status.hpp"

namespace halyard::detail {

// Attaches the layers that HALYARD_LAYERS names, once in a process. Every call gives the same
// answer.
Status load_environment_layers();

}  // namespace halyard::detail
