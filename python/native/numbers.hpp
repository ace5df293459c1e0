// Python's and NumPy's numbers as the words that kernels and fills take.
#pragma once

#include "objects.hpp"

namespace halyard::python {

using PatternLike = Typed<"halyard._types.PatternLike">;
using Numbers = Typed<"collections.abc.Iterable[typing.SupportsFloat | bytes]">;

// An int or a float of Python's own, or None for what is no real number.
nb::object to_plain_number(nb::handle given);

// The number's 32 bits. `type` is a letter of Kernel::constant_types: 'f' converts an integer, 'i'
// refuses a float, and '?' goes by the number's own type.
uint32_t to_word(nb::handle number, char type);

// As to_word, with more letters. 'F' and 'I' give 64 bits, and 'h' a 16-bit float. A bytes object
// gives its own 4 or 8 bytes, which is how a kernel of unknown types gets a 64-bit constant.
Constant to_constant(nb::handle given, char type);

std::vector<Constant> to_constants(const Kernel& kernel, const Numbers& given);

// A number for a tensor takes the tensor's element type.
Pattern to_pattern(const RangeLike& target, const PatternLike& given);

}  // namespace halyard::python
