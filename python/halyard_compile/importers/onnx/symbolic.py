"""Integers that are known only at the call, as polynomials that can be compared at import.

An export with dynamic sizes computes its shapes with dozens of small nodes. Following that
arithmetic shows which sizes are equal, so that a reshape is free and a broadcast is static. A
condition is such an integer too, and is 0 or 1.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeAlias

LARGEST_SIZE = 2**48
ANY_INTEGER = (-(2**63), 2**63 - 1)

_serials = itertools.count()


@dataclass(frozen=True, eq=False)
class Atom:
    """A factor of a polynomial: a value of the program, or a function of other sizes."""

    kind: str  # "value", or a key of _FUNCTIONS
    arguments: tuple["Size", ...] = ()
    name: str = ""  # of a value, in the program
    label: str = ""  # of a value, in messages
    limits: tuple[int, int] = ANY_INTEGER
    is_argument: bool = False  # whether it is a size of one of the function's inputs
    serial: int = field(default_factory=lambda: next(_serials))
    inner: frozenset["Atom"] = frozenset()  # all the atoms in the arguments, at any depth

    def __str__(self) -> str:
        return self.label or f"{self.kind}({', '.join(map(str, self.arguments))})"


Product: TypeAlias = tuple[Atom, ...]


def _order(product: Product) -> tuple[int, list[int]]:
    return len(product), [atom.serial for atom in product]


@dataclass(frozen=True)
class Polynomial:
    """Never a plain number. Two are equal if they have the same terms."""

    terms: tuple[tuple[Product, int], ...]  # the leading term first

    def __add__(self, other: "Size") -> "Size":
        return _collect([*self.terms, *terms(other)])

    def __mul__(self, other: "Size") -> "Size":
        return _collect(
            (tuple(sorted(p + q, key=lambda atom: -atom.serial)), c * d)
            for p, c in self.terms
            for q, d in terms(other)
        )

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Size":
        return self * -1

    def __sub__(self, other: "Size") -> "Size":
        return self + -other

    def __rsub__(self, other: "Size") -> "Size":
        return -self + other

    def __floordiv__(self, other: "Size") -> "Size":
        return floor_divide(self, other)

    def __rfloordiv__(self, other: "Size") -> "Size":
        return floor_divide(other, self)

    def __str__(self) -> str:
        parts = (
            "*".join([*([str(c)] if c != 1 or not p else []), *map(str, p)]) for p, c in self.terms
        )
        return " + ".join(parts).replace("+ -", "- ")


Size: TypeAlias = int | Polynomial


def terms(size: Size) -> tuple[tuple[Product, int], ...]:
    return size.terms if isinstance(size, Polynomial) else (((), int(size)),)


def _collect(each: Iterable[tuple[Product, int]]) -> Size:
    sums: dict[Product, int] = {}
    for factors, coefficient in each:
        sums[factors] = sums.get(factors, 0) + coefficient
    kept = sorted((term for term in sums.items() if term[1]), key=lambda term: _order(term[0]))
    return Polynomial(tuple(reversed(kept))) if kept and kept[-1][0] else sums.get((), 0)


def _of(atom: Atom) -> Polynomial:
    return Polynomial((((atom,), 1),))


def as_atom(size: Size, *kinds: str) -> Atom | None:
    """The atom that the size is, if it is nothing more and has one of any kinds given."""
    (factors, coefficient), *rest = terms(size)
    if rest or coefficient != 1 or len(factors) != 1:
        return None
    return factors[0] if not kinds or factors[0].kind in kinds else None


def atoms(size: Size) -> set[Atom]:
    """All that the size depends on, at any depth."""
    outer = {atom for factors, _ in terms(size) for atom in factors}
    return outer.union(*(atom.inner for atom in outer))


def values(size: Size) -> set[Atom]:
    return {atom for atom in atoms(size) if atom.kind == "value"}


def is_early(size: Size) -> bool:
    """Whether the shapes of the inputs settle it."""
    return all(atom.is_argument for atom in values(size))


def next_serial() -> int:
    """Atoms that are made from now on have greater serials."""
    return next(_serials)


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def total(sizes: Iterable[Size]) -> Size:
    return _collect(term for size in sizes for term in terms(size))


@dataclass
class _Facts:
    """What the checks so far have established, in the branch that is being imported."""

    atoms: dict[object, Atom] = field(default_factory=dict)  # shared by all branches
    replacements: dict[Atom, Size] = field(default_factory=dict)
    least: dict[Size, int] = field(default_factory=dict)  # keyed as _primitive gives them
    bounds: dict[Size, tuple[int, int]] = field(default_factory=dict)  # a cache
    resolved: dict[Size, Size] = field(default_factory=dict)  # a cache


_facts: ContextVar[_Facts] = ContextVar("facts")


@contextmanager
def branch() -> Iterator[None]:
    """What is assumed inside is forgotten afterwards. All work on sizes happens inside one."""
    outer = _facts.get(_Facts())
    token = _facts.set(_Facts(outer.atoms, dict(outer.replacements), dict(outer.least)))
    try:
        yield
    finally:
        _facts.reset(token)


def value(
    name: str, label: str, limits: tuple[int, int] = (0, LARGEST_SIZE), *, is_argument: bool = False
) -> Polynomial:
    """The size that a value of the program holds."""
    atom = Atom("value", (), name, label, limits, is_argument)
    return _of(_facts.get().atoms.setdefault(name, atom))


def _function(kind: str, *arguments: Size) -> Size:
    known = _facts.get().atoms
    if (kind, arguments) not in known:
        inner = frozenset(atom for argument in arguments for atom in atoms(argument))
        known[kind, arguments] = Atom(kind, arguments, inner=inner)
    result = _of(known[kind, arguments])
    low, high = bounds(result)
    return low if low == high else result


def _sorted(sizes: Iterable[Size]) -> list[Size]:
    return sorted(sizes, key=lambda size: [(_order(p), c) for p, c in terms(size)])


def _primitive(size: Polynomial) -> tuple[Size, int, int]:
    """Splits a size into (part, factor, offset), where the part has no common factor or offset."""
    variable = [term for term in size.terms if term[0]]
    factor = math.gcd(*(c for _, c in variable))
    return _collect((p, c // factor) for p, c in variable), factor, dict(size.terms).get((), 0)


def _atom_bounds(atom: Atom) -> tuple[int, int]:
    if atom.kind == "value":
        return atom.limits
    lows, highs = zip(*map(bounds, atom.arguments), strict=True)
    match atom.kind:
        case "min":
            return min(lows), min(highs)
        case "max":
            return max(lows), max(highs)
        case "broadcast":
            return min(lows), max(highs)
        case "select":
            return min(lows[1:]), max(highs[1:])
        case "less" | "equal":
            return 0, 1
        case "floor" if lows[1] >= 0:
            ends = [n // max(d, 1) for n in (lows[0], highs[0]) for d in (lows[1], highs[1])]
            return min(ends), max(ends)
        case "mod" if lows[1] >= 0:
            return 0, max(highs[1] - 1, 0)
    return ANY_INTEGER


def bounds(size: Size) -> tuple[int, int]:
    """The least and the greatest number that the size can be."""
    if not isinstance(size, Polynomial):
        return size, size
    facts = _facts.get()
    if size in facts.bounds:
        return facts.bounds[size]
    if atom := as_atom(size):
        low, high = _atom_bounds(atom)
    else:
        low = high = 0
        for factors, coefficient in size.terms:
            ends = [coefficient]
            for each in factors:
                ends = [
                    end * limit for end in (min(ends), max(ends)) for limit in bounds(_of(each))
                ]
            low, high = low + min(ends), high + max(ends)
    part, factor, offset = _primitive(size)
    if part in facts.least:
        low = max(low, facts.least[part] * factor + offset)
    if -part in facts.least:
        high = min(high, -facts.least[-part] * factor + offset)
    facts.bounds[size] = low, high
    return low, high


def is_at_most(a: Size, b: Size) -> bool:
    """Whether that is certain."""
    if bounds(a - b)[1] <= 0:
        return True
    if (atom := as_atom(a, "min")) and any(is_at_most(each, b) for each in atom.arguments):
        return True
    return bool((atom := as_atom(b, "max")) and any(is_at_most(a, x) for x in atom.arguments))


def is_same(a: Size, b: Size) -> bool:
    """Whether they are certainly equal."""
    return a == b or bounds(a - b) == (0, 0) or bounds(resolve(a) - resolve(b)) == (0, 0)


def divide_exactly(a: Size, b: Size) -> Size | None:
    """The quotient, if the polynomials divide with no remainder."""
    quotient: Size = 0
    divisor, coefficient = terms(b)[0]
    while a != 0:
        factors, leading = terms(a)[0]
        rest = list(factors)
        for atom in divisor:
            if atom not in rest:
                return None
            rest.remove(atom)
        if coefficient == 0 or leading % coefficient:
            return None
        term = _collect([(tuple(rest), leading // coefficient)])
        quotient, a = quotient + term, a - term * b
    return quotient


def floor_divide(a: Size, b: Size) -> Size:
    """A divisor of 0 counts as 1."""
    if isinstance(a, int) and isinstance(b, int):
        return a // (b or 1)
    if (quotient := divide_exactly(a, b)) is not None:
        return quotient
    if not isinstance(b, int) or b <= 0:
        return _function("floor", a, b)
    # One form for each quotient, so that two routes to one size of a feature map agree.
    whole = _collect((p, c // b) for p, c in terms(a) if not p or c % b == 0)
    rest = a - whole * b
    if not isinstance(rest, Polynomial):
        return whole
    part, factor, offset = _primitive(rest)
    common = math.gcd(factor, b)
    factor, offset, b = factor // common, offset // common, b // common
    inner = as_atom(part, "floor")
    if inner and factor == 1 and isinstance(by := inner.arguments[1], int) and by > 0:
        return whole + floor_divide(inner.arguments[0] + offset * by, by * b)
    return whole + _function("floor", part * factor + offset, b)


def ceil_divide(a: Size, b: Size) -> Size:
    return (a + b - 1) // b if bounds(b)[0] > 0 else -floor_divide(-a, b)


def truncate_divide(a: Size, b: Size) -> Size:
    is_negative = not_equal(less(a, 0), less(b, 0))
    return select(is_negative, -floor_divide(-a, b), floor_divide(a, b))


def modulo(a: Size, b: Size) -> Size:
    """With the sign of the divisor."""
    rest = a - b * floor_divide(a, b)
    return rest if isinstance(rest, int) or rest == a else _function("mod", a, b)


def minimum(a: Size, b: Size) -> Size:
    if is_at_most(a, b):
        return a
    return b if is_at_most(b, a) else _function("min", *_sorted([a, b]))


def maximum(a: Size, b: Size) -> Size:
    if is_at_most(a, b):
        return b
    return a if is_at_most(b, a) else _function("max", *_sorted([a, b]))


def clamp(size: Size, low: Size, high: Size) -> Size:
    return minimum(maximum(size, low), high)


def less(a: Size, b: Size) -> Size:
    if is_at_most(b, a):
        return 0
    return 1 if is_at_most(a + 1, b) else _function("less", a, b)


def at_most(a: Size, b: Size) -> Size:
    return 1 - less(b, a)


def equal(a: Size, b: Size) -> Size:
    low, high = bounds(a - b)
    if low > 0 or high < 0:
        return 0
    return 1 if low == high else _function("equal", *_sorted([a, b]))


def not_equal(a: Size, b: Size) -> Size:
    return 1 - equal(a, b)


def either(*conditions: Size) -> Size:
    result: Size = 0
    for condition in conditions:
        result = maximum(result, condition)
    return result


def select(condition: Size, a: Size, b: Size) -> Size:
    if isinstance(condition, int):
        return a if condition else b
    return a if a == b else _function("select", condition, a, b)


def broadcast(*sizes: Size) -> Size:
    """Whichever of the sizes is not 1, given that all such are equal."""
    members = {member for size in sizes for member in broadcast_members(size)} - {1}
    fixed = [member for member in members if isinstance(member, int)]
    if fixed or len(members) <= 1:
        return next(iter(fixed or members), 1)
    return _function("broadcast", *_sorted(members))


def broadcast_members(size: Size) -> set[Size]:
    return set(atom.arguments) if (atom := as_atom(size, "broadcast")) else {size}


_FUNCTIONS: Mapping[str, Callable[..., Size]] = {
    "floor": floor_divide,
    "mod": modulo,
    "min": minimum,
    "max": maximum,
    "less": less,
    "equal": equal,
    "select": select,
    "broadcast": broadcast,
}


def resolve(size: Size) -> Size:
    """The simplest form of a size, given all that has been assumed since it was made."""
    if not isinstance(size, Polynomial):
        return size
    facts = _facts.get()
    if size not in facts.resolved:
        if (atom := as_atom(size)) is None:
            result = total(product(resolve(_of(x)) for x in p) * c for p, c in size.terms)
        elif atom in facts.replacements:
            result = resolve(facts.replacements[atom])
        elif atom.kind == "value":
            result = size
        else:
            result = _FUNCTIONS[atom.kind](*map(resolve, atom.arguments))
            facts.resolved[size] = result
            result = resolve(result)
        low, high = bounds(size)
        facts.resolved[size] = low if low == high else result
    return facts.resolved[size]


def assume_not_negative(size: Size) -> None:
    if not isinstance(size, Polynomial) or bounds(size)[0] >= 0:
        return
    facts = _facts.get()
    part, factor, offset = _primitive(size)
    least = facts.least[part] = -(offset // factor)
    facts.bounds.clear()
    facts.resolved.clear()
    if (atom := as_atom(part, "floor")) and isinstance(by := atom.arguments[1], int) and by > 0:
        assume_not_negative(atom.arguments[0] - least * by)


def assume_equal(a: Size, b: Size) -> None:
    """Where it can, this writes the newest atom in terms of the others from now on."""
    difference = a - b
    solutions = []
    for factors, coefficient in terms(difference):
        if len(factors) == 1:
            atom = factors[0]
            rest = divide_exactly(_of(atom) * coefficient - difference, coefficient)
            if (
                rest is not None
                and atom not in atoms(rest)
                and bounds(rest)[0] >= min(bounds(_of(atom))[0], 0)
                and (is_early(rest) or not is_early(_of(atom)))
            ):
                solutions.append((atom, rest))
    assume_not_negative(difference)
    assume_not_negative(-difference)
    if solutions:
        atom, rest = solutions[0]
        _facts.get().replacements[atom] = rest
        _facts.get().resolved.clear()
