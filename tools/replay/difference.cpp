#include "replay/difference.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "formats/tensor/element.hpp"

namespace halyard::tools::replay {
namespace {

const std::byte* element_bytes(std::string_view element) {
  return reinterpret_cast<const std::byte*>(element.data());
}

// Small integers are denormals or unusual NaNs when read as floats, so any two would compare as
// equal.
bool looks_like_integers(std::string_view element) {
  constexpr int32_t bound = 1 << 22;
  int32_t word = bound;
  for (size_t at = 0; at + sizeof(word) <= element.size(); at += sizeof(word)) {
    std::memcpy(&word, &element[at], sizeof(word));
    if (word <= -bound || word >= bound) {
      return false;
    }
  }
  return word != bound;
}

bool within_tolerance(std::string_view expected, std::string_view actual,
                      const FloatTolerance& tolerance) {
  if (tolerance.amount == 0 || expected.size() != tolerance.type.size ||
      (looks_like_integers(expected) && looks_like_integers(actual))) {
    return false;
  }
  const long double wanted = formats::load_real(tolerance.type, element_bytes(expected));
  const long double got = formats::load_real(tolerance.type, element_bytes(actual));
  if (!std::isfinite(wanted) || !std::isfinite(got)) {
    return std::isnan(wanted) && std::isnan(got);
  }
  return std::abs(got - wanted) <= tolerance.amount * (1 + std::abs(wanted));
}

std::string element_text(std::string_view element, formats::ElementType type) {
  const std::span bytes(reinterpret_cast<const uint8_t*>(element.data()), element.size());
  std::string text = fmt::format("{:02x}", fmt::join(bytes, " "));
  if (element.size() == type.size) {
    text += fmt::format(" ({} {})", type.name(),
                        formats::describe_element(type, element_bytes(element)));
  }
  return text;
}

}  // namespace

std::optional<Difference> first_difference(std::string_view expected, std::string_view actual,
                                           uint64_t offset, const FloatTolerance& tolerance) {
  if (expected == actual) {
    return std::nullopt;
  }
  for (size_t at = 0; at < expected.size(); ++at) {
    if (expected[at] == actual[at]) {
      continue;
    }
    // Elements are aligned in the buffer, so the range may hold only part of one.
    const size_t into = (offset + at) % tolerance.type.size;
    const size_t begin = at - std::min(at, into);
    const size_t length = at + (tolerance.type.size - into) - begin;
    const std::string_view wanted = expected.substr(begin, length);
    const std::string_view got = actual.substr(begin, length);
    if (!within_tolerance(wanted, got, tolerance)) {
      return Difference{offset + (tolerance.amount == 0 ? at : begin),
                        element_text(wanted, tolerance.type), element_text(got, tolerance.type)};
    }
    at = begin + length - 1;
  }
  return std::nullopt;
}

}  // namespace halyard::tools::replay
