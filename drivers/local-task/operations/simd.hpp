// The vectors of the instruction set that this copy of the library is compiled for.
#pragma once

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include "library.hpp"

// An array of vectors stays in registers only if every loop over it is unrolled. A sanitizer would
// add its checks to each copy, which takes minutes to compile.
#if HWY_IS_ASAN || HWY_IS_TSAN
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif

// For a lambda that is the body of an inner loop.
#define INLINED __attribute__((always_inline))

namespace halyard::local_task::operations {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Words = hn::RebindToUnsigned<Floats>;
using Vector = hn::Vec<Floats>;
using F16 = hwy::float16_t;
using Bf16 = hwy::bfloat16_t;

inline constexpr Floats floats;
inline constexpr Words words;
inline constexpr size_t lanes = hn::MaxLanes(floats);
inline constexpr bool is_portable = (HWY_TARGET & (HWY_SCALAR | HWY_EMU128)) != 0;
inline constexpr size_t vector_registers =
    lanes == 16 || (HWY_ARCH_ARM_A64 && !is_portable) ? 32 : 16;
inline constexpr float infinity = std::numeric_limits<float>::infinity();

constexpr size_t divide_up(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }
constexpr size_t round_up(size_t value, size_t unit) { return divide_up(value, unit) * unit; }

HWY_INLINE Vector splat(float value) { return hn::Set(floats, value); }
HWY_INLINE Vector zero() { return hn::Zero(floats); }
HWY_INLINE float sum_of_lanes(Vector v) { return hn::GetLane(hn::SumOfLanes(floats, v)); }
HWY_INLINE void store(Vector v, float* to) { hn::StoreU(v, floats, to); }

// Each `load` reads one vector's worth of elements, and widens them to f32.
HWY_INLINE Vector load(const float* from) { return hn::LoadU(floats, from); }

HWY_INLINE hn::Vec<Words> load_halves(const void* from) {
  const hn::Rebind<uint16_t, Floats> halves;
  return hn::PromoteTo(words, hn::LoadU(halves, static_cast<const uint16_t*>(from)));
}

HWY_INLINE Vector load(const Bf16* from) {
  return hn::BitCast(floats, hn::ShiftLeft<16>(load_halves(from)));
}

HWY_INLINE Vector load(const F16* from) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  // Highway's own emulation turns infinities and NaNs into numbers.
  const auto bits = load_halves(from);
  const auto size = hn::And(bits, hn::Set(words, 0x7FFF));
  const auto bias = hn::IfThenElse(hn::Lt(size, hn::Set(words, 0x7C00)), hn::Set(words, 112U << 23),
                                   hn::Set(words, 224U << 23));
  const Vector normal = hn::BitCast(floats, hn::Add(hn::ShiftLeft<13>(size), bias));
  const Vector count = hn::ConvertTo(floats, hn::BitCast(hn::RebindToSigned<Floats>(), size));
  const Vector value =
      hn::IfThenElse(hn::Lt(count, splat(1024)), hn::Mul(count, splat(0x1p-24F)), normal);
  return hn::Or(value, hn::BitCast(floats, hn::ShiftLeft<16>(hn::Xor(bits, size))));
#else
  return hn::PromoteTo(floats, hn::LoadU(hn::Rebind<F16, Floats>(), from));
#endif
}

// A mask of HY_TYPE_BOOL, as what it adds to a score.
HWY_INLINE Vector load(const uint8_t* from) {
  const auto bits = hn::PromoteTo(words, hn::LoadU(hn::Rebind<uint8_t, Floats>(), from));
  return hn::IfThenElseZero(hn::RebindMask(floats, hn::Eq(bits, hn::Zero(words))),
                            splat(-infinity));
}

// Reads `count` elements that are `stride` apart, and takes the other lanes' elements as 0.
template <class T>
HWY_NOINLINE Vector gather(const T* from, size_t stride, size_t count) {
  T elements[lanes] = {};
  for (size_t i = 0; i < std::min(count, lanes); ++i) {
    elements[i] = from[i * stride];
  }
  return load(elements);
}

// Whole and Part let one generic lambda serve both the body of a row and its end.
struct Whole {
  template <class T>
  static HWY_INLINE Vector load(const T* from) {
    return operations::load(from);
  }
  static HWY_INLINE void store(Vector v, float* to) { operations::store(v, to); }
  static HWY_INLINE Vector fill_rest(Vector v, float /*filler*/) { return v; }
};

// The first lanes of a vector. It touches no memory past them.
struct Part {
  size_t count;

  template <class T>
  HWY_INLINE Vector load(const T* from) const {
    if constexpr (std::is_same_v<T, float> && !HWY_MEM_OPS_MIGHT_FAULT) {
      return hn::MaskedLoad(hn::FirstN(floats, count), floats, from);
    } else {
      return gather(from, 1, count);
    }
  }
  HWY_INLINE void store(Vector v, float* to) const {
    if constexpr (HWY_MEM_OPS_MIGHT_FAULT) {
      float elements[lanes];
      operations::store(v, elements);
      std::memcpy(to, elements, std::min(count, lanes) * sizeof(float));
    } else {
      hn::BlendedStore(v, hn::FirstN(floats, count), floats, to);
    }
  }
  HWY_INLINE Vector fill_rest(Vector v, float filler) const {
    return hn::IfThenElse(hn::FirstN(floats, count), v, splat(filler));
  }
};

// Calls visit(index, Whole or Part) for each vector of a row.
template <class Visit>
HWY_INLINE void for_each_vector(size_t length, const Visit& visit) {
  size_t index = 0;
  for (; index + lanes <= length; index += lanes) {
    visit(index, Whole());
  }
  if (index < length) {
    visit(index, Part{length - index});
  }
}

// Calls `visit` with the data as a pointer to its HY_TYPE, which is one of the three of floats.
template <class Visit>
HWY_INLINE void with_elements(const void* data, uint32_t type, const Visit& visit) {
  if (type == HY_TYPE_F32) {
    visit(static_cast<const float*>(data));
  } else if (type == HY_TYPE_F16) {
    visit(static_cast<const F16*>(data));
  } else {
    visit(static_cast<const Bf16*>(data));
  }
}

// The even and the odd lanes of `low` followed by `high`.
struct Unzipped {
  Vector even;
  Vector odd;
};

HWY_INLINE Unzipped unzip(Vector low, Vector high) {
#if HWY_TARGET == HWY_SCALAR
  return {low, high};
#else
  return {hn::ConcatEven(floats, high, low), hn::ConcatOdd(floats, high, low)};
#endif
}

// Asks for a line in the second-level cache. The address is an integer as it may be out of bounds.
HWY_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

// For a loop that streams 16-bit weights from memory. It takes twice the instructions for each line
// that f32 does, so the processor does not look far enough ahead by itself.
template <class T>
HWY_INLINE void prefetch_stream(const T* place) {
  if constexpr (sizeof(T) < sizeof(float)) {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(place) + 2048));
  }
}

}  // namespace halyard::local_task::operations
