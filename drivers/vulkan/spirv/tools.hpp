// Validating, transforming and assembling modules with SPIRV-Tools.
#pragma once

#include <string>

#include "shader_support.hpp"
#include "spirv/binary.hpp"

namespace halyard::vulkan::spirv {

// Throws HY_INVALID_ARGUMENT if the module breaks a rule, with `subject` as the module's name in
// the message. Throws HY_UNSUPPORTED if only the device or this build's validator is at fault.
void validate(const Words& module, const ShaderSupport& support, uint32_t vulkan_version,
              std::string_view subject);

// These two take a valid module, and keep the id of everything that remains.
// Replaces decoration groups with the decorations that they stand for.
Words without_decoration_groups(Words module);
// Turns specialisation constants, and expressions of them, into plain constants.
Words fold_constants(const Words& module);

Words assemble(const char* text);

// Empty if this build's SPIRV-Tools does not know the capability.
std::string capability_name(uint32_t capability);

}  // namespace halyard::vulkan::spirv
