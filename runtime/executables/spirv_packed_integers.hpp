// Follows the 8- and 16-bit integers that a kernel loads several to a word.
//
// A kernel that multiplies matrices loads its narrow operands in that way, on any target, and so
// may an elementwise operation that is fused with the multiplication. The compiler unpacks such a
// word with a mask and a logical shift.
#pragma once

#include "executables/spirv_module.hpp"

namespace halyard::runtime::executables::spirv {

// The width of the integers, 8 or 16, if the instruction is such a shift, and otherwise 0.
uint32_t unpacked_bits(const Module& module, const Instruction& instruction);

// What a kernel does with the integers that it unpacks.
struct PackedIntegers {
  explicit PackedIntegers(const Module& module);

  size_t unpacked_buffers = 0;  // bindings and workgroup variables; 0 if nothing is unpacked
  size_t widened_buffers = 0;   // those whose narrow integers are widened by a conversion
  size_t read_bindings = 0;     // of any type

  // These four say what the unpacked integers are multiplied by.
  bool times_unpacked = false;
  bool times_signed = false;  // narrow integers that a conversion has widened
  bool times_unsigned = false;
  bool times_words = false;  // values that are used as they were loaded
  // Whether any is used in another way, such as in a sum or in a product with a computed value.
  bool has_other_uses = false;
};

}  // namespace halyard::runtime::executables::spirv
