// The names of scopes that mean something to the layers that write files.
#pragma once

#include <string_view>

namespace halyard::formats {

// The runtime opens this scope while it loads a program.
inline constexpr std::string_view start_up_scope = "start-up";
// An application opens this scope to say that its run has failed.
inline constexpr std::string_view failure_scope = "run failed";

}  // namespace halyard::formats
