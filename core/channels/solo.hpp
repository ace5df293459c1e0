#pragma once

#include "halyard/collectives.h"

namespace halyard::detail {

// For a job of one rank, where every collective is a copy.
hy_provider solo_provider();

}  // namespace halyard::detail
