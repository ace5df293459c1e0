// The 8-bit floats. Each kind must be one for which ElementType::is_float8 holds.
#pragma once

#include <optional>

#include "formats/tensor/element_type.hpp"

namespace halyard::formats {

float float8_value(ElementKind kind, std::byte element);

// To nearest, and ties to even. Empty for a value that is outside the kind's range.
std::optional<std::byte> round_to_float8(ElementKind kind, double value);

}  // namespace halyard::formats
