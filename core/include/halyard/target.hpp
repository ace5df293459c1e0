// What a driver says about compiling for its device. halyard/description.hpp, in the runtime, gives
// all of it as JSON, with the compiler's flags.
#pragma once

#include "halyard/device.hpp"
#include "halyard/operations.h"

namespace halyard {

// How to compile kernels for a device. docs/drivers.md lists the settings of each back end.
struct KernelTarget {
  std::string backend;  // "llvm-cpu", "vulkan-spirv" or "cuda"
  std::map<std::string, std::string, std::less<>> settings;

  friend bool operator==(const KernelTarget&, const KernelTarget&) = default;
};

// Returns what the driver's target extension says, or null if it has none. The object is valid as
// long as any handle of the device exists.
HALYARD_API const KernelTarget* declared_target(const Device& device);

// Returns the target of this machine's processor.
HALYARD_API KernelTarget host_target();

// Returns the offers of the driver's operations extension, best first, without those of kinds that
// this release does not know. The span is valid as long as any handle of the device exists.
HALYARD_API std::span<const hy_offer> offered_operations(const Device& device);

// Returns the operation that the kernel stands for, or null for a kernel that a driver loaded. It
// is valid as long as the kernel is.
HALYARD_API const hy_operation* operation_of(const Kernel& kernel);

}  // namespace halyard
