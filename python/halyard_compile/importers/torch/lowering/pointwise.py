"""Operators that compute each element from the same element of their operands."""

import functools
import math
from collections.abc import Callable
from typing import Any

import sympy
import torch

from halyard_compile import graph
from halyard_compile.importers.torch.lowering.builder import (
    Builder,
    Lowerings,
    Tensor,
    Type,
    element_at,
    position,
)
from halyard_compile.importers.torch.lowering.elements import Element, computing_type

LOWERINGS = Lowerings()
_Formula = Callable[..., Element]

# Up to this exponent, a power is a product.
_LARGEST_UNROLLED = 16


def _common_type(operands: tuple[Any, ...]) -> torch.dtype:
    def stand_in(operand: Any) -> Any:
        if isinstance(operand, Tensor):
            return torch.empty([1] * min(operand.rank, 1), dtype=operand.dtype, device="meta")
        return (0 if operand.is_integer else 0.0) if isinstance(operand, sympy.Basic) else operand

    first, second = map(stand_in, operands)
    return torch.result_type(first, second)


def combine(b: Builder, out: Type, dtype: torch.dtype, formula: _Formula, *operands: Any) -> Tensor:
    """Applies a formula to tensors and numbers, which it gets in the computing type of `dtype`."""
    wide = computing_type(dtype)
    # These are converted outside the kernel, since a device may have no f64.
    outside = {i: b.scalar(n, wide) for i, n in enumerate(operands) if isinstance(n, sympy.Basic)}

    def body(*elements: Element) -> Element:
        remaining = iter(elements)
        given = [
            next(remaining) if isinstance(operand, Tensor) else outside.get(index, operand)
            for index, operand in enumerate(operands)
        ]
        return formula(*(None if each is None else Element.of(each, wide) for each in given))

    return b.generic(out, [each for each in operands if isinstance(each, Tensor)], body)


def _with_prims(names: str) -> str:
    return " ".join(f"{name} prims.{name}" for name in names.split())


def _define(names: str, formula: _Formula, dtype: torch.dtype | None = None) -> None:
    """An operator that computes in the type of its result, or in `dtype`."""

    @LOWERINGS.of(names)
    def lower(b: Builder, out: Type, *operands: Any) -> Tensor:
        return combine(b, out, dtype or out.dtype, formula, *operands)


def _define_on_input(names: str, formula: _Formula) -> None:
    @LOWERINGS.of(names)
    def lower(b: Builder, out: Type, x: Tensor) -> Tensor:
        return combine(b, out, x.dtype, formula, x)


def _math(name: str, x: Element, *others: Element) -> Element:
    if x.is_complex:
        if name != "exp":
            raise NotImplementedError("it takes complex numbers")
        real, angle = x.parts()
        size = _math("exp", real)
        return (size * _math("cos", angle)).with_imaginary(size * _math("sin", angle))
    # Only the roundings get integers.
    return x.apply(f"math.{name}", *others) if x.is_float else x


def _scaled(x: Element, alpha: Element | None) -> Element:
    return x if alpha is None or graph.constant_of(alpha.value) == 1 else x * alpha


def _sign(x: Element) -> Element:
    return x.test("gt", 0).to(x.dtype) - x.test("lt", 0).to(x.dtype)


def _truncated_quotient(x: Element, y: Element) -> Element:
    if x.is_float:
        return _math("trunc", x / y)
    return x.apply("arith.divui" if x.is_unsigned else "arith.divsi", y)


def _fmod(x: Element, y: Element) -> Element:
    if x.is_float:
        return abs(x).test("lt", abs(y)).select(x, x.apply("arith.remf", y))
    return x.apply("arith.remui" if x.is_unsigned else "arith.remsi", y)


def _is_across_zero(rest: Element, y: Element) -> Element:
    return rest.test("ne", 0) & (rest.test("lt", 0) ^ y.test("lt", 0))


def _remainder(x: Element, y: Element) -> Element:
    rest = _fmod(x, y)
    return _is_across_zero(rest, y).select(rest + y, rest)


def _floor_quotient(x: Element, y: Element) -> Element:
    rest = _fmod(x, y)
    whole = _math("roundeven", (x - rest) / y) if x.is_float else _truncated_quotient(x, y)
    result = _is_across_zero(rest, y).select(whole - 1, whole)
    return y.test("eq", 0).select(x / y, result) if x.is_float else result


def _integer_power(x: Element, y: Element) -> Element:
    result, square = x.like(1), x
    for bit in range(7):  # A larger exponent overflows unless the base is 0, 1 or -1.
        result = (y & (1 << bit)).to(torch.bool).select(result * square, result)
        square = square * square
    is_huge = y.test("lt", 0) | y.test("gt", 127)
    return (is_huge & abs(x).test("ne", 1)).select(0, result)


