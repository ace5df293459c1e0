"""Operators that read or write at places which a tensor gives. A later stage checks the places."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.importers.torch.lowering.builder import (
    Axes,
    Builder,
    Lowerings,
    Shape,
    Tensor,
    Type,
    broadcast_axes,
    element_at,
    position,
    product,
)
from halyard_compile.importers.torch.lowering.elements import Element, element_type, extreme

LOWERINGS = Lowerings()
_Update = Callable[[Element, Element], Element]  # of the old element and the given one

_UPDATES: dict[str, _Update] = {
    "amax": Element.maximum,
    "amin": Element.minimum,
    "prod": Element.__mul__,
    "sum": Element.__add__,
}


@dataclass(frozen=True)
class _Selection:
    """Some elements of a tensor, in a shape of their own."""

    shape: Shape
    indices: Sequence[tuple[Tensor, Axes]]
    # For each axis of the tensor, the axis of the selection that runs along it, or None if the
    # next of the indices gives the place.
    sources: Sequence[int | None]
    wraps: bool = False  # whether a negative index counts from the end

    def places(
        self, b: Builder, x: Tensor, elements: Sequence[Element], count: int
    ) -> list[Element]:
        """Inside a kernel, the place along each of the first axes."""
        remaining, places = iter(elements), []
        for extent, source in zip(x.shape[:count], self.sources, strict=False):
            place = position(source) if source is not None else next(remaining).to(torch.int64)
            if source is None and self.wraps:
                place = place.test("lt", 0).select(place + b.sizes.value(extent), place)
            places.append(place)
        return places


def _by_indices(x: Tensor, indices: Sequence[Tensor | None], wraps: bool) -> _Selection:
    """As in NumPy, the indices' axes replace adjacent indexed axes, or else come first."""
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    rank = max(each.rank for each in given.values())
    common = [sympy.Integer(1)] * rank
    for each in given.values():
        for axis, n in enumerate(each.shape, rank - each.rank):
            common[axis] = n if common[axis] == 1 else common[axis]
    first = min(given) if max(given) - min(given) < len(given) else 0
    others = [axis for axis in range(x.rank) if axis not in given]
    shape = [x.shape[axis] for axis in others]
    shape[first:first] = common
    loops = {axis: i if i < first else i + rank for i, axis in enumerate(others)}
    read = [(each, broadcast_axes(each, shape, first + rank)) for each in given.values()]
    return _Selection(shape, read, [loops.get(axis) for axis in range(x.rank)], wraps)


def _along_axis(x: Tensor, dim: int, index: Tensor) -> _Selection:
    sources = [None if axis == x.axis(dim) else axis for axis in range(x.rank)]
    return _Selection(index.shape, [(index, range(index.rank))], sources)


def _with_an_axis(b: Builder, x: Tensor) -> Tensor:
    return x if x.rank else b.reshape(x, [sympy.Integer(1)])


def _read(b: Builder, out: Type, x: Tensor, selection: _Selection) -> Tensor:
    def body(*indices: Element) -> Element:
        source = x.stored or x
        return element_at(source, selection.places(b, x, indices, x.rank))

    return b.reshape(b.generic(Type(selection.shape, x.dtype), selection.indices, body), out.shape)


def _scatter(x: Tensor, places: Tensor, values: Tensor, update: _Update) -> Tensor:
    """The operation's attributes differ between compilers, and its text does not."""
    types = [each.value.type for each in (values, places, x)]
    element = element_type(x.dtype)
    text = f"""
    func.func @f(%values: {types[0]}, %places: {types[1]}, %x: {types[2]}) {{
      %0 = iree_linalg_ext.scatter dimension_map = {list(range(places.shape[1]))}
          unique_indices(false) ins(%values, %places : {types[0]}, {types[1]})
          outs(%x : {types[2]}) {{
        ^bb0(%given: {element}, %old: {element}):
          iree_linalg_ext.yield %given : {element}
      }} -> {types[2]}
      return
    }}"""
    module = ir.Module.parse(text)
    [template] = graph.walk(module, "iree_linalg_ext.scatter")
    named = (template.attributes[index] for index in range(len(template.attributes)))
    attributes = {each.name: each.attr for each in named}
    operands = [values.value, places.value, x.value]
    made = ir.Operation.create(template.name, [types[2]], operands, attributes, regions=1)
    block = made.regions[0].blocks.append(element, element)
    with ir.InsertionPoint(block):
        given, old = (Element(each, x.dtype) for each in block.arguments)
        ir.Operation.create("iree_linalg_ext.yield", [], [update(old, given).value])
    return Tensor(x.shape, x.dtype, made.result)


