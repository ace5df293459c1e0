// The flags that choose a program's devices, or ask about them.
#pragma once

#include "command.hpp"
#include "devices.hpp"
#include "halyard/program.hpp"

namespace halyard::tools {

struct DeviceFlags {
  std::vector<std::string> uris;
  DriverPath driver_path;
  std::optional<uint32_t> lead;
  uint64_t workers = 0;
  bool print_statistics = false;
  std::vector<ListingRequest> listings;  // with any, nothing runs
};

// The options must outlive the flags.
void add_device_flags(std::vector<Flag>& flags, DeviceFlags& options);

// Checks the flags against each other, and opens the devices if they are needed.
Outcome choose_devices(const DeviceFlags& flags, bool needed, ProgramOptions& options);

// Of their memory and queues, to standard error.
void print_statistics(std::span<const Device> devices);

}  // namespace halyard::tools
