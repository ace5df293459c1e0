"""Operators that combine the elements along some axes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch

from halyard_compile.importers.torch.lowering import wheel_importer
from halyard_compile.importers.torch.lowering.builder import (
    Builder,
    Lowerings,
    Tensor,
    Type,
    position,
    product,
)
from halyard_compile.importers.torch.lowering.elements import Element, computing_type, extreme

LOWERINGS = Lowerings()
aten = torch.ops.aten


def _axes(x: Tensor, dims: Any) -> list[int]:
    """All of them, unless some are named."""
    if type(dims) is int:
        dims = [dims]
    return [x.axis(dim) for dim in dims] if isinstance(dims, list) and dims else list(range(x.rank))


def _finish(b: Builder, x: Tensor, out: Type) -> Tensor:
    return b.reshape(b.convert(x, out.dtype), out.shape)


def total(b: Builder, x: Tensor, axes: Sequence[int]) -> Tensor:
    return b.reduce(x, axes, 0, Element.__add__)


def mean(b: Builder, x: Tensor, axes: Sequence[int], correction: Any = 0) -> Tensor:
    count = product(x.shape[axis] for axis in axes if x.rank)
    divisor = b.scalar(sympy.Max(count - correction, 0) if correction else count, x.dtype)
    sums = total(b, x, axes)
    return b.generic(sums, [sums], lambda each: each / divisor)


def _extreme(b: Builder, x: Tensor, axes: Sequence[int], highest: bool) -> Tensor:
    combine = Element.maximum if highest else Element.minimum
    return b.reduce(x, axes, extreme(x.dtype, highest=not highest), combine)


def _fold(start: int, combine: Callable[..., Element], dtype: torch.dtype | None = None) -> Any:
    def lower(b: Builder, out: Type, x: Tensor, dims: Any = None, *_: Any) -> Tensor:
        x = b.convert(x, dtype or computing_type(out.dtype))
        if dims == [] and dtype == torch.bool:
            return _finish(b, x, out)
        # The compiler reduces bytes wrongly or not at all on some devices.
        x = b.convert(x, torch.int32) if x.dtype == torch.bool else x
        return _finish(b, b.reduce(x, _axes(x, dims), start, combine), out)

    return lower


LOWERINGS.of("sum prims.sum")(_fold(0, Element.__add__))
LOWERINGS.of("prod prims.prod")(_fold(1, Element.__mul__))
LOWERINGS.of("any")(_fold(0, Element.maximum, torch.bool))
LOWERINGS.of("all")(_fold(1, Element.minimum, torch.bool))


@LOWERINGS.of("mean")
def _mean(b: Builder, out: Type, x: Tensor, dims: Any = None, *_: Any) -> Tensor:
    return _finish(b, mean(b, b.convert(x, computing_type(out.dtype)), _axes(x, dims)), out)


def _widened(b: Builder, x: Tensor) -> Tensor:
    is_narrow = x.dtype.itemsize < 4 and not x.dtype.is_floating_point
    return b.convert(x, torch.int32 if is_narrow else computing_type(x.dtype))


def _value(highest: bool, b: Builder, out: Type, x: Tensor, dims: Any = None, *_: Any) -> Tensor:
    return _finish(b, _extreme(b, _widened(b, x), _axes(x, dims), highest), out)


def _value_and_place(
    highest: bool, b: Builder, outs: Sequence[Type], x: Tensor, dim: int | None, _: Any
) -> list[Tensor]:
    """The place is that of the first extreme element, or of the first NaN."""
    if dim is None or x.rank == 0:
        x, dim = b.reshape(x, [product(x.shape)]), 0
    x, axis = _widened(b, x), x.axis(dim)
    best = _extreme(b, x, [axis], highest)
    last = b.scalar(x.shape[axis] - 1, torch.int32)

    def body(element: Element, wanted: Element) -> Element:
        is_best = element.test("eq", wanted) | element.test("ne", element)
        return is_best.select(position(axis).to(torch.int32), last)

    places = _extreme(b, b.generic(Type(x.shape, torch.int32), [x, best], body), [axis], False)
    return [_finish(b, each, out) for each, out in zip((best, places), outs, strict=True)]


def _place(highest: bool, b: Builder, out: Type, x: Tensor, *options: Any) -> Tensor:
    return _value_and_place(highest, b, [Type(out.shape, x.dtype), out], x, *options)[1]


for _name, _highest in (("max", True), ("min", False)):
    LOWERINGS.of(f"a{_name} prims.a{_name} {_name}.default")(functools.partial(_value, _highest))
    LOWERINGS.of(f"{_name}.dim")(functools.partial(_value_and_place, _highest))
    LOWERINGS.of(f"arg{_name}")(functools.partial(_place, _highest))


def deviations(b: Builder, x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The mean, and each element's distance from it."""
    centre = mean(b, x, axes)
    return centre, b.generic(x, [x, centre], Element.__sub__)


