// The flags that switch on layers and the hang report.
#pragma once

#include <optional>

#include "command.hpp"
#include "halyard/device_info.hpp"

namespace halyard::tools {

struct DebugFlags {
  std::vector<std::string> layers;
  std::filesystem::path capture;
  std::string file_policy;
  std::string file_validation;
  std::filesystem::path trace;
  std::string profiling_mode;
  std::filesystem::path profiling_output;
  bool profile = false;
  bool check_hazards = false;
  std::optional<double> hang_timeout;
};

// The options must outlive the flags.
void add_debug_flags(std::vector<Flag>& flags, DebugFlags& options);

// Runs a job under the layers. It fails if one of them cannot finish. After a hang it does not
// return: it reports, ends the layers, and ends the process with status 1.
Outcome with_debugging(const DebugFlags& flags, const DriverPath& driver_path,
                       const std::function<Outcome()>& job);

}  // namespace halyard::tools
