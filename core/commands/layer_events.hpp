// Tells the attached layers about executables and recordings. Test layers::active before each call.
#pragma once

#include "commands/recording.hpp"
#include "hooks/hooks.hpp"

namespace halyard::detail::layers {

// These introduce the object to the layers that do not know it, and return its id.
uint64_t mention(const Hooks& hooks, const ExecutableState& executable,
                 const hy_executable_source* source = nullptr);
uint64_t mention(const Hooks& hooks, const Recording& recording);

void loaded(const ExecutableState& executable, const hy_executable_source& source);

}  // namespace halyard::detail::layers
