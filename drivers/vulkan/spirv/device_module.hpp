// Rewrites a module into the form that the device is given.
#pragma once

#include "spirv/reflection.hpp"

namespace halyard::vulkan::spirv {

// Moves every buffer to its number in descriptor set 0, takes the arguments that an entry point
// does not use out of its interface, and spells each workgroup size out, which needs no feature.
// `interface` comes from this module, or from the result of folding its constants.
Words module_for_device(const Words& module, const ModuleInterface& interface);

}  // namespace halyard::vulkan::spirv
