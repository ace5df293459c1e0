// The tightest limits that this process's cgroups set. /proc and /sys are read under `root`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace halyard::detail {

// Returns the CPU quota in whole CPUs, rounded up, or nothing if there is no quota.
std::optional<uint32_t> cpu_quota(const std::filesystem::path& root = "/");
// Returns the memory limit in bytes, which is at most the machine's memory.
uint64_t host_memory(const std::filesystem::path& root = "/");

// Returns the machine's memory in bytes, ignoring cgroups.
uint64_t physical_memory();

}  // namespace halyard::detail
