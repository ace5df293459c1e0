"""Moving elements: broadcasts, transposes, slices, joins and padding."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from halyard_compile.errors import CompileError
from halyard_compile.importers.onnx import casts, elements, symbolic, tensors, types
from halyard_compile.importers.onnx.elements import Element, NotFoldableError, Operand
from halyard_compile.importers.onnx.function import LOCATION, brief, require, require_equal
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import (
    Shape,
    Tensor,
    computed,
    conform,
    generate,
    mixed,
    read,
    reshape,
    static,
    tensor_type,
    value,
)
from halyard_compile.importers.onnx.types import Type


def replaced(items: Sequence[Size], axis: int, *new: Size) -> Shape:
    """A shape with one axis replaced by any number of others."""
    return (*items[:axis], *new, *items[axis + 1 :])


def moved(position: Sequence[Operand], axis: int, *new: Operand) -> list[Operand]:
    """As `replaced`, for a position."""
    return [*position[:axis], *new, *position[axis + 1 :]]


def _may_stretch(size: Size, other: Size) -> bool:
    """Whether to prepare for a dynamic size being 1 where the other size is not.

    That costs a gather, and hides that the sizes are equal. So a size that the model computes from
    the shapes of its inputs, such as that of a feature map, must match instead.
    """
    low, high = symbolic.bounds(size)
    if isinstance(size, int) or low > 1:
        return False
    if high <= 1 or symbolic.bounds(other)[1] <= 1:
        return high <= 1
    if not symbolic.is_early(size):
        return True
    plain = "value", "broadcast"
    return symbolic.as_atom(size, *plain) is not None and (
        symbolic.as_atom(other, *plain) is not None
        or not symbolic.values(size) & symbolic.values(other)
    )


def _broadcast_size(a: Size, b: Size) -> Size:
    a, b = symbolic.resolve(a), symbolic.resolve(b)
    if a == 1 or symbolic.broadcast_members(a) <= symbolic.broadcast_members(b):
        return b
    if (
        b == 1
        or symbolic.is_same(a, b)
        or symbolic.broadcast_members(b) <= symbolic.broadcast_members(a)
    ):
        return a
    stretching = [size for size, other in ((a, b), (b, a)) if _may_stretch(size, other)]
    if not stretching:
        return require_equal(a, b, "the sizes of its operands")
    fits = symbolic.either(symbolic.equal(a, b), *(symbolic.equal(size, 1) for size in stretching))
    require(fits, f"the sizes {brief(a)} and {brief(b)} of its operands do not broadcast")
    if len(stretching) == 2:
        return symbolic.resolve(symbolic.broadcast(a, b))
    return b if stretching == [a] else a


def broadcast_shape(*shapes: Sequence[Size]) -> Shape:
    """Checks that the shapes broadcast."""
    result: list[Size] = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis in range(-len(shape), 0):
            result[axis] = _broadcast_size(result[axis], shape[axis])
    return tuple(map(symbolic.resolve, result))


def _stretch(x: Tensor, shape: Shape) -> Tensor:
    """Repeats the tensor along each dynamic axis that turns out to have one element."""
    x = tensors.refresh(x)
    wanted = [
        1 if own == 1 else size
        for own, size in zip(x.shape, shape[len(shape) - x.rank :], strict=True)
    ]
    steps = [
        1 if symbolic.is_same(own, size) else symbolic.not_equal(own, 1)
        for own, size in zip(x.shape, wanted, strict=True)
    ]
    if all(step == 1 for step in steps):
        return x
    return generate(wanted, lambda at: read(x, [i * s for i, s in zip(at, steps, strict=True)]))


def read_broadcast(x: Tensor, position: Sequence[Element], shape: Sequence[Size]) -> Element:
    """Reads a tensor whose axes either match the last ones of the shape, or have the size 1."""
    own = position[len(position) - x.rank :]
    if x.rank == len(shape) and all(map(symbolic.is_same, x.shape, shape)):
        return read(x, own)
    return read(x, [0 if size == 1 else at for size, at in zip(x.shape, own, strict=True)])


def combine(formula: Callable[..., Element], *operands: Tensor) -> Tensor:
    """Applies a function to the elements of tensors that broadcast, in their own types."""
    shape = broadcast_shape(*(x.shape for x in operands))
    stretched = [_stretch(x, shape) for x in operands]
    return generate(shape, lambda at: formula(*(read_broadcast(x, at, shape) for x in stretched)))


def apply(formula: Callable[..., Element], *operands: Tensor) -> Tensor:
    """As `combine`, but 16-bit floats are computed as float32, and rounded once."""
    dtype = operands[0].dtype

    def widened(*items: Element) -> Element:
        result = formula(*(item.cast(types.widened(item.dtype)) for item in items))
        return result.cast(dtype) if result.dtype == types.widened(dtype) else result

    return combine(widened, *operands)


def add(a: Tensor, b: Tensor | None) -> Tensor:
    return a if b is None else apply(lambda x, y: x + y, a, b)


def multiply(a: Tensor, b: Tensor | float) -> Tensor:
    if isinstance(b, Tensor):
        return apply(lambda x, y: x * y, a, b)
    return a if b == 1 else apply(lambda x: x * b, a)


def convert(x: Tensor, dtype: Type, *, saturate: bool = True) -> Tensor:
    if x.dtype == dtype:
        return x
    result = combine(lambda item: casts.cast(item, dtype, saturate=saturate), x)
    return replace(result, pieces=tuple(convert(p, dtype, saturate=saturate) for p in x.pieces))


def widen(x: Tensor) -> Tensor:
    return convert(x, types.widened(x.dtype))


def expand(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """Broadcasts a tensor and a shape against each other."""
    shape = broadcast_shape(x.shape, shape)
    x = _stretch(x, shape)
    if symbolic.product(shape) == x.count:
        return reshape(x, shape)
    return generate(shape, lambda at: read_broadcast(x, at, shape))


def with_shape(x: Tensor, shape: Sequence[Size], what: str) -> Tensor:
    """Checks that the tensor has that shape."""
    if x.rank != len(shape):
        raise CompileError(f"{what} must have {len(shape)} axes, but has {x.rank}")
    for own, size in zip(x.shape, shape, strict=True):
        require_equal(own, size, f"the actual and the needed size of {what}")
    return x if x.known is not None else conform(x, shape)


def along(x: Tensor, axis: int, rank: int) -> Tensor:
    """A vector or a scalar, shaped to broadcast along one axis."""
    return reshape(x, () if x.count == 1 else (x.count, *[1] * (rank - axis - 1)))


def unsqueeze(x: Tensor, axis: int) -> Tensor:
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    order = list(order)
    if sorted(order) != list(range(x.rank)):
        raise CompileError(f"{order} is not an order of {x.rank} axes")
    shape = [x.shape[axis] for axis in order]
    if order == sorted(order):
        return x
    # A large weight may be used both ways round, as tied embeddings are, and is to be held once.
    if x.known is not None and x.known.nbytes <= tensors.LARGEST_FOLD:
        return tensors.from_array(x.known.transpose(order), x.dtype, x.label)
    target = tensors.empty(shape, x.dtype)
    text = f"linalg.transpose ins({x.typed}) outs({target.typed}) permutation = {order}"
    return target if 0 in shape else computed(text, shape, x.dtype)


def move_axis(x: Tensor, source: int, target: int) -> Tensor:
    order = [axis for axis in range(x.rank) if axis != source % x.rank]
    order.insert(target % x.rank, source % x.rank)
    return transpose(x, order)


def section(
    x: Tensor, starts: Sequence[Size], shape: Sequence[Size], steps: Sequence[Size] | None = None
) -> Tensor:
    """A slice, which the caller keeps within the tensor."""
    steps = steps or [1] * x.rank
    if all(step == 1 for step in steps):
        if all(map(symbolic.is_same, shape, x.shape)):
            return x
        first, numbers = static(starts), static(shape)
        if x.known is not None and first is not None and numbers is not None:
            key = tuple(slice(start, start + n) for start, n in zip(first, numbers, strict=True))
            return tensors.from_array(x.known[key], x.dtype, x.label)
        if 0 not in (*shape, *x.shape) and (x.known is None or x.numbers is not None):
            text = f"tensor.extract_slice {value(x)}[{mixed(starts)}] [{mixed(shape)}]"
            text += f" [{mixed(steps)}] : {x.type} to {tensor_type(shape, x.dtype)}"
            return computed(text, shape, x.dtype)
    return generate(
        shape,
        lambda at: read(x, [i * n + start for i, n, start in zip(at, steps, starts, strict=True)]),
    )


def narrow(x: Tensor, axis: int, start: Size, length: Size) -> Tensor:
    return section(x, replaced([0] * x.rank, axis, start), replaced(x.shape, axis, length))


def pick(x: Tensor, axis: int, index: Size) -> Tensor:
    """One slice, without its axis."""
    return reshape(narrow(x, axis, index, 1), replaced(x.shape, axis))


def split(x: Tensor, axis: int, lengths: Sequence[Size]) -> list[Tensor]:
    require_equal(symbolic.total(lengths), x.shape[axis], "the sizes of the parts and of the whole")
    parts, start = [], symbolic.total([])
    for length in lengths:
        parts.append(narrow(x, axis, start, length))
        start += length
    return parts


def flip(x: Tensor, axis: int) -> Tensor:
    last = elements.constant(x.shape[axis] - 1)
    return generate(x.shape, lambda at: read(x, moved(at, axis, last - at[axis])))


def insert(x: Tensor, target: Tensor, starts: Sequence[Size]) -> Tensor:
    """The target with a part replaced, which the caller keeps within it."""
    text = f"tensor.insert_slice {value(x)} into {value(target)}[{mixed(starts)}]"
    text += f" [{mixed(x.shape)}] [{mixed([1] * x.rank)}] : {x.type} into {target.type}"
    return computed(text, target.shape, x.dtype)


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    # Exporters write an empty cache as a constant of the shape [0].
    parts = [x for x in parts if x.shape != (0,)] or parts[:1]
    first = parts[0]
    if any(x.dtype != first.dtype for x in parts):
        raise CompileError("its inputs must have one type")
    for x in parts[1:]:
        with_shape(x, replaced(first.shape, axis, *x.shape[axis : axis + 1]), "an input")
    parts = [tensors.refresh(x) for x in parts if x.shape[axis] != 0] or [first]
    if len(parts) == 1:
        return parts[0]
    common = next((x.shape for x in parts if static(replaced(x.shape, axis))), parts[0].shape)
    shape = replaced(common, axis, symbolic.total(x.shape[axis] for x in parts))
    is_short = symbolic.bounds(symbolic.product(shape))[1] <= tensors.MOST_SIZES
    arrays = [x.known for x in parts if x.known is not None]
    if len(arrays) == len(parts):
        if all(array.dtype != object for array in arrays):
            return tensors.from_array(np.concatenate(arrays, axis), label=first.label)
        with suppress(NotFoldableError):
            if is_short:
                sizes = np.concatenate([elements.as_sizes(array) for array in arrays], axis)
                return tensors.from_array(sizes, first.dtype)
    if 0 in shape:
        return tensors.empty(shape, first.dtype)
    operands = [conform(x, replaced(common, axis, x.shape[axis])) for x in parts]
    text = f"tensor.concat dim({axis}) {', '.join(map(value, operands))}"
    text += f" : ({', '.join(x.type for x in operands)}) -> {tensor_type(shape, first.dtype)}"
    result = computed(text, shape, first.dtype)
    return replace(result, pieces=tuple(parts)) if is_short and len(shape) == 1 else result


def stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    return concatenate([unsqueeze(x, axis) for x in parts], axis)


def pad(x: Tensor, before: Sequence[Size], after: Sequence[Size], number: float = 0) -> Tensor:
    """No amount may be negative."""
    if all(amount == 0 for amount in (*before, *after)):
        return x
    shape = [low + size + high for low, size, high in zip(before, x.shape, after, strict=True)]
    if 0 in x.shape:
        return tensors.full(shape, number, x.dtype)
    if x.known is not None and static(shape) is not None:

        def padded(at: list[Element]) -> Element:
            inner = [i - low for i, low in zip(at, before, strict=True)]
            return read_or(x, inner, elements.constant(number, x.dtype))

        return generate(shape, padded)
    arguments = ", ".join(f"%a{axis}: index" for axis in range(x.rank))
    ending = f"tensor.yield {tensors.host_scalar(number, x.dtype)} : {types.stored(x.dtype)}"
    text = f"tensor.pad {value(x)} low[{mixed(before)}] high[{mixed(after)}]"
    text += f" {{\n^bb0({arguments}):\n{ending}{LOCATION}\n}}"
    return computed(f"{text} : {x.type} to {tensor_type(shape, x.dtype)}", shape, x.dtype)


def read_or(x: Tensor, position: Sequence[Element], outside: Element) -> Element:
    """Reads at a position that may lie outside the tensor, which must not be empty."""
    inside, safe = elements.constant(1, types.BOOL), []
    for at, size in zip(position, x.shape, strict=True):
        safe.append(elements.clamp(at, 0, size - 1))
        inside = inside & elements.is_between(at, size)
    return elements.where(inside, read(x, safe), outside)


def repeat(x: Tensor, axis: int, count: Size) -> Tensor:
    """Gives each slice along the axis that many times in a row."""
    spread = expand(unsqueeze(x, axis + 1), replaced(x.shape, axis, x.shape[axis], count))
    return reshape(spread, replaced(x.shape, axis, x.shape[axis] * count))
