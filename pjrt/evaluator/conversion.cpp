#include <cmath>

#include "evaluator/loops.hpp"
#include "evaluator/routine.hpp"
#include "formats/tensor/float16.hpp"
#include "formats/tensor/float8.hpp"

namespace halyard::pjrt {
namespace {

using formats::ElementKind;

template <class To, class From>
To convert_element(From x) {
  if constexpr (std::is_same_v<To, bool>) {
    return x != From(0);
  } else if constexpr (is_complex<From> && !is_complex<To>) {
    return convert_element<To>(x.real());
  } else if constexpr (is_complex<To> && !is_complex<From>) {
    return To(static_cast<To::value_type>(x));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    return std::isnan(x)              ? To(0)
           : x <= From(Limits::min()) ? Limits::min()
           : x >= From(Limits::max()) ? Limits::max()
                                      : static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

// A value past the range becomes an infinity if the type has one, and otherwise a NaN.
template <ElementKind Kind>
Loop float8_loop(bool is_widening) {
  if (is_widening) {
    return loop_of<std::byte>([](std::byte x) { return formats::float8_value(Kind, x); });
  }
  return loop_of<float>([](float x) {
    const auto rounded = formats::round_to_float8(Kind, x);
    const double beyond = Kind == ElementKind::f8e5m2 ? std::copysign(INFINITY, x) : NAN;
    return rounded ? *rounded : formats::round_to_float8(Kind, beyond).value_or(std::byte{});
  });
}

Loop narrow_real_loop(const Scalar& narrow, bool is_widening) {
  switch (narrow.element.value_or(Element::f16)) {
    case Element::f8e5m2:
      return float8_loop<ElementKind::f8e5m2>(is_widening);
    case Element::f8e4m3fn:
      return float8_loop<ElementKind::f8e4m3fn>(is_widening);
    case Element::f8e5m2fnuz:
      return float8_loop<ElementKind::f8e5m2fnuz>(is_widening);
    case Element::f8e4m3fnuz:
      return float8_loop<ElementKind::f8e4m3fnuz>(is_widening);
    case Element::f8e8m0fnu:
      return float8_loop<ElementKind::f8e8m0fnu>(is_widening);
    case Element::bf16:
      return is_widening ? loop_of<uint16_t>([](uint16_t x) { return formats::bf16_value(x); })
                         : loop_of<float>([](float x) { return formats::round_to_bf16(x); });
    default:
      return is_widening ? loop_of<uint16_t>([](uint16_t x) { return formats::f16_value(x); })
                         : loop_of<float>([](float x) { return formats::round_to_f16(x); });
  }
}

}  // namespace

Loop find_conversion_loop(const Scalar& from, const Scalar& to) {
  for (const Scalar* side : {&from, &to}) {
    if (side->category == Category::real && side->is_narrow()) {
      return narrow_real_loop(*side, side == &from);
    }
  }
  return with_type(from, [&]<class From>(From /*zero*/) {
    return with_type(to, []<class To>(To /*zero*/) {
      return loop_of<From>([](From x) { return convert_element<To>(x); });
    });
  });
}

}  // namespace halyard::pjrt