def _power(x: Element, y: Element) -> Element:
    exponent = graph.constant_of(y.value) or 0  # which takes the general way
    if exponent in range(1, _LARGEST_UNROLLED + 1):
        return math.prod([x] * (int(exponent) - 1), start=x)
    if not x.is_float:
        return _integer_power(x, y)
    if exponent in (0.5, -0.5):
        return _math("sqrt" if exponent == 0.5 else "rsqrt", x)
    if exponent in range(-_LARGEST_UNROLLED, 0):
        return x.like(1) / _power(x, x.like(-exponent))
    # A GPU's power takes only a positive base.
    size = _math("powf", abs(x), y)
    size = x.test("eq", 0).select(y.test("lt", 0).select(x.like(math.inf), 0), size)
    is_odd = _math("floor", y * 0.5).test("ne", y * 0.5)
    negative = _math("floor", y).test("eq", y).select(is_odd.select(-size, size), math.nan)
    is_one = y.test("eq", 0) | x.test("eq", 1)
    return is_one.select(1, x.test("lt", 0).select(negative, size))


def _clamp(x: Element, low: Element | None = None, high: Element | None = None) -> Element:
    x = x if low is None else x.maximum(low)
    return x if high is None else x.minimum(high)


def _shift(x: Element, count: Element, name: str) -> Element:
    bits = 8 * x.dtype.itemsize
    beyond = x.apply(name, bits - 1) if name == "arith.shrsi" else 0
    return (count.test("lt", 0) | count.test("ge", bits)).select(beyond, x.apply(name, count))


def _sigmoid_divisor(x: Element) -> Element:
    return _math("exp", -x) + 1


def _gelu_tanh(x: Element) -> Element:
    inner = (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)
    return x * ((_math("tanh", inner) + 1) * 0.5)


def _is_negative(x: Element) -> Element:
    """Even -0 is."""
    if x.is_float:
        x = x.cast("arith.bitcast", torch.int64 if x.dtype == torch.float64 else torch.int32)
    return x.test("lt", 0)


def _conjugate(x: Element) -> Element:
    return x.parts()[0].with_imaginary(-x.parts()[1]) if x.is_complex else x


def _angle(x: Element) -> Element:
    if x.is_complex:
        return _math("atan2", *reversed(x.parts()))
    return x.test("ne", x).select(math.nan, x.test("lt", 0).to(torch.float32) * math.pi)


_MATH = (
    "acos acosh asin asinh atan atan2 atanh ceil cos cosh erf exp exp2 expm1 floor log log1p"
    " log2 rsqrt sin sinh sqrt tan tanh trunc"
)
for _name in _MATH.split():
    _define(_with_prims(_name), functools.partial(_math, _name))
_define("round.default prims.round", functools.partial(_math, "roundeven"))
_define(_with_prims("log10"), lambda x: _math("log", x) / math.log(10))
_define("erfc prims.erfc", lambda x: x.like(1) - _math("erf", x))
_define(_with_prims("add"), lambda x, y, alpha=None: x + _scaled(y, alpha))
_define(_with_prims("sub"), lambda x, y, alpha=None: x - _scaled(y, alpha))
_define("rsub", lambda x, y, alpha: y - _scaled(x, alpha))
_define(_with_prims("mul"), Element.__mul__)
_define("div.Tensor div.Scalar", Element.__truediv__)
_define("prims.div", lambda x, y: x / y if x.is_float else _truncated_quotient(x, y))
_define("floor_divide", _floor_quotient)
_define(_with_prims("fmod"), _fmod)
_define(_with_prims("remainder"), _remainder)
_define(_with_prims("pow"), _power)
_define(_with_prims("neg"), Element.__neg__)
_define(_with_prims("sign"), _sign)
_define(_with_prims("reciprocal"), lambda x: x.like(1) / x)
_define(_with_prims("maximum") + " clamp_min", Element.maximum)
_define(_with_prims("minimum") + " clamp_max", Element.minimum)
_define(_with_prims("fmax"), lambda x, y: (x.test("gt", y) | y.test("ne", y)).select(x, y))
_define(_with_prims("fmin"), lambda x, y: (x.test("lt", y) | y.test("ne", y)).select(x, y))
_define(_with_prims("hypot"), lambda x, y: _math("sqrt", x * x + y * y))
_define("clamp hardtanh", _clamp)
_define("relu", lambda x: x.maximum(0))
_define("sigmoid", lambda x: x.like(1) / _sigmoid_divisor(x))
_define("silu", lambda x: x / _sigmoid_divisor(x))
_define("hardswish", lambda x: x * (x + 3).maximum(0).minimum(6) / 6)
_define(_with_prims("bitwise_and"), Element.__and__)
_define(_with_prims("bitwise_or"), Element.__or__)
_define(_with_prims("bitwise_xor"), Element.__xor__)
_define(_with_prims("bitwise_not"), Element.__invert__)
_define("bitwise_left_shift __lshift__", lambda x, n: _shift(x, n, "arith.shli"))
_define(
    "bitwise_right_shift __rshift__",
    lambda x, n: _shift(x, n, "arith.shrui" if x.is_unsigned else "arith.shrsi"),
)
_define("logical_and", Element.__and__, torch.bool)
_define("logical_or", Element.__or__, torch.bool)
_define("logical_xor", Element.__xor__, torch.bool)
_define("logical_not", Element.__invert__, torch.bool)
_define_on_input(_with_prims("abs"), abs)
_define_on_input(_with_prims("signbit"), _is_negative)
_define_on_input("isnan", lambda x: x.test("ne", x))
_define_on_input("isinf", lambda x: abs(x).test("eq", math.inf) if x.is_float else x.test("ne", x))
_define_on_input("_conj _conj_physical conj_physical", _conjugate)
_define_on_input("angle", _angle)


