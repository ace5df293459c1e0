// What a device claims, which decides the levels at which it is tested.
#pragma once

#include "halyard/device.hpp"

namespace halyard::conformance {

bool is_programmable(const Device& device);
// Whether the compiler can build kernels for it.
bool has_target(const Device& device);
bool claims(const Device& device, std::string_view level);

// Returns the device, or skips the running case if the device does not claim that case's level.
Device at_this_level(Device device);

}  // namespace halyard::conformance
