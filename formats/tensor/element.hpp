// Converts single elements between bytes, values and text. The bytes may have any alignment.
#pragma once

#include "formats/tensor/element_type.hpp"

namespace halyard::formats {

// The value of an element whose type is_real.
long double load_real(ElementType type, const std::byte* element);

// Parses the text, and stores type.size bytes at `element`.
Status parse_element(ElementType type, std::string_view text, std::byte* element);

// Formats an element as IREE does: reals to six digits, and booleans and complex numbers as
// hexadecimal bytes.
std::string format_element(ElementType type, const std::byte* element);

// Formats an element for a message, with enough digits to tell it from the nearest other values. A
// complex number is written as 1+2j.
std::string describe_element(ElementType type, const std::byte* element);

// Loads an integer that is not packed, with sign or zero extension to 64 bits as its kind says.
uint64_t load_integer(ElementType type, const std::byte* element);
// For integers of an odd width such as i3, fills the unused high bits by sign or zero extension.
void extend_integers(ElementType type, std::span<std::byte> elements);

}  // namespace halyard::formats
