// Single elements, between their bytes and their value or text. Bytes may have any alignment.
#pragma once

#include "formats/tensor/element_type.hpp"

namespace halyard::formats {

// The value of an element whose type is_real.
long double load_real(ElementType type, const std::byte* element);

// Stores type.size bytes.
Status parse_element(ElementType type, std::string_view text, std::byte* element);

// As IREE prints it: reals to six digits, and booleans and complex numbers as hexadecimal bytes.
std::string format_element(ElementType type, const std::byte* element);

// For a message: with enough digits to tell it from its neighbours, and complex numbers as 1+2j.
std::string describe_element(ElementType type, const std::byte* element);

// An integer that is not packed, extended to 64 bits as its kind says.
uint64_t load_integer(ElementType type, const std::byte* element);
// Gives the spare bits of integers of an odd width the values that a wider integer would have.
void extend_integers(ElementType type, std::span<std::byte> elements);

}  // namespace halyard::formats
