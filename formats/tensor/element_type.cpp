#include "formats/tensor/element_type.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "support/text.hpp"

namespace halyard::formats {
namespace {

struct Family {
  ElementKind kind;
  std::string_view prefix;
  uint32_t smallest;
  uint32_t largest;
};

constexpr std::array<Family, 13> families{{
    {ElementKind::integer, "i", 1, 8},
    {ElementKind::signed_integer, "si", 1, 8},
    {ElementKind::unsigned_integer, "ui", 1, 8},
    {ElementKind::boolean, "i", 1, 1},
    {ElementKind::ieee_float, "f", 2, sizeof(long double)},
    {ElementKind::brain_float, "bf", 2, 2},
    {ElementKind::f8e5m2, "f8E5M2", 1, 1},
    {ElementKind::f8e4m3fn, "f8E4M3FN", 1, 1},
    {ElementKind::f8e5m2fnuz, "f8E5M2FNUZ", 1, 1},
    {ElementKind::f8e4m3fnuz, "f8E4M3FNUZ", 1, 1},
    {ElementKind::f8e8m0fnu, "f8E8M0FNU", 1, 1},
    {ElementKind::complex, "cf", 4, 2 * sizeof(long double)},
    {ElementKind::opaque, "*", 1, 2 * sizeof(long double)},
}};

const Family& family_of(ElementKind kind) {
  return *std::ranges::find(families, kind, &Family::kind);
}

}  // namespace

ElementType ElementType::of_width(ElementKind kind, uint32_t bits) {
  if (!std::has_single_bit(bits)) {
    return {kind, bits == 0 ? 0 : std::bit_ceil((bits + 7) / 8), 0, bits};
  }
  return {kind, (bits + 7) / 8, bits % 8};
}

std::string ElementType::name() const {
  if (is_float8()) {
    return std::string(family_of(kind).prefix);
  }
  return fmt::format("{}{}", family_of(kind).prefix, kind == ElementKind::boolean ? 1 : bits());
}

bool ElementType::exists() const {
  if (packed_bits != 0) {
    return is_integer() && size == 1 && (packed_bits == 2 || packed_bits == 4);
  }
  const Family& family = family_of(kind);
  return (odd_bits == 0 || is_integer()) && std::has_single_bit(size) && size >= family.smallest &&
         size <= family.largest;
}

bool ElementType::is_integer() const {
  return kind == ElementKind::integer || kind == ElementKind::signed_integer ||
         kind == ElementKind::unsigned_integer;
}

bool ElementType::is_real() const {
  return kind == ElementKind::ieee_float || kind == ElementKind::brain_float || is_float8();
}

bool ElementType::is_float8() const {
  return kind >= ElementKind::f8e5m2 && kind <= ElementKind::f8e8m0fnu;
}

ElementType ElementType::component() const {
  return kind == ElementKind::complex ? ElementType{ElementKind::ieee_float, size / 2} : *this;
}

bool ElementType::fits(ElementType other) const {
  const auto either_is = [&](ElementKind wanted) { return kind == wanted || other.kind == wanted; };
  return bits() == other.bits() &&
         (kind == other.kind || either_is(ElementKind::opaque) ||
          (either_is(ElementKind::integer) && is_integer() && other.is_integer()));
}

Result<ElementType> parse_element_type(std::string_view name) {
  for (const Family& family : families) {
    for (ElementType type{family.kind, family.smallest}; type.exists(); type.size *= 2) {
      if (type.kind != ElementKind::opaque && type.name() == name) {
        return type;
      }
    }
    if (name.starts_with(family.prefix)) {
      const Result<uint64_t> bits = parse_integer(name.substr(family.prefix.size()), 0, 64);
      const ElementType type =
          ElementType::of_width(family.kind, bits.ok() ? static_cast<uint32_t>(*bits) : 0);
      if (type.is_integer() && type.exists() && type.name() == name) {
        return type;
      }
    }
  }
  return invalid(
      "{} is not an element type; use i1, i2 to i64 (also with s or u in front), bf16, f16 to "
      "f128, cf32 to cf256, or an 8-bit float such as f8E4M3FN",
      quote(name));
}

}  // namespace halyard::formats
