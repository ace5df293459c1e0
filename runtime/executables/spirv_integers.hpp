// Follows the 8- and 16-bit integers of a kernel whose target lacks them. The kernel picks each one
// out of a word of a buffer, extends its sign, and from there on computes with 32 bits.
#pragma once

#include "executables/spirv_module.hpp"

namespace halyard::runtime::executables::spirv {

// Whether the kernel picks an integer of this width out of a word.
bool loads_part_of_word(const Module& module, uint32_t bits);

// Whether the upper bits of such an integer, which the narrow type does not have, can change a
// result. They do when a sum that has overflowed is compared, for example.
bool misreads_narrow_integers(const Module& module, uint32_t bits);

}  // namespace halyard::runtime::executables::spirv
