// The suite's uses of the compile step, which needs Python and IREE's compiler.
#pragma once

#include "halyard/compile.hpp"

namespace halyard::conformance {

ModelSource source_of(const std::string& name, const std::string& mlir);

struct CompiledKernels {
  std::string format;
  std::filesystem::path path;
};

// Builds kernels/portable.mlir for the device's target, once in a process.
Result<CompiledKernels> compiled_test_kernels(const Device& device);

}  // namespace halyard::conformance
