#pragma once

#include "halyard/driver.h"

namespace halyard::local_task {

// Set when the plugin is loaded, before any other call.
inline const hy_host* host = nullptr;

// On every axis, so that the product of the three stays within what a job can count.
inline constexpr uint32_t max_workgroups[3] = {1U << 30, 1U << 16, 1U << 16};
inline constexpr uint32_t max_bindings = 256;

inline hy_status no_host_memory() {
  return host->error(HY_OUT_OF_MEMORY, "the host is out of memory");
}

}  // namespace halyard::local_task
