#pragma once

#include "halyard/collectives.h"

namespace halyard::detail {

// Returns the built-in provider for a job of one rank, in which every collective is a copy.
hy_provider solo_provider();

}  // namespace halyard::detail
