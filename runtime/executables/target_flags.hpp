// A device's target, and the flags that name it to the compiler. No other place knows these flags.
// They suit IREE 3.12 to 3.14.
#pragma once

#include <optional>

#include "halyard/target.hpp"

namespace halyard::runtime::executables {

// The target that the driver declares. For a driver that declares none, it is the one that its
// formats and properties imply, if any.
std::optional<KernelTarget> target_of(const Device& device);

// The compiler's name for a kind of device, such as "local". Empty for a back end that it lacks.
std::string_view compiler_device_id(const KernelTarget& target);

// The flags for kernels of that target. The error says why the compiler cannot make any.
Result<std::vector<std::string>> target_flags(const KernelTarget& target);

// The flags that keep a program's buffers within a device's limits.
std::vector<std::string> limit_flags(const Limits& limits);

// The flags to advise for compiling by hand, quoted for a shell, or empty if there are none. Where
// the compiler has a short name for the target, they use that.
std::string advised_flags(const Device& device);

}  // namespace halyard::runtime::executables
