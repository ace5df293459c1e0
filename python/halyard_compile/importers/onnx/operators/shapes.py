"""Operators that make constants, read shapes, or move elements without looking at them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.onnx import axes as axis_lists
from halyard_compile.importers.onnx import elements, layout, maths, symbolic, tensors, types
from halyard_compile.importers.onnx.elements import Element, clamp, constant, minimum, where
from halyard_compile.importers.onnx.function import brief, require, require_at_most, require_equal
from halyard_compile.importers.onnx.layout import combine, transpose, widen
from halyard_compile.importers.onnx.nodes import Node, Results, lowers, normal_axis
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, generate, read, reshape
from halyard_compile.importers.onnx.types import FLOAT32, FLOAT64, INT64


def _shape_from(sizes: Sequence[Size]) -> list[Size]:
    for size in sizes:
        require_at_most(0, size, "a size is negative")
        if not symbolic.is_early(size):
            require_at_most(size, symbolic.LARGEST_SIZE, "a size is too large")
    return [symbolic.resolve(size) for size in sizes]


@lowers("Constant")
def _constant(node: Node) -> Results:
    ((name, attribute),) = node.attributes.items()
    if name.startswith("value_string"):
        raise UnsupportedError("the type string is not supported")
    node.ignore(name)
    found = node.decode(attribute)
    if not isinstance(found, Tensor):
        found = tensors.from_array(np.array(found, FLOAT32 if "float" in name else INT64))
    return replace(found, label=node.outputs[0])


@lowers("ConstantOfShape")
def _constant_of_shape(node: Node) -> Results:
    item = reshape(node.constant("value", tensors.scalar(0, FLOAT32)), ())
    return generate(_shape_from(tensors.integers(node[0])), lambda _: read(item, []))


@lowers("Shape")
def _shape(node: Node) -> Results:
    x = node[0]
    return tensors.from_sizes(x.shape[node.integer("start", 0) : node.integer("end", x.rank)])


@lowers("Size")
def _size(node: Node) -> Results:
    return tensors.scalar(node[0].count)


@lowers("Reshape")
def _reshape(node: Node) -> Results:
    x, allows_zero = node[0], node.flag("allowzero")
    sizes, is_open = [], []
    for axis, size in enumerate(node.sizes(1, "shape") or []):
        if not isinstance(size, int) and symbolic.is_early(size):
            require_at_most(0, size, "a size is negative")
        if isinstance(size, int) or symbolic.bounds(size)[0] < 0:
            require_at_most(-1, size, "a size is negative")
            require_at_most(size, symbolic.LARGEST_SIZE, "a size is too large")
            if not allows_zero and axis < x.rank:
                size = symbolic.select(symbolic.equal(size, 0), x.shape[axis], size)
        is_open.append(symbolic.equal(size, -1))
        sizes.append(symbolic.select(is_open[-1], 1, size))
    require(symbolic.at_most(symbolic.total(is_open), 1), "more than one size is -1")
    rest = symbolic.floor_divide(x.count, symbolic.product(sizes))
    shape = [symbolic.select(flag, rest, size) for flag, size in zip(is_open, sizes, strict=True)]
    for size in shape:
        symbolic.assume_not_negative(size)
    return reshape(x, shape)


@lowers("Flatten")
def _flatten(node: Node) -> Results:
    x, axis = node[0], node.integer("axis", 1)
    return reshape(x, (symbolic.product(x.shape[:axis]), symbolic.product(x.shape[axis:])))


@lowers("Squeeze")
def _squeeze(node: Node) -> Results:
    x = node[0]
    if not (axes := node.sizes(1, "axes")):
        axes = [
            axis for axis, size in enumerate(x.shape) if size != 0 and symbolic.is_at_most(size, 1)
        ]
        for size in (size for axis, size in enumerate(x.shape) if axis not in axes):
            require(
                symbolic.not_equal(size, 1),
                f"{brief(size)} is 1, which changes the count of axes; compile with it fixed",
            )
    dropped = axis_lists.flags(axes, x.rank)
    for flag, size in zip(dropped, x.shape, strict=True):
        require_equal(symbolic.select(flag, size, 1), 1, "the size of a dropped axis and 1")
    return reshape(x, axis_lists.without(x.shape, dropped, len(axes)))


@lowers("Unsqueeze")
def _unsqueeze(node: Node) -> Results:
    x, axes = node[0], node.sizes(1, "axes") or []
    added = axis_lists.flags(axes, x.rank + len(axes))
    kept = (axis_lists.nth(x.shape, n - symbolic.total(added[:n])) for n in range(len(added)))
    return reshape(x, [symbolic.select(flag, 1, n) for flag, n in zip(added, kept, strict=True)])


@lowers("Transpose")
def _transpose(node: Node) -> Results:
    x = node[0]
    order = node.integers("perm", reversed(range(x.rank)))
    return transpose(x, [normal_axis(axis, x.rank) for axis in order])


@lowers("Expand")
def _expand(node: Node) -> Results:
    return layout.expand(node[0], _shape_from(tensors.integers(node[1])))


@lowers("Tile")
def _tile(node: Node) -> Results:
    x = node[0]
    pairs = list(zip(_shape_from(tensors.integers(node[1])), x.shape, strict=True))
    if all(count == 1 or size == 1 for count, size in pairs):
        return layout.expand(x, [count * size for count, size in pairs])
    return generate(
        [count * size for count, size in pairs],
        lambda at: read(
            x, [i if count == 1 else i % size for i, (count, size) in zip(at, pairs, strict=True)]
        ),
    )


@lowers("Concat")
def _concat(node: Node) -> Results:
    parts = node.tensors()
    return layout.concatenate(parts, node.axis(max(x.rank for x in parts)))


@lowers("Split")
def _split(node: Node) -> Results:
    x, count = node[0], node.integer("num_outputs", len(node.outputs))
    axis = node.axis(x.rank, 0)
    if not (lengths := node.sizes(1, "split")):
        each = symbolic.ceil_divide(x.shape[axis], count)
        lengths = [each] * (count - 1) + [x.shape[axis] - each * (count - 1)]
    return layout.split(x, axis, _shape_from(lengths))


def _slice_range(size: Size, start: Size, end: Size, step: Size) -> tuple[Size, Size]:
    """The first position and the length."""
    require(symbolic.not_equal(step, 0), "a step is 0")
    is_backward = symbolic.less(step, 0)
    if isinstance(start, int) and start < 0 and step == 1 and symbolic.is_at_most(size, end):
        length = symbolic.minimum(size, -start)
        return size - length, length
    start, end = (symbolic.select(symbolic.less(at, 0), at + size, at) for at in (start, end))
    start = symbolic.clamp(start, 0, size - is_backward)
    end = symbolic.clamp(end, -is_backward, size - is_backward)
    distance = symbolic.maximum(symbolic.select(is_backward, start - end, end - start), 0)
    stride = symbolic.clamp(step, -symbolic.LARGEST_SIZE, symbolic.LARGEST_SIZE)
    return start, symbolic.ceil_divide(
        distance, symbolic.maximum(symbolic.maximum(stride, -stride), 1)
    )


@lowers("Slice")
def _slice(node: Node) -> Results:
    x, starts, ends = node[0], node.sizes(1, "starts") or [], node.sizes(2, "ends") or []
    axes = axis_lists.checked(node.sizes(3, "axes") or range(len(starts)), x.rank)
    steps = axis_lists.spread(axes, node.sizes(4) or [1] * len(axes), [1] * x.rank)
    starts, ends = (
        axis_lists.spread(axes, starts, [0] * x.rank),
        axis_lists.spread(axes, ends, x.shape),
    )
    ranges = list(map(_slice_range, x.shape, starts, ends, steps))
    return layout.section(x, [start for start, _ in ranges], [n for _, n in ranges], steps)


def _padded_position(mode: str, at: Element, size: Size) -> Element:
    if mode == "edge":
        return clamp(at, 0, size - 1)
    if mode == "wrap":
        return elements.modulo(at, symbolic.maximum(size, 1))
    phase = abs(at) % symbolic.maximum(size * 2 - 2, 1)
    return minimum(phase, constant(size * 2 - 2) - phase)


@lowers("Pad")
def _pad(node: Node) -> Results:
    x, mode = node[0], node.choice("mode", "constant", "reflect", "edge", "wrap")
    pads = node.sizes(1, "pads") or []
    axes = axis_lists.checked(node.sizes(3) or range(x.rank), x.rank)
    before = axis_lists.spread(axes, pads[: len(axes)], [0] * x.rank)
    after = axis_lists.spread(axes, pads[len(axes) :], [0] * x.rank)
    filler = node.optional(2)
    if filler is None or filler.count == 0:
        filler = tensors.scalar(node.real("value", 0), x.dtype)
    shape = _shape_from([a + n + b for a, n, b in zip(before, x.shape, after, strict=True)])

    # Negative amounts cut first, and the mode then sees only what is left.
    starts = [
        symbolic.clamp(-amount, 0, size) for amount, size in zip(before, x.shape, strict=True)
    ]
    ends = [n + symbolic.minimum(amount, 0) for amount, n in zip(after, x.shape, strict=True)]
    kept = [symbolic.maximum(end - start, 0) for start, end in zip(starts, ends, strict=True)]
    x = layout.section(x, starts, kept)
    before = [symbolic.clamp(amount, 0, size) for amount, size in zip(before, shape, strict=True)]
    after = [whole - low - size for whole, low, size in zip(shape, before, kept, strict=True)]
    is_padded = [low != 0 or high != 0 for low, high in zip(before, after, strict=True)]

    def inner(at: list[Element]) -> list[Element]:
        return [
            i - low if padded else i for i, low, padded in zip(at, before, is_padded, strict=True)
        ]

    if mode != "constant":
        for size, whole in zip(kept, shape, strict=True):
            require(
                symbolic.at_most(symbolic.minimum(whole, 1), size), "an empty axis cannot be padded"
            )
        return generate(
            shape,
            lambda at: read(
                x,
                [
                    _padded_position(mode, i, size) if padded else i
                    for i, size, padded in zip(inner(at), kept, is_padded, strict=True)
                ],
            ),
        )
    if filler.numbers is not None:
        return tensors.conform(layout.pad(x, before, after, filler.numbers.item()), shape)
    item = reshape(filler, ())
    return layout.insert(x, generate(shape, lambda _: read(item, [])), before)


@lowers("DepthToSpace", "SpaceToDepth")
def _move_blocks(node: Node) -> Results:
    x, side = node[0], node.integer("blocksize")
    channels_first = node.choice("mode", "DCR", "CRD") == "CRD"
    batch, channels, height, width = x.shape
    if node.operator == "SpaceToDepth":
        height, width = height // side, width // side
        x = reshape(x, (batch, channels, height, side, width, side))
        x = transpose(x, (0, 1, 3, 5, 2, 4) if channels_first else (0, 3, 5, 1, 2, 4))
        return reshape(x, (batch, channels * side * side, height, width))
    channels //= side * side
    blocks = (channels, side, side) if channels_first else (side, side, channels)
    x = reshape(x, (batch, *blocks, height, width))
    x = transpose(x, (0, 1, 4, 2, 5, 3) if channels_first else (0, 3, 4, 1, 5, 2))
    return reshape(x, (batch, channels, height * side, width * side))


def _is_whole(x: Tensor) -> bool:
    if x.numbers is not None:
        return bool((x.numbers.astype(FLOAT64) % 1 == 0).all())
    return x.known is not None or types.is_integer(x.dtype)


@lowers("Range")
def _range(node: Node) -> Results:
    node.only("stash_type", 1)
    limits = [reshape(x, ()) for x in node.tensors()]
    dtype = limits[0].dtype
    if all(map(_is_whole, limits)):
        first, end, step = map(tensors.integer, limits)
        require(symbolic.not_equal(step, 0), "its step is 0")
        shape = _shape_from([symbolic.maximum(symbolic.ceil_divide(end - first, step), 0)])
        return generate(shape, lambda at: (at[0] * step + first).cast(dtype))
    start, limit, delta = map(widen, limits)

    def length(a: Element, b: Element, by: Element) -> Element:
        steps = maths.ceil((b - a) / by)
        return where(steps > 0, minimum(steps, 2.0**62), 0).cast(INT64)

    count = symbolic.maximum(tensors.integer(combine(length, start, limit, delta)), 0)
    return generate(
        _shape_from([count]),
        lambda at: (at[0].cast(start.dtype) * read(delta, []) + read(start, [])).cast(dtype),
    )


@lowers("EyeLike")
def _eye_like(node: Node) -> Results:
    dtype, offset = node.dtype("dtype", node[0].dtype), node.integer("k", 0)
    return generate(node[0].shape, lambda at: at[1].equals(at[0] + offset).cast(dtype))


@lowers("Trilu")
def _triangle(node: Node) -> Results:
    x, is_upper = node[0], node.flag("upper", True)
    offset = reshape(node.optional(1) or tensors.scalar(0), ())

    def keep(at: list[Element]) -> Element:
        distance, limit = at[-1] - at[-2], read(offset, [])
        return where(distance >= limit if is_upper else distance <= limit, read(x, at), 0)

    return generate(x.shape, keep)
