// The optional parts of a driver that one open device uses.
#pragma once

#include "device/description.hpp"
#include "halyard/collectives.h"
#include "support/uri.hpp"

namespace halyard::detail {

// A table that the driver lacks, or that the URI disables, is all zeros.
struct Abilities {
  // Also makes the description agree with the choice.
  static Result<Abilities> choose(const Driver& driver, hy_device* device, const DeviceUri& uri,
                                  Description& description);

  hy_semaphore_vtable semaphore{};
  // That of the semaphore vtable, which a driver with no other is given even where it is disabled.
  decltype(hy_semaphore_vtable::submit) submit_batch = nullptr;
  hy_fence_vtable fence{};
  hy_non_coherent_extension non_coherent{};
  hy_host_import_extension host_import{};
  hy_abort_extension abort{};
  hy_prepared_extension prepared{};
  hy_timestamps_extension timestamps{};
  hy_interop_extension interop{};
  hy_transport collectives{};
};

}  // namespace halyard::detail
