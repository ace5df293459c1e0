"""Operators that make tensors, and those that move elements to places which their sizes decide."""

from collections.abc import Sequence
from typing import Any

import sympy
import torch
from iree.compiler import ir

from halyard_compile.importers.torch.lowering.builder import (
    ONE,
    Builder,
    Lowerings,
    Tensor,
    Type,
    element_at,
    position,
)
from halyard_compile.importers.torch.lowering.elements import Element, computing_type, element_type

LOWERINGS = Lowerings()


def _replaced(items: Sequence[Any], axis: int, item: Any) -> list[Any]:
    return [*items[:axis], item, *items[axis + 1 :]]


@LOWERINGS.of("alias clone detach lift_fresh lift_fresh_copy prims.view_of prims.clone")
def _same(b: Builder, out: Type, x: Tensor, *_: Any) -> Tensor:
    return x


@LOWERINGS.of(
    "view.default _unsafe_view _reshape_alias squeeze unsqueeze prims.collapse_view prims.reshape"
    " prims.split_dim prims.squeeze"
)
def _reshape(b: Builder, out: Type, x: Tensor, *_: Any) -> Tensor:
    return b.reshape(x, out.shape)


@LOWERINGS.of("expand")
def _expand(b: Builder, out: Type, x: Tensor, *_: Any) -> Tensor:
    return b.broadcast(x, out.shape)


@LOWERINGS.of("prims.broadcast_in_dim")
def _broadcast_in_dim(b: Builder, out: Type, x: Tensor, _: Any, axes: Sequence[int]) -> Tensor:
    sizes = dict(zip(axes, x.shape, strict=True))
    return b.broadcast(b.reshape(x, [sizes.get(i, ONE) for i in range(out.rank)]), out.shape)


@LOWERINGS.of("copy")
def _copy(b: Builder, out: Type, _: Tensor, x: Tensor, *__: Any) -> Tensor:
    x = b.reshape(x, x.shape[max(x.rank - out.rank, 0) :])
    return b.broadcast(b.convert(x, out.dtype), out.shape)


@LOWERINGS.of("repeat")
def _repeat(b: Builder, out: Type, x: Tensor, counts: Sequence[Any]) -> Tensor:
    sizes = [ONE] * (out.rank - x.rank) + list(x.shape)
    pairs = [sympy.sympify(n) for pair in zip(counts, sizes, strict=True) for n in pair]
    axes = range(2 * (out.rank - x.rank) + 1, 2 * out.rank, 2)
    return b.reshape(b.generic(Type(pairs, x.dtype), [(x, axes)], lambda each: each), out.shape)


@LOWERINGS.of("permute prims.transpose")
def _permute(b: Builder, out: Type, x: Tensor, order: Sequence[int]) -> Tensor:
    order = [x.axis(each) for each in order]
    result = b.transpose(x, order)
    return Tensor(result.shape, x.dtype, result.value, x.stored and b.transpose(x.stored, order))


@LOWERINGS.of("t transpose.int")
def _transpose(b: Builder, out: Type, x: Tensor, first: int = 0, second: int = -1) -> Any:
    order = list(range(x.rank))
    if x.rank:
        order[first], order[second] = order[second], order[first]
    return _permute(b, out, x, order)


def _window(b: Builder, x: Tensor, dim: int, start: Any, count: sympy.Expr, step: Any) -> Any:
    """The offsets and steps of a slice, which a call checks if it may not fit."""
    axis = x.axis(dim)
    extent, start = x.shape[axis], sympy.sympify(start or 0)
    if not b.sizes.proves(sympy.Ge(start, 0, evaluate=False)):
        wrapped = start + extent
        if not b.sizes.proves(sympy.Ge(wrapped, 0, evaluate=False)):
            wrapped = torch.utils._sympy.functions.Max(wrapped, 0)
        start = sympy.Piecewise((wrapped, start < 0), (start, True))
    b.sizes.require(sympy.Ge(count, 0), "a slice")
    fits = sympy.Le(start + (count - 1) * step + 1, extent)
    b.sizes.require(fits if b.sizes.proves(count > 0) else fits | sympy.Eq(count, 0), "a slice")
    return _replaced([0] * x.rank, axis, start), _replaced([1] * x.rank, axis, step)


