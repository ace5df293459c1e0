// Finds where the compiler has dropped the sign of an 8- or 16-bit integer, on any target.
//
// The unpacking that spirv_packed_integers.hpp describes is right only for unsigned integers, but
// the compiler generates the same code for signed ones. The sign has to come from other evidence.
#pragma once

#include "executables/kernel_names.hpp"
#include "executables/spirv_module.hpp"

namespace halyard::runtime::executables::spirv {

enum class Unpacking : uint8_t {
  right,       // the kernel has none, or its integers are unsigned
  loses_sign,  // its integers are signed
  // The kernel is a linalg.matmul of i8 into i32, which is signed unless an attribute says
  // otherwise. That attribute leaves no trace in the file.
  signed_by_default,
  sign_unknown,
};

// `declaration` is that of the kernel's function, and may be empty.
Unpacking judge_unpacking(const Module& module, const KernelName& name,
                          std::string_view declaration);

}  // namespace halyard::runtime::executables::spirv
