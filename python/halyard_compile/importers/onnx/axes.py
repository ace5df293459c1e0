"""Axes that a node takes as an input, and that may be known only at the call."""

from collections.abc import Sequence

from halyard_compile.importers.onnx import symbolic
from halyard_compile.importers.onnx.function import require, require_at_most
from halyard_compile.importers.onnx.nodes import normal_axis
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, reshape


def checked(axes: Sequence[Size], rank: int) -> list[Size]:
    """The axes counted from the front. Each must be in range, and given once."""
    result: list[Size] = []
    for axis in axes:
        if isinstance(axis, int):
            axis = normal_axis(axis, rank)
        else:
            require_at_most(-rank, axis, "an axis is out of range")
            require_at_most(axis, rank - 1, "an axis is out of range")
            axis = symbolic.select(symbolic.less(axis, 0), axis + rank, axis)
        for other in result:
            require(symbolic.not_equal(axis, other), "an axis is given twice")
        result.append(axis)
    return result


def spread(axes: Sequence[Size], items: Sequence[Size], defaults: Sequence[Size]) -> list[Size]:
    """For each axis, its item if it is one of the checked axes, and else its default."""
    result = list(defaults)
    for axis, item in zip(axes, items, strict=True):
        result = [symbolic.select(symbolic.equal(axis, n), item, x) for n, x in enumerate(result)]
    return result


def flags(axes: Sequence[Size], rank: int) -> list[Size]:
    """For each axis, whether it is one of those given."""
    return spread(checked(axes, rank), [1] * len(axes), [0] * rank)


def nth(items: Sequence[Size], index: Size) -> Size:
    result = items[-1] if items else 1
    for position, item in enumerate(items[:-1]):
        result = symbolic.select(symbolic.equal(index, position), item, result)
    return result


def without(shape: Sequence[Size], dropped: Sequence[Size], count: int) -> list[Size]:
    """The shape without the axes that are flagged, of which there are `count`."""
    places = [axis - symbolic.total(dropped[:axis]) for axis in range(len(shape))]
    places = [symbolic.select(flag, -1, place) for flag, place in zip(dropped, places, strict=True)]
    return spread(places, shape, [1] * (len(shape) - count))


def around(x: Tensor, axis: Size) -> Tensor:
    """The tensor with three axes: all before the checked axis, the axis, and all after it."""
    ends = range(x.rank)
    outer = nth([symbolic.product(x.shape[:end]) for end in ends], axis)
    inner = nth([symbolic.product(x.shape[end + 1 :]) for end in ends], axis)
    return reshape(x, (outer, nth(x.shape, axis), inner))
