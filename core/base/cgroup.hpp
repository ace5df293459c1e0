// The tightest limits that the cgroups around this process set. /proc and /sys are under `root`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace halyard::detail {

// In CPUs' worth of time, rounded up.
std::optional<uint32_t> cpu_quota(const std::filesystem::path& root = "/");
// In bytes, and no more than the machine has.
uint64_t host_memory(const std::filesystem::path& root = "/");

// The machine's memory, whatever the cgroups allow.
uint64_t physical_memory();

}  // namespace halyard::detail
