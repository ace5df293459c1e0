"""Operators that read or write at positions which come from data."""

from collections.abc import Callable, Sequence

import numpy as np

from halyard_compile.errors import CompileError
from halyard_compile.importers.onnx import algebra, elements, layout, symbolic, tensors, types
from halyard_compile.importers.onnx.elements import Element, Operand, constant, where
from halyard_compile.importers.onnx.function import brief, require_at_most, require_equal
from halyard_compile.importers.onnx.layout import (
    combine,
    convert,
    moved,
    replaced,
    widen,
    with_shape,
)
from halyard_compile.importers.onnx.nodes import Node, Results, fixed, lowers
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, generate, read, reshape
from halyard_compile.importers.onnx.types import BOOL, INT32, INT64


def wrapped(index: Element, size: Size) -> Element:
    """A negative index counts from the end."""
    index = index.cast(INT64)
    return where(index < 0, index + size, index)


def _check_constant(indices: Tensor, size: Size) -> bool:
    """Whether the indices are known, and so have been checked here and need no guard."""
    if indices.known is None:
        return False
    numbers = indices.numbers
    if numbers is None or numbers.size == 0:
        extremes = tensors.integers(indices)
    else:
        extremes = [int(numbers.min()), int(numbers.max())]
    for index in extremes:
        complaint = f"the index {brief(index)} is out of range for the size {brief(size)}"
        require_at_most(-size, index, complaint)
        require_at_most(index + 1, size, complaint)
    return True


def gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    size, end = x.shape[axis], axis + indices.rank
    shape = replaced(x.shape, axis, *indices.shape)
    is_checked = _check_constant(indices, size)
    if is_checked and indices.count == 1:
        index = tensors.integer(indices)
        start = symbolic.select(symbolic.less(index, 0), index + size, index)
        return reshape(layout.narrow(x, axis, start, 1), shape)
    if size == 0:
        require_equal(indices.count, 0, "the count of indices into an empty axis and 0")
    return generate(
        shape,
        lambda at: read(x, [*at[:axis], wrapped(read(indices, at[axis:end]), size), *at[end:]]),
        in_bounds=is_checked,
    )


@lowers("Gather")
def _gather(node: Node) -> Results:
    return gather(node[0], node[1], node.axis(node[0].rank, 0))


def _require_within(indices: Tensor, x: Tensor, axis: int) -> None:
    for other, (count, size) in enumerate(zip(indices.shape, x.shape, strict=True)):
        if other != axis:
            require_at_most(count, size, "the indices are larger than the data on another axis")


@lowers("GatherElements")
def _gather_elements(node: Node) -> Results:
    x, indices, axis = node[0], node[1], node.axis(node[0].rank, 0)
    _require_within(indices, x, axis)
    return generate(
        indices.shape,
        lambda at: read(x, moved(at, axis, wrapped(read(indices, at), x.shape[axis]))),
        in_bounds=_check_constant(indices, x.shape[axis]),
    )


@lowers("GatherND")
def _gather_slices(node: Node) -> Results:
    x, indices, batch = node[0], node[1], node.integer("batch_dims", 0)
    depth, lead = fixed(indices.shape[-1], "the last size of the indices"), indices.rank - 1
    indices = with_shape(indices, (*x.shape[:batch], *indices.shape[batch:]), "the indices")
    columns = [layout.pick(indices, lead, column) for column in range(depth)]
    sizes = x.shape[batch : batch + depth]

    def picked(at: list[Element]) -> Element:
        chosen = [wrapped(read(c, at[:lead]), n) for c, n in zip(columns, sizes, strict=True)]
        return read(x, [*at[:batch], *chosen, *at[lead:]])

    is_checked = all(map(_check_constant, columns, sizes))
    return generate((*indices.shape[:-1], *x.shape[batch + depth :]), picked, in_bounds=is_checked)


def scatter(
    x: Tensor,
    updates: Tensor,
    lead: int,
    depth: int,
    destination: Callable[[list[Element]], Sequence[Operand]],
    kind: str = "none",
) -> Tensor:
    """Writes a slice for each position on the first `lead` axes of the updates.

    `destination` gives the slice's position on the first `depth` axes of `x`.
    """
    if updates.dtype != x.dtype:
        raise CompileError(f"its data is {x.dtype}, but its updates are {updates.dtype}")
    if depth == 0:
        return layout.pick(
            scatter(layout.unsqueeze(x, 0), updates, lead, 1, lambda _: [0], kind), 0, 0
        )
    outer = updates.shape[:lead]
    updates = with_shape(updates, (*outer, *x.shape[depth:]), "the updates")

    def coordinate(at: list[Element]) -> Element:
        result, *others = map(constant, destination(at[:-1]))
        for axis, other in enumerate(others, 1):
            result = where(at[-1].equals(axis), other, result)
        return result

    count = symbolic.product(outer)
    indices = reshape(generate((*outer, depth), coordinate), (count, depth))
    updates = reshape(updates, (count, *x.shape[depth:]))
    if kind == "none":
        return algebra.scatter(x, indices, updates)
    combiner = "add" if kind == "mean" else kind
    if x.dtype == BOOL:
        combiner = "max" if combiner in ("add", "max") else "min"
    result = algebra.scatter(widen(x), indices, widen(updates), combiner)
    if kind == "mean":
        ones = (tensors.full(each.shape, 1, result.dtype) for each in (x, updates))
        counts = algebra.scatter(next(ones), indices, next(ones), "add")
        is_real = types.is_float(x.dtype)
        result = combine(
            lambda a, b: (a if is_real else a - elements.modulo(a, b)) / b, result, counts
        )
    return convert(result, x.dtype)


