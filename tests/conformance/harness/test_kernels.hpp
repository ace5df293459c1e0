// Loads the kernels of docs/conformance.md in a format that the device takes. Failures throw, and
// the case is skipped if the suite does not have the kernel in such a format.
#pragma once

#include "halyard/device.hpp"

namespace halyard::conformance {

struct KernelFile {
  ExecutableOptions options;
  std::filesystem::path path;
  std::string entry;  // empty if the file has only one
  bool from_vendor = false;
};

// Every format must have these. `measure` and `fail` are optional.
inline constexpr std::array required_kernels{"add",    "affine",  "count", "echo",
                                             "locate", "nothing", "sum"};

// The error says which files would do.
Result<KernelFile> look_for_kernel(const Device& device, const std::string& name);
KernelFile find_kernel(const Device& device, const std::string& name);
Kernel load_kernel(const Device& device, const std::string& name);

// Whether a case that can do without kernels should use them.
bool has_test_kernels(const Device& device);

// For the kernels of kernels/host_only.c.
void need_host_kernels(const Device& device);
Kernel load_host_kernel(const Device& device, const std::string& name);

}  // namespace halyard::conformance
