// The core's own copy of what a driver says of a device.
#pragma once

#include <optional>

#include "backend/driver.hpp"
#include "halyard/buffer.hpp"
#include "halyard/device_info.hpp"

namespace halyard::detail {

struct Description {
  // Returns an error if `info` breaks a rule that the core relies on. The address is the part of
  // the device's URI after "://".
  static Result<Description> read(const Driver& driver, std::string_view address,
                                  const hy_device_info* info);

  uint32_t heap_for(Memory memory) const {
    return memory == Memory::device ? device_heap : mappable_heap;
  }
  // Whether the host reads the core's staging memory quickly.
  bool has_cached_staging() const { return heaps[mappable_heap].flags & HY_HEAP_CACHED; }

  hy_device_info limits{};  // its pointers are not to be used
  std::vector<hy_queue_info> queues;
  std::vector<hy_heap_info> heaps;
  uint32_t device_heap = 0;
  uint32_t mappable_heap = 0;
  // Set if the driver has no mappable heap. `mappable_heap` is then one that the core has added,
  // whose blocks come from this heap, and have a shadow in host memory that DMA keeps in step.
  std::optional<uint32_t> shadowed_heap;
  uint32_t transfer_queue = 0;  // the queue for the core's own copies
  uint32_t io_node = 0;  // the node of the device's proactor, as an index into Topology::nodes
  bool takes_host_formats = false;  // its formats are a list from hy_host.host_formats
  DeviceInfo info;
};

Result<std::vector<Description>> enumerate_devices(const Driver& driver);

}  // namespace halyard::detail