@LOWERINGS.of("slice.Tensor")
def _slice(b: Builder, out: Type, x: Tensor, dim: int, start: Any, _: Any, step: Any) -> Tensor:
    offsets, steps = _window(b, x, dim, start, out.shape[dim], step)
    return x if tuple(x.shape) == tuple(out.shape) else b.extract(x, offsets, out.shape, steps)


def _place(b: Builder, x: Tensor, dim: int, index: Any) -> tuple[Any, Sequence[sympy.Expr]]:
    """The offsets and the shape of one index of an axis."""
    b.sizes.require(sympy.Ge(index + x.shape[dim], 0), "an index")
    return _window(b, x, dim, index, ONE, 1)[0], _replaced(x.shape, x.axis(dim), ONE)


@LOWERINGS.of("select.int")
def _select(b: Builder, out: Type, x: Tensor, dim: int, index: Any) -> Tensor:
    return b.reshape(b.extract(x, *_place(b, x, dim, index)), out.shape)


@LOWERINGS.of("slice_scatter")
def _slice_scatter(b: Builder, out: Type, x: Tensor, part: Tensor, *where: Any) -> Tensor:
    dim, start, _, step = where
    if part.is_empty:
        return x
    return b.insert(b.convert(part, x.dtype), x, *_window(b, x, dim, start, part.shape[dim], step))


@LOWERINGS.of("select_scatter")
def _select_scatter(b: Builder, out: Type, x: Tensor, part: Tensor, dim: int, index: Any) -> Tensor:
    offsets, shape = _place(b, x, dim, index)
    return b.insert(b.reshape(b.convert(part, x.dtype), shape), x, offsets)


@LOWERINGS.of("split.Tensor split_with_sizes")
def _split(b: Builder, outs: Sequence[Type], x: Tensor, _: Any, dim: int) -> list[Tensor]:
    parts, start = [], sympy.Integer(0)
    for out in outs:
        parts.append(b.empty(out) if out.is_empty else _slice(b, out, x, dim, start, None, 1))
        start += out.shape[dim]
    return parts


@LOWERINGS.of("cat")
def _concatenate(b: Builder, out: Type, tensors: Sequence[Tensor], dim: int) -> Tensor:
    axis = out.axis(dim)
    parts = [
        b.with_shape(b.convert(each, out.dtype), _replaced(out.shape, axis, each.shape[axis]))
        for each in tensors
        if not each.is_empty
    ]
    if len(parts) == 1:
        return parts[0]
    kind = Type(_replaced(out.shape, axis, sum(each.shape[axis] for each in parts)), out.dtype)
    attribute = ir.IntegerAttr.get(element_type(torch.int64), axis)
    return b.create("tensor.concat", [each.value for each in parts], kind, dim=attribute)


@LOWERINGS.of("constant_pad_nd")
def _pad(b: Builder, out: Type, x: Tensor, margins: Sequence[Any], number: Any) -> Tensor:
    flat = [sympy.sympify(n) for n in margins] + [sympy.Integer(0)] * (2 * x.rank - len(margins))
    low, high = flat[-2::-2], flat[::-2]
    if x.is_empty:
        return b.full(out, number)

    def positive_part(n: sympy.Expr) -> sympy.Expr:
        if b.sizes.proves(n >= 0):
            return n
        return sympy.Integer(0) if b.sizes.proves(n <= 0) else sympy.Max(n, 0)

    # A negative margin crops.
    before, after = ([positive_part(n) for n in each] for each in (low, high))
    if (before, after) != (low, high):
        kept = [n - first - last for n, first, last in zip(out.shape, before, after, strict=True)]
        for n in kept:
            b.sizes.require(n >= 0, "a crop")
        x = b.extract(x, [first - n for first, n in zip(before, low, strict=True)], kept)
    if not any(n != 0 for n in before + after):
        return x
    value = b.scalar(number, x.dtype).value
    (static_low, lows), (static_high, highs) = b.dynamic(before), b.dynamic(after)
    attributes = {
        "static_low": static_low,
        "static_high": static_high,
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, len(lows), len(highs)]),
    }
    operands = [x.value, *lows, *highs]
    made = ir.Operation.create("tensor.pad", [out.mlir], operands, attributes, regions=1)
    with ir.InsertionPoint(made.regions[0].blocks.append(*[element_type(None)] * x.rank)):
        ir.Operation.create("tensor.yield", [], [value])
    return Tensor(out.shape, out.dtype, made.result)


