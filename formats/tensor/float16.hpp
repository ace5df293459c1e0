// Conversions for the two 16-bit floats. Rounding is to nearest, with ties to even.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace halyard::formats {

#if defined(__aarch64__)
using Half = __fp16;  // GCC 12 has no _Float16 in C++ there
#else
using Half = _Float16;
#endif

inline float f16_value(uint16_t bits) { return static_cast<float>(std::bit_cast<Half>(bits)); }

inline uint16_t round_to_f16(double value) {
  return std::bit_cast<uint16_t>(static_cast<Half>(value));
}

inline float bf16_value(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t round_to_bf16(float value) {
  constexpr uint32_t quiet = 0x400000;  // so that a NaN stays one without its low bits
  const auto bits = std::bit_cast<uint32_t>(value);
  return (std::isnan(value) ? bits | quiet : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace halyard::formats
