"""Reductions, matrix products, running sums and scatters."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.importers.onnx import elements, layout, maths, symbolic, tensors, types
from halyard_compile.importers.onnx.elements import Element
from halyard_compile.importers.onnx.function import LOCATION, current, require_equal
from halyard_compile.importers.onnx.layout import apply, convert, replaced
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, computed, conform, reshape, value
from halyard_compile.importers.onnx.types import BOOL, FLOAT16, FLOAT32, INT32, Type

COMBINERS: Mapping[str, Callable[[Element, Element], Element]] = {
    "add": lambda a, b: a + b,
    "mul": lambda a, b: a * b,
    "max": elements.maximum,
    "min": elements.minimum,
}
_FOLDS: Mapping[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


def neutral(kind: str, dtype: Type) -> float:
    least, greatest = types.extremes(dtype)
    return {"add": 0, "mul": 1, "max": least, "min": greatest}[kind]


def _region(combiner: Callable[[Element, Element], Element], dtype: Type) -> tuple[str, str]:
    """The operations that combine %a0 and %a1, and the name of their result."""
    with elements.writing(body := elements.Body()):
        result = combiner(Element(dtype, None, "%a0"), Element(dtype, None, "%a1")).value()
    return body.text(), result


def _extension_region(combiner: Callable[[Element, Element], Element], dtype: Type) -> str:
    kind = types.stored(dtype)
    text, result = _region(combiner, dtype)
    ending = f"iree_linalg_ext.yield {result} : {kind}{LOCATION}"
    return f"{{\n^bb0(%a0: {kind}, %a1: {kind}):\n{text}{ending}\n}}"


def reduce(x: Tensor, axes: Sequence[int], kind: str, *, keep: bool = True) -> Tensor:
    """The kind is a key of COMBINERS."""
    kept = [axis for axis in range(x.rank) if axis not in axes]
    shape = [x.shape[axis] for axis in kept]
    final = [x.shape[axis] if axis in kept else 1 for axis in range(x.rank)] if keep else shape
    start = neutral(kind, x.dtype)
    if 0 in x.shape:
        return tensors.full(final, start, x.dtype)
    if all(x.shape[axis] == 1 for axis in axes):
        return reshape(x, final)
    wide = convert(x, INT32 if x.dtype == BOOL else types.widened(x.dtype))
    if wide.numbers is not None:
        with np.errstate(all="ignore"):
            array = _FOLDS[kind].reduce(wide.numbers, tuple(axes), wide.dtype.type)
        result = tensors.from_array(np.asarray(array))
    elif wide.known is not None and not kept:
        flat = reshape(wide, [wide.count])
        items = (layout.pick(flat, 0, index) for index in range(wide.known.size))
        result = functools.reduce(lambda a, b: apply(COMBINERS[kind], a, b), items)
    else:
        operands = [(wide, range(x.rank)), (tensors.filled(shape, start, wide.dtype), kept)]
        result = tensors.generic(operands, x.rank, *_region(COMBINERS[kind], wide.dtype))
    return reshape(convert(result, x.dtype), final)


def mean(x: Tensor, axes: Sequence[int]) -> Tensor:
    count = symbolic.product(x.shape[axis] for axis in axes)
    return divide_by_count(reduce(layout.widen(x), axes, "add"), count, x.dtype)


def divide_by_count(total: Tensor, count: Size, dtype: Type) -> Tensor:
    divisor = count if types.is_float(dtype) else symbolic.maximum(count, 1)
    return layout.combine(lambda item: (item / divisor).cast(dtype), total)


def softmax(x: Tensor, axis: int) -> Tensor:
    if not types.is_float(x.dtype):
        raise UnsupportedError(f"it does not support the type {x.dtype}")
    # In float16, each step is rounded, as in ONNX's definition.
    wide = x if x.dtype == FLOAT16 else layout.widen(x)
    if wide.dtype != FLOAT32 or x.known is not None or 0 in x.shape:
        powers = apply(maths.exp, apply(lambda a, b: a - b, wide, reduce(wide, [axis], "max")))
        return convert(apply(lambda a, b: a / b, powers, reduce(powers, [axis], "add")), x.dtype)
    target = tensors.empty(x.shape, wide.dtype)
    text = f"linalg.softmax dimension({axis}) ins({wide.typed}) outs({target.typed}) -> {wide.type}"
    return convert(computed(text, x.shape, wide.dtype), x.dtype)


def named(
    name: str, a: Tensor, b: Tensor, shape: Sequence[Size], dtype: Type, start: float = 0
) -> Tensor:
    """One of linalg's named operations, which accumulates in that type."""
    if 0 in (*a.shape, *b.shape, *shape):
        return tensors.full(shape, start, dtype)
    target = tensors.filled(shape, start, dtype)
    text = f"linalg.{name} ins({value(a)}, {value(b)} : {a.type}, {b.type}) outs({target.typed})"
    return computed(f"{text} -> {target.type}", shape, dtype)


