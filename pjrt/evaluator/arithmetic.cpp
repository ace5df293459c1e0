#include <bit>
#include <climits>
#include <cmath>

#include "evaluator/loops.hpp"
#include "evaluator/routine.hpp"

namespace halyard::pjrt {
namespace {

using Loops = std::map<std::string_view, Loop>;

Loops boolean_loops() {
  const Loop either = loop_of<bool>([](bool x, bool y) { return x || y; });
  const Loop both = loop_of<bool>([](bool x, bool y) { return x && y; });
  return {{"add", either},
          {"or", either},
          {"maximum", either},
          {"multiply", both},
          {"and", both},
          {"minimum", both},
          {"xor", loop_of<bool>([](bool x, bool y) { return x != y; })},
          {"not", loop_of<bool>([](bool x) { return !x; })}};
}

template <class T>
T integer_power(T base, T exponent) {
  if (std::cmp_less(exponent, 0)) {
    return base == 1 || (base == T(-1) && exponent % 2 == 0) ? 1 : base == T(-1) ? base : 0;
  }
  uint64_t result = 1;
  for (auto factor = static_cast<uint64_t>(int64_t{} + base); exponent != 0; exponent /= 2) {
    result *= exponent % 2 != 0 ? factor : 1;
    factor *= factor;
  }
  return static_cast<T>(result);
}

template <class T>
Loops integer_loops() {
  using U = std::make_unsigned_t<T>;
  using S = std::make_signed_t<T>;
  using Wide = std::common_type_t<U, unsigned>;  // which is not promoted to int, and so wraps
  constexpr U bits = sizeof(T) * CHAR_BIT;
  constexpr bool is_signed = std::is_signed_v<T>;
  return {{"add", loop_of<U>([](U x, U y) -> U { return x + y; })},
          {"subtract", loop_of<U>([](U x, U y) -> U { return x - y; })},
          {"multiply", loop_of<U>([](U x, U y) -> U { return Wide{x} * y; })},
          {"negate", loop_of<U>([](U x) -> U { return 0 - x; })},
          {"divide", loop_of<T>([](T x, T y) -> T {
             return y == 0 ? T(-1) : is_signed && y == T(-1) ? T(0 - U(x)) : x / y;
           })},
          {"remainder", loop_of<T>([](T x, T y) -> T {
             return y == 0 ? x : is_signed && y == T(-1) ? 0 : x % y;
           })},
          {"power", loop_of<T>([](T x, T y) { return integer_power(x, y); })},
          {"maximum", loop_of<T>([](T x, T y) { return std::max(x, y); })},
          {"minimum", loop_of<T>([](T x, T y) { return std::min(x, y); })},
          {"abs", loop_of<T>([](T x) -> T { return x > 0 ? x : T(0 - U(x)); })},
          {"sign", loop_of<T>([](T x) -> T { return x > 0    ? 1
                                                    : x == 0 ? 0
                                                             : T(-1); })},
          {"and", loop_of<U>([](U x, U y) -> U { return x & y; })},
          {"or", loop_of<U>([](U x, U y) -> U { return x | y; })},
          {"xor", loop_of<U>([](U x, U y) -> U { return x ^ y; })},
          {"not", loop_of<U>([](U x) -> U { return ~x; })},
          {"shift_left", loop_of<U>([](U x, U y) -> U { return y < bits ? Wide{x} << y : 0; })},
          {"shift_right_logical", loop_of<U>([](U x, U y) -> U { return y < bits ? x >> y : 0; })},
          {"shift_right_arithmetic",
           loop_of<U>([](U x, U y) -> U { return S(x) >> (y < bits ? y : bits - 1); })},
          {"popcnt", loop_of<U>([](U x) -> U { return std::popcount(x); })},
          {"count_leading_zeros", loop_of<U>([](U x) -> U { return std::countl_zero(x); })}};
}

// For reals and complex numbers alike.
template <class T>
Loops field_loops() {
  return {{"add", loop_of<T>([](T x, T y) { return x + y; })},
          {"subtract", loop_of<T>([](T x, T y) { return x - y; })},
          {"divide", loop_of<T>([](T x, T y) { return x / y; })},
          {"negate", loop_of<T>([](T x) { return -x; })},
          {"abs", loop_of<T>([](T x) { return std::abs(x); })},
          {"real", loop_of<T>([](T x) { return std::real(x); })},
          {"imag", loop_of<T>([](T x) { return std::imag(x); })},
          {"sqrt", loop_of<T>([](T x) { return std::sqrt(x); })},
          {"rsqrt", loop_of<T>([](T x) { return T(1) / std::sqrt(x); })},
          {"exponential", loop_of<T>([](T x) { return std::exp(x); })},
          {"log", loop_of<T>([](T x) { return std::log(x); })},
          {"logistic", loop_of<T>([](T x) { return T(1) / (T(1) + std::exp(-x)); })},
          {"sine", loop_of<T>([](T x) { return std::sin(x); })},
          {"cosine", loop_of<T>([](T x) { return std::cos(x); })},
          {"tan", loop_of<T>([](T x) { return std::tan(x); })},
          {"tanh", loop_of<T>([](T x) { return std::tanh(x); })}};
}

template <class T>
Loops real_loops() {
  Loops loops = field_loops<T>();
  loops.insert({
      {"multiply", loop_of<T>([](T x, T y) { return x * y; })},
      // A NaN wins, and 0 is above -0.
      {"maximum", loop_of<T>([](T x, T y) {
         return x > y || std::isnan(x) || (x == y && std::signbit(y)) ? x : y;
       })},
      {"minimum", loop_of<T>([](T x, T y) {
         return x < y || std::isnan(x) || (x == y && std::signbit(x)) ? x : y;
       })},
      {"remainder", loop_of<T>([](T x, T y) { return std::fmod(x, y); })},
      {"power", loop_of<T>([](T x, T y) { return std::pow(x, y); })},
      {"atan2", loop_of<T>([](T x, T y) { return std::atan2(x, y); })},
      {"complex", loop_of<T>([](T x, T y) { return std::complex(x, y); })},
      {"sign", loop_of<T>([](T x) { return x > 0   ? T(1)
                                           : x < 0 ? T(-1)
                                                   : x; })},
      {"is_finite", loop_of<T>([](T x) { return std::isfinite(x); })},
      {"floor", loop_of<T>([](T x) { return std::floor(x); })},
      {"ceil", loop_of<T>([](T x) { return std::ceil(x); })},
      {"round_nearest_afz", loop_of<T>([](T x) { return std::round(x); })},
      {"round_nearest_even", loop_of<T>([](T x) { return std::nearbyint(x); })},
      {"cbrt", loop_of<T>([](T x) { return std::cbrt(x); })},
      {"erf", loop_of<T>([](T x) { return std::erf(x); })},
      {"exponential_minus_one", loop_of<T>([](T x) { return std::expm1(x); })},
      {"log_plus_one", loop_of<T>([](T x) { return std::log1p(x); })},
  });
  return loops;
}

template <class T>
bool comes_before(std::complex<T> x, std::complex<T> y) {
  return std::pair(x.real(), x.imag()) < std::pair(y.real(), y.imag());
}

template <class T>
Loops complex_loops() {
  using R = T::value_type;
  Loops loops = field_loops<T>();
  loops.insert({
      // Unlike C's, this product does not turn NaNs back into infinities.
      {"multiply", loop_of<T>([](T x, T y) {
         return T(x.real() * y.real() - x.imag() * y.imag(),
                  x.real() * y.imag() + x.imag() * y.real());
       })},
      {"maximum", loop_of<T>([](T x, T y) { return comes_before(x, y) ? y : x; })},
      {"minimum", loop_of<T>([](T x, T y) { return comes_before(y, x) ? y : x; })},
      {"power", loop_of<T>([](T x, T y) { return y == T(0) ? T(1) : std::pow(x, y); })},
      {"atan2", loop_of<T>([](T y, T x) {
         return T(0, -1) * std::log((x + T(0, 1) * y) / std::sqrt(x * x + y * y));
       })},
      {"sign", loop_of<T>([](T x) { return x == T(0) ? x : x / std::abs(x); })},
      {"exponential_minus_one", loop_of<T>([](T x) {
         const R half_sine = std::sin(x.imag() / 2);
         return T(std::expm1(x.real()) * std::cos(x.imag()) - 2 * half_sine * half_sine,
                  x.imag() == 0 ? x.imag() : std::exp(x.real()) * std::sin(x.imag()));
       })},
      {"log_plus_one", loop_of<T>([](T x) {
         const T whole = std::log(x + R(1));
         const R growth = x.real() * (x.real() + 2) + x.imag() * x.imag();
         return std::abs(x) < R(0.5) ? T(std::log1p(growth) / 2, whole.imag()) : whole;
       })},
  });
  return loops;
}

// An integer that orders reals as IEEE 754's totalOrder does.
template <class T>
auto total_order_key(T x) {
  using Key = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  const auto bits = std::bit_cast<Key>(x);
  return bits < 0 ? bits ^ std::numeric_limits<Key>::max() : bits;
}

template <class T, class Key>
Loop comparison_loop(Direction direction, Key /*key*/) {
  switch (direction) {
    case Direction::eq:
      return loop_of<T>([](T x, T y) { return Key()(x) == Key()(y); });
    case Direction::ne:
      return loop_of<T>([](T x, T y) { return Key()(x) != Key()(y); });
    case Direction::ge:
      return loop_of<T>([](T x, T y) { return Key()(x) >= Key()(y); });
    case Direction::gt:
      return loop_of<T>([](T x, T y) { return Key()(x) > Key()(y); });
    case Direction::le:
      return loop_of<T>([](T x, T y) { return Key()(x) <= Key()(y); });
    default:
      return loop_of<T>([](T x, T y) { return Key()(x) < Key()(y); });
  }
}

template <class T>
Loop find_comparison_loop(const Operation& operation) {
  const auto direction = static_cast<Direction>(operation.integer("comparison_direction"));
  if constexpr (std::is_floating_point_v<T>) {
    if (operation.integer("compare_type") == total_order) {
      return comparison_loop<T>(direction, [](T x) { return total_order_key(x); });
    }
  }
  if constexpr (is_complex<T>) {
    return comparison_loop<T>(direction, [](T x) { return std::pair(x.real(), x.imag()); });
  } else {
    return comparison_loop<T>(direction, [](T x) { return x; });
  }
}

template <class T>
Loops loops_of_type() {
  if constexpr (std::is_same_v<T, bool>) {
    return boolean_loops();
  } else if constexpr (std::is_integral_v<T>) {
    return integer_loops<T>();
  } else if constexpr (is_complex<T>) {
    return complex_loops<T>();
  } else {
    return real_loops<T>();
  }
}

}  // namespace

Loop find_arithmetic_loop(const Operation& operation, const Scalar& operands) {
  return with_type(operands, [&]<class T>(T /*zero*/) -> Loop {
    if (operation.name == "compare") {
      return find_comparison_loop<T>(operation);
    }
    static const Loops loops = loops_of_type<T>();
    const auto found = loops.find(operation.name);
    return found == loops.end() ? nullptr : found->second;
  });
}

}  // namespace halyard::pjrt
