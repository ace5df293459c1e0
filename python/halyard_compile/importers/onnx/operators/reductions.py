"""Operators that combine or order the elements along axes."""

import math
from collections.abc import Callable, Mapping, Sequence

from halyard_compile.importers.onnx import algebra, layout, maths, symbolic, tensors, types
from halyard_compile.importers.onnx import axes as axis_lists
from halyard_compile.importers.onnx.algebra import reduce
from halyard_compile.importers.onnx.elements import Element, is_nan, where
from halyard_compile.importers.onnx.function import require_at_most
from halyard_compile.importers.onnx.layout import (
    apply,
    combine,
    convert,
    moved,
    multiply,
    replaced,
    widen,
)
from halyard_compile.importers.onnx.nodes import Node, Results, lowers, normal_axis
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, generate, read, reshape
from halyard_compile.importers.onnx.types import FLOAT64, INT32, INT64

Reducer = Callable[[Tensor, str], Tensor]


def _reducer(x: Tensor, flags: Sequence[Size]) -> Reducer:
    """Reduces a tensor of that shape along the flagged axes, which it keeps."""
    if (known := tensors.static(flags)) is not None:
        return lambda y, kind: reduce(y, [axis for axis, flag in enumerate(known) if flag], kind)

    def reduce_each(y: Tensor, kind: str) -> Tensor:
        # An axis that is not chosen becomes part of the outer one, and leaves one of the size 1.
        for axis, (flag, size) in enumerate(zip(flags, x.shape, strict=True)):
            kept, dropped = symbolic.select(flag, 1, size), symbolic.select(flag, size, 1)
            outer, inner = symbolic.product(y.shape[:axis]), symbolic.product(y.shape[axis + 1 :])
            folded = reduce(reshape(y, (outer * kept, dropped, inner)), [1], kind)
            y = reshape(folded, replaced(y.shape, axis, kept))
        return y

    return reduce_each


def _finite(x: Tensor) -> Tensor:
    return apply(lambda item: where(abs(item) < math.inf, item, 0), x)


def _log_sum_exp(x: Tensor, along_axes: Reducer) -> Tensor:
    top = _finite(along_axes(x, "max"))
    total = along_axes(apply(lambda a, b: maths.exp(a - b), x, top), "add")
    return apply(lambda a, b: maths.log(a) + b, total, top)


_REDUCTIONS: Mapping[str, Callable[[Tensor, Reducer], Tensor]] = {
    "ReduceL1": lambda x, by: by(apply(abs, x), "add"),
    "ReduceL2": lambda x, by: apply(maths.sqrt, by(multiply(x, x), "add")),
    "ReduceLogSum": lambda x, by: apply(maths.log, by(x, "add")),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": lambda x, by: by(x, "max"),
    "ReduceMean": lambda x, by: by(x, "add"),
    "ReduceMin": lambda x, by: by(x, "min"),
    "ReduceProd": lambda x, by: by(x, "mul"),
    "ReduceSum": lambda x, by: by(x, "add"),
    "ReduceSumSquare": lambda x, by: by(multiply(x, x), "add"),
}


@lowers(*_REDUCTIONS)
def _reduce(node: Node) -> Results:
    x, keeps, axes = node[0], node.flag("keepdims", True), node.sizes(1, "axes") or []
    if not node.flag("noop_with_empty_axes") and not axes:
        axes = list(range(x.rank))
    if (known := tensors.static(axes)) is not None:
        axes = list({normal_axis(axis, x.rank) for axis in known})
    flags = axis_lists.flags(axes, x.rank) if len(axes) != x.rank else [1] * x.rank
    axis_lists.checked(axes, x.rank)
    needs_float = types.is_integer(x.dtype) and ("Log" in node.operator or "L2" in node.operator)
    result = _REDUCTIONS[node.operator](
        convert(x, FLOAT64) if needs_float else widen(x), _reducer(x, flags)
    )
    if node.operator == "ReduceMean":
        count = symbolic.product(map(symbolic.select, flags, x.shape, [1] * x.rank))
        result = algebra.divide_by_count(result, count, x.dtype)
    result = convert(result, x.dtype)
    return result if keeps else reshape(result, axis_lists.without(x.shape, flags, len(axes)))


