"""Mathematical functions of elements.

The compiler's kernels have no such functions for float64. For float32, its power fails on a
negative base, its sine loses accuracy as the angle grows, and its hyperbolic functions cancel near
zero. So those are written out here.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.onnx import types
from halyard_compile.importers.onnx.elements import (
    Element,
    clamp,
    constant,
    is_nan,
    maximum,
    minimum,
    unary,
    where,
)
from halyard_compile.importers.onnx.types import FLOAT32, FLOAT64, INT32, INT64
from halyard_compile.request import Array

Unary: TypeAlias = Callable[[Element], Element]

# Each constant is a sum of parts, whose first ones are short enough to multiply with no rounding.
_LOG_2 = (0.6931471803691238, 1.9082149292705877e-10)
_HALF_PI = {
    FLOAT32: (1.5703125, 4.8351287841796875e-4, 3.1292438507080078e-7, 9.92093629470503e-10),
    FLOAT64: (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21),
}


def _folded_by(on_arrays: Callable[[Array], Any]) -> Callable[[Unary], Unary]:
    def decorate(in_kernel: Unary) -> Unary:
        @functools.wraps(in_kernel)
        def either(x: Element) -> Element:
            if not types.is_float(x.dtype):
                raise UnsupportedError(f"it does not support the type {x.dtype}")
            if x.known is None or x.known.dtype == object:
                return in_kernel(x)
            return Element(x.dtype, np.asarray(on_arrays(x.known)).astype(x.dtype))

        return either

    return decorate


def _builtin(name: str, on_arrays: Callable[[Array], Any], wide: Unary | None = None) -> Unary:
    """The compiler's own function for float32, and `wide` for float64."""

    @_folded_by(on_arrays)
    def apply(x: Element) -> Element:
        if x.dtype != FLOAT64:
            return unary(f"math.{name}", x, on_arrays)
        if wide is None:
            raise UnsupportedError("it does not support the type float64")
        return wide(x)

    return apply


def _rounding(name: str, on_arrays: Callable[[Array], Any]) -> Unary:
    def apply(x: Element) -> Element:
        is_whole = types.is_integer(x.dtype) or (x.known is not None and x.known.dtype == object)
        return x if is_whole else unary(f"math.{name}", x, on_arrays)

    return apply


floor = _rounding("floor", np.floor)
ceil = _rounding("ceil", np.ceil)
round_even = _rounding("roundeven", np.rint)


def sqrt(x: Element) -> Element:
    return unary("math.sqrt", x, np.sqrt)


def has_sign_bit(x: Element) -> Element:
    return x.bitcast(np.dtype(f"i{x.dtype.itemsize}")) < 0


def copy_sign(magnitude: Element, sign: Element) -> Element:
    return where(has_sign_bit(sign), -abs(magnitude), abs(magnitude))


