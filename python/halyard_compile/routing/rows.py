"""Recognises a softmax or a normalization in the arithmetic that spells it out."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf, isclose

from halyard_compile.routing.lifting import TO_FLOAT
from halyard_compile.routing.nodes import (
    WIDTHS,
    Node,
    Operation,
    Term,
    arguments,
    both_orders,
    number_of,
    source_name,
    unscaled,
)
from halyard_compile.routing.polynomials import Size, divide
from halyard_compile.routing.views import View, compose, extent_of, invert, merge, varies

# The predicates of arith.cmpf.
_EQUAL, _UNEQUAL, _UNORDERED = (1, 8), (6, 13), 14


def match(node: Node) -> Operation | None:
    if node.element not in WIDTHS:
        return None
    if node.kind == "softmax":
        others = [axis for axis in range(len(node.shape)) if axis != node.axis]
        result, source = (each.group(others, [node.axis]) for each in (node.whole, node.inputs[0]))
        return _operation("softmax", result, source)
    if node.kind == "arith.select":
        return _softmax_with_empty_rows(node)
    if node.kind in ("arith.mulf", "arith.divf"):
        for rows in _ways_to_form_rows(node):
            if (found := _softmax(rows) or _normalization(rows)) is not None:
                return found
    return None


def _operation(kind: str, result: Term, source: Term) -> Operation:
    result, source = (each.group([], [], [0], [1]) for each in (result, source))
    return Operation(kind, result, {"input": source}, source_name(result.root))


def _ways_to_form_rows(node: Node) -> Iterator[Term]:
    """The node as a matrix whose rows run along axes that one of its factors is repeated on."""
    long = [axis for axis, extent in enumerate(node.shape) if extent != 1]
    factors = list(node.inputs)
    factors += [part for each in node.inputs for part in arguments(each, "arith.mulf")]
    tried = []
    for factor in factors:
        along = [axis for axis in long if not varies(factor.axes[axis])]
        if along and along not in tried and factor.root.kind not in ("splat", "constant"):
            tried.append(along)
            yield node.whole.group([axis for axis in long if axis not in along], along)


def _reduced(term: Term, kind: str) -> Term | None:
    """The matrix whose rows were reduced, if each row of the term repeats such a result."""
    if term.root.kind != kind or varies(term.axes[-1]):
        return None
    source, length = term.root.inputs[0], extent_of(term.axes[-1])
    if source.shape[1] != length:
        return None
    rows = [tuple((n, stride * length) for n, stride in axis) for axis in term.axes[:-1]]
    return compose(View(None, (*rows, merge([(length, 1)])), term.offset * length), source)


def _uncast(term: Term) -> Term:
    """Skips the changes of type around a sum, which an operation takes in f32 anyway."""
    while inner := arguments(term, "arith.extf", "arith.truncf"):
        term = inner[0]
    return term


def _reciprocal(term: Term) -> Term | None:
    pair = arguments(term, "arith.divf")
    return pair[1] if pair and number_of(pair[0]) == 1 else None


def _quotients(term: Term) -> Iterator[tuple[Term, Term]]:
    if pair := arguments(term, "arith.divf"):
        yield pair[0], pair[1]
    for left, right in both_orders(term, "arith.mulf"):
        if (divisor := _reciprocal(right)) is not None:
            yield left, divisor


def _maximum_of(term: Term) -> Term | None:
    for value, floor in both_orders(term, "arith.maximumf", "arith.maxnumf"):
        if number_of(floor) == -inf:
            return _reduced(value, "max")
    return _reduced(term, "max")


def _softmax(rows: Term) -> Operation | None:
    for powers, total in _quotients(rows):
        summed = _reduced(_uncast(total), "sum")
        if summed is None or _uncast(summed) != _uncast(powers):
            continue
        exponent = arguments(powers, "math.exp")
        pair = exponent and arguments(exponent[0], "arith.subf")
        if pair and _maximum_of(pair[1]) == pair[0]:
            return _operation("softmax", rows, pair[0])
    return None


def in_terms_of(term: Term, operation: Operation) -> Term | None:
    """The input of a softmax, in the shape of a term whose last axis is rows of its result."""
    length = operation.result.shape[-1]
    inverse = invert(operation.result, term.root.shape, None)
    place = inverse and compose(term, inverse)
    if place is None or place.axes[-1] != merge([(length, 1)]):
        return None
    steps = [place.offset, *(stride for axis in place.axes[:-1] for _, stride in axis)]
    if any(divide(step, length) is None for step in steps):
        return None
    return compose(place, operation.operands["input"])


def _softmax_with_empty_rows(node: Node) -> Operation | None:
    """Matches a choice of 0 in place of the NaNs that a row of minus infinities gives."""
    _, chosen, other = node.inputs
    if number_of(chosen) != 0 or (softmax := other.root.operation) is None:
        return None
    inverse = invert(other, other.root.shape, node)
    if softmax.kind != "softmax" or not (result := inverse and compose(softmax.result, inverse)):
        return None
    parts = arguments(result, "arith.select")
    if not parts or not _finds_empty_rows(parts[0], softmax):
        return None
    return replace(softmax, result=result, variants=frozenset({"zero_empty_rows"}))


def _compared(term: Term, predicates: tuple[int, ...]) -> Iterator[tuple[Term, Term]]:
    if term.root.kind == "arith.cmpf" and term.root.attributes["predicate"].value in predicates:
        yield from both_orders(term, "arith.cmpf")


def _negated(term: Term) -> Term | None:
    pairs = both_orders(term, "arith.xori")
    return next((value for value, other in pairs if number_of(other)), None)


def _finds_empty_rows(test: Term, softmax: Operation) -> bool:
    source = softmax.operands["input"]
    # PyTorch's exporter spells it as a test of the result for NaN. That also hides a NaN among the
    # scores, which the operation keeps, as PyTorch itself does.
    if any(a == b == softmax.result for a, b in _compared(test, (_UNEQUAL[1], _UNORDERED))):
        return True
    for value, bound in _compared(test, _EQUAL):
        if number_of(bound) == value.root.number == -inf and _reduced(value, "max") == source:
            return True
    each = _reduced(test, "all")
    if each is None and (some := _negated(test)) and (unequal := _reduced(some, "any")):
        each = _negated(unequal)
    pairs = _compared(each, _EQUAL) if each else ()
    return any(value == source and number_of(bound) == -inf for value, bound in pairs)


def _size_in(term: Term) -> "Size | None":
    while inner := arguments(term, "arith.index_cast", *TO_FLOAT):
        term = inner[0]
    return term.root.size


def _mean_of(term: Term) -> Term | None:
    length: Size = term.shape[-1]
    if isinstance(length, int):
        total, scale = unscaled(_uncast(term))
        if not isclose(scale * length, 1, rel_tol=2e-7):
            return None
    else:
        quotients = _quotients(_uncast(term))
        if not (totals := [total for total, count in quotients if _size_in(count) == length]):
            return None
        total = totals[0]
    summed = _reduced(_uncast(total), "sum")
    return summed and _uncast(summed)


def _base_of(term: Term | None, exponent: float) -> Term | None:
    if term is None:
        return None
    if (pair := arguments(term, "math.powf", "math.fpowi")) and number_of(pair[1]) == exponent:
        return pair[0]
    if exponent == 2:
        pair = arguments(term, "arith.mulf")
        return pair[0] if pair and pair[0] == pair[1] else None
    if root := arguments(term, "math.sqrt" if exponent > 0 else "math.rsqrt"):
        return root[0]
    return _base_of(_reciprocal(term), 0.5) if exponent < 0 else None


def _over_roots(rows: Term) -> Iterator[tuple[Term, Term, Term | None]]:
    """Each way to read the term as a / sqrt(b), with an optional further factor."""
    if (pair := arguments(rows, "arith.divf")) and (base := _base_of(pair[1], 0.5)):
        yield pair[0], base, None
        for left, right in both_orders(pair[0], "arith.mulf"):
            yield left, base, right
    for value, factor in both_orders(rows, "arith.mulf"):
        if base := _base_of(factor, -0.5):
            yield value, base, None
        for left, right in both_orders(factor, "arith.mulf"):
            if base := _base_of(left, -0.5):
                yield value, base, right


def _is_variance_by_moments(variance: Term, source: Term) -> bool:
    """Whether it is mean(x^2) - mean(x)^2, which may be kept from going below 0."""
    for value, floor in both_orders(variance, "arith.maximumf"):
        variance = value if number_of(floor) == 0 else variance
    if not (pair := arguments(variance, "arith.subf")):
        return False
    mean = _base_of(pair[1], 2)
    return _base_of(_mean_of(pair[0]), 2) == source and bool(mean and _mean_of(mean) == source)


def _normalization(rows: Term) -> Operation | None:
    for value, radicand, weight in _over_roots(rows):
        if weight is not None and varies(weight.axes[0]):
            continue
        pair = arguments(value, "arith.subf")
        source = pair[0] if pair and _mean_of(pair[1]) == _uncast(pair[0]) else None
        for variance, addend in both_orders(radicand, "arith.addf"):
            if (epsilon := number_of(addend)) is None or not 0 <= epsilon < inf:
                continue
            is_direct = _base_of(_mean_of(variance), 2) == value
            if is_direct or (source is not None and _is_variance_by_moments(variance, source)):
                found = _operation("normalization", rows, source or value)
                if weight is not None:
                    found.operands["weight"] = weight.group([], [], [], [1])
                variants = frozenset() if source else frozenset({"uncentered"})
                return replace(found, scale=epsilon, variants=variants)
    return None