def _compare(relation: str, b: Builder, out: Type, *operands: Any) -> Tensor:
    dtype = _common_type(operands)
    if dtype.is_floating_point:  # A number is rounded to the type that it is compared in.
        operands = tuple(
            torch.tensor(each, dtype=dtype).item() if isinstance(each, int | float) else each
            for each in operands
        )
    return combine(b, out, dtype, lambda x, y: x.test(relation, y), *operands)


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    LOWERINGS.of(_with_prims(_name))(functools.partial(_compare, _name))


@LOWERINGS.of("div.Tensor_mode div.Scalar_mode")
def _divide(b: Builder, out: Type, x: Any, y: Any, mode: str | None) -> Tensor:
    formula = {None: Element.__truediv__, "trunc": _truncated_quotient, "floor": _floor_quotient}
    return combine(b, out, out.dtype, formula[mode], x, y)


@LOWERINGS.of("gelu")
def _gelu(b: Builder, out: Type, x: Tensor, approximation: str) -> Tensor:
    def exact(x: Element) -> Element:
        return x * ((_math("erf", x / math.sqrt(2)) + 1) * 0.5)

    return combine(b, out, out.dtype, _gelu_tanh if approximation == "tanh" else exact, x)


@LOWERINGS.of("where.self where.Scalar where.ScalarSelf where.ScalarOther prims.where")
def _where(b: Builder, out: Type, condition: Tensor, *choices: Any) -> Tensor:
    given = [b.scalar(x, out.dtype) if isinstance(x, sympy.Basic) else x for x in choices]

    def body(holds: Element, *elements: Element) -> Element:
        remaining = iter(elements)
        each = (next(remaining) if isinstance(x, Tensor) else x for x in given)
        return holds.to(torch.bool).select(*(Element.of(x, out.dtype) for x in each))

    return b.generic(out, [condition, *(x for x in choices if isinstance(x, Tensor))], body)


@LOWERINGS.of("_to_copy prims.convert_element_type")
def _convert(b: Builder, out: Type, x: Tensor, *_: Any) -> Tensor:
    return b.convert(x, out.dtype)


@LOWERINGS.of("view.dtype")
def _reinterpret(b: Builder, out: Type, x: Tensor, _: Any) -> Tensor:
    if x.dtype.itemsize != out.dtype.itemsize or torch.bool in (x.dtype, out.dtype):
        raise NotImplementedError(f"it views {x.dtype} as {out.dtype}, which has another width")
    return b.generic(out, [x], lambda element: element.cast("arith.bitcast", out.dtype))


@LOWERINGS.of("complex")
def _complex(b: Builder, out: Type, real: Tensor, imaginary: Tensor) -> Tensor:
    return b.generic(out, [real, imaginary], Element.with_imaginary)


@LOWERINGS.of("polar")
def _polar(b: Builder, out: Type, size: Tensor, angle: Tensor) -> Tensor:
    def body(size: Element, angle: Element) -> Element:
        return (size * _math("cos", angle)).with_imaginary(size * _math("sin", angle))

    return b.generic(out, [size, angle], body)


@LOWERINGS.of("view_as_complex")
def view_as_complex(b: Builder, out: Type, x: Tensor) -> Tensor:
    def body() -> Element:
        place = [position(axis) for axis in range(out.rank)]
        real, imaginary = (element_at(x, [*place, Element.of(part, None)]) for part in (0, 1))
        return real.with_imaginary(imaginary)

    return b.generic(out, [], body)


@LOWERINGS.of("view_as_real")
def _view_as_real(b: Builder, out: Type, x: Tensor) -> Tensor:
    def body(element: Element) -> Element:
        return position(x.rank).test("eq", 0).select(*element.parts())

    return b.generic(out, [(x, range(x.rank))], body)
