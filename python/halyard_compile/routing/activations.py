"""Recognises an activation function however its arithmetic is arranged.

A function of x is brought into a normal form: a polynomial whose variables are calls, such as erf
of another such polynomial. x itself is a clamp with no bounds.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf, isclose, isfinite, pi, sqrt
from typing import Any, NamedTuple, TypeAlias

from halyard_compile.routing.nodes import Node

_Call: TypeAlias = tuple[Any, ...]  # a function's name, and its arguments
_MOST_TERMS = 8
# Models give such constants as sqrt(2) to six digits.
_TOLERANCE = 5e-6


@dataclass(frozen=True)
class Form:
    terms: tuple[tuple[tuple[_Call, ...], float], ...]

    def __add__(self, other: "Form") -> "Form":
        return _sum([*self.terms, *other.terms])

    def __mul__(self, other: "Form") -> "Form":
        return _sum((a + b, m * n) for a, m in self.terms for b, n in other.terms)

    @property
    def number(self) -> float | None:
        return None if any(calls for calls, _ in self.terms) else sum(n for _, n in self.terms)


def _names(calls: Iterable[_Call]) -> list[str]:
    return [call[0] for call in calls]


def _sum(terms: Iterable[tuple[tuple[_Call, ...], float]]) -> Form:
    total: dict[tuple[_Call, ...], float] = {}
    for calls, count in terms:
        calls = tuple(sorted(calls, key=repr))
        total[calls] = total.get(calls, 0) + count
    kept = [each for each in total.items() if each[1] != 0]
    return Form(tuple(sorted(kept, key=lambda each: _names(each[0]))))


def number(value: float) -> Form:
    return _sum([((), value)])


def _call(*call: Any) -> Form:
    return Form((((call,), 1.0),))


class Value(NamedTuple):
    """What a node holds, as a function of x."""

    form: Form
    is_nan: bool  # when x is
    other: "Value | None" = None  # if the node compares, what it compares the form with
    predicate: int = 0


_X = _call("clamp", -inf, inf)
X = Value(_X, True)


def _bound(form: Form, limit: float | None, *, is_floor: bool) -> Form | None:
    """The maximum or the minimum of a number and a * clamp(x) + b."""
    varying = [each for each in form.terms if each[0]]
    if limit is None or len(varying) != 1 or _names(varying[0][0]) != ["clamp"]:
        return None
    ((_, lowest, highest),), slope = varying[0]
    start = sum(count for calls, count in form.terms if not calls)
    edge = (limit - start) / slope
    lowest, highest = (max(lowest, edge), highest) if is_floor else (lowest, min(highest, edge))
    if slope < 0 or not lowest <= highest:
        return None
    return number(slope) * _call("clamp", lowest, highest) + number(start)


def _extreme(a: Form, b: Form, *, is_maximum: bool) -> Form | None:
    return _bound(a, b.number, is_floor=is_maximum) or _bound(b, a.number, is_floor=is_maximum)


def _choose(test: Value, chosen: Value, other: Value) -> Value | None:
    """Reads a choice between the two things compared as their maximum or minimum."""
    # The predicates ogt, oge, olt and ole are 2 to 5, and those that hold for a NaN are 9 to 12.
    if test.other is None or (order := test.predicate % 7) not in (2, 3, 4, 5):
        return None
    compared = (test.form, test.other.form)
    if (chosen.form, other.form) not in (compared, compared[::-1]):
        return None
    is_maximum = (order < 4) == (chosen.form == test.form)
    form = _extreme(chosen.form, other.form, is_maximum=is_maximum)
    return None if form is None else Value(form, (chosen if test.predicate > 7 else other).is_nan)


def _arithmetic(kind: str, a: Form, b: Form) -> Form | None:
    match kind:
        case "arith.addf":
            return a + b
        case "arith.subf":
            return a + b * number(-1)
        case "arith.negf":
            return a * number(-1)
        case "arith.mulf":
            return a * b
        case "arith.divf":
            return a * (number(1 / b.number) if b.number else _call("reciprocal", b))
        case "math.erf" | "math.tanh" | "math.exp":
            return _call(kind, a)
        case "math.erfc":
            return number(1) + _call("math.erf", a * number(-1))
        case "math.powf" | "math.fpowi" if b.number in (2, 3):
            return a * a if b.number == 2 else a * a * a
        case "arith.maximumf" | "arith.minimumf" | "arith.maxnumf" | "arith.minnumf":
            return _extreme(a, b, is_maximum=kind.startswith("arith.max"))
    return None


def step(node: Node, inputs: Sequence[Value]) -> Value | None:
    """The value of a node, given those of its inputs, or None if no activation has such a step."""
    if node.kind == "arith.select":
        return _choose(*inputs)
    if any(each.other is not None for each in inputs):
        return None
    if node.kind == "arith.cmpf":
        return Value(inputs[0].form, False, inputs[1], node.attributes["predicate"].value)
    form = _arithmetic(node.kind, inputs[0].form, inputs[-1].form)
    if form is None or len(form.terms) > _MOST_TERMS:
        return None
    if not all(isfinite(count) for _, count in form.terms):
        return None
    spreads = all if node.kind.endswith("numf") else any
    return Value(form, spreads(each.is_nan for each in inputs))


def _is_close(a: Any, b: Any) -> bool:
    if isinstance(a, Form) and isinstance(b, Form):
        return _is_close(a.terms, b.terms)
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_is_close, a, b))
    if isinstance(a, float | int) and isinstance(b, float | int):
        return isclose(a, b, rel_tol=_TOLERANCE)
    return bool(a == b)


def _half_plus(function: str, argument: Form) -> Form:
    return number(0.5) * _X * (number(1) + _call(function, argument))


_GELU_ANGLE = number(sqrt(2 / pi)) * (_X + number(0.044715) * _X * _X * _X)
_KNOWN = (
    ("gelu", _half_plus("math.erf", number(sqrt(0.5)) * _X)),
    ("gelu_tanh", _half_plus("math.tanh", _GELU_ANGLE)),
    (
        "gelu_tanh",
        _X * _call("reciprocal", number(1) + _call("math.exp", number(-2) * _GELU_ANGLE)),
    ),
    ("silu", _X * _call("reciprocal", number(1) + _call("math.exp", number(-1) * _X))),
    ("silu", _half_plus("math.tanh", number(0.5) * _X)),
    ("hard_swish", _X * (number(1 / 6) * _call("clamp", -3.0, 3.0) + number(0.5))),
)


def identify(value: Value) -> tuple[str, float, float] | None:
    """The activation's name, and a clamp's bounds. Each activation keeps a NaN."""
    if value.other is not None or not value.is_nan:
        return None
    match value.form.terms:
        case (((("clamp", lowest, highest),), 1.0),):
            return "clamp", lowest, highest
    return next(((name, 0.0, 0.0) for name, form in _KNOWN if _is_close(value.form, form)), None)
