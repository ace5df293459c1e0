// The table of time for each kernel.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

namespace halyard::trace {

class Profile {
 public:
  struct Device {
    bool in_start_up;
    std::string name;
    uint64_t id;

    auto operator<=>(const Device&) const = default;
  };

  // Kernels of one device that have the same name share a row.
  void add(const Device& device, const std::string& kernel, uint64_t nanoseconds,
           bool on_device_clock);
  // One table for each device, with the costliest kernel first. The tables for start-up come last.
  std::string text() const;

 private:
  struct Times {
    uint64_t count = 0;
    uint64_t total = 0;
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    bool on_device_clock = true;
  };

  std::map<Device, std::map<std::string, Times>> devices_;
};

}  // namespace halyard::trace
