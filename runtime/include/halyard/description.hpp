// All that compiling a model needs to know about a device.
#pragma once

#include "halyard/device.hpp"

namespace halyard {

// Returns a JSON object with the device's target and the compiler's flags for it, the target of
// this machine's processor, the device's limits, and the operations that it offers. With the text,
// a model can be compiled on another machine. It is the same each time for the same device, so it
// can be part of a cache's key. docs/drivers.md describes the members.
HALYARD_API std::string describe_device(const Device& device);

}  // namespace halyard