@LOWERINGS.of("flip prims.rev")
def _flip(b: Builder, out: Type, x: Tensor, dims: Sequence[int]) -> Tensor:
    lasts = {x.axis(dim): b.sizes.value(x.shape[dim] - 1) for dim in dims if x.rank}

    def body() -> Element:
        places = [lasts[i] - position(i) if i in lasts else position(i) for i in range(x.rank)]
        return element_at(x, places)

    return b.generic(out, [], body)


@LOWERINGS.of("unfold")
def _unfold(b: Builder, out: Type, x: Tensor, dim: int, size: Any, step: Any) -> Tensor:
    if x.rank == 0:
        return b.reshape(x, out.shape)
    axis, stride = x.axis(dim), b.sizes.value(step)
    b.sizes.require(sympy.Le(size, x.shape[axis]), "a window")

    def body() -> Element:
        places = [position(i) for i in range(x.rank)]
        return element_at(x, _replaced(places, axis, places[axis] * stride + position(x.rank)))

    return b.generic(out, [], body)


@LOWERINGS.of("diagonal")
def _diagonal(b: Builder, out: Type, x: Tensor, offset: int, first: int, second: int) -> Tensor:
    shifts = {x.axis(first): max(-offset, 0), x.axis(second): max(offset, 0)}

    def body() -> Element:
        *others, along = (position(i) for i in range(out.rank))
        return element_at(
            x, [along + shifts[i] if i in shifts else others.pop(0) for i in range(x.rank)]
        )

    return b.generic(out, [], body)


def strided_view(b: Builder, out: Type, memory: Tensor, strides: Sequence[Any], offset: Any) -> Any:
    """Reads a tensor of one axis as if it were memory."""
    last = sum((n - 1) * stride for n, stride in zip(out.shape, strides, strict=True)) + offset
    b.sizes.require(sympy.Lt(last, memory.shape[0]), "a strided view")
    steps, start = [b.sizes.value(each) for each in strides], b.sizes.value(offset)

    def body() -> Element:
        return element_at(memory, [sum((position(i) * n for i, n in enumerate(steps)), start)])

    return b.generic(out, [], body)


@LOWERINGS.of(
    "empty empty_like empty_permuted empty_strided new_empty new_empty_strided new_zeros zeros"
    " zeros_like zero"
)
def _zeros(b: Builder, out: Type, *_: Any) -> Tensor:
    return b.full(out, 0)


@LOWERINGS.of("new_ones ones ones_like")
def _ones(b: Builder, out: Type, *_: Any) -> Tensor:
    return b.full(out, 1)


@LOWERINGS.of("full full_like fill.Scalar")
def _full(b: Builder, out: Type, _: Any, number: Any, *__: Any) -> Tensor:
    return b.full(out, number)


@LOWERINGS.of("new_full")
def _new_full(b: Builder, out: Type, *arguments: Any) -> Tensor:
    return b.full(out, arguments[2])


@LOWERINGS.of("scalar_tensor")
def _scalar_tensor(b: Builder, out: Type, number: Any, *_: Any) -> Tensor:
    return b.full(out, number)


LOWERINGS.of("fill.Tensor")(_copy)


def _count(b: Builder, out: Type, start: Any, step: Any) -> Tensor:
    dtype = computing_type(out.dtype)
    first, stride = b.scalar(start, dtype), b.scalar(step, dtype)

    def body() -> Element:
        result = position(0).to(dtype)
        result = result if step == 1 else result * stride
        return result if start == 0 else result + first

    return b.generic(out, [], body)


LOWERINGS.of("arange.default")(lambda b, out, *_: _count(b, out, 0, 1))
LOWERINGS.of("arange.start")(lambda b, out, start, *_: _count(b, out, start, 1))
LOWERINGS.of("arange.start_step")(lambda b, out, start, _, step, *__: _count(b, out, start, step))
LOWERINGS.of("prims.iota")(lambda b, out, _, start, step, *__: _count(b, out, start, step))
