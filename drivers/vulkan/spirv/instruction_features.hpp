// Checks instructions against the device, where a capability alone does not say what they need.
//
// One capability often stands for several Vulkan features, one for each storage class or width. A
// device may have only some of them, and its compiler may abort the process on the others.
#pragma once

#include "shader_support.hpp"
#include "spirv/layout.hpp"

namespace halyard::vulkan::spirv {

// Throws HY_UNSUPPORTED with the missing feature.
void check_instructions(const Index& index, const Layouts& layouts, const ShaderSupport& support);

}  // namespace halyard::vulkan::spirv
