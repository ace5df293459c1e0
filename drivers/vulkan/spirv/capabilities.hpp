// Checks what a module declares (its version, capabilities and extensions) against the device.
#pragma once

#include "shader_support.hpp"
#include "spirv/binary.hpp"

namespace halyard::vulkan::spirv {

// Throws HY_UNSUPPORTED with the missing feature and whose lack it is. The module need not be
// valid: this runs first, so that a validator never judges something that it may not know.
void check_declarations(const Words& module, const ShaderSupport& support, uint32_t vulkan_version);

}  // namespace halyard::vulkan::spirv
