// Reading, validating and specialising SPIR-V, with SPIRV-Tools.
#pragma once

#include <spirv.h>

#include <set>
#include <span>

#include "context.hpp"

namespace halyard::vulkan {

using Words = std::vector<uint32_t>;

// Returns a module that is valid for the device, in the host's byte order.
Words read_spirv(const Context& context, std::span<const std::byte> bytes);
Words assemble_spirv(const char* text);

// Makes the values the defaults of their specialisation constants.
Words specialize(const Words& module, std::span<const hy_specialization> values);
// Turns specialisation constants, and expressions of them, into plain ones that can be reflected.
Words fold_constants(const Context& context, const Words& module);

// The module's variables of workgroup storage that an entry point uses: the pointer type of each.
std::vector<SpvId> shared_variable_types(const Words& module, std::string_view entry);

std::string capability_name(SpvCapability capability);

}  // namespace halyard::vulkan
