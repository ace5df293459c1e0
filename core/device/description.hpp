// The core's own copy of what a driver says of a device.
#pragma once

#include "halyard/device_info.hpp"
#include "halyard/driver.h"

namespace halyard::detail {

struct Driver;

struct Description {
  // An error if it breaks a rule that the core relies on. The address is the part of its URI
  // after "://".
  static Result<Description> read(const Driver& driver, std::string_view address,
                                  const hy_device_info* info);

  hy_device_info limits{};  // its pointers are not to be used
  std::vector<hy_queue_info> queues;
  std::vector<hy_heap_info> heaps;
  uint32_t io_node = 0;  // an index into Topology::nodes
  DeviceInfo info;
};

Result<std::vector<Description>> enumerate_devices(const Driver& driver);

}  // namespace halyard::detail
