// The optional parts of a driver that one open device uses.
#pragma once

#include "backend/description.hpp"
#include "halyard/collectives.h"
#include "halyard/operations.h"
#include "support/uri.hpp"

namespace halyard {
struct KernelTarget;
}

namespace halyard::detail {

// A table that the driver lacks, or that the URI disables, is all zeros.
struct Abilities {
  // This also makes the description agree with the choice.
  static Result<Abilities> choose(const Driver& driver, hy_device* device, const DeviceUri& uri,
                                  Description& description);

  // Extends a driver's list with the formats that the core loads for it.
  void add_own_formats(std::vector<std::string>& formats) const;

  hy_semaphore_vtable semaphore{};
  // The semaphore vtable's submit. It is used even if that vtable is disabled, when the driver has
  // no other way to submit.
  decltype(hy_semaphore_vtable::submit) submit_batch = nullptr;
  hy_fence_vtable fence{};
  hy_non_coherent_extension non_coherent{};
  hy_host_import_extension host_import{};
  hy_abort_extension abort{};
  hy_prepared_extension prepared{};
  hy_timestamps_extension timestamps{};
  hy_interop_extension interop{};
  hy_transport collectives{};
  hy_dma_extension dma{};
  hy_operations_extension operations{};
  hy_counters_extension counters{};
  hy_faults_extension faults{};
  bool waiters_poll = false;                   // HY_DEVICE_WAITERS_POLL applies
  std::vector<hy_offer> offers;                // those of `operations`, checked
  std::shared_ptr<const KernelTarget> target;  // or null
};

inline constexpr size_t longest_protocol = 31;
// False if the transport lacks a required function, or a protocol name that fits.
bool is_complete(const hy_transport& transport);

}  // namespace halyard::detail
