// Which device the suite runs against, and how the cases open it.
#pragma once

#include "halyard/device.hpp"

namespace halyard::conformance {

// The device that every installation has, as the other half of a pair.
inline constexpr const char* reference_uri = "local-task";

struct Configuration {
  std::string device_uri;
  std::string partner_uri = reference_uri;
  DriverPath driver_path;
  std::filesystem::path own_kernels;
  std::filesystem::path vendor_kernels;  // or empty
  uint64_t seed = 1;
};

// Both change only between cases.
Configuration& configuration();
// How long a case waits for what must come. Only a failing one waits this long.
extern std::chrono::milliseconds patience;

// The URI with one more option. It adds to a list of what to disable, and replaces any other.
std::string with_option(std::string uri, const std::string& key, const std::string& value);

// These throw if the device cannot be opened, which fails the case.
Device open_uri(const std::string& uri);
Device open_tested_device();
Device open_tested_device(const std::string& key, const std::string& value);

bool has_ability(const Device& device, std::string_view ability);
// Nothing can stand in for flushing, or for DMA.
inline bool can_be_disabled(std::string_view ability) {
  return ability != "non_coherent" && ability != "dma";
}

}  // namespace halyard::conformance
