// A driver plugin that has been loaded.
#pragma once

#include <string>
#include <vector>

#include "base/lock_order.hpp"
#include "halyard/driver.h"

namespace halyard::detail {

// Copies of the plugin's tables, at the core's own sizes. They last for the life of the process.
struct Driver {
  std::string name;
  std::string summary;
  std::vector<std::string> options;
  hy_device_vtable device{};
  hy_semaphore_vtable semaphore{};
  hy_fence_vtable fence{};
};

// This comes before every call into a driver. Any such call may block until the driver has reported
// a completion from another thread, and a completion may need any of the core's locks.
inline void assert_driver_may_be_called() { HeldLocks::assert_none("a call into a driver"); }

}  // namespace halyard::detail
