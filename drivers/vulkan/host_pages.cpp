#include "host_pages.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>

#include "error.hpp"

namespace halyard::vulkan {
namespace {

// One line of /proc/self/maps.
struct HostMapping {
  uintptr_t start = 0;
  uintptr_t end = 0;
  std::string permissions;  // such as "rw-p", where the last letter is 's' for a shared mapping
  uint64_t inode = 0;
  std::string path;
};

HostMapping parse_mapping(const std::string& line) {
  HostMapping mapping;
  char dash = 0;
  std::string offset;
  std::string device;
  std::istringstream fields(line);
  fields >> std::hex >> mapping.start >> dash >> mapping.end >> mapping.permissions >> offset >>
      device >> std::dec >> mapping.inode >> std::ws;
  std::getline(fields, mapping.path);
  return mapping;
}

// Linux shows huge pages and shared memory as files, although only RAM is behind them. Pinning a
// private mapping of a file, such as a program's static data, gives the process its own pages.
bool is_plain_memory(const HostMapping& mapping) {
  const auto is_under = [&](std::initializer_list<const char*> prefixes) {
    return std::ranges::any_of(prefixes,
                               [&](const char* each) { return mapping.path.starts_with(each); });
  };
  return mapping.inode == 0 ||
         is_under({"/anon_hugepage", "/dev/zero", "/dev/shm/", "/memfd:", "/SYSV"}) ||
         (mapping.permissions.ends_with('p') && is_under({"/"}) && !is_under({"/dev/", "/sys/"}));
}

}  // namespace

void check_pinnable(const void* address, uint64_t length) {
  const auto refusal = [](const std::string& cause) {
    return Error(HY_UNSUPPORTED,
                 "a GPU can import only ordinary writable memory, and {}; upload a copy", cause);
  };
  std::ifstream maps("/proc/self/maps");
  if (!maps) {
    throw refusal("/proc/self/maps, which tells what the pages are, cannot be opened");
  }
  auto unchecked = reinterpret_cast<uintptr_t>(address);
  const uintptr_t end = unchecked + length;
  // The lines come in order of address.
  for (std::string line; std::getline(maps, line);) {
    if (std::stoull(line.substr(line.find('-') + 1, 16), nullptr, 16) <= unchecked) {
      continue;
    }
    const HostMapping mapping = parse_mapping(line);
    if (mapping.start > unchecked) {
      break;
    }
    if (!mapping.permissions.starts_with("rw")) {
      throw refusal(fmt::format("the page at {:#x} is read-only or protected", unchecked));
    }
    if (!is_plain_memory(mapping)) {
      throw refusal(fmt::format("the page at {:#x} is mapped from {}", unchecked, mapping.path));
    }
    if (mapping.end >= end) {
      return;
    }
    unchecked = mapping.end;
  }
  throw refusal(fmt::format("nothing is mapped at {:#x}", unchecked));
}

}  // namespace halyard::vulkan
