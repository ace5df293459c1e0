// Gives specialisation constants the values that the application asks for.
#pragma once

#include "halyard/driver.h"
#include "spirv/binary.hpp"

namespace halyard::vulkan::spirv {

// Makes each value the default of its constant, in a valid module with no decoration groups. Throws
// if a value has the wrong width. As in Vulkan, a value whose id the module lacks is ignored.
// Returns false if the module has no specialisation constants of any kind.
bool specialize(Words& module, const hy_executable_source& source);

}  // namespace halyard::vulkan::spirv
