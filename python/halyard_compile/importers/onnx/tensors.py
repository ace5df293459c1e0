"""Tensors as the importer knows them, and the kernel that computes one from its positions."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import TypeAlias

import numpy as np

from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.importers.onnx import elements, symbolic, types
from halyard_compile.importers.onnx.elements import Element, NotFoldableError, Operand
from halyard_compile.importers.onnx.function import LOCATION, brief, current, require_equal
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.types import BOOL, INT32, INT64, UINT8, Type
from halyard_compile.request import Array
from halyard_compile.weights import SMALLEST_WEIGHT

Shape: TypeAlias = tuple[Size, ...]

# A constant is folded if the result has at most this many bytes, or is not much larger than what
# it is made from. So a mask or a widened weight does not swell the program.
LARGEST_FOLD = 1 << 20
# The most elements of a tensor that is followed as sizes.
MOST_SIZES = 64


@dataclass(frozen=True, eq=False)
class Tensor:
    dtype: Type
    shape: Shape
    name: str = ""  # of its value in the program, unless it is known
    known: Array | None = None  # numbers, or objects if some are sizes
    label: str = "constant"  # what its weight is called
    uniform: float | None = None  # the number that every element is, if it was made so
    pieces: tuple["Tensor", ...] = ()  # the vectors that it joins, of which some may be known
    reshaped: "Tensor | None" = None  # the tensor that it is a reshape of
    # For a convolution's result: computes it again with each channel scaled and then shifted.
    rescaled: Callable[["Tensor", "Tensor"], "Tensor"] | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> Size:
        return symbolic.product(self.shape)

    @property
    def numbers(self) -> Array | None:
        """Its elements, if it is a constant."""
        return None if self.known is None or self.known.dtype == object else self.known

    @property
    def type(self) -> str:
        return tensor_type(self.shape, self.dtype)

    @property
    def typed(self) -> str:
        return f"{value(self)} : {self.type}"


def tensor_type(shape: Sequence[Size | None], dtype: Type) -> str:
    extents = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in shape)
    return f"tensor<{extents}{types.stored(dtype)}>"


def static(shape: Sequence[Size]) -> tuple[int, ...] | None:
    numbers = tuple(size for size in shape if isinstance(size, int))
    return numbers if len(numbers) == len(shape) else None


def describe(shape: Sequence[Size]) -> str:
    return f"[{', '.join(map(brief, shape))}]"


def from_array(array: Array, dtype: Type | None = None, label: str = "constant") -> Tensor:
    dtype = array.dtype if dtype is None else dtype
    return Tensor(dtype, array.shape, known=elements.simplest(array, dtype), label=label)


def from_sizes(sizes: Sequence[Size]) -> Tensor:
    return from_array(np.array(sizes, object), INT64)


def scalar(number: Size | float, dtype: Type = INT64) -> Tensor:
    return Tensor(dtype, (), known=elements.constant(number, dtype).known)


def computed(text: str, shape: Sequence[Size], dtype: Type) -> Tensor:
    return Tensor(dtype, tuple(shape), current().emit(text))


def mixed(sizes: Sequence[Size]) -> str:
    """A list of sizes in an operation's text."""
    return ", ".join(str(n) if isinstance(n, int) else current().index(n) for n in sizes)


def _dynamic(shape: Sequence[Size]) -> str:
    return mixed([size for size in shape if not isinstance(size, int)])


def empty(shape: Sequence[Size], dtype: Type) -> Tensor:
    """A tensor whose elements are not set."""
    if math.prod(n for n in shape if isinstance(n, int)) > symbolic.LARGEST_SIZE:
        raise CompileError(f"a tensor of the shape {describe(shape)} is too large")
    return computed(f"tensor.empty({_dynamic(shape)}) : {tensor_type(shape, dtype)}", shape, dtype)


def host_scalar(number: float, dtype: Type) -> str:
    """A constant outside any kernel."""
    with elements.writing(body := elements.Body()):
        elements.constant(number, dtype).value()
    return current().emit(next(iter(body.lines)), early=True)


def filled(shape: Sequence[Size], number: float, dtype: Type) -> Tensor:
    """The start of an accumulation."""
    target = empty(shape, dtype)
    operand = f"{host_scalar(number, dtype)} : {types.stored(dtype)}"
    return computed(
        f"linalg.fill ins({operand}) outs({target.typed}) -> {target.type}", shape, dtype
    )


def _is_splat(array: Array) -> bool:
    return array.size > 0 and all(
        n == 1 or not s for n, s in zip(array.shape, array.strides, strict=True)
    )


