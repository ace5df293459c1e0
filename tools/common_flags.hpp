// Flags and values that more than one subcommand takes.
#pragma once

#include "command.hpp"
#include "halyard/device_info.hpp"

namespace halyard::tools {

Result<std::string> as_text(std::string_view value);
Result<std::filesystem::path> as_path(std::string_view value);
Result<double> parse_tolerance(std::string_view text);
Result<double> parse_timeout(std::string_view text);

Flag driver_path_flag(DriverPath& target);

}  // namespace halyard::tools
