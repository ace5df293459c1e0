"""Builds operations on tensors whose sizes are known as formulas."""

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy
import torch
from iree.compiler import ir
from iree.compiler.dialects import linalg

from halyard_compile import graph
from halyard_compile.importers.torch.lowering.elements import Element, element_type
from halyard_compile.importers.torch.lowering.sizes import Sizes

Shape: TypeAlias = Sequence[sympy.Expr]
# It gets a Builder, the Type of each result, and every argument in the order of the operator's
# schema. A tensor is a Tensor, and a dynamic number is a formula.
Lowering: TypeAlias = Callable[..., Any]
# For each axis of an operand, the loop that runs along it, or an affine formula such as "d0 + d1".
Axes: TypeAlias = Sequence[int | str]

ONE = sympy.Integer(1)


class Lowerings(dict[str, Lowering]):
    def of(self, names: str) -> Callable[[Lowering], Lowering]:
        """A decorator that enters a function under several names. "aten." may be left out."""

        def register(function: Lowering) -> Lowering:
            for name in names.split():
                self[name if name.startswith(("halyard.", "prims.")) else f"aten.{name}"] = function
            return function

        return register


@dataclass(frozen=True, eq=False)
class Type:
    shape: Shape
    dtype: torch.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    @property
    def mlir(self) -> ir.RankedTensorType:
        extents = [int(n) if n.is_Integer else None for n in self.shape]
        return graph.tensor_type(extents, element_type(self.dtype))

    def axis(self, dim: int) -> int:
        return dim % max(self.rank, 1)


@dataclass(frozen=True, eq=False)
class Tensor(Type):
    value: ir.Value
    # The same numbers in a narrower type, if it is a conversion of them.
    stored: "Tensor | None" = None


def product(sizes: Iterable[sympy.Expr]) -> sympy.Expr:
    return sympy.Mul(*sizes)


def broadcast_axes(x: Type, shape: Shape, end: int | None = None) -> Axes:
    """How x is read when it is broadcast over the loops of a shape that come before `end`."""
    first = (len(shape) if end is None else end) - x.rank
    return ["0" if n == 1 and shape[i] != 1 else i for i, n in enumerate(x.shape, first)]


def position(loop: int) -> Element:
    """Inside a kernel, the index of one of its loops."""
    axis = {"dim": ir.IntegerAttr.get(element_type(torch.int64), loop)}
    return Element(graph.create("linalg.index", [], element_type(None), axis), None)


def element_at(x: Tensor, indices: Sequence[Element]) -> Element:
    operands = [x.value, *(each.to(None).value for each in indices)]
    return Element(graph.create("tensor.extract", operands, element_type(x.dtype)), x.dtype)


def _map(loops: int, axes: Axes) -> str:
    results = (f"d{each}" if isinstance(each, int) else each for each in axes)
    return f"affine_map<({', '.join(f'd{i}' for i in range(loops))}) -> ({', '.join(results)})>"


def _groups(shape: Shape, ends: Sequence[sympy.Expr]) -> list[list[int]]:
    """Parts the axes after each prefix whose size is one of `ends`, and any axes of one element."""
    groups: list[list[int]] = [[]]
    size, ended = ONE, 0
    for axis, n in enumerate(shape):
        if n != 1 and ended < len(ends) and size == ends[ended]:
            groups.append([])
            ended += 1
        groups[-1].append(axis)
        size = sympy.expand(size * n)
    return groups


