// Checks a module's cooperative matrices against the shapes and types that the device lists.
#pragma once

#include "shader_support.hpp"
#include "spirv/index.hpp"

namespace halyard::vulkan::spirv {

// Throws HY_UNSUPPORTED with what the module asks for and what the device has. The module's
// specialisation constants must have been folded, since they may set a shape.
void check_matrices(const Index& index, const ShaderSupport& support);

}  // namespace halyard::vulkan::spirv
