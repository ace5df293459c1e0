#include "graph/compiler_math.hpp"

#include <array>
#include <cmath>
#include <numbers>

namespace halyard::pjrt {
namespace {

// A value of f32, f64, integers or booleans, with which formulas can be written. A number beside it
// gets its type.
struct Term {
  Builder* builder;
  ValueId id;

  ArrayType type() const { return builder->type(id); }
  Term with(ValueId other) const { return {builder, other}; }
  Term number(double value) const {
    const ArrayType own = type();
    return with(own.scalar->category != Category::real
                    ? builder->splat(own, static_cast<int64_t>(value))
                : own.scalar->bits == 64 ? builder->splat(own, value)
                                         : builder->splat(own, static_cast<float>(value)));
  }
  Term operand(Term other) const { return with(other.id); }
  Term operand(double value) const { return number(value); }

  Term apply(const char* name) const { return with(builder->map(name, {id})); }
  Term apply(const char* name, auto other) const {
    return with(builder->map(name, {id, operand(other).id}));
  }
  Term compare(Direction direction, auto other) const {
    return with(builder->compare(direction, id, operand(other).id));
  }
  Term retyped(const char* name, std::string_view scalar) const {
    return with(builder->add(name, {id}, {scalar_named(scalar), type().shape}));
  }
  Term to(std::string_view scalar) const {
    return with(builder->convert(id, scalar_named(scalar)));
  }

