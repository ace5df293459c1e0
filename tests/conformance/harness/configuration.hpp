// Which device the suite runs against, and how the cases open it.
#pragma once

#include <atomic>

#include "halyard/device.hpp"
#include "support/uri.hpp"

namespace halyard::conformance {

// The device that every installation has, as the other half of a pair.
inline constexpr const char* reference_uri = "local-task";

struct Configuration {
  std::string device_uri;
  std::string partner_uri = reference_uri;
  DriverPath driver_path;
  std::filesystem::path own_kernels;
  std::filesystem::path vendor_kernels;  // or empty
  std::filesystem::path vendor_cases;    // or empty
  std::string launcher;                  // as `halyard conform` was given it
  uint64_t seed = 1;
  bool one_client = false;
};

// Both change only between cases.
Configuration& configuration();
// How long a case waits for what must come. Only a failing one waits this long.
extern std::chrono::milliseconds patience;
// Set while a case injects faults, of which a driver may well complain.
extern std::atomic<bool> log_may_have_errors;

using detail::with_option;

// These throw if the device cannot be opened, which fails the case.
Device open_uri(const std::string& uri);
Device open_tested_device();
Device open_tested_device(const std::string& key, const std::string& value);
// Finds out, if need be by opening a second instance, and notes it in the configuration.
bool has_one_client(const Device& first);
// Skips the case on a device that takes one client.
void need_second_client();

bool has_ability(const Device& device, std::string_view ability);
// Nothing can stand in for flushing, or for DMA.
inline bool can_be_disabled(std::string_view ability) {
  return ability != "non_coherent" && ability != "dma";
}

}  // namespace halyard::conformance
