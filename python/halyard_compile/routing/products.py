"""Recognises matrix multiplies, convolutions and poolings by how their loops index."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from halyard_compile.routing import constants
from halyard_compile.routing.affine import IndexMap, plain_loop
from halyard_compile.routing.lifting import over_loops
from halyard_compile.routing.nodes import (
    Loops,
    Node,
    Operation,
    Term,
    constant,
    source_name,
    unwidened,
)
from halyard_compile.routing.polynomials import Size, divide, product
from halyard_compile.routing.views import (
    Factor,
    View,
    compose,
    merge,
    split_alike,
    stride_of,
)


class Matrices(NamedTuple):
    """A product as [batch, m, k] times [batch, k, n], which gives [batch, m, n]."""

    left: Term
    right: Term
    result: Term

    def transposed(self) -> "Matrices":
        return Matrices(*(each.permute([0, 2, 1]) for each in (self.right, self.left, self.result)))


def _loops_in(axes: IndexMap) -> list[int]:
    return [loop for axis in axes for loop in axis]


def matrices(node: Node) -> Matrices | None:
    if node.kind != "product" or (loops := node.loops) is None:
        return None
    maps = [*loops.inputs, loops.output]
    terms = [*node.inputs, node.whole]
    left, right, result = (
        over_loops(*each, loops.extents) for each in zip(terms, maps, strict=True)
    )
    if left is None or right is None or result is None:
        return None
    in_left, in_right, kept = map(_loops_in, maps)
    batch = [loop for loop in kept if (loop in in_left) == (loop in in_right)]
    m = [loop for loop in kept if loop in in_left and loop not in batch]
    n = [loop for loop in kept if loop in in_right and loop not in batch]
    k = [loop for loop in range(len(loops.extents)) if loop not in kept]
    return Matrices(left.group(batch, m, k), right.group(batch, k, n), result.group(batch, m, n))


def _matmul(parts: Matrices, name: str) -> Operation:
    left, right, result = parts.left, unwidened(parts.right), parts.result
    rows = parts.left.shape[1]
    outer = split_alike([each.axes[0] for each in (left, right, result)])
    batch: list[Size] = [extent for extent, _ in outer] if outer else [left.shape[0]]
    # Batches that share a weight are more rows.
    while outer and outer[-1][1][1] == 0:
        rows = rows * outer.pop()[0]
        batch.pop()
    p, q = product(batch[:-1]), product(batch[-1:])
    if outer is not None:
        right = right.with_axes([merge((n, strides[1]) for n, strides in outer), *right.axes[1:]])
    shaped = [
        each.reshape([p, q, *shape])
        for each, shape in (
            (left, [rows, left.shape[2]]),
            (right, right.shape[1:]),
            (result, [rows, result.shape[2]]),
        )
    ]
    if shaped[0] is None or shaped[1] is None or shaped[2] is None:
        shaped = [each.group([], [0], [1], [2]) for each in parts]
    left, right, result = (each for each in shaped if each is not None)
    variants = frozenset({"batched"} if result.shape[:2] != (1, 1) else ())
    return Operation("matmul", result, {"input": left, "weight": right}, name, variants)


def match(node: Node) -> Iterator[Operation]:
    """The operations that could give the node, best first."""
    if (parts := matrices(node)) is not None:
        if constants.is_constant(parts.left) and not constants.is_constant(parts.right):
            parts = parts.transposed()
        yield _matmul(parts, source_name(node))
    elif node.loops is not None and (windowed := _windowed(node, node.loops)) is not None:
        yield _absorb_padding(windowed)
        if node.kind == "product" and "depthwise" not in windowed.variants:
            yield from _as_matmul(windowed)


def _windowed(node: Node, loops: Loops) -> Operation | None:
    """Matches a convolution or a pooling. A sum of each window is a convolution with ones."""
    extents, is_pooling = loops.extents, node.kind != "product"
    kept, in_weight = _loops_in(loops.output), _loops_in(loops.inputs[1])
    source = node.inputs[0]
    spatial: list[tuple[int, int, int]] = []  # the input's axis, and its outer and inner loops
    plain: dict[int, int] = {}
    for axis, index in enumerate(loops.inputs[0]):
        if (loop := plain_loop(index)) is not None and loop not in plain:
            plain[loop] = axis
        elif len(index) == 2 and sum(loop in kept for loop in index) == 1:
            outer, inner = sorted(index, key=lambda loop: loop not in kept)
            spatial.append((axis, outer, inner))
        elif index:
            return None
    used = [*plain, *(loop for _, *pair in spatial for loop in pair)]
    if not 1 <= len(spatial) <= 2 or len(set(used)) < len(used):
        return None
    channels = [loop for loop in plain if loop not in kept]
    batch = [loop for loop in kept if loop in plain and loop not in in_weight]
    groups = [loop for loop in kept if loop in plain and loop in in_weight]
    filters = [loop for loop in kept if loop not in used]
    if is_pooling:
        others = [loop for loop in kept if loop in plain]
        batch, groups = others[:-1], others[-1:]  # the last of them stands for the channels
    if any(outer in in_weight for _, outer, _ in spatial):
        return None
    if len(used) + len(filters) < len(extents) or (is_pooling and (channels or filters)):
        return None
    # A missing axis is a first one of extent 1.
    missing: list[list[int]] = [[]] * (2 - len(spatial))
    axes, outers, inners = (missing + [[each[n]] for each in spatial] for n in range(3))
    window = [product(extents[loop] for loop in each) for each in inners]
    count = product(extents[loop] for loop in groups)
    result = over_loops(node.whole, loops.output, extents)
    if result is None or not all(isinstance(each, int) for each in (*window, count)):
        return None
    source = source.group([plain[n] for n in batch], *axes, [plain[n] for n in groups + channels])
    stride, dilation = (
        tuple(loops.inputs[0][a[0]][b[0]] if a else 1 for a, b in zip(axes, each, strict=True))
        for each in (outers, inners)
    )
    found = Operation(
        "max_pool",
        result.group(batch, *outers, groups + filters),
        {"input": source},
        source_name(node),
        window=tuple(map(constants.fixed, window)),
        stride=stride,
        dilation=dilation,
    )
    if node.kind == "pool_max":
        return found
    if is_pooling:
        weight = constant(np.ones([*found.window, 1, constants.fixed(count)], np.float32)).whole
    elif (indexed := over_loops(node.inputs[1], loops.inputs[1], extents)) is not None:
        weight = unwidened(indexed.group(*inners, channels, groups + filters))
    else:
        return None
    is_depthwise = count == source.shape[3] == weight.shape[3]
    variants = set() if count == 1 else {"depthwise" if is_depthwise else "grouped"}
    return replace(
        found,
        kind="convolution",
        operands={"input": source, "weight": weight},
        groups=constants.fixed(count),
        variants=frozenset(variants),
    )


def _absorb_padding(operation: Operation) -> Operation:
    source = operation.operands["input"]
    pad = source.root
    if pad.kind != "pad" or pad.number != (-np.inf if operation.kind == "max_pool" else 0):
        return operation
    inner, padded = pad.inputs[0], pad.whole
    axes, low, extents = list(inner.axes), [0, 0], list(source.shape[1:3])
    for axis, extent in enumerate(inner.shape):
        if extent != pad.shape[axis]:
            if padded.axes[axis] not in source.axes[1:3] or len(inner.axes[axis]) > 1:
                return operation
            which = source.axes[1:3].index(padded.axes[axis])
            low[which], extents[which] = pad.low[axis], extent
            axes[axis] = merge([(pad.shape[axis], stride_of(inner.axes[axis]))])
    # The view is composed as if the input were as large as its padded form, and is then cut back.
    found = compose(source, inner.with_axes(axes))
    if found is None or source.offset != 0 or any(len(axis) > 1 for axis in found.axes[1:3]):
        return operation
    cut = [merge([(n, stride_of(axis))]) for n, axis in zip(extents, found.axes[1:3], strict=True)]
    operands = {
        **operation.operands,
        "input": found.with_axes([found.axes[0], *cut, found.axes[3]]),
    }
    return replace(operation, operands=operands, padding=tuple(low))


def _as_matmul(convolution: Operation) -> Iterator[Operation]:
    """A convolution as the product of a matrix that has a row for each window."""
    source, weight = convolution.operands["input"], convolution.operands["weight"]
    result, count = convolution.result, convolution.groups
    channels, filters = weight.shape[2], divide(weight.shape[3], count)
    assert filters is not None
    windows = source.reshape([*source.shape[:3], count, channels])
    weights = weight.reshape([*weight.shape[:3], count, filters])
    results = result.reshape([*result.shape[:3], count, filters])
    if windows is None or weights is None or results is None:
        return
    if any(len(axis) > 1 for axis in windows.axes[1:3]):
        return

    def steps(extents: Sequence[Size], multiples: Sequence[int]) -> list[Factor]:
        pairs = zip(extents, multiples, windows.axes[1:3], strict=True)
        return [(extent, multiple * stride_of(axis)) for extent, multiple, axis in pairs]

    rows = merge([*windows.axes[0], *steps(result.shape[1:3], convolution.stride)])
    columns = merge([*steps(convolution.window, convolution.dilation), *windows.axes[4]])
    parts = Matrices(
        View(source.root, (windows.axes[3], rows, columns), windows.offset),
        weights.group([3], [0, 1, 2], [4]),
        results.group([3], [0, 1, 2], [4]),
    )
    yield _matmul(parts, convolution.name)
