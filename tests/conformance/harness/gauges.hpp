// Measures what the process and the device are using, to find leaks.
#pragma once

#include <optional>

#include "halyard/device.hpp"

namespace halyard::conformance {

int64_t open_descriptors();
int64_t threads_outside_the_core();
int64_t child_processes();
// These are in bytes.
int64_t heap_in_use();
int64_t process_memory(std::string_view field);  // of /proc/self/status, such as "VmRSS:"
// What the host can still give, within the limit of the process's cgroups.
int64_t host_memory_available();

std::optional<int64_t> counter_of(const Device& device, std::string_view name);
// 0 for a device without the counter memory_used.
int64_t device_memory_used(const Device& device);

}  // namespace halyard::conformance
