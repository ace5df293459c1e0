// Runs rounds on several threads, among faults and closing devices.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace halyard::soak {

struct Options {
  std::chrono::seconds time{1200};
  std::chrono::seconds patience{60};  // for any one wait
  uint64_t seed = 0;
  uint64_t threads = 4;
  std::vector<std::string> uris;
};

// It ends the process with status 1 at the first sign of trouble, as the devices may be hung.
void run_soak(const Options& options);

}  // namespace halyard::soak