def _reduction(node: Node) -> str:
    return node.choice("reduction", "none", "add", "mul", "max", "min", "mean")


@lowers("ScatterElements", "Scatter")
def _scatter_elements(node: Node) -> Results:
    x, indices, axis = node[0], node[1], node.axis(node[0].rank, 0)
    _require_within(indices, x, axis)
    return scatter(
        x,
        with_shape(node[2], indices.shape, "the updates"),
        x.rank,
        x.rank,
        lambda at: moved(at, axis, wrapped(read(indices, at), x.shape[axis])),
        _reduction(node),
    )


@lowers("ScatterND")
def _scatter_slices(node: Node) -> Results:
    x, indices = node[0], node[1]
    depth, lead = fixed(indices.shape[-1], "the last size of the indices"), indices.rank - 1
    columns = [layout.pick(indices, lead, column) for column in range(depth)]
    return scatter(
        x,
        with_shape(node[2], (*indices.shape[:-1], *x.shape[depth:]), "the updates"),
        lead,
        depth,
        lambda at: [wrapped(read(c, at), n) for c, n in zip(columns, x.shape, strict=False)],
        _reduction(node),
    )


@lowers("TensorScatter")
def _update_cache(node: Node) -> Results:
    cache, axis = node[0], node.axis(node[0].rank, -2)
    is_circular = node.choice("mode", "linear", "circular") == "circular"
    update = with_shape(node[1], replaced(cache.shape, axis, node[1].shape[axis]), "the update")
    starts = node.optional(2) or tensors.full(cache.shape[:1], 0, INT64)
    starts = with_shape(starts, cache.shape[:1], "the write indices")

    def destination(at: list[Element]) -> list[Element]:
        index = read(starts, at[:1]) + at[axis]
        size = symbolic.maximum(cache.shape[axis], 1)
        return [*at[:axis], elements.modulo(index, size) if is_circular else index]

    return scatter(cache, update, axis + 1, axis + 1, destination)


@lowers("OneHot")
def _one_hot(node: Node) -> Results:
    indices, depth, (off, on) = node[0], tensors.integer(node[1]), layout.split(node[2], 0, [1, 1])
    axis = node.axis(indices.rank + 1, -1)
    require_at_most(0, depth, "its depth is negative")

    def mark(at: list[Element]) -> Element:
        index = wrapped(read(indices, moved(at, axis)), depth)
        return where(index.equals(at[axis]), read(on, [0]), read(off, [0]))

    return generate((*indices.shape[:axis], depth, *indices.shape[axis:]), mark)


@lowers("ReverseSequence")
def _reverse_sequence(node: Node) -> Results:
    x = node[0]
    batch, time = node.axis(2, 1, "batch_axis"), node.axis(2, 0, "time_axis")
    lengths = with_shape(node[1], [x.shape[batch]], "the lengths")

    def reverse(at: list[Element]) -> Element:
        length = read(lengths, [at[batch]])
        return read(x, moved(at, time, where(at[time] < length, length - 1 - at[time], at[time])))

    return generate(x.shape, reverse, in_bounds=False)


def true_positions(flags: Tensor) -> Tensor:
    """The positions at which a vector is not zero."""
    if flags.numbers is not None:
        return tensors.from_array(np.flatnonzero(flags.numbers))
    (size,) = flags.shape
    ones = convert(convert(flags, BOOL), INT32)
    # The extra element gives an empty vector a count too.
    running = algebra.accumulate(layout.pad(ones, [0], [1]), 0, "add")
    count = symbolic.clamp(tensors.integer(layout.pick(running, 0, size)), 0, size)
    running = layout.narrow(running, 0, 0, size)
    # Each position that is not wanted goes to a spare place at the end.
    positions = scatter(
        tensors.full([size + 1], 0, INT64),
        generate([size], lambda at: at[0]),
        1,
        1,
        lambda at: [where(read(ones, at) > 0, read(running, at).cast(INT64) - 1, size)],
    )
    return layout.narrow(positions, 0, 0, count)


@lowers("NonZero")
def _non_zero(node: Node) -> Results:
    x = node[0]
    positions = true_positions(reshape(x, [x.count]))

    def coordinate(at: list[Element]) -> Element:
        flat = result = read(positions, at[1:])
        for axis in reversed(range(x.rank)):
            size = symbolic.maximum(x.shape[axis], 1)
            result, flat = where(at[0].equals(axis), flat % size, result), flat / size
        return result

    return generate((x.rank, *positions.shape), coordinate)


@lowers("Compress")
def _compress(node: Node) -> Results:
    x = node[0] if "axis" in node.attributes else reshape(node[0], [node[0].count])
    return gather(x, true_positions(node[1]), node.axis(x.rank, 0))
