// Conversions for the 8-bit floats. ElementType::is_float8 must hold for each kind that is passed.
#pragma once

#include <optional>

#include "formats/tensor/element_type.hpp"

namespace halyard::formats {

float float8_value(ElementKind kind, std::byte element);

// Rounds to nearest, with ties to even. It returns nothing for a value outside the kind's range.
std::optional<std::byte> round_to_float8(ElementKind kind, double value);

}  // namespace halyard::formats
