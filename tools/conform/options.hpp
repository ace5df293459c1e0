// What `halyard conform` was asked to do.
#pragma once

#include "halyard/device_info.hpp"

namespace halyard::tools::conform {

inline constexpr double default_timeout = 60;

struct Options {
  std::string device;
  DriverPath driver_path;
  std::filesystem::path kernels;
  std::filesystem::path cases;
  std::vector<std::string> launcher;

  std::string filter;
  std::vector<std::string> rules;
  std::vector<std::string> levels;
  std::vector<std::string> required;
  std::filesystem::path expectations;
  bool stress = false;
  bool fail_fast = false;
  bool list = false;

  uint64_t repeat = 1;
  uint64_t seed = 1;
  uint64_t jobs = 1;
  double timeout = default_timeout;  // in seconds

  std::filesystem::path json;
  std::filesystem::path junit;
  std::filesystem::path html;
};

// The flags that decide what a case does, which the worker and `halyard conform` both take.
std::vector<std::string> case_flags(const Options& options);

// For a shell. It runs that one case again, or all that were chosen if there is no name.
std::string repeat_command(const Options& options, std::string_view name, uint64_t seed);

}  // namespace halyard::tools::conform
