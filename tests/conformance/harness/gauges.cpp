#include "conformance/harness/gauges.hpp"

#include <malloc.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "conformance/harness/configuration.hpp"

namespace halyard::conformance {
namespace {

int64_t bytes_after(const char* file, std::string_view field) {
  std::ifstream stream(file);
  int64_t kibibytes = 0;
  for (std::string word; stream >> word;) {
    if (word == field && stream >> kibibytes) {
      break;
    }
  }
  return kibibytes * 1024;
}

}  // namespace

int64_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

int64_t threads_outside_the_core() {
  int64_t count = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    count += name.starts_with("halyard-") ? 0 : 1;
  }
  return count;
}

int64_t child_processes() {
  int64_t count = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream children(thread.path() / "children");
    count += std::distance(std::istream_iterator<int>(children), {});
  }
  return count;
}

int64_t heap_in_use() {
  const struct mallinfo2 heap = ::mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

int64_t process_memory(std::string_view field) { return bytes_after("/proc/self/status", field); }

int64_t host_memory_available() {
  // The CPU's heap is the host's memory, or the cgroups' limit.
  static const auto limit =
      static_cast<int64_t>(open_uri(reference_uri).info().heaps.at(0).capacity);
  return std::min(bytes_after("/proc/meminfo", "MemAvailable:"), limit - process_memory("VmRSS:"));
}

std::optional<int64_t> counter_of(const Device& device, std::string_view name) {
  const std::vector<Counter> counters = *device.counters();
  const auto found = std::ranges::find(counters, name, &Counter::name);
  return found == counters.end() ? std::nullopt : std::optional(static_cast<int64_t>(found->value));
}

int64_t device_memory_used(const Device& device) {
  return counter_of(device, "memory_used").value_or(0);
}

}  // namespace halyard::conformance
