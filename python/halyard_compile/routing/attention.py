"""Recognises attention in a product, a softmax and another product."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from halyard_compile.routing import masks, products, rows
from halyard_compile.routing.lifting import elementwise
from halyard_compile.routing.nodes import (
    WIDTHS,
    Node,
    Operation,
    Term,
    arguments,
    both_orders,
    number_of,
    source_name,
    splat,
    unscaled,
    unwidened,
)
from halyard_compile.routing.polynomials import Size
from halyard_compile.routing.shapes import Shapes
from halyard_compile.routing.uses import Uses
from halyard_compile.routing.views import (
    Axis,
    compose,
    invert,
    merge,
    repeated,
    split_alike,
    varies,
)

# For each factor of an axis, its extent and its stride in each operand.
_Table: TypeAlias = list[tuple[Size, list[Size]]]

# How many additions, choices and changes of type may lie between the product and the softmax.
_DEEPEST = 8


class _Scores(NamedTuple):
    """scale * product + mask"""

    product: Term
    scale: float = 1.0
    mask: Term | None = None


def _as_f32(term: Term) -> Term:
    return term if term.root.element == "f32" else elementwise("arith.extf", "f32", [term])


def _scores(term: Term, depth: int = _DEEPEST) -> _Scores | None:
    def number(value: float) -> Term:
        return splat(value, "f32", term.shape)

    def apply(kind: str, *inputs: Term) -> Term:
        return elementwise(kind, "f32", list(inputs))

    if depth == 0 or term.root.element not in WIDTHS:
        return None
    if term.root.kind == "product":
        return _Scores(term)
    if inner := arguments(term, "arith.extf", "arith.truncf"):
        return _scores(inner[0], depth - 1)
    value, scale = unscaled(term)
    if value != term and 0 < scale < 1e6 and (found := _scores(value, depth - 1)):
        mask = found.mask and apply("arith.mulf", found.mask, number(scale))
        return _Scores(found.product, found.scale * scale, mask)
    for value, addend in both_orders(term, "arith.addf"):
        if found := _scores(value, depth - 1):
            addend = _as_f32(addend)
            mask = apply("arith.addf", found.mask, addend) if found.mask else addend
            return found._replace(mask=mask)
    for value, floor in both_orders(term, "arith.maximumf"):
        if (low := number_of(floor) or 0) <= masks.VERY_LOW and (
            found := _scores(value, depth - 1)
        ):
            mask = found.mask and apply("arith.maximumf", found.mask, number(low))
            return found._replace(mask=mask)
    if parts := arguments(term, "arith.select"):
        for kept, hidden in ((1, 2), (2, 1)):
            low = number_of(parts[hidden]) or 0
            if low <= masks.VERY_LOW and (found := _scores(parts[kept], depth - 1)):
                parts[kept], parts[hidden] = found.mask or number(0.0), number(low)
                return found._replace(mask=apply("arith.select", *parts))
    return None


def _factors(scores: Term) -> tuple[Term, Term] | None:
    """The queries and keys of scores [rows, s], each as [rows, s, d]."""
    if (parts := products.matrices(scores.root)) is None:
        return None
    inverse = invert(parts.result, scores.root.shape, None)
    if (place := inverse and compose(scores, inverse)) is None:
        return None
    (batch, m, depth), (other_batch, other_depth, n) = parts.left.axes, parts.right.axes
    left = compose(place, parts.left.with_axes([batch, m, repeated(parts.result.shape[2])]))
    right = compose(place, parts.right.with_axes([other_batch, repeated(parts.result.shape[1]), n]))
    if left is None or right is None:
        return None
    left, right = left.with_axes([*left.axes, depth]), right.with_axes([*right.axes, other_depth])
    if varies(left.axes[1]):
        left, right = right, left
    return None if varies(left.axes[1]) else (left, right)


def match(node: Node, uses: Uses, shapes: Shapes) -> Iterator[Operation]:
    """The forms of attention that could give the node, best first."""
    if (found := products.matrices(node)) is None:
        return
    for parts in (found, found.transposed()):
        weights = parts.left.group([0, 1], [2])
        while inner := arguments(weights, "arith.extf", "arith.truncf"):
            weights = inner[0]
        softmax = weights.root.operation
        if softmax is None or softmax.kind != "softmax":
            continue
        source = rows.in_terms_of(weights, softmax)
        if (scores := source and _scores(source)) and (pair := _factors(scores.product)):
            queries, query_scale = unscaled(pair[0].group([0], [2]))
            keys, key_scale = unscaled(pair[1])
            values = parts.right.with_axes(
                [
                    merge([*parts.right.axes[0], *repeated(parts.left.shape[1])]),
                    *parts.right.axes[1:],
                ]
            )
            operands = {"input": queries, "weight": unwidened(keys), "value": unwidened(values)}
            if scores.mask is not None:
                operands["mask"] = scores.mask
            scale = scores.scale * query_scale * key_scale
            result = parts.result.group([0, 1], [2])
            flat = Operation(
                "attention", result, operands, source_name(node), softmax.variants, scale
            )
            if 1e-12 < abs(scale) < 1e12:
                yield from _with_heads(flat, uses, shapes)


def _with_heads(flat: Operation, uses: Uses, shapes: Shapes) -> Iterator[Operation]:
    """Splits the first axis of each operand into the batch, the heads and the queries."""
    views = {**flat.operands, "result": flat.result}
    firsts = {role: view.axes[0] for role, view in views.items()}
    wanted = uses.wanted_storage(flat.result)
    table = wanted and split_alike([*firsts.values(), wanted.axes[0]])
    if (table := table or split_alike(list(firsts.values()))) is None:
        return
    columns = {role: index for index, role in enumerate(firsts)}

    def axis(role: str, factors: _Table) -> Axis:
        return merge((extent, strides[columns[role]]) for extent, strides in factors)

    def take_shared() -> _Table:
        """Takes the last factor if the keys and values are the same along it."""
        if table and not varies(axis("weight", table[-1:]) + axis("value", table[-1:])):
            return [table.pop()]
        return []

    queries = take_shared()
    sharing = take_shared()
    others = [role for role in views if role not in ("weight", "value")]
    joins = all(len(axis(role, table[-1:] + sharing)) <= 1 for role in others)
    groups = [table.pop()] if table and joins else []

    def shaped(role: str, is_grouped: bool = False) -> Term:
        heads = axis(role, groups if is_grouped else groups + sharing)
        middle = [axis(role, queries)] if role in others else []
        return views[role].with_axes([axis(role, table), heads, *middle, *views[role].axes[1:]])

    for is_grouped in (True, False) if sharing else (False,):
        for mask in masks.forms(shaped("mask") if "mask" in views else None, shapes):
            operands = {role: shaped(role, is_grouped) for role in ("weight", "value")}
            operands["input"] = shaped("input")
            if mask.term is not None:
                operands["mask"] = mask.term
            variants = {"grouped"} if is_grouped else set()
            variants |= {"causal"} if mask.causal_offset is not None else set()
            offset = mask.causal_offset or 0
            # No row is empty if the only mask is causal, and lets the first query see a key.
            if mask.term is not None or shapes.bounds(offset)[0] < 0 or "causal" not in variants:
                variants |= flat.variants
            yield replace(
                flat,
                result=shaped("result"),
                operands=operands,
                variants=frozenset(variants),
                causal_offset=offset,
            )
