"""Pools, and their inverses."""

from collections.abc import Sequence

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.onnx import algebra, layout, maths, symbolic, tensors, types
from halyard_compile.importers.onnx import windows as sliding
from halyard_compile.importers.onnx.algebra import reduce
from halyard_compile.importers.onnx.elements import Element, constant, maximum, minimum, where
from halyard_compile.importers.onnx.function import require_at_most, require_equal
from halyard_compile.importers.onnx.layout import apply, combine, convert, widen, with_shape
from halyard_compile.importers.onnx.nodes import Node, Results, lowers
from halyard_compile.importers.onnx.operators.indexing import scatter
from halyard_compile.importers.onnx.operators.reductions import position_of_extreme
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, generate, read, reshape
from halyard_compile.importers.onnx.types import BOOL
from halyard_compile.importers.onnx.windows import Window


def _windows(node: Node) -> list[Window]:
    kernel = node.integers("kernel_shape")
    return sliding.place(node, node[0].shape[2:], kernel, ceil=node.flag("ceil_mode"))


def _pool(x: Tensor, windows: Sequence[Window], kind: str) -> Tensor:
    """The kind is "add" or "max"."""
    shape, start = (*x.shape[:2], *(w.count for w in windows)), algebra.neutral(kind, x.dtype)
    if len(windows) == 1:
        return reshape(_pool(layout.unsqueeze(x, 2), [Window(1), *windows], kind), shape)
    x = sliding.padded(x, windows, start)
    if len(windows) > 2 or not types.is_float(x.dtype):
        return reduce(sliding.patches(x, windows), range(2, x.rank), kind, keep=False)
    name = f"pooling_nchw_{'sum' if kind == 'add' else kind} {sliding.attributes(windows)}"
    return algebra.named(
        name, x, tensors.empty([w.size for w in windows], x.dtype), shape, x.dtype, start
    )


def _taps_within(window: Window, place: Element, low: Size, high: Size) -> Element:
    """How many of the window's taps lie in that range of the padded axis."""
    start, step = place * window.stride, window.dilation
    first, end = ((maximum(constant(edge) - start, 0) + (step - 1)) / step for edge in (low, high))
    return minimum(end, window.size) - minimum(first, window.size)


@lowers("AveragePool")
def _average_pool(node: Node) -> Results:
    x, windows, counts_padding = node[0], _windows(node), node.flag("count_include_pad")
    if counts_padding and any(w.may_overhang and w.dilation > 1 for w in windows):
        raise UnsupportedError(
            "ONNX and its runtime disagree on ceil_mode with count_include_pad and dilations"
        )
    total = _pool(widen(x), windows, "add")
    if not any(
        w.may_overhang or (not counts_padding and (w.before != 0 or w.after != 0)) for w in windows
    ):
        return algebra.divide_by_count(total, symbolic.product(w.size for w in windows), x.dtype)

    def count(at: list[Element]) -> Element:
        result = constant(1)
        for window, place, extent in zip(windows, at, x.shape[2:], strict=True):
            end = window.before + extent
            ends = (0, end + window.after) if counts_padding else (window.before, end)
            result = result * _taps_within(window, place, *ends)
        return maximum(result, 1).cast(total.dtype)

    return combine(lambda a, b: (a / b).cast(x.dtype), total, generate(total.shape[2:], count))


def _argument_of_maximum(x: Tensor, windows: Sequence[Window], is_column_major: bool) -> Tensor:
    """The position in the flattened input of each window's first largest element."""
    places = [w.count for w in windows]
    patches = sliding.patches(sliding.padded(x, windows, algebra.neutral("max", x.dtype)), windows)
    taps = symbolic.product(w.size for w in windows)
    best = position_of_extreme(reshape(patches, (*x.shape[:2], taps, *places)), 2)

    def flat(at: list[Element]) -> Element:
        tap, position = read(best, [*at[:2], 0, *at[2:]]), []
        for window, place, extent in reversed(list(zip(windows, at[2:], x.shape[2:], strict=True))):
            # If all of a window is the least number, its first tap may lie in the padding.
            first = (
                maximum(constant(window.before) - place * window.stride, 0) + (window.dilation - 1)
            ) / window.dilation
            position.append(
                (window.position(place, maximum(tap % window.size, first)) - window.before, extent)
            )
            tap = tap / window.size
        result = at[0] * x.shape[1] + at[1]
        for index, extent in position if is_column_major else reversed(position):
            result = result * extent + index
        return result

    return generate((*x.shape[:2], *places), flat)


@lowers("MaxPool")
def _max_pool(node: Node) -> Results:
    x, windows, is_column_major = node[0], _windows(node), node.flag("storage_order")
    result = convert(_pool(widen(x), windows, "max"), x.dtype)
    return [result, _argument_of_maximum(x, windows, is_column_major)] if node.wants(1) else result


@lowers("LpPool", "GlobalLpPool")
def _norm_pool(node: Node) -> Results:
    x, order = node[0], node.integer("p", 2)
    powers = apply(lambda a: maths.power(abs(a), constant(order)), widen(x))
    is_global = node.operator == "GlobalLpPool"
    total = (
        reduce(powers, range(2, x.rank), "add")
        if is_global
        else _pool(powers, _windows(node), "add")
    )
    return combine(lambda a: maths.power(a, constant(1 / order, a.dtype)).cast(x.dtype), total)


@lowers("GlobalAveragePool")
def _global_average_pool(node: Node) -> Results:
    return algebra.mean(node[0], range(2, node[0].rank))


@lowers("GlobalMaxPool")
def _global_max_pool(node: Node) -> Results:
    return reduce(node[0], range(2, node[0].rank), "max")


@lowers("MaxUnpool")
def _max_unpool(node: Node) -> Results:
    x, windows = node[0], sliding.declared(node, node.integers("kernel_shape"))
    indices = with_shape(node[1], x.shape, "the indices")
    extents = (
        (n - 1) * w.stride + w.span - w.before - w.after
        for n, w in zip(x.shape[2:], windows, strict=True)
    )
    shape = node.sizes(2) or [*x.shape[:2], *extents]
    for size in shape:
        require_at_most(0, size, "a size is negative")
    zeros = tensors.full([symbolic.product(shape)], 0, x.dtype)
    return reshape(scatter(zeros, x, x.rank, 1, lambda at: [read(indices, at)]), shape)


@lowers("Col2Im")
def _columns_to_image(node: Node) -> Results:
    x, extents, sizes = node[0], tensors.integers(node[1]), tensors.integers(node[2])
    for size in (*extents, *sizes):
        require_at_most(1, size, "a size is not positive")
    windows, rank = sliding.place(node, extents, sizes), len(sizes)
    batch, channels = x.shape[0], x.shape[1] // symbolic.product(sizes)
    require_equal(
        x.shape[2],
        symbolic.product(w.count for w in windows),
        "the given and the needed count of blocks",
    )
    x = reshape(x, (batch, channels, *sizes, *(w.count for w in windows)))

    def term(at: list[Element]) -> Element:
        taps, places, is_hit = at[2 + rank :], [], constant(1, BOOL)
        for window, pixel, tap in zip(windows, at[2:], taps, strict=False):
            start = pixel + window.before - tap * window.dilation
            places.append(start / window.stride)
            is_hit = is_hit & (start % window.stride).equals(0)
        return where(is_hit, layout.read_or(x, [*at[:2], *taps, *places], constant(0, x.dtype)), 0)

    terms = generate((batch, channels, *extents, *sizes), term)
    terms = reshape(terms, (batch, channels, *extents, symbolic.product(sizes)))
    return reduce(terms, [2 + rank], "add", keep=False)
