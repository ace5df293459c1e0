#include "base/cgroup.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "support/text.hpp"

namespace halyard::detail {
namespace {

namespace fs = std::filesystem;

// Returns the lowest limit among the process's cgroups, and at most `most`. `read` returns one
// group's limit. A group without a limit has "max" or -1 in its file, which reads as zero or less.
int64_t tightest(const fs::path& root, std::string_view controller, int64_t most,
                 int64_t (*read)(const fs::path& folder, bool unified)) {
  std::ifstream groups(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    const bool unified = controllers.empty();
    if (!unified && std::ranges::count(split_nonempty(controllers, ','), controller) == 0) {
      continue;
    }
    // Every ancestor's limit applies too. In a container, only the mount's root may be visible.
    std::vector<std::string> names = split_nonempty(path, '/');
    names.insert(names.begin(), controllers);
    fs::path folder = root / "sys/fs/cgroup";
    for (const std::string& name : names) {
      folder /= name;
      if (const int64_t limit = read(folder, unified); limit > 0) {
        most = std::min(most, limit);
      }
    }
  }
  return most;
}

int64_t read_quota(const fs::path& folder, bool unified) {
  int64_t quota = 0;
  int64_t period = 0;
  if (unified) {
    std::ifstream(folder / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
}

int64_t read_memory_limit(const fs::path& folder, bool unified) {
  int64_t limit = 0;
  std::ifstream(folder / (unified ? "memory.max" : "memory.limit_in_bytes")) >> limit;
  return limit;
}

}  // namespace

std::optional<uint32_t> cpu_quota(const fs::path& root) {
  const int64_t quota = tightest(root, "cpu", UINT32_MAX, read_quota);
  return quota == UINT32_MAX ? std::nullopt : std::optional<uint32_t>(quota);
}

uint64_t physical_memory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

uint64_t host_memory(const fs::path& root) {
  return tightest(root, "memory", static_cast<int64_t>(physical_memory()), read_memory_limit);
}

}  // namespace halyard::detail
