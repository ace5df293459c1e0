"""Finds the cheapest way to give attention a mask, whose last two axes are queries and keys."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from halyard_compile.request import Array
from halyard_compile.routing import constants
from halyard_compile.routing.nodes import Term, arguments, both_orders, number_of, unwidened
from halyard_compile.routing.polynomials import Size
from halyard_compile.routing.shapes import Shapes
from halyard_compile.routing.views import stride_of, varies

# Adding any ordinary score to a number this low leaves the number as it is, and its weight beside
# such a score is exactly 0.
VERY_LOW = -1e30


class Mask(NamedTuple):
    term: Term | None
    causal_offset: "Size | None" = None


class _Linear(NamedTuple):
    """An integer that is `start` plus multiples of the query's and the key's index."""

    start: Size
    per_query: Size = 0
    per_key: Size = 0

    def plus(self, other: "_Linear", sign: int) -> "_Linear":
        return _Linear(*(a + sign * b for a, b in zip(self, other, strict=True)))


def forms(mask: Term | None, shapes: Shapes) -> Iterator[Mask]:
    """Equivalent forms of what is added to the scores, best first. The last is the mask itself."""
    if mask is None or number_of(mask) == 0:
        yield Mask(None)
        return
    if (chosen := _choice(unwidened(mask))) is not None:
        test, holds, low = chosen
        offset = _causal_offset(test, holds, shapes)
        # If a row could be hidden altogether, a finite number would weigh all its keys equally.
        if offset is not None and (low == -inf or shapes.bounds(offset)[0] >= 0):
            yield Mask(None, offset)
        if low == -inf and holds:
            for first, rest in both_orders(test, "arith.andi"):
                if (offset := _causal_offset(first, True, shapes)) is not None:
                    yield Mask(rest, offset)
            yield Mask(test)
    elif (array := _constant_matrix(mask)) is not None:
        offset = _diagonal(array == 0)
        if offset is not None and np.all((array == 0) | (array <= VERY_LOW)):
            yield Mask(None, offset)
    yield Mask(mask)


def _choice(mask: Term) -> tuple[Term, bool, float] | None:
    """For a choice of 0 or a very low number: the test, its value where 0 is chosen, the number."""
    if parts := arguments(mask, "arith.select"):
        for holds, (visible, hidden) in ((True, parts[1:]), (False, parts[:0:-1])):
            if number_of(visible) == 0 and (low := number_of(hidden) or 0) <= VERY_LOW:
                return parts[0], holds, low
    return None


def _constant_matrix(term: Term) -> Array | None:
    is_fixed = all(isinstance(extent, int) for extent in term.shape[2:])
    if not is_fixed or any(map(varies, term.axes[:2])) or not constants.is_constant(term):
        return None
    return constants.array_of(term.group([2], [3])).astype(np.float32)


def _diagonal(visible: Array) -> int | None:
    """The offset, if it is not negative and query i sees just the keys up to i + offset."""
    offset = int(visible[0].sum()) - 1
    expected = np.tri(visible.shape[0], visible.shape[1], offset, dtype=bool)
    return offset if offset >= 0 and np.array_equal(visible, expected) else None


def _causal_offset(test: Term, holds: bool, shapes: Shapes) -> "Size | None":
    """The offset, if the test has the value `holds` just for the keys up to query + offset."""
    if (array := _constant_matrix(test)) is not None:
        return _diagonal((array != 0) == holds)
    for value, other in both_orders(test, "arith.xori", "arith.andi"):
        if number_of(other):
            return _causal_offset(value, holds != (test.root.kind == "arith.xori"), shapes)
    if (parts := arguments(test, "arith.select")) and list(map(number_of, parts[1:])) == [1, 0]:
        return _causal_offset(parts[0], holds, shapes)
    if not (pair := arguments(test, "arith.cmpi")):
        return None
    left, right = (_linear(each) for each in pair)
    # The signed predicates slt, sle, sgt and sge, as sign * (left - right) >= least.
    rule = {2: (-1, 1), 3: (-1, 0), 4: (1, 1), 5: (1, 0)}.get(
        test.root.attributes["predicate"].value
    )
    if left is None or right is None or rule is None:
        return None
    sign, least = rule if holds else (-rule[0], 1 - rule[1])
    gap = _Linear(-least).plus(left.plus(right, -1), sign)
    queries_match = gap.per_query == 1 or test.shape[2] == 1
    if not queries_match or gap.per_key != -1 or max(map(abs, shapes.bounds(gap.start))) > 1 << 52:
        return None
    return gap.start


def _linear(term: Term) -> _Linear | None:
    node = term.root
    if node.element not in ("index", "i64", "i32"):
        return None
    if node.kind == "splat":
        return _Linear(int(node.number)) if abs(node.number) < 1 << 30 else None
    if node.size is not None:
        return _Linear(node.size)
    if node.kind == "iota":
        if any(map(varies, term.axes[:2])) or not term.is_strided:
            return None
        return _Linear(term.offset, *map(stride_of, term.axes[2:]))
    if inner := arguments(term, "arith.index_cast", "arith.extsi"):
        return _linear(inner[0])
    if pair := arguments(term, "arith.addi", "arith.subi"):
        left, right = (_linear(each) for each in pair)
        return left and right and left.plus(right, 1 if node.kind == "arith.addi" else -1)
    for value, factor in both_orders(term, "arith.muli"):
        if number_of(factor) == 1:
            return _linear(value)
    return None
