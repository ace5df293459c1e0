#pragma once

#include "halyard/driver.h"

namespace halyard::detail {

// Returns the table of services that the core offers to every plugin.
const hy_host& host_services();

}  // namespace halyard::detail
