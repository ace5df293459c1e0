// What to do about the flags of IREE's tools that Halyard lacks.
#pragma once

#include <optional>
#include <string>

namespace halyard::tools {

// A sentence, if the argument is such a flag, with or without a value.
std::optional<std::string> explain_iree_flag(std::string_view argument);

}  // namespace halyard::tools