def _write(b: Builder, x: Tensor, selection: _Selection, values: Tensor, update: _Update) -> Tensor:
    """The axes after the last indexed one are written as whole slices, if they are whole."""
    if 0 in selection.shape:
        return x
    depth, loops = x.rank, len(selection.shape)
    while (
        selection.sources[depth - 1] == loops - 1
        and x.shape[depth - 1] == selection.shape[loops - 1]
        and not any(loops - 1 in axes for _, axes in selection.indices)
    ):
        depth, loops = depth - 1, loops - 1

    def body(*indices: Element) -> Element:
        result, *others = (each.to(torch.int64) for each in selection.places(b, x, indices, depth))
        for axis, place in enumerate(others, 1):
            result = position(loops).test("eq", axis).select(place, result)
        return result

    batch, width = selection.shape[:loops], sympy.Integer(depth)
    places = b.generic(Type([*batch, width], torch.int64), selection.indices, body)
    values = b.reshape(values, values.shape[max(values.rank - len(selection.shape), 0) :])
    values = b.broadcast(b.convert(values, x.dtype), selection.shape)
    values = b.reshape(values, [product(batch), *x.shape[depth:]])
    # The compiler would compute the values inside the scatter, in a stack array of their size.
    values = b.create("util.optimization_barrier", [values.value], values)
    if sizes := b.dynamic(values.shape)[1]:
        values = b.create("flow.tensor.tie_shape", [values.value, *sizes], values)
    return _scatter(x, b.reshape(places, [product(batch), width]), values, update)


@LOWERINGS.of("index.Tensor _unsafe_index.Tensor")
def _index(b: Builder, out: Type, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return _read(b, out, x, _by_indices(x, indices, wraps=True))


@LOWERINGS.of("index_select")
def _index_select(b: Builder, out: Type, x: Tensor, dim: int, index: Tensor) -> Tensor:
    x = _with_an_axis(b, x)
    return _read(b, out, x, _by_indices(x, [None] * x.axis(dim) + [index], wraps=False))


@LOWERINGS.of("embedding")
def _embedding(b: Builder, out: Type, table: Tensor, index: Tensor, *_: Any) -> Tensor:
    return _read(b, out, table, _by_indices(table, [index], wraps=False))


@LOWERINGS.of("gather")
def _gather(b: Builder, out: Type, x: Tensor, dim: int, index: Tensor, _: Any) -> Tensor:
    x, index = _with_an_axis(b, x), _with_an_axis(b, index)
    return _read(b, out, x, _along_axis(x, dim, index))


def _replace(old: Element, given: Element) -> Element:
    return given


@LOWERINGS.of("index_put _unsafe_index_put")
def _index_put(
    b: Builder, out: Type, x: Tensor, indices: Any, values: Tensor, adds: bool
) -> Tensor:
    update = Element.__add__ if adds else _replace
    return _write(b, x, _by_indices(x, indices, wraps=True), values, update)


def _scatter_along(b: Builder, x: Tensor, dim: int, index: Tensor, values: Any, update: Any) -> Any:
    whole, index, values = (_with_an_axis(b, each) for each in (x, index, values))
    if index.is_empty:
        return x
    if tuple(values.shape) != tuple(index.shape):
        values = b.extract(values, [0] * index.rank, index.shape)
    return b.reshape(_write(b, whole, _along_axis(whole, dim, index), values, update), x.shape)


@LOWERINGS.of("scatter.src")
def _scatter_source(b: Builder, out: Type, x: Tensor, dim: int, index: Tensor, values: Any) -> Any:
    return _scatter_along(b, x, dim, index, values, _replace)


@LOWERINGS.of("scatter_add")
def _scatter_add(b: Builder, out: Type, x: Tensor, dim: int, index: Tensor, values: Any) -> Any:
    return _scatter_along(b, x, dim, index, values, Element.__add__)


@LOWERINGS.of("scatter_reduce.two")
def _scatter_reduce(b: Builder, out: Type, x: Tensor, dim: int, index: Tensor, *rest: Any) -> Any:
    values, kind, includes_self = rest
    if not includes_self:
        neutral = {"sum": 0, "prod": 1}.get(kind, extreme(x.dtype, highest=kind == "amin"))
        x = _scatter_along(b, x, dim, index, b.full(Type(index.shape, x.dtype), neutral), _replace)
    return _scatter_along(b, x, dim, index, values, _UPDATES[kind])