def position_of_extreme(x: Tensor, axis: int, kind: str = "max", *, last: bool = False) -> Tensor:
    """Keeps the axis. A NaN counts as the extreme."""
    x, size = widen(x), x.shape[axis]
    require_at_most(1, size, "its axis is empty")
    extreme = reduce(x, [axis], kind, keep=False)
    dtype = INT32 if symbolic.is_at_most(size, 2**31 - 1) else INT64

    def candidate(at: list[Element]) -> Element:
        item = read(x, at)
        is_extreme = item.equals(read(extreme, moved(at, axis))) | is_nan(item)
        return where(is_extreme, at[axis], 0 if last else size - 1).cast(dtype)

    return convert(reduce(generate(x.shape, candidate), [axis], "max" if last else "min"), INT64)


@lowers("ArgMax", "ArgMin")
def _arg_extreme(node: Node) -> Results:
    x, axis, kind = node[0], node.axis(node[0].rank, 0), node.operator[3:].lower()
    result = position_of_extreme(x, axis, kind, last=node.flag("select_last_index"))
    return result if node.flag("keepdims", True) else reshape(result, replaced(x.shape, axis))


@lowers("Softmax", "LogSoftmax", "Hardmax")
def _softmax(node: Node) -> Results:
    x = original = node[0]
    axis = node.axis(x.rank, -1 if node.opset >= 13 else min(1, x.rank - 1))
    if node.opset < 13:
        x = reshape(x, (*x.shape[:axis], symbolic.product(x.shape[axis:])))
    if node.operator == "Softmax":
        result = algebra.softmax(x, axis)
    elif node.operator == "LogSoftmax":
        # The largest element's term is left out of the sum, so that a result near 0 is accurate.
        shifted = apply(lambda a, b: a - b, widen(x), reduce(widen(x), [axis], "max"))
        others = reduce(
            apply(lambda a: where(a.equals(0), 0, maths.exp(a)), shifted), [axis], "add"
        )
        ties = reduce(apply(lambda a: a.equals(0).cast(a.dtype), shifted), [axis], "add")
        logarithm = apply(lambda a, count: maths.log1p(a + (count - 1)), others, ties)
        result = combine(lambda a, b: (a - b).cast(x.dtype), shifted, logarithm)
    else:
        best = reshape(position_of_extreme(x, axis), replaced(x.shape, axis))
        result = generate(
            x.shape, lambda at: at[axis].equals(read(best, moved(at, axis))).cast(x.dtype)
        )
    return reshape(result, original.shape)


@lowers("CumSum", "CumProd")
def _accumulate(node: Node) -> Results:
    x, kind = node[0], "add" if node.operator == "CumSum" else "mul"
    (chosen,) = axis_lists.checked([tensors.integer(node[1])], x.rank)
    y, axis = (x, chosen) if isinstance(chosen, int) else (axis_lists.around(x, chosen), 1)
    is_reverse = node.flag("reverse")
    y = layout.flip(y, axis) if is_reverse else y
    if node.flag("exclusive"):
        none = [0] * y.rank
        shifted = layout.pad(y, replaced(none, axis, 1), none, algebra.neutral(kind, y.dtype))
        y = layout.narrow(shifted, axis, 0, y.shape[axis])
    y = algebra.accumulate(y, axis, kind)
    return reshape(layout.flip(y, axis) if is_reverse else y, x.shape)


def sort_key(x: Element) -> Element:
    """A signed integer with the same order, in which a NaN is the largest."""
    x = x.cast(types.widened(x.dtype))
    dtype = INT64 if x.dtype.itemsize == 8 else INT32
    least, greatest = map(int, types.extremes(dtype))
    if types.is_float(x.dtype):
        bits = abs(x).bitcast(dtype)
        return where(is_nan(x), greatest, where(x < 0, -bits, bits))
    return x.cast(dtype) ^ least if x.dtype.kind == "u" and x.dtype.itemsize >= 4 else x.cast(dtype)


@lowers("TopK")
def _top_k(node: Node) -> Results:
    x, axis, is_largest = node[0], node.axis(node[0].rank, -1), node.flag("largest", True)
    node.ignore("sorted")
    count = node.integer("k") if "k" in node.attributes else tensors.integer(node[1])
    require_at_most(0, count, "k is negative")
    require_at_most(count, x.shape[axis], "k is larger than the axis")
    rows = layout.move_axis(x, axis, -1)
    keys = combine(lambda item: sort_key(item) if is_largest else ~sort_key(item), rows)
    keys = reshape(keys, (symbolic.product(rows.shape[:-1]), rows.shape[-1]))
    best = reshape(algebra.largest_positions(keys, count), (*rows.shape[:-1], count))
    best = convert(layout.move_axis(best, -1, axis), INT64)
    return [generate(best.shape, lambda at: read(x, moved(at, axis, read(best, at)))), best]
