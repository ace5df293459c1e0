// The io_start, io_cancel and io_release services of hy_host, which let a driver use a proactor.
#pragma once

#include "halyard/driver.h"

namespace halyard::detail {

hy_status start_driver_io(hy_core* core, const hy_io_request* request, hy_io** io);
void cancel_driver_io(hy_io* io);
void release_driver_io(hy_io* io);

}  // namespace halyard::detail