  Term operator-() const { return apply("negate"); }
  Term operator+(auto other) const { return apply("add", other); }
  Term operator-(auto other) const { return apply("subtract", other); }
  Term operator*(auto other) const { return apply("multiply", other); }
  Term operator/(auto other) const { return apply("divide", other); }
  Term operator&(auto other) const { return apply("and", other); }
  Term operator|(auto other) const { return apply("or", other); }
  Term operator<<(auto other) const { return apply("shift_left", other); }
  Term operator>>(auto other) const { return apply("shift_right_logical", other); }
  Term is(auto other) const { return compare(Direction::eq, other); }
  Term is_not(auto other) const { return compare(Direction::ne, other); }
  Term is_below(auto other) const { return compare(Direction::lt, other); }
  Term is_finite() const { return apply("abs").is_below(INFINITY); }
  Term has_sign() const { return retyped("bitcast_convert", "i32").is_below(0); }
};

Term choose(Term condition, auto if_true, Term if_false) {
  return condition.with(
      condition.builder->map("select", {condition.id, if_false.operand(if_true).id, if_false.id}));
}

// The fraction of a turn that an angle of at least 1/2 leaves, in 32 bits. This is Payne and
// Hanek's reduction: the exponent picks the 64 bits of 1 / (2 pi) that matter, and whole turns
// overflow.
Term fraction_of_turn(Term angle) {
  constexpr std::array<uint32_t, 7> inverse_turn{0,          0x28be60db, 0x9391054a, 0x7f09d5f4,
                                                 0x7d4d3770, 0x36d8a566, 0x4f10e410};
  const Term bits = angle.retyped("bitcast_convert", "i32");
  const Term mantissa = (bits & 0x7fffff) | 0x800000;
  const Term first_bit = (bits >> 23) - 118;
  const auto word = [&](size_t offset) {
    Term chosen = bits.number(inverse_turn.at(offset));
    for (size_t index = 1; index < 5; ++index) {
      chosen = choose((first_bit >> 5).is(double(index)), inverse_turn.at(index + offset), chosen);
    }
    return chosen;
  };
  const Term shift = first_bit & 31;
  const auto window = [&](Term high, Term low) {
    return (high << shift) | ((low >> 1) >> (bits.number(31) - shift));
  };
  const Term middle = word(1);
  const Term high = window(word(0), middle), low = window(middle, word(2));
  const Term top = mantissa >> 12;
  return mantissa * high + ((top * (low >> 16)) >> 4) + ((top * (low & 0xffff)) >> 20) +
         (((mantissa & 0xfff) * (low >> 16)) >> 16) + 2;
}

struct SineAndCosine {
  Term sine, cosine;
};

SineAndCosine sine_and_cosine(Term x) {
  const Term size = x.apply("abs");
  const Term is_small = size.is_below(std::numbers::pi / 4);
  const Term turn = fraction_of_turn(size);
  const Term quarter = choose(is_small, 0, (turn + (1 << 29)) >> 30);
  const Term rest = (turn - (quarter << 30)).to("f32") * (std::numbers::pi / 0x1p31);
  const Term r = choose(is_small, size, choose(x.is_finite(), rest, x.number(NAN)));
  // Taylor's series, which within an eighth of a turn are as exact as f32 is.
  const Term r2 = r * r;
  const Term sine = r + r * r2 * (((r2 * (1. / 362880) - 1. / 5040) * r2 + 1. / 120) * r2 - 1. / 6);
  const Term cosine =
      ((((r2 * (-1. / 3628800) + 1. / 40320) * r2 - 1. / 720) * r2 + 1. / 24) * r2 - 0.5) * r2 + 1;
  const auto sine_in = [&](Term quarters) {
    const Term value = choose((quarters & 1).is(0), sine, cosine);
    return choose((quarters & 2).is(0), value, -value);
  };
  const Term of_size = sine_in(quarter);
  return {choose(x.has_sign(), -of_size, of_size), sine_in(quarter + 1)};
}

Term power(Term x, Term y) {
  const Term size = x.apply("abs");
  const Term magnitude = choose(size.is(1) | y.is(0), 1, size.apply("power", y));
  const Term is_fraction = y.apply("floor").is_not(y);
  const Term is_odd = y.apply("floor").is(y) & (y * 0.5).apply("floor").is_not(y * 0.5);
  return choose(x.is_below(0) & x.is_finite() & is_fraction, NAN,
                choose(x.has_sign() & is_odd, -magnitude, magnitude));
}

Term angle_of(Term y, Term x) {
  const Term height = y.apply("abs"), width = x.apply("abs");
  const Term acute =
      choose(height.is(0) & width.is(width), 0,
             choose(height.is(width), std::numbers::pi / 4, height.apply("atan2", width)));
  const Term angle = choose(x.has_sign(), -acute + std::numbers::pi, acute);
  return choose(y.has_sign(), -angle, angle);
}

std::optional<Term> real_function(const std::string& name, Term x, Term y) {
  if (name == "sine" || name == "cosine" || name == "tan") {
    const auto [sine, cosine] = sine_and_cosine(x);
    return name == "sine" ? sine : name == "cosine" ? cosine : sine / cosine;
  }
  if (name == "cbrt") {
    return choose(x.is_finite(), x.apply("cbrt"), x);
  }
  if (name == "power" || name == "atan2") {
    return name == "power" ? power(x, y) : angle_of(x, y);
  }
  return {};
}

Term complex_function(const std::string& name, Term z) {
  const Term x = z.retyped("real", "f32"), y = z.retyped("imag", "f32");
  const auto complex = [&](Term real, Term imaginary) {
    return z.with(z.builder->add("complex", {real.id, imaginary.id}, z.type()));
  };
  if (name == "log") {
    return complex(z.retyped("abs", "f32").apply("log"), angle_of(y, x));
  }
  const Term size = x.apply("exponential");
  const auto [sine, cosine] = sine_and_cosine(y);
  return complex(size * cosine, choose(y.is(0), y, size * sine));
}

// The compiler leaves a conversion undefined past the integer's range.
Term saturated(Term x, const Scalar& integer) {
  const bool is_signed = integer.category == Category::signed_integer;
  const uint64_t highest = UINT64_MAX >> (64 - integer.bits + (is_signed ? 1 : 0));
  const double end = std::ldexp(1, static_cast<int>(integer.bits) - (is_signed ? 1 : 0));
  const Term raised = x.apply("maximum", is_signed ? -end : 0);
  const Term converted = choose(x.is_below(end), raised, x.number(0)).to(integer.name);
  return choose(x.compare(Direction::ge, end), x.with(x.builder->splat(converted.type(), highest)),
                converted);
}

// The long division of the two mantissas, 8 bits at a time. A subnormal counts as zero.
Term exact_remainder(Term x, Term y) {
  const Term dividend = x.apply("abs").retyped("bitcast_convert", "ui32");
  const Term divisor = y.apply("abs").retyped("bitcast_convert", "ui32");
  const Term modulus = (divisor & 0x7fffff) | 0x800000;
  Term rest = (dividend & 0x7fffff) | 0x800000;
  Term bits_left = (dividend.apply("maximum", divisor) >> 23) - (divisor >> 23);
  for (int round = 0; round < 32; ++round) {
    const Term step = bits_left.apply("minimum", 8);
    rest = (rest << step).apply("remainder", modulus);
    bits_left = bits_left - step;
  }
  const Term scale = (divisor & 0x7f800000).retyped("bitcast_convert", "f32");
  const Term size =
      choose(dividend.is_below(divisor), x.apply("abs"), rest.to("f32") * 0x1p-23 * scale);
  return choose(dividend.is_below(0x7f800000) & divisor.is_below(0x7f800001) &
                    divisor.compare(Direction::ge, 0x800000),
                choose(x.has_sign(), -size, size), x.number(NAN));
}

}  // namespace

std::optional<ValueIds> mend_remainder(Builder& builder, Operation& operation) {
  if (operation.name != "remainder") {
    return {};
  }
  const Term x{&builder, operation.operands[0]}, y{&builder, operation.operands[1]};
  const Scalar& scalar = *x.type().scalar;
  if (scalar.name == "f64") {
    fail(Code::unsupported, "the compiler has no exact remainder of f64 for this device");
  }
  if (scalar.category == Category::real) {
    return ValueIds{exact_remainder(x.to("f32"), y.to("f32")).to(scalar.name).id};
  }
  return scalar.category == Category::signed_integer ? std::optional(ValueIds{(x - x / y * y).id})
                                                     : std::nullopt;
}

std::optional<ValueIds> mend_math(Builder& builder, Operation& operation) {
  if (!is_transcendental(operation) && operation.name != "convert") {
    return {};
  }
  const Term first{&builder, operation.operands.front()}, last{&builder, operation.operands.back()};
  const Scalar& from = *first.type().scalar;
  const Scalar& to = *builder.type(operation.results[0]).scalar;
  if (operation.name == "convert") {
    if (from.category != Category::real || !to.is_integer()) {
      return {};
    }
    return ValueIds{saturated(from.is_narrow() ? first.to("f32") : first, to).id};
  }
  if (from.name == "f64" || from.name == "complex<f64>") {
    fail(Code::unsupported, "the compiler has no {} that is as exact as f64", operation.name);
  }
  if (from.category == Category::complex &&
      (operation.name == "log" || operation.name == "exponential")) {
    return ValueIds{complex_function(operation.name, first).id};
  }
  if (from.category == Category::real) {
    if (const auto result = real_function(operation.name, first.to("f32"), last.to("f32"))) {
      return ValueIds{result->to(to.name).id};
    }
  }
  return {};
}

}  // namespace halyard::pjrt