def mean_square(b: Builder, x: Tensor, axes: Sequence[int], correction: Any = 0) -> Tensor:
    return mean(b, b.generic(x, [x], lambda each: each * each), axes, correction)


@LOWERINGS.of("var.correction prims.var")
def _variance(b: Builder, out: Type, x: Tensor, dims: Any, correction: Any, *_: Any) -> Tensor:
    x, axes = b.convert(x, computing_type(x.dtype)), _axes(x, dims)
    correction = 1 if correction is None else sympy.nsimplify(correction)
    return _finish(b, mean_square(b, deviations(b, x, axes)[1], axes, correction), out)


def softmax(b: Builder, x: Tensor, axis: int, *, zero_empty_rows: bool = False) -> Tensor:
    largest = _extreme(b, x, [axis], highest=True)
    shifted = b.generic(x, [x, largest], Element.__sub__)
    powers = b.generic(x, [shifted], lambda each: each.apply("math.exp"))
    result = b.generic(x, [powers, total(b, powers, [axis])], Element.__truediv__)
    if not zero_empty_rows:
        return result
    return b.generic(x, [result, largest], lambda p, top: top.test("eq", -torch.inf).select(0, p))


def _softmax(zero_empty_rows: bool, b: Builder, out: Type, x: Tensor, dim: int, _: Any) -> Tensor:
    x = b.convert(x, computing_type(out.dtype))
    return _finish(b, softmax(b, x, x.axis(dim), zero_empty_rows=zero_empty_rows), out)


LOWERINGS.of("_softmax")(functools.partial(_softmax, False))
LOWERINGS.of("_safe_softmax")(functools.partial(_softmax, True))


def _scan(operator: Any, b: Builder, out: Type, x: Tensor, dim: int, _: Any) -> Tensor:
    x = _widened(b, b.convert(x, out.dtype))
    if x.rank:
        [x] = wheel_importer.call(b, operator, [x, x.axis(dim), None], [x])
    return _finish(b, x, out)


LOWERINGS.of("cumsum")(functools.partial(_scan, aten.cumsum.default))
LOWERINGS.of("cumprod")(functools.partial(_scan, aten.cumprod.default))


@LOWERINGS.of("halyard.sort_order")
def _sort_order(b: Builder, out: Type, keys: Tensor, axis: int, descending: bool) -> Tensor:
    """Counts the keys before each one. The compiler's sort compares as many pairs, in turn."""
    rank = keys.rank
    kinds, own = ["parallel"] * rank + ["reduction"], range(rank)
    other = [rank if each == axis else each for each in own]
    zeros = b.full(Type(keys.shape, torch.int32), 0)

    def count(key: Element, rival: Element, so_far: Element) -> Element:
        is_earlier = rival.test("eq", key) & position(rank).test("lt", position(axis))
        return so_far + (rival.test("gt" if descending else "lt", key) | is_earlier)

    def find(place: Element, so_far: Element) -> Element:
        return so_far + place.test("eq", position(axis)).select(position(rank).to(torch.int32), 0)

    places = b.loops(kinds, [(keys, own), (keys, other), (zeros, own)], count)
    return b.convert(b.loops(kinds, [(places, other), (zeros, own)], find), out.dtype)
