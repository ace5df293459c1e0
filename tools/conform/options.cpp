#include "conform/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cerrno>

#include "conform/levels.hpp"
#include "console.hpp"

namespace halyard::tools::conform {

std::vector<std::string> case_flags(const Options& options) {
  std::vector<std::string> flags;
  if (!options.device.empty()) {
    flags.push_back("--device=" + options.device);
  }
  for (const std::filesystem::path& entry : options.driver_path) {
    flags.push_back("--driver_path=" + entry.string());
  }
  if (!options.kernels.empty()) {
    flags.push_back("--kernels=" + options.kernels.string());
  }
  if (!options.cases.empty()) {
    flags.push_back("--cases=" + options.cases.string());
  }
  if (!options.launcher.empty()) {
    flags.push_back(fmt::format("--launcher={}", fmt::join(options.launcher, " ")));
  }
  if (options.timeout != default_timeout) {
    flags.push_back(fmt::format("--timeout={}", options.timeout));
  }
  return flags;
}

std::string repeat_command(const Options& options, std::string_view name, uint64_t seed) {
  std::vector<std::string> flags = case_flags(options);
  if (name.empty() ? options.stress : is_stress(name)) {
    flags.emplace_back("--stress");
  }
  if (!name.empty()) {
    flags.push_back(fmt::format("--filter={}", name));
  } else {
    if (!options.filter.empty()) {
      flags.push_back("--filter=" + options.filter);
    }
    for (const std::string& rule : options.rules) {
      flags.push_back("--rule=" + rule);
    }
    for (const std::string& level : options.levels) {
      flags.push_back("--level=" + level);
    }
  }
  flags.push_back(fmt::format("--seed={}", seed));

  std::string command = shell_word(program_invocation_name) + " conform";
  for (const std::string& flag : flags) {
    command += ' ' + shell_word(flag);
  }
  return command;
}

}  // namespace halyard::tools::conform
