#include "formats/tensor/element.hpp"

#include <fmt/ranges.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "formats/tensor/float16.hpp"
#include "formats/tensor/float8.hpp"
#include "support/text.hpp"

namespace halyard::formats {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are stored little-endian");

template <class T>
T load(const std::byte* element, size_t size = sizeof(T)) {
  T value{};
  std::memcpy(&value, element, size);
  return value;
}

Status parse_integer_element(ElementType type, std::string_view text, std::byte* element) {
  const uint64_t all_ones = UINT64_MAX >> (64 - type.bits());
  const uint64_t highest = type.kind == ElementKind::signed_integer ? all_ones / 2 : all_ones;
  const int64_t lowest =
      type.kind == ElementKind::unsigned_integer ? 0 : -static_cast<int64_t>(all_ones / 2) - 1;
  HALYARD_ASSIGN(const uint64_t bits, parse_integer(text, lowest, highest));
  std::memcpy(element, &bits, type.size);
  extend_integers(type, {element, type.size});
  return {};
}

Status parse_boolean(std::string_view text, std::byte* element) {
  const bool is_true = text == "1" || text == "01" || text == "true" || text == "True";
  if (!is_true && text != "0" && text != "00" && text != "false" && text != "False") {
    return invalid("{} is not 0, 1, true or false", quote(text));
  }
  *element = static_cast<std::byte>(is_true);
  return {};
}

template <class Real>
Status parse_native_real(std::string_view text, std::byte* element) {
  HALYARD_ASSIGN(const Real value, parse_real<Real>(text));
  // The x87 format fills only 10 of its bytes.
  constexpr size_t used = std::numeric_limits<Real>::digits == 64 ? 10 : sizeof(Real);
  std::memset(element, 0, sizeof(Real));
  std::memcpy(element, &value, used);
  return {};
}

Status parse_real_element(ElementType type, std::string_view text, std::byte* element) {
  if (type == f32) {
    return parse_native_real<float>(text, element);
  }
  if (type == f64) {
    return parse_native_real<double>(text, element);
  }
  if (type.size > 2) {
    return parse_native_real<long double>(text, element);
  }
  HALYARD_ASSIGN(const double value, parse_real<double>(text));
  if (type.is_float8()) {
    const std::optional<std::byte> nearest = round_to_float8(type.kind, value);
    if (!nearest) {
      return invalid("{} is outside the range of its type", quote(text));
    }
    *element = *nearest;
    return {};
  }
  const uint16_t bits =
      type == f16 ? round_to_f16(value) : round_to_bf16(static_cast<float>(value));
  std::memcpy(element, &bits, sizeof(bits));
  if (std::isinf(load_real(type, element)) && !std::isinf(value)) {
    return invalid("{} is outside the range of its type", quote(text));
  }
  return {};
}

// Parses an element that is written as two hexadecimal digits for each byte.
bool parse_hexadecimal_bytes(ElementType type, std::string_view text, std::byte* element) {
  if (text.size() != size_t{2} * type.size ||
      text.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos) {
    return false;
  }
  for (size_t i = 0; i < type.size; ++i) {
    uint8_t value = 0;
    std::from_chars(text.data() + 2 * i, text.data() + 2 * i + 2, value, 16);
    element[i] = std::byte{value};
  }
  return true;
}

// Takes the printed form, or Python's: 1, 2j or 1+2j.
Status parse_complex(ElementType type, std::string_view text, std::byte* element) {
  if (parse_hexadecimal_bytes(type, text, element)) {
    return {};
  }
  if (text.starts_with('(') && text.ends_with(')')) {
    text = text.substr(1, text.size() - 2);
  }
  std::string_view real = text;
  std::string_view imaginary = "0";
  if (text.ends_with('j')) {
    text.remove_suffix(1);
    size_t sign = text.find_last_of("+-");
    if (sign != std::string_view::npos && sign > 1 &&
        (text[sign - 1] == 'e' || text[sign - 1] == 'E')) {
      sign = text.find_last_of("+-", sign - 1);
    }
    const bool has_real = sign != std::string_view::npos && sign > 0;
    real = has_real ? text.substr(0, sign) : "0";
    imaginary = has_real ? text.substr(sign) : text;
  }
  const ElementType part = type.component();
  HALYARD_TRY(parse_real_element(part, real, element));
  return parse_real_element(part, imaginary, element + part.size);
}

std::string shortest_real(ElementType type, const std::byte* element) {
  const long double value = load_real(type, element);
  if (type.size <= 4) {
    return fmt::to_string(static_cast<float>(value));
  }
  return type == f64 ? fmt::to_string(static_cast<double>(value)) : fmt::format("{:.21g}", value);
}

}  // namespace

long double load_real(ElementType type, const std::byte* element) {
  switch (type.size) {
    case 1:
      return float8_value(type.kind, *element);
    case 2:
      return type == f16 ? f16_value(load<uint16_t>(element)) : bf16_value(load<uint16_t>(element));
    case 4:
      return load<float>(element);
    case 8:
      return load<double>(element);
    default:
      return load<long double>(element);
  }
}

uint64_t load_integer(ElementType type, const std::byte* element) {
  const uint32_t unused_bits = 64 - type.bits();
  const uint64_t top = load<uint64_t>(element, type.size) << unused_bits;
  return type.kind == ElementKind::unsigned_integer
             ? top >> unused_bits
             : static_cast<uint64_t>(static_cast<int64_t>(top) >> unused_bits);
}

void extend_integers(ElementType type, std::span<std::byte> elements) {
  for (size_t at = 0; type.odd_bits != 0 && at < elements.size(); at += type.size) {
    const uint64_t value = load_integer(type, &elements[at]);
    std::memcpy(&elements[at], &value, type.size);
  }
}

Status parse_element(ElementType type, std::string_view text, std::byte* element) {
  if (type.packed_bits != 0) {
    return parse_hexadecimal_bytes(type, text, element)
               ? Status()
               : invalid("{} is not two hexadecimal digits; {} elements are given as packed bytes",
                         quote(text), type.name());
  }
  if (type.is_integer()) {
    return parse_integer_element(type, text, element);
  }
  if (type.is_real()) {
    return parse_real_element(type, text, element);
  }
  if (type.kind == ElementKind::complex) {
    return parse_complex(type, text, element);
  }
  return type == i1 ? parse_boolean(text, element)
                    : invalid("{} elements have no values", type.name());
}

std::string format_element(ElementType type, const std::byte* element) {
  if (type.is_real()) {
    const long double value = load_real(type, element);
    return type.size > 8 ? fmt::format("{:G}", value)
                         : fmt::format("{:G}", static_cast<double>(value));
  }
  if (type.is_integer() && type.packed_bits == 0) {
    const uint64_t value = load_integer(type, element);
    return type.kind == ElementKind::unsigned_integer ? fmt::to_string(value)
                                                      : fmt::to_string(static_cast<int64_t>(value));
  }
  const std::span bytes(reinterpret_cast<const uint8_t*>(element), type.size);
  return fmt::format("{:02X}", fmt::join(bytes, ""));
}

std::string describe_element(ElementType type, const std::byte* element) {
  if (type.kind == ElementKind::complex) {
    const ElementType part = type.component();
    const std::string imaginary = shortest_real(part, element + part.size);
    return fmt::format("{}{}{}j", shortest_real(part, element),
                       imaginary.starts_with('-') ? "" : "+", imaginary);
  }
  return type.is_real() ? shortest_real(type, element) : format_element(type, element);
}

}  // namespace halyard::formats
