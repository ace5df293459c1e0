#pragma once

#include "halyard/driver.h"

namespace halyard::detail {

// All that a plugin can ask of the core.
const hy_host& host_services();

}  // namespace halyard::detail
