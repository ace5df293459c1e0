"""What a block computes, with every change of layout taken out into views."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, TypeAlias

from iree.compiler import ir

from halyard_compile import diagnostics
from halyard_compile.request import Array
from halyard_compile.routing.affine import IndexMap
from halyard_compile.routing.polynomials import Size
from halyard_compile.routing.views import View, compose, dense, repeated

Term: TypeAlias = View["Node"]

WIDTHS = {"f16": 2, "bf16": 2, "f32": 4}  # the types that operations compute with, and their bytes


class Tensor(NamedTuple):
    """A value in the IR."""

    value: ir.Value
    shape: tuple[Size, ...]


@dataclass(frozen=True)
class Loops:
    """The loops of a product or a pooling."""

    extents: Sequence[Size]
    inputs: Sequence[IndexMap]
    output: IndexMap


@dataclass(frozen=True)
class Operation:
    """A part of a model in the terms of halyard/operations.h. Every view has four axes."""

    kind: str
    result: Term  # which element of its node each element of the operation's result is
    operands: dict[str, Term]  # the others, by role
    name: str  # of the source's node
    variants: frozenset[str] = frozenset()
    scale: float = 1.0
    activation: str | None = None
    lowest: float = 0.0
    highest: float = 0.0
    groups: int = 0
    window: tuple[int, ...] = (0, 0)
    stride: tuple[int, ...] = (0, 0)
    dilation: tuple[int, ...] = (0, 0)
    padding: tuple[int, ...] = (0, 0)
    causal_offset: Size = 0
    column_scales: Array | None = None  # to be folded into the weight, which is then a constant


@dataclass(eq=False)
class Node:
    """A tensor. Its kind is the name of a scalar operation on its inputs, or one of these:

    opaque    a value that is not understood
    constant  an array that `load` gives
    splat     `number` in every element
    scalar    `scalar` in every element
    iota      each element is its index
    product   the sums of products of two inputs, over `loops`
    pool_max, pool_sum  over `loops`
    sum, max, any, all  of `number` and each row of the input, which has a row for each element
    softmax   along the input's `axis`
    pad       the input, with `low` elements of `number` before each axis
    concat    the inputs joined along `axis`
    """

    kind: str
    shape: tuple[Size, ...]
    element: str
    inputs: list[Term] = field(default_factory=list)
    tensor: Tensor | None = None  # has the elements in the same order, if the IR has such a value
    source: ir.Operation | None = None
    # What `source` reads. This is set if only `source` itself, or the device, can compute the node.
    reads: list[ir.Value] | None = None
    attributes: dict[str, ir.Attribute] = field(default_factory=dict)
    is_interior: bool = False  # whether it exists only inside the body of a loop nest
    is_constant: bool = False  # whether routing can compute it
    number: float = 0
    scalar: ir.Value | None = None
    size: "Size | None" = None  # what a scalar is equal to, if it is an integer or is made from one
    load: Callable[[], Array] | None = None
    symbol: str | None = None  # of a constant that is a weight
    loops: Loops | None = None
    axis: int = 0
    low: tuple[int, ...] = ()
    operation: Operation | None = None  # which gives this node, in place of its definition
    serial: int = field(default_factory=count().__next__)  # higher than that of any input

    def __repr__(self) -> str:
        return f"<{self.kind} {self.shape} {self.element}>"

    @property
    def is_elementwise(self) -> bool:
        return "." in self.kind

    @property
    def whole(self) -> Term:
        return dense(self, self.shape)


def splat(number: float, element: str, shape: Sequence[Size]) -> Term:
    node = Node("splat", (), element, is_constant=True, is_interior=True, number=number)
    return View(node, tuple(map(repeated, shape)))


def constant(array: Array) -> Node:
    """A new constant of f32."""
    return Node("constant", array.shape, "f32", is_constant=True, load=lambda: array)


def number_of(term: Term) -> float | None:
    return term.root.number if term.root.kind == "splat" else None


def arguments(term: Term, *kinds: str) -> list[Term]:
    """The operands of an elementwise term of one of the kinds, in the term's shape, or none."""
    if term.root.kind not in kinds:
        return []
    found = [compose(term, each) for each in term.root.inputs]
    return [each for each in found if each is not None] if None not in found else []


def both_orders(term: Term, *kinds: str) -> Iterator[tuple[Term, Term]]:
    """The operands of a commutative operation, one way round and then the other."""
    if pair := arguments(term, *kinds):
        yield pair[0], pair[1]
        yield pair[1], pair[0]


def unwidened(term: Term) -> Term:
    """The term as it is stored, if it is widened from f16 or bf16."""
    narrow = arguments(term, "arith.extf")
    return narrow[0] if narrow and narrow[0].root.element in WIDTHS else term


def unscaled(term: Term) -> tuple[Term, float]:
    """Takes off the multiplications and divisions by fixed numbers, and returns their product."""
    scale = 1.0
    while pair := arguments(term, "arith.mulf", "arith.divf"):
        left, right = map(number_of, pair)
        divides = term.root.kind == "arith.divf"
        if right:
            term, scale = pair[0], scale / right if divides else scale * right
        elif left and not divides:
            term, scale = pair[1], scale * left
        else:
            break
    return term, scale


def source_name(node: Node) -> str:
    return (node.source and diagnostics.node_of(node.source.location)) or "an unnamed node"
