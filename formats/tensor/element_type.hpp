// The types of a tensor's elements, named as IREE's tools name them.
#pragma once

#include "halyard/status.hpp"

namespace halyard::formats {

enum class ElementKind : uint8_t {
  integer,  // signless: takes values of either sign, and prints as signed
  signed_integer,
  unsigned_integer,
  boolean,
  ieee_float,  // with 16 bytes it is the host's long double, as in NumPy
  brain_float,
  f8e5m2,  // these five have one byte
  f8e4m3fn,
  f8e5m2fnuz,
  f8e4m3fnuz,
  f8e8m0fnu,
  complex,  // two ieee_float values
  opaque,   // NumPy's void type, which is how bf16 and 8-bit floats are saved
};

struct ElementType {
  ElementKind kind = ElementKind::opaque;
  uint32_t size = 1;  // in bytes: a power of two
  // 2 or 4 for integers that are packed several to a byte, and otherwise 0. The size of such a type
  // is 1, and its elements are read, printed and compared as whole bytes.
  uint32_t packed_bits = 0;
  // The width of an integer such as i3 or i48, which lies in the low bits of its size. The bits
  // above those may hold anything.
  uint32_t odd_bits = 0;

  // The type with this many bits, stored as the compiler stores it. Check the result with `exists`.
  static ElementType of_width(ElementKind kind, uint32_t bits);

  friend bool operator==(ElementType, ElementType) = default;

  // Such as "f32", "ui8", "i1" or "cf64".
  std::string name() const;
  uint32_t bits() const {
    return packed_bits != 0 ? packed_bits : odd_bits != 0 ? odd_bits : size * 8;
  }
  bool exists() const;
  bool is_integer() const;
  bool is_real() const;
  bool is_float8() const;
  // The type of each half of a complex number, or else the type itself.
  ElementType component() const;
  // Whether elements of one type can be used as the other. A signless or opaque type fits several.
  bool fits(ElementType other) const;
};

inline constexpr ElementType i1{ElementKind::boolean, 1};
inline constexpr ElementType i8{ElementKind::integer, 1};
inline constexpr ElementType i32{ElementKind::integer, 4};
inline constexpr ElementType f16{ElementKind::ieee_float, 2};
inline constexpr ElementType bf16{ElementKind::brain_float, 2};
inline constexpr ElementType f32{ElementKind::ieee_float, 4};
inline constexpr ElementType f64{ElementKind::ieee_float, 8};

Result<ElementType> parse_element_type(std::string_view name);

}  // namespace halyard::formats
