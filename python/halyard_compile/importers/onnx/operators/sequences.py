"""Sequences and optional values, which exist only while a model is imported."""

from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.importers.onnx import layout, symbolic, tensors
from halyard_compile.importers.onnx.function import require_at_most, require_equal
from halyard_compile.importers.onnx.nodes import (
    Collected,
    Node,
    Results,
    Slices,
    Value,
    fixed,
    lowers,
)
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor
from halyard_compile.importers.onnx.types import BOOL


def _items(found: Value) -> tuple[Tensor, ...]:
    if isinstance(found, Slices) and isinstance(found.length, int):
        return tuple(map(found.item, range(found.length)))
    if not isinstance(found, tuple):
        raise UnsupportedError(
            "it needs a sequence whose length is known when the model is compiled"
        )
    return found


def _position(node: Node, position: int, length: int, default: int) -> int:
    given = node.optional(position)
    index = default if given is None else fixed(tensors.integer(given), "a position in a sequence")
    if not -length <= index <= max(default, length - 1):
        raise CompileError(f"the position {index} is out of range for a sequence of {length}")
    return index + length if index < 0 else index


@lowers("SequenceEmpty", "SequenceConstruct")
def _construct(node: Node) -> Results:
    node.ignore("dtype")
    return [tuple(node.tensors())]


@lowers("SequenceLength")
def _length(node: Node) -> Results:
    found = node.value(0)
    return tensors.scalar(found.length if isinstance(found, Slices) else len(_items(found)))


@lowers("SequenceInsert")
def _insert(node: Node) -> Results:
    found = node.value(0)
    if isinstance(found, Collected) and found.join is None and node.optional(2) is None:
        return [Collected(None, (*found.appended, node[1]))]
    items = _items(found)
    index = _position(node, 2, len(items), len(items))
    return [(*items[:index], node[1], *items[index:])]


@lowers("SequenceErase")
def _erase(node: Node) -> Results:
    items = _items(node.value(0))
    index = _position(node, 1, len(items), -1)
    return [items[:index] + items[index + 1 :]]


@lowers("SequenceAt")
def _at(node: Node) -> Results:
    found = node.value(0)
    if not isinstance(found, Slices):
        return _items(found)[_position(node, 1, len(_items(found)), -1)]
    index = tensors.integer(node[1])
    require_at_most(-found.length, index, "the position is out of range")
    require_at_most(index + 1, found.length, "the position is out of range")
    return found.item(symbolic.select(symbolic.less(index, 0), index + found.length, index))


@lowers("ConcatFromSequence")
def _join(node: Node) -> Results:
    found, is_new = node.value(0), node.flag("new_axis")
    if isinstance(found, Collected) and found.join:
        return found.join(node.integer("axis"), is_new)
    items = _items(found)
    return (layout.stack if is_new else layout.concatenate)(
        items, node.axis(items[0].rank + is_new)
    )


@lowers("SplitToSequence")
def _split(node: Node) -> Results:
    x, axis, lengths = node[0], node.axis(node[0].rank, 0), node.optional(1)
    size, keeps = x.shape[axis], node.flag("keepdims", True)
    if lengths is None:
        return [
            Slices(
                size, lambda i: layout.narrow(x, axis, i, 1) if keeps else layout.pick(x, axis, i)
            )
        ]
    if lengths.rank == 0 or lengths.uniform is not None:
        each = tensors.integer(lengths) if lengths.uniform is None else int(lengths.uniform)
        require_at_most(1, each, "a length is not positive")
        if lengths.rank:
            require_equal(lengths.count * each, size, "the sizes of the parts and of the whole")

        def part(index: Size) -> Tensor:
            is_whole = lengths.rank > 0 or symbolic.divide_exactly(size, each) is not None
            return layout.narrow(
                x,
                axis,
                index * each,
                each if is_whole else symbolic.minimum(each, size - index * each),
            )

        return [Slices(symbolic.ceil_divide(size, each), part)]
    sizes = tensors.integers(lengths)
    for length in sizes:
        require_at_most(0, length, "a length is negative")
    return [tuple(layout.split(x, axis, sizes))]


@lowers("Optional", "OptionalGetElement")
def _optional(node: Node) -> Results:
    node.ignore("type")
    if node.operator == "OptionalGetElement" and node.value(0) is None:
        raise CompileError("its input is empty")
    return [node.value(0)]


@lowers("OptionalHasElement")
def _has_element(node: Node) -> Results:
    return tensors.scalar(node.value(0) is not None, BOOL)