def _polynomial(x: Element, coefficients: Sequence[float]) -> Element:
    result = constant(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        result = result * x + coefficient
    return result


def _small_expm1(x: Element) -> Element:
    return x * _polynomial(x, [1 / math.factorial(n) for n in range(1, 15)])


def _wide_exp(x: Element) -> Element:
    bounded = where(is_nan(x), 0, clamp(x, -750, 710))
    count = floor(bounded * (1 / math.log(2)) + 0.5)
    result = _small_expm1(bounded - count * _LOG_2[0] - count * _LOG_2[1]) + 1
    # The power of two is applied in halves, as it may be out of range where the result is not.
    whole = count.cast(INT32).cast(INT64)
    for half in (whole >> 1, whole - (whole >> 1)):
        result = result * ((half + 1023) << 52).bitcast(FLOAT64)
    return where(is_nan(x), x, result)


def _wide_log(x: Element) -> Element:
    is_tiny = x < 2.0**-1000
    bits = where(is_tiny, x * 2.0**100, x).bitcast(INT64)
    exponent = (bits - constant(math.sqrt(0.5), FLOAT64).bitcast(INT64)) >> 52
    fraction = (bits - (exponent << 52)).bitcast(FLOAT64)
    count = exponent.cast(INT32).cast(FLOAT64)
    count = where(is_tiny, count - 100, count)
    ratio = (fraction - 1) / (fraction + 1)
    series = ratio * _polynomial(ratio * ratio, [2 / n for n in range(1, 25, 2)])
    result = count * _LOG_2[0] + (series + count * _LOG_2[1])
    special = where(x < 0, math.nan, where(x.equals(0), -math.inf, x))
    return where((x > 0) & (x < math.inf), result, special)


exp = _builtin("exp", np.exp, _wide_exp)
log = _builtin("log", np.log, _wide_log)
erf = _builtin("erf", np.vectorize(math.erf, otypes=[float]))
asin = _builtin("asin", np.arcsin)
acos = _builtin("acos", np.arccos)
atan = _builtin("atan", np.arctan)


@_folded_by(np.expm1)
def expm1(x: Element) -> Element:
    return where(abs(x) < 0.35, _small_expm1(x), exp(x) - 1)


@_folded_by(np.log1p)
def log1p(x: Element) -> Element:
    rounded = x + 1
    corrected = log(rounded) * (x / (rounded - 1))
    return where(rounded.equals(1) | x.equals(math.inf), x, corrected)


def _wide_tanh(x: Element) -> Element:
    grown = expm1(minimum(abs(x), 20) * 2)
    return copy_sign(grown / (grown + 2), x)


tanh = _builtin("tanh", np.tanh, _wide_tanh)


def _sine(x: Element, quarter_turns: int) -> Element:
    count = floor(x * (2 / math.pi) + 0.5)
    rest = x
    for part in _HALF_PI[x.dtype]:
        rest = rest - count * part
    # An angle so large that its neighbours are whole turns away still gives a number up to 1.
    rest = where(is_nan(rest), rest, clamp(rest, -1, 1))
    orders = range(10 if x.dtype == FLOAT64 else 6)
    square = rest * rest
    odd = rest * _polynomial(square, [(-1) ** n / math.factorial(2 * n + 1) for n in orders])
    even = _polynomial(square, [(-1) ** n / math.factorial(2 * n) for n in orders])
    quarter = count - floor(count * 0.25) * 4 + quarter_turns
    result = where(quarter.equals(1) | quarter.equals(3), even, odd)
    return where(quarter.equals(2) | quarter.equals(3), -result, result)


@_folded_by(np.sin)
def sin(x: Element) -> Element:
    return _sine(x, 0)


@_folded_by(np.cos)
def cos(x: Element) -> Element:
    return _sine(x, 1)


def tan(x: Element) -> Element:
    return sin(x) / cos(x)


@_folded_by(np.cosh)
def cosh(x: Element) -> Element:
    root = exp(abs(x) * 0.5)
    return root * 0.5 * root + 0.5 / (root * root)


@_folded_by(np.sinh)
def sinh(x: Element) -> Element:
    grown = expm1(abs(x))
    return copy_sign(where(abs(x) > 20, cosh(x), (grown + grown / (grown + 1)) * 0.5), x)


@_folded_by(np.arcsinh)
def asinh(x: Element) -> Element:
    size = abs(x)
    near = log1p(size + size * size / (sqrt(size * size + 1) + 1))
    return copy_sign(where(size > 1e9, log(size) + math.log(2), near), x)


@_folded_by(np.arccosh)
def acosh(x: Element) -> Element:
    near = log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1))
    return where(x > 1e9, log(x) + math.log(2), near)


@_folded_by(np.arctanh)
def atanh(x: Element) -> Element:
    return (log1p(x) - log1p(-x)) * 0.5


def sigmoid(x: Element) -> Element:
    return 1 / (exp(-x) + 1)


def softplus(x: Element) -> Element:
    return maximum(x, 0) + log1p(exp(-abs(x)))


def gelu(x: Element) -> Element:
    return x * 0.5 * (erf(x * math.sqrt(0.5)) + 1)


def tanh_gelu(x: Element) -> Element:
    """Written with a sigmoid, since 1 + tanh cancels for a negative x."""
    return x * sigmoid((x + x * x * x * 0.044715) * math.sqrt(8 / math.pi))


def _whole_power(x: Element, exponent: int) -> Element:
    if exponent <= 1:
        return x if exponent else constant(1, x.dtype)
    half = _whole_power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


def power(x: Element, y: Element) -> Element:
    """The result has the type of `x`."""
    exponent = y.number()
    if exponent is not None and 0 <= exponent <= 16 and exponent == int(exponent):
        return _whole_power(x, int(exponent))
    if types.is_integer(x.dtype) and types.is_integer(y.dtype):
        # With a higher exponent, every base but -1, 0 and 1 overflows.
        result, square = constant(1, x.dtype), x
        for bit in range(6):
            result = where(((y >> bit) & 1).differs(0), result * square, result)
            square = square * square
        return where(((y < 0) & abs(x).differs(1)) | (x.equals(0) & y.differs(0)), 0, result)
    if types.is_integer(x.dtype):
        # The logarithm's rounding must not take a whole result down to the integer below.
        real = power(x.cast(FLOAT64), y)
        return where(
            abs(real - round_even(real)) <= abs(real) * 1e-14, round_even(real), real
        ).cast(x.dtype)
    y = y.cast(x.dtype)
    if x.known is not None and y.known is not None and object not in (x.known.dtype, y.known.dtype):
        return Element(x.dtype, np.asarray(np.power(x.known, y.known)))
    if exponent in (0.5, -0.5, -1, -2):
        positive = sqrt(x) if abs(exponent) == 0.5 else _whole_power(x, -int(exponent))
        return positive if exponent > 0 else 1 / positive
    size = where(abs(x).equals(1), 1, exp(y * log(abs(x))))
    is_whole = floor(y).equals(y)
    is_odd = is_whole & (floor(y * 0.5) * 2).differs(y)
    result = where(has_sign_bit(x) & is_odd, -size, size)
    result = where((x < 0) & (x > -math.inf) & ~is_whole, math.nan, result)
    return where(y.equals(0), 1, result)
