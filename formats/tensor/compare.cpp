#include "formats/tensor/compare.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "formats/tensor/chunks.hpp"
#include "formats/tensor/element.hpp"

namespace halyard::formats {
namespace {

double absolute_tolerance(ElementType type, const Tolerance& tolerance) {
  if (type.size == 1) {
    return tolerance.absolute_f8;
  }
  if (type.size == 2) {
    return type == f16 ? tolerance.absolute_f16 : tolerance.absolute_bf16;
  }
  return type == f32 ? tolerance.absolute_f32 : tolerance.absolute_f64;
}

bool reals_match(long double actual, long double expected, double absolute, double relative) {
  if (!std::isfinite(actual) || !std::isfinite(expected)) {
    return actual == expected || (std::isnan(actual) && std::isnan(expected));
  }
  return std::abs(actual - expected) <= absolute + relative * std::abs(expected);
}

bool elements_match(ElementType type, const std::byte* actual, const std::byte* expected,
                    const Tolerance& tolerance) {
  if (type.odd_bits != 0) {
    return load_integer(type, actual) == load_integer(type, expected);
  }
  const ElementType part = type.component();
  if (tolerance.exact || !part.is_real()) {
    return std::memcmp(actual, expected, type.size) == 0;
  }
  for (uint32_t offset = 0; offset < type.size; offset += part.size) {
    if (!reals_match(load_real(part, actual + offset), load_real(part, expected + offset),
                     absolute_tolerance(part, tolerance), tolerance.relative)) {
      return false;
    }
  }
  return true;
}

}  // namespace

Result<std::optional<std::string>> find_difference(const Tensor& actual, const Tensor& expected,
                                                   const Tolerance& tolerance) {
  if (!actual.type.fits(expected.type)) {
    return std::optional(
        fmt::format("it is {}, but {} was expected", actual.type.name(), expected.type.name()));
  }
  const ElementType type = actual.type.element();
  std::vector<std::byte> wanted;
  uint64_t position = 0;
  uint64_t mismatches = 0;
  std::string first;
  const auto compare_chunk = [&](std::span<const std::byte> got) {
    wanted.resize(got.size());
    HALYARD_TRY(expected.buffer.read(wanted, expected.offset + position));
    const bool identical = std::memcmp(got.data(), wanted.data(), got.size()) == 0;
    for (size_t i = 0; !identical && i < got.size(); i += type.size) {
      if (!elements_match(type, &got[i], &wanted[i], tolerance) && mismatches++ == 0) {
        first = fmt::format("{} at index {} ({}) does not match the expected ({})",
                            type.packed_bits != 0 ? "byte" : "element", (position + i) / type.size,
                            describe_element(type, &got[i]), describe_element(type, &wanted[i]));
      }
    }
    position += got.size();
    return Status();
  };
  HALYARD_TRY(read_chunks({actual.buffer, actual.offset, actual.type.byte_size()}, compare_chunk));
  if (mismatches == 0) {
    return std::optional<std::string>();
  }
  return std::optional(fmt::format("{}; {} of {} {}", first, mismatches, actual.type.value_count(),
                                   mismatches == 1 ? "differs" : "differ"));
}

}  // namespace halyard::formats
