// Removes the parts of a module that do not affect what it computes.
//
// Compilers add such parts for debuggers and reflection tools. Those parts change faster than
// validators and devices do, and either would refuse the whole module for one that it does not
// know.
#pragma once

#include "spirv/binary.hpp"

namespace halyard::vulkan::spirv {

// Drops debug information, other non-semantic instructions, and the decorations that HLSL compilers
// add for reflection. A source language that is newer than HLSL becomes "unknown". `keep_printf`
// spares debugPrintfEXT, which a validation layer can run. The module need not be valid.
Words without_annotations(const Words& module, bool keep_printf);

// Whether the source was in a language that has HLSL's registers.
bool came_from_hlsl(const Words& module);

}  // namespace halyard::vulkan::spirv