def value(x: Tensor) -> str:
    """The tensor's name in the program. A known one is written out only now."""
    if (array := x.known) is None:
        return x.name
    if array.size == 0:
        return empty(x.shape, x.dtype).name
    if array.dtype == object or (_is_splat(array) and array.size > 1):
        return generate(x.shape, lambda at: read(x, at), fold=False).name
    if x.dtype == BOOL:
        data = from_array(array.view(UINT8), label=x.label)
        return generate(x.shape, lambda at: read(data, at).differs(0), fold=False).name
    if array.size < SMALLEST_WEIGHT:
        return current().emit(f'arith.constant dense<"0x{array.tobytes().hex()}"> : {x.type}')
    symbol = current().weight(x.label, array.view(UINT8) if types.is_narrow(x.dtype) else array)
    return current().emit(f"util.global.load @{symbol} : {x.type}")


def conform(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """The same tensor, described by other sizes that are known to be equal to its own."""
    shape = tuple(shape)
    if shape == x.shape:
        return x
    if (kind := tensor_type(shape, x.dtype)) == x.type:
        return replace(x, shape=shape)
    return computed(f"tensor.cast {x.typed} to {kind}", shape, x.dtype)


def refresh(x: Tensor) -> Tensor:
    """The tensor with the simplest sizes that are known by now."""
    if x.known is not None and x.known.dtype == object:
        return from_array(
            np.asarray(np.frompyfunc(symbolic.resolve, 1, 1)(x.known), object), x.dtype
        )
    return conform(x, [symbolic.resolve(size) for size in x.shape])


def _groups(source: Shape, target: Shape) -> list[tuple[range, range]] | None:
    """Runs of axes that hold the same elements in both shapes."""
    ends: list[dict[Size, list[int]]] = [{}, {}]
    one: Size = 1
    for found, shape in zip(ends, (source, target), strict=True):
        for axis, count in enumerate(accumulate(shape, lambda a, b: a * b, initial=one)):
            found.setdefault(count, []).append(axis)
    whole = symbolic.product(source)
    if whole != symbolic.product(target):
        return None
    cuts: list[tuple[int, int]] = []
    for count, axes in ends[0].items():
        others = ends[1].get(count, [])
        shared = min(len(axes), len(others))
        part = slice(-shared, None) if count == whole else slice(shared)
        cuts += zip(axes[part], others[part], strict=True)
    return [(range(a, c), range(b, d)) for (a, b), (c, d) in pairwise(cuts)]


def reshape(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """Checks that the counts of elements agree."""
    shape = tuple(shape)
    if shape == x.shape:
        return x
    x, target = refresh(x), tuple(map(symbolic.resolve, shape))
    if x.reshaped and _groups(tuple(map(symbolic.resolve, x.reshaped.shape)), target) is not None:
        x = refresh(x.reshaped)
    require_equal(x.count, symbolic.product(target), "the counts of elements before and after")
    if x.known is not None and (numbers := static(target)) is not None:
        return conform(from_array(x.known.reshape(numbers), x.dtype, x.label), shape)
    if x.shape == target:
        return conform(x, shape)
    if 0 in x.shape or 0 in target:
        return empty(shape, x.dtype)
    groups = [] if x.count == 1 == symbolic.product(target) else _groups(x.shape, target)
    result = x
    if groups is None:
        source, wanted = (
            tensor_type(each, x.dtype) + (f"{{{_dynamic(each)}}}" if static(each) is None else "")
            for each in (x.shape, target)
        )
        result = computed(f"flow.tensor.reshape {value(x)} : {source} -> {wanted}", target, x.dtype)
    else:
        if len(groups) < x.rank:
            middle = [symbolic.product(x.shape[axis] for axis in axes) for axes, _ in groups]
            text = f"tensor.collapse_shape {value(x)} {[list(axes) for axes, _ in groups]}"
            text += f" : {x.type} into {tensor_type(middle, x.dtype)}"
            result = computed(text, middle, x.dtype)
        if len(groups) < len(target):
            text = f"tensor.expand_shape {value(result)} {[list(axes) for _, axes in groups]}"
            text += f" output_shape [{mixed(target)}]"
            text += f" : {result.type} into {tensor_type(target, x.dtype)}"
            result = computed(text, target, x.dtype)
    return conform(replace(result, reshaped=x), shape)


@dataclass
class _Kernel:
    """What the function that `generate` was given has read so far."""

    shape: Shape
    is_folding: bool = False
    operands: list[tuple[Tensor, tuple[int, ...]]] = field(default_factory=list)  # with their loops
    tables: list[Tensor] = field(default_factory=list)  # read at computed positions
    sources: list[Tensor] = field(default_factory=list)


_kernel: ContextVar[_Kernel] = ContextVar("kernel")


def _loops(x: Tensor, position: Sequence[Element], shape: Shape) -> dict[int, int] | None:
    """The loop that runs along each axis, if every other axis has one element."""
    loops = {
        axis: at.loop
        for axis, at in enumerate(position)
        if at.loop is not None and symbolic.is_same(shape[at.loop], x.shape[axis])
    }
    rest = (axis for axis in range(x.rank) if axis not in loops)
    is_plain = all(x.shape[axis] == 1 and position[axis].number() == 0 for axis in rest)
    return loops if is_plain and len(set(loops.values())) == len(loops) else None


def _read_known(x: Tensor, array: Array, position: Sequence[Element], shape: Shape) -> Element:
    if (loops := _loops(x, position, shape)) is not None:
        kept = array.reshape([array.shape[axis] for axis in loops])
        ordered = kept.transpose(np.argsort(list(loops.values())))
        missing = [loop for loop in range(len(shape)) if loop not in loops.values()]
        return Element(x.dtype, np.expand_dims(ordered, missing))
    indices = [at.known for at in position if at.known is not None and at.known.dtype != object]
    if len(indices) < x.rank:
        raise NotFoldableError
    for index, size in zip(indices, array.shape, strict=True):
        if ((index < 0) | (index >= size)).any():
            raise CompileError(f"an index is out of range for an axis of size {size}")
    picked = np.asarray(array[tuple(indices)], array.dtype)
    return Element(x.dtype, elements.simplest(picked, x.dtype))


def read(x: Tensor, at: Sequence[Operand]) -> Element:
    """The element at a position, inside the function that `generate` was given."""
    kernel = _kernel.get()
    position = [elements.constant(each) for each in at]
    if len(position) != x.rank:
        raise CompileError(f"an input has {x.rank} axes, where {len(position)} are needed")
    kernel.sources.append(x)
    if 0 in x.shape:
        return elements.constant(0, x.dtype)
    loops = _loops(x, position, kernel.shape)
    if (array := x.known) is not None:
        if _is_splat(array) and loops is not None:
            return Element(x.dtype, array[(slice(1),) * x.rank + (...,)].reshape(()))
        if kernel.is_folding or all(each.number() is not None for each in position):
            return _read_known(x, array, position, kernel.shape)
        if array.dtype == object:
            flat = elements.constant(0)
            for each, size in zip(position, x.shape, strict=True):
                flat = each + flat * size
            result = elements.constant(array.flat[0], x.dtype)
            for index in range(1, array.size):
                item = elements.constant(array.flat[index], x.dtype)
                result = elements.where(flat.equals(index), item, result)
            return result
    if loops is not None:
        key = x, tuple(loops.get(axis, -1) for axis in range(x.rank))
        if key not in kernel.operands:
            kernel.operands.append(key)
        return Element(x.dtype, None, f"%a{kernel.operands.index(key)}")
    if x not in kernel.tables:
        kernel.tables.append(x)
    indices = ", ".join(each.value(as_index=True) for each in position)
    text = f"tensor.extract <{kernel.tables.index(x)}>[{indices}] : {x.type}"
    return Element(x.dtype, None, elements.emit(text))


def generic(
    operands: Sequence[tuple[Tensor, Sequence[int]]],
    loop_count: int,
    region: str,
    result: str,
    attributes: str = "",
) -> Tensor:
    """A linalg.generic. The last operand is the output, and the loops that it lacks reduce."""
    *inputs, (output, parallel) = operands
    loops = ", ".join(f"d{loop}" for loop in range(loop_count))
    maps = (f"affine_map<({loops}) -> ({', '.join(f'd{n}' for n in x)})>" for _, x in operands)
    kinds = ('"parallel"' if loop in parallel else '"reduction"' for loop in range(loop_count))
    text = f"linalg.generic {{indexing_maps = [{', '.join(maps)}],"
    text += f" iterator_types = [{', '.join(kinds)}]}}"
    if inputs:
        text += f" ins({', '.join(value(x) for x, _ in inputs)}"
        text += f" : {', '.join(x.type for x, _ in inputs)})"
    arguments = (f"%a{n}: {types.stored(x.dtype)}" for n, (x, _) in enumerate(operands))
    text += f" outs({output.typed}){attributes} {{\n^bb0({', '.join(arguments)}):\n{region}"
    text += f"linalg.yield {result} : {types.stored(output.dtype)}{LOCATION}\n}} -> {output.type}"
    return computed(text, output.shape, output.dtype)


Formula: TypeAlias = Callable[[list[Element]], Element]


def _evaluate(kernel: _Kernel, formula: Formula, position: list[Element]) -> Element:
    token = _kernel.set(kernel)
    try:
        return formula(position)
    finally:
        _kernel.reset(token)


def _fold(shape: tuple[int, ...], formula: Formula, traced: _Kernel, dtype: Type) -> Tensor:
    arrays = [x.known for x in set(traced.sources) if x.known is not None]
    if len(arrays) < len(set(traced.sources)):
        raise NotFoldableError
    count = math.prod(shape)
    given = sum(array.nbytes for array in arrays if not _is_splat(array))
    if count * dtype.itemsize > max(LARGEST_FOLD, given * 1.9):
        raise NotFoldableError
    if count > MOST_SIZES and any(array.dtype == object for array in arrays):
        raise NotFoldableError
    grid = np.indices(shape, INT64, sparse=True)
    position = [Element(INT64, each, loop=loop) for loop, each in enumerate(grid)]
    with elements.writing(None):
        array = _evaluate(_Kernel(shape, is_folding=True), formula, position).known
    if array is None or (array.dtype == object and count > MOST_SIZES):
        raise NotFoldableError
    largest = max(traced.sources, key=lambda x: symbolic.bounds(x.count), default=None)
    label = largest.label if largest else "constant"
    return from_array(np.broadcast_to(array, shape), dtype, label)


def generate(
    shape: Sequence[Size], formula: Formula, *, in_bounds: bool = True, fold: bool = True
) -> Tensor:
    """The tensor whose element at each position is `formula(position)`, which calls `read`.

    Unless `in_bounds`, the positions that it reads come from data, and the guards check them.
    """
    kernel = _Kernel(tuple(shape))
    numbers = static(shape)
    with elements.writing(body := elements.Body()):
        position = [
            Element(INT64, None, elements.emit(f"linalg.index {loop} : index"), True, loop)
            for loop in range(len(shape))
        ]
        element = _evaluate(kernel, formula, position)
        result = element.value()
    if 0 in shape:
        is_known = numbers is not None and fold
        return (
            from_array(np.zeros(numbers or (), element.dtype))
            if is_known
            else empty(shape, element.dtype)
        )
    if fold and numbers is not None:
        if element.number() is not None and element.known is not None:
            splat = from_array(np.broadcast_to(element.known.reshape(()), numbers))
            return replace(splat, uniform=element.number())
        # The formula may use a size that no tensor holds, which is slow to follow at scale.
        if math.prod(numbers) <= MOST_SIZES or not any("%v" in line for line in body.lines):
            with suppress(NotFoldableError):
                return _fold(numbers, formula, kernel, element.dtype)

    body.keep_only(result)
    region = body.text()
    for number, table in enumerate(kernel.tables):
        region = region.replace(f"<{number}>[", f"{value(table)}[")
    operands: list[tuple[Tensor, Sequence[int]]] = []
    for x, loops in kernel.operands:
        kept = [loop for loop in loops if loop >= 0]
        sizes = [size for size, loop in zip(x.shape, loops, strict=True) if loop >= 0]
        operands.append((conform(reshape(x, sizes), [shape[loop] for loop in kept]), kept))
    operands.append((empty(shape, element.dtype), range(len(shape))))
    attributes = " attrs = {halyard.in_bounds}" if kernel.tables and in_bounds else ""
    return replace(
        generic(operands, len(shape), region, result, attributes), uniform=element.number()
    )


def full(shape: Sequence[Size], number: Size | float, dtype: Type) -> Tensor:
    return generate(shape, lambda _: elements.constant(number, dtype))


def integers(x: Tensor) -> list[Size]:
    """The elements of a small tensor as sizes. The host waits for any from the device."""
    if x.known is not None:
        array = x.known if x.known.dtype == object else x.known.astype(INT64)
        return [symbolic.resolve(item) for item in array.reshape(-1).tolist()]
    if x.pieces:
        return [item for piece in x.pieces for item in integers(piece)]
    if not isinstance(count := x.count, int) or count > MOST_SIZES:
        raise UnsupportedError(
            f"an input of the shape {describe(x.shape)} gives sizes or axes, so it must have a"
            f" fixed length of at most {MOST_SIZES}"
        )
    limits = (0, 1) if x.dtype == BOOL else symbolic.ANY_INTEGER
    if x.dtype not in (INT32, INT64):
        source, dtype = x, INT32 if x.dtype == BOOL else INT64
        x = generate(x.shape, lambda at: read(source, at).cast(dtype))
    function, result = current(), list[Size]()
    for position in np.ndindex(static(x.shape) or ()):
        indices = ", ".join(map(function.index, position))
        item = function.emit(f"tensor.extract {value(x)}[{indices}] : {x.type}")
        name = function.emit(f"arith.index_cast {item} : {types.stored(x.dtype)} to index")
        result.append(symbolic.resolve(symbolic.value(name, "a size from the data", limits)))
    return result


def integer(x: Tensor) -> Size:
    return integers(x if x.count == 1 else reshape(x, ()))[0]