class Builder:
    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes

    def dynamic(self, sizes: Sequence[Any]) -> tuple[ir.Attribute, list[ir.Value]]:
        """The static and the dynamic part of a list of sizes, as MLIR's operations take them."""
        sizes = [sympy.sympify(n) for n in sizes]
        numbers = [int(n) if n.is_Integer else ir.ShapedType.get_dynamic_size() for n in sizes]
        values = [self.sizes.value(n).to(None).value for n in sizes if not n.is_Integer]
        return ir.DenseI64ArrayAttr.get(numbers), values

    def create(self, name: str, operands: Sequence[ir.Value], kind: Type, **named: Any) -> Tensor:
        return Tensor(kind.shape, kind.dtype, graph.create(name, operands, kind.mlir, named))

    def empty(self, kind: Type) -> Tensor:
        return self.create("tensor.empty", self.dynamic(kind.shape)[1], kind)

    def scalar(self, number: Any, dtype: torch.dtype | None) -> Element:
        """A number, or a formula for one."""
        is_formula = isinstance(number, sympy.Basic)
        return Element.of(self.sizes.value(number) if is_formula else number, dtype)

    def full(self, kind: Type, number: Any) -> Tensor:
        value = self.scalar(number, kind.dtype)
        if kind.dtype.is_complex:
            return self.generic(kind, [], lambda: value)
        return Tensor(
            kind.shape, kind.dtype, linalg.fill(value.value, outs=[self.empty(kind).value])
        )

    def with_shape(self, x: Tensor, shape: Shape) -> Tensor:
        """The same tensor, with other formulas for the same sizes."""
        kind = Type(shape, x.dtype)
        if kind.mlir == x.value.type:
            return Tensor(shape, x.dtype, x.value, x.stored and self.with_shape(x.stored, shape))
        return self.create("tensor.cast", [x.value], kind)

    def loops(
        self,
        kinds: Sequence[str],
        operands: Sequence[tuple[Tensor, Axes]],
        body: Callable[..., Any],
    ) -> Tensor:
        """A linalg.generic whose last operand is its output."""
        output = operands[-1][0]
        maps = ", ".join(_map(len(kinds), axes) for _, axes in operands)
        iterators = ", ".join(f"#linalg.iterator_type<{kind}>" for kind in kinds)
        attributes = {
            "indexing_maps": ir.Attribute.parse(f"[{maps}]"),
            "iterator_types": ir.Attribute.parse(f"[{iterators}]"),
            "operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(operands) - 1, 1]),
        }
        values = [each.value for each, _ in operands]
        made = ir.Operation.create("linalg.generic", [output.mlir], values, attributes, regions=1)
        block = made.regions[0].blocks.append(*(element_type(each.dtype) for each, _ in operands))
        with ir.InsertionPoint(block):
            elements = map(Element, block.arguments, (each.dtype for each, _ in operands))
            result = Element.of(body(*elements), output.dtype)
            ir.Operation.create("linalg.yield", [], [result.value])
        return Tensor(output.shape, output.dtype, made.result)

    def generic(
        self, kind: Type, inputs: Sequence[Tensor | tuple[Tensor, Axes]], body: Callable[..., Any]
    ) -> Tensor:
        """Computes each element from the inputs, which are broadcast unless they have axes."""
        operands = [
            (each, broadcast_axes(each, kind.shape)) if isinstance(each, Tensor) else each
            for each in inputs
        ]
        operands.append((self.empty(kind), range(kind.rank)))
        return self.loops(["parallel"] * kind.rank, operands, lambda *each: body(*each[:-1]))

    def convert(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        if x.dtype == dtype:
            return x
        result = self.generic(Type(x.shape, dtype), [x], lambda element: element)
        is_exact = x.dtype in (torch.float16, torch.bfloat16) and dtype == torch.float32
        return Tensor(x.shape, dtype, result.value, x if is_exact else None)

    def broadcast(self, x: Tensor, shape: Shape) -> Tensor:
        if tuple(x.shape) == tuple(shape):
            return x
        return self.generic(Type(shape, x.dtype), [x], lambda element: element)

    def reduce(
        self, x: Tensor, axes: Sequence[int], start: Any, combine: Callable[..., Element]
    ) -> Tensor:
        """The reduced axes stay, with one element each."""
        kept = [axis for axis in range(x.rank) if axis not in axes]
        result = self.full(Type([x.shape[axis] for axis in kept], x.dtype), start)
        if not x.is_empty:
            kinds = ["parallel" if axis in kept else "reduction" for axis in range(x.rank)]
            result = self.loops(kinds, [(x, range(x.rank)), (result, kept)], combine)
        return self.reshape(result, [n if i in kept else ONE for i, n in enumerate(x.shape)])

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        if list(order) == sorted(order):
            return x
        kind = Type([x.shape[axis] for axis in order], x.dtype)
        made = linalg.transpose(x.value, outs=[self.empty(kind).value], permutation=list(order))
        return Tensor(kind.shape, x.dtype, made.results[0])

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        """Joins and then splits as few axes as it can, which the compiler can fuse across."""
        if tuple(x.shape) == tuple(shape):
            return x
        if 0 in shape:
            return self.empty(Type(shape, x.dtype))
        before, after = (
            [sympy.expand(n) for n in itertools.accumulate(each, operator.mul, initial=ONE)]
            for each in (x.shape, shape)
        )
        shared = (n for n in before if n in after and n not in (1, before[-1], after[-1]))
        ends = list(dict.fromkeys(shared))
        joined, split = (
            _groups(each, ends) if x.rank and shape else [] for each in (x.shape, shape)
        )

        def sizes_of(groups: list[list[int]], sizes: Shape) -> Shape:
            return [product(sizes[axis] for axis in group) for group in groups]

        def attribute(groups: list[list[int]]) -> ir.Attribute:
            return ir.Attribute.parse(str(groups))

        if len(joined) != x.rank:
            kind = Type(sizes_of(joined, x.shape), x.dtype)
            x = self.create(
                "tensor.collapse_shape", [x.value], kind, reassociation=attribute(joined)
            )
        x = self.with_shape(x, sizes_of(split, shape))
        if len(split) == len(shape):
            return x
        static, values = self.dynamic(shape)
        return self.create(
            "tensor.expand_shape",
            [x.value, *values],
            Type(shape, x.dtype),
            reassociation=attribute(split),
            static_output_shape=static,
        )

    def _window(self, name: str, tensors: Sequence[Tensor], kind: Type, *lists: Any) -> Tensor:
        parts = [self.dynamic(each) for each in lists]
        counts = [1] * len(tensors) + [len(values) for _, values in parts]
        return self.create(
            name,
            [each.value for each in tensors] + [value for _, values in parts for value in values],
            kind,
            static_offsets=parts[0][0],
            static_sizes=parts[1][0],
            static_strides=parts[2][0],
            operandSegmentSizes=ir.DenseI32ArrayAttr.get(counts),
        )

    def extract(self, x: Tensor, offsets: Sequence[Any], shape: Shape, steps: Any = None) -> Tensor:
        kind = Type(shape, x.dtype)
        return self._window(
            "tensor.extract_slice", [x], kind, offsets, shape, steps or [1] * x.rank
        )

    def insert(self, part: Tensor, x: Tensor, offsets: Sequence[Any], steps: Any = None) -> Tensor:
        lists = (offsets, part.shape, steps or [1] * x.rank)
        return self._window("tensor.insert_slice", [part, x], x, *lists)