def matmul(a: Tensor, b: Tensor, dtype: Type | None = None) -> Tensor:
    """As NumPy's. With a type, that is the result's, and integers are extended with their sign."""
    if a.rank == 0 or b.rank == 0:
        raise CompileError("a matrix product needs operands with at least one axis")
    if a.dtype != b.dtype:
        raise CompileError(f"its operands must have one type, but are {a.dtype} and {b.dtype}")
    if b.rank == 1:
        result = matmul(a, layout.unsqueeze(b, 1), dtype)
        return reshape(result, result.shape[:-1])
    if a.rank == 1:
        result = matmul(layout.unsqueeze(a, 0), b, dtype)
        return reshape(result, replaced(result.shape, result.rank - 2))
    dtype = a.dtype if dtype is None else dtype
    wide = types.widened(dtype)
    depth = require_equal(a.shape[-1], b.shape[-2], "the inner sizes of the matrices")
    batch = layout.broadcast_shape(a.shape[:-2], b.shape[:-2])
    rows, columns = symbolic.resolve(a.shape[-2]), symbolic.resolve(b.shape[-1])
    count = symbolic.product(batch)
    if a.numbers is not None and b.numbers is not None:
        work = math.prod(tensors.static([count, rows, columns]) or ())
        if work * wide.itemsize <= tensors.LARGEST_FOLD:
            product = np.matmul(a.numbers.astype(wide), b.numbers.astype(wide))
            return tensors.from_array(product.astype(dtype))
    a, b = conform(a, (*a.shape[:-2], rows, depth)), conform(b, (*b.shape[:-2], depth, columns))
    if symbolic.product(b.shape[:-2]) == 1:
        a, b = reshape(a, (count * rows, depth)), reshape(b, (depth, columns))
        result = named("matmul", a, b, (count * rows, columns), wide)
    else:
        a = reshape(layout.expand(a, (*batch, 1, 1)), (count, rows, depth))
        b = reshape(layout.expand(b, (*batch, 1, 1)), (count, depth, columns))
        result = named("batch_matmul", a, b, (count, rows, columns), wide)
    return convert(reshape(result, (*batch, rows, columns)), dtype)


def accumulate(x: Tensor, axis: int, kind: str) -> Tensor:
    """Each element combined with all before it on the axis."""
    wide = layout.widen(x)
    if 0 in x.shape or x.shape[axis] == 1:
        return x
    if wide.numbers is not None:
        with np.errstate(all="ignore"):
            array = _FOLDS[kind].accumulate(wide.numbers, axis, wide.dtype.type)
        return convert(tensors.from_array(array), x.dtype)
    target = tensors.empty(x.shape, wide.dtype)
    last = tensors.filled(replaced(x.shape, axis), neutral(kind, wide.dtype), wide.dtype)
    both = f"{target.type}, {last.type}"
    text = f"iree_linalg_ext.scan dimension({axis}) inclusive(true) ins({wide.typed})"
    text += f" outs({value(target)}, {value(last)} : {both})"
    text += f" {_extension_region(COMBINERS[kind], wide.dtype)} -> {both}"
    return convert(Tensor(wide.dtype, x.shape, f"{current().emit(text, results=2)}#0"), x.dtype)


def scatter(target: Tensor, indices: Tensor, updates: Tensor, kind: str | None = None) -> Tensor:
    """Each row of the indices names a slice, which its update replaces or is combined with."""
    if 0 in updates.shape:
        return target
    depth = indices.shape[1]
    assert isinstance(depth, int)
    if target.dtype == BOOL:
        wide = scatter(convert(target, INT32), indices, convert(updates, INT32), kind)
        return convert(wide, BOOL)
    if indices.numbers is not None:
        for column, size in zip(indices.numbers.T, target.shape, strict=False):
            fits = symbolic.less(int(column.max()), size) if column.min() >= 0 else 0
            current().require(fits, "an index is out of range")
        if target.numbers is not None and updates.numbers is not None and kind is None:
            array = target.numbers.copy()
            array[tuple(indices.numbers.T)] = updates.numbers
            return tensors.from_array(array)
    region = _extension_region(COMBINERS[kind] if kind else lambda new, _: new, target.dtype)
    text = f"iree_linalg_ext.scatter dimension_map = {list(range(depth))} unique_indices(false)"
    text += f" ins({value(updates)}, {value(indices)} : {updates.type}, {indices.type})"
    return computed(
        f"{text} outs({target.typed}) {region} -> {target.type}", target.shape, target.dtype
    )


def largest_positions(keys: Tensor, count: Size) -> Tensor:
    """For each row of integers, the positions of its largest, with ties in their own order."""
    shape = keys.shape[0], count
    if 0 in shape:
        return tensors.full(shape, 0, INT32)
    kind = types.stored(keys.dtype)
    best = tensors.filled(shape, types.extremes(keys.dtype)[0], keys.dtype)
    positions = tensors.filled(shape, types.extremes(INT32)[1], INT32)
    text, result = _region(lambda a, b: a > b, keys.dtype)
    both = f"{best.type}, {positions.type}"
    text = (
        f"iree_linalg_ext.topk dimension(1) ins({keys.typed})"
        f" outs({value(best)}, {value(positions)} : {both}) {{\n^bb0(%a0: {kind}, %a1: {kind}):\n"
        f"{text}iree_linalg_ext.yield {result} : i1{LOCATION}\n}} -> {both}"
    )
    name = current().emit(text, results=2)
    # The compiler would put a result that nothing uses on the stack, whatever its size.
    current().emit_effect(f"util.optimization_barrier {name}#0 : {best.type}", results=1)
    return Tensor(INT32, shape, f"{name}#1")
