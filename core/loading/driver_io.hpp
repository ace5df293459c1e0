// The proactor as hy_host offers it.
#pragma once

#include "halyard/driver.h"

namespace halyard::detail {

hy_status start_driver_io(hy_core* core, const hy_io_request* request, hy_io** io);
void cancel_driver_io(hy_io* io);
void release_driver_io(hy_io* io);

}  // namespace halyard::detail
