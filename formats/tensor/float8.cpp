#include "formats/tensor/float8.hpp"

#include <algorithm>
#include <cmath>

namespace halyard::formats {
namespace {

struct Float8Format {
  ElementKind kind;
  int fraction_bits;
  int bias;
  int largest;  // the bits of the largest finite value
  int nan;
};

constexpr int float8_sign = 0x80;  // a format whose NaN is this has no negative zero
constexpr int e5m2_infinity = 0x7c;

constexpr Float8Format float8_formats[] = {
    {ElementKind::f8e5m2, 2, 15, 0x7b, 0x7f},
    {ElementKind::f8e4m3fn, 3, 7, 0x7e, 0x7f},
    {ElementKind::f8e5m2fnuz, 2, 16, 0x7f, float8_sign},
    {ElementKind::f8e4m3fnuz, 3, 8, 0x7f, float8_sign},
    {ElementKind::f8e8m0fnu, 0, 127, 0xfe, 0xff},
};

const Float8Format& float8_format(ElementKind kind) {
  return *std::ranges::find(float8_formats, kind, &Float8Format::kind);
}

// A format with no fraction also has no sign, no zero and no subnormal values.
bool is_only_exponent(const Float8Format& format) { return format.fraction_bits == 0; }

// The magnitude that the bits stand for. It rises with the bits, even past the largest finite
// value.
double magnitude_of(const Float8Format& format, int bits) {
  const int exponent = bits >> format.fraction_bits;
  const int one = 1 << format.fraction_bits;
  const int scale = exponent - format.bias - format.fraction_bits;
  return exponent == 0 && !is_only_exponent(format) ? std::ldexp(bits, scale + 1)
                                                    : std::ldexp(one + bits % one, scale);
}

}  // namespace

float float8_value(ElementKind kind, std::byte element) {
  const Float8Format& format = float8_format(kind);
  const int bits = std::to_integer<int>(element);
  const int rest = is_only_exponent(format) ? bits : bits & ~float8_sign;
  const float sign = rest == bits ? 1 : -1;
  if (kind == ElementKind::f8e5m2 && rest == e5m2_infinity) {
    return sign * INFINITY;
  }
  if (bits == format.nan || rest > format.largest) {
    return NAN;
  }
  return sign * static_cast<float>(magnitude_of(format, rest));
}

std::optional<std::byte> round_to_float8(ElementKind kind, double value) {
  const Float8Format& format = float8_format(kind);
  if (std::isnan(value)) {
    return static_cast<std::byte>(format.nan);
  }
  int bits = 0;
  for (; bits <= format.largest; ++bits) {
    const double middle = (magnitude_of(format, bits) + magnitude_of(format, bits + 1)) / 2;
    // With no fraction the lower neighbour is always odd.
    const bool is_even = bits % 2 == 0 && !is_only_exponent(format);
    if (std::abs(value) < middle || (std::abs(value) == middle && is_even)) {
      break;
    }
  }
  const bool is_infinity = kind == ElementKind::f8e5m2 && std::isinf(value);
  if ((bits > format.largest && !is_infinity) || (is_only_exponent(format) && value <= 0)) {
    return std::nullopt;
  }
  const bool is_negative = std::signbit(value) && (bits != 0 || format.nan != float8_sign);
  return static_cast<std::byte>(is_negative ? bits | float8_sign : bits);
}

}  // namespace halyard::formats
