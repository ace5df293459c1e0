#include "common_flags.hpp"

#include <cmath>

#include "support/text.hpp"

namespace halyard::tools {

Result<std::string> as_text(std::string_view value) { return std::string(value); }

Result<std::filesystem::path> as_path(std::string_view value) {
  if (value.empty()) {
    return Status(Code::invalid_argument, "the path is empty");
  }
  return std::filesystem::path(value);
}

Result<double> parse_tolerance(std::string_view text) {
  HALYARD_ASSIGN(const double value, parse_real<double>(text));
  if (!std::isfinite(value) || value < 0) {
    return invalid("{} is not a finite number of at least 0", quote(text));
  }
  return value;
}

Result<double> parse_timeout(std::string_view text) {
  const Result<double> seconds = parse_real<double>(text);
  if (seconds.ok() && *seconds >= 0.01 && *seconds <= 1e6) {
    return *seconds;
  }
  return invalid("{} is not a number of seconds from 0.01 to 1000000", quote(text));
}

Flag driver_path_flag(DriverPath& target) {
  return {"driver_path", "PATH", "A driver's file, or a folder of them, to search first",
          append(target, as_path), Flag::Use::repeated};
}

}  // namespace halyard::tools
