#pragma once

#include "halyard/driver.h"

namespace halyard::detail {

// The table of everything that a plugin can ask of the core.
const hy_host& host_services();

}  // namespace halyard::detail
