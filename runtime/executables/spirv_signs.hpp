// Finds where the compiler has dropped the sign of an 8- or 16-bit operand, on any target.
//
// A kernel that multiplies matrices of narrow integers loads them several to a word, unless it can
// use dot-product instructions. The compiler unpacks such a word with a mask and a logical shift,
// which is right only for unsigned integers. It generates the same code for signed ones.
#pragma once

#include "executables/kernel_names.hpp"
#include "executables/spirv_module.hpp"

namespace halyard::runtime::executables::spirv {

// The width of the integers, 8 or 16, if the instruction is such a shift, and otherwise 0.
uint32_t unpacked_bits(const Module& module, const Instruction& instruction);

enum class Unpacking : uint8_t {
  right,       // the kernel has none, or its operands are unsigned
  loses_sign,  // its operands are signed
  sign_unknown,
};

// `declaration` is that of the kernel's function, and may be empty.
Unpacking judge_unpacking(const Module& module, const KernelName& name,
                          std::string_view declaration);

}  // namespace halyard::runtime::executables::spirv
