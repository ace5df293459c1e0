"""Integer expressions of sizes, and what is known about them.

An expression is a polynomial over atoms. An atom is an unknown, or a function such as `min` that
could not be simplified. A condition is an expression whose value is 0 or 1.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

# "floor" and "truncate" divide. "natural" tests for at least 0, and "zero" for exactly 0.
Kind: TypeAlias = Literal["unknown", "min", "max", "floor", "truncate", "select", "natural", "zero"]
Bounds: TypeAlias = tuple[int, int]
Product: TypeAlias = tuple["Atom", ...]

# How many atoms one proof may expand, one inside another.
_PROOF_DEPTH = 5


@dataclass(frozen=True, eq=False)
class Atom:
    serial: int  # greater than that of each atom in its arguments
    kind: Kind
    arguments: tuple["Size", ...]
    is_early: bool  # whether its value is known when the function starts
    is_data: bool  # whether it comes from a value, which unlike an extent may be any number


class Size:
    """A sum of products of atoms, each with a coefficient. It never changes."""

    def __init__(self, terms: Mapping[Product, int] | int) -> None:
        each = {(): terms} if isinstance(terms, int) else terms
        self.terms = {product: factor for product, factor in each.items() if factor}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Size) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __add__(self, other: "Size | int") -> "Size":
        terms = dict(self.terms)
        for product, factor in (Size(other) if isinstance(other, int) else other).terms.items():
            terms[product] = terms.get(product, 0) + factor
        return Size(terms)

    def __sub__(self, other: "Size | int") -> "Size":
        return self + other * -1

    def __mul__(self, other: "Size | int") -> "Size":
        terms: dict[Product, int] = {}
        for right, scale in (Size(other) if isinstance(other, int) else other).terms.items():
            for left, factor in self.terms.items():
                product = tuple(sorted(left + right, key=lambda atom: atom.serial))
                terms[product] = terms.get(product, 0) + factor * scale
        return Size(terms)

    @property
    def constant(self) -> int | None:
        return None if any(self.terms) else self.terms.get((), 0)

    @property
    def atom(self) -> Atom | None:
        """The atom, if the expression is just one."""
        atoms = self.atoms()
        return atoms[0] if len(atoms) == 1 and self.terms == {(atoms[0],): 1} else None

    @property
    def is_early(self) -> bool:
        return all(atom.is_early for product in self.terms for atom in product)

    @property
    def is_data(self) -> bool:
        return any(atom.is_data for product in self.terms for atom in product)

    def atoms(self) -> list[Atom]:
        """From the newest."""
        unique = {atom for product in self.terms for atom in product}
        return sorted(unique, key=lambda atom: -atom.serial)

    def ordered_terms(self) -> list[tuple[Product, int]]:
        """In an order that is the same in every run, with the constant last."""
        return sorted(self.terms.items(), key=lambda t: (not t[0], [a.serial for a in t[0]]))

    def linear_parts(self) -> Iterator[tuple[Atom, int, "Size"]]:
        """Each way to write this as `factor * atom + rest`, where the rest lacks the atom."""
        for atom in self.atoms():
            if [product for product in self.terms if atom in product] == [(atom,)]:
                factor = self.terms[(atom,)]
                yield atom, factor, self - Size({(atom,): factor})

    def exact_quotient(self, divisor: "Size") -> "Size | None":
        if self == divisor:
            return Size(1)
        if len(divisor.terms) != 1:
            return None
        ((atoms, scale),) = divisor.terms.items()
        terms = {}
        for product, factor in self.terms.items():
            if factor % scale or any(product.count(a) < atoms.count(a) for a in atoms):
                return None
            rest = list(product)
            for atom in atoms:
                rest.remove(atom)
            terms[tuple(rest)] = factor // scale
        return Size(terms)


FALSE, TRUE = Size(0), Size(1)


class Facts:
    """Makes expressions in their simplest form, given the conditions that are assumed so far."""

    def __init__(self) -> None:
        self._count = 0
        self._atoms: dict[tuple[Kind, tuple[Size, ...]], Atom] = {}
        self._limits: dict[Atom, Bounds] = {}
        self._equals: dict[Atom, Size] = {}
        # These two are emptied when something new is assumed.
        self._simplest: dict[Atom, Size] = {}
        self._bounds: dict[Atom, Bounds] = {}

    def unknown(self, bounds: Bounds, *, is_early: bool, is_data: bool) -> Atom:
        self._count += 1
        atom = Atom(self._count, "unknown", (), is_early, is_data)
        self._limits[atom] = bounds
        return atom

    def _function(self, kind: Kind, *arguments: Size) -> Size:
        if (kind, arguments) not in self._atoms:
            self._count += 1
            is_early = all(each.is_early for each in arguments)
            is_data = any(each.is_data for each in arguments)
            self._atoms[kind, arguments] = Atom(self._count, kind, arguments, is_early, is_data)
        atom = self._atoms[kind, arguments]
        return self.simplify(self._equals[atom]) if atom in self._equals else Size({(atom,): 1})

    def simplify(self, size: Size) -> Size:
        """The expression as it would be made now."""
        total = Size(0)
        for product, factor in size.terms.items():
            term = Size(factor)
            for atom in product:
                if atom not in self._simplest:
                    # What the atom equals may simplify to the atom again.
                    self._simplest[atom] = Size({(atom,): 1})
                    self._simplest[atom] = self._remake(atom)
                term *= self._simplest[atom]
            total += term
        return total

    def _remake(self, atom: Atom) -> Size:
        if atom in self._equals:
            return self.simplify(self._equals[atom])
        arguments = [self.simplify(each) for each in atom.arguments]
        match atom.kind:
            case "unknown":
                return Size({(atom,): 1})
            case "min":
                return self.minimum(*arguments)
            case "max":
                return self.maximum(*arguments)
            case "floor" | "truncate":
                return self.divide(*arguments, floors=atom.kind == "floor")
            case "select":
                return self.select(*arguments)
            case "natural":
                return self.at_most(Size(0), arguments[0])
            case "zero":
                return self.equal(Size(0), *arguments)

    def bounds(self, size: Size) -> Bounds:
        low = high = 0
        for product, factor in size.terms.items():
            ends = [factor]
            for atom in product:
                ends = [end * other for end in (min(ends), max(ends)) for other in self._of(atom)]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def _of(self, atom: Atom) -> Bounds:
        if atom not in self._bounds:
            each = [self.bounds(argument) for argument in atom.arguments]
            lows, highs = [low for low, _ in each], [high for _, high in each]
            match atom.kind:
                case "unknown":
                    low, high = self._limits[atom]
                case "min":
                    low, high = min(lows), min(highs)
                case "max":
                    low, high = max(lows), max(highs)
                case "select":
                    low, high = min(lows[1:]), max(highs[1:])
                case "floor" | "truncate":
                    ends = [top // max(bottom, 1) for top in each[0] for bottom in each[1]]
                    low, high = min(ends), max(ends) + (atom.kind == "truncate" and max(ends) < 0)
                case _:
                    low, high = 0, 1
            least, greatest = self._limits.get(atom, (low, high))
            self._bounds[atom] = max(low, least), min(high, greatest)
        return self._bounds[atom]

    def is_natural(self, size: Size, depth: int = _PROOF_DEPTH) -> bool:
        """Whether the expression is provably at least 0."""
        low, high = self.bounds(size)
        if low >= 0 or high < 0 or depth == 0:
            return low >= 0
        for atom, factor, rest in size.linear_parts():
            if atom.kind in ("min", "max", "select"):
                cases = (self.is_natural(rest + x * factor, depth - 1) for x in atom.arguments[-2:])
                one_suffices = atom.kind == ("max" if factor > 0 else "min")
                return any(cases) if one_suffices else all(cases)
            if atom.kind == "floor" and (step := atom.arguments[1].constant):
                dividend = atom.arguments[0] - (step - 1 if factor > 0 else 0)
                return self.is_natural(rest * step + dividend * factor + (step - 1), depth - 1)
        return False

    def minimum(self, left: Size, right: Size) -> Size:
        if self.is_natural(right - left):
            return left
        return right if self.is_natural(left - right) else self._function("min", left, right)

    def maximum(self, left: Size, right: Size) -> Size:
        if self.is_natural(left - right):
            return left
        return right if self.is_natural(right - left) else self._function("max", left, right)

    def divide(self, dividend: Size, divisor: Size, *, floors: bool = True) -> Size:
        """The divisor must not be negative. Division by 0 gives any number."""
        if (quotient := dividend.exact_quotient(divisor)) is not None:
            return quotient
        top, bottom = dividend.constant, divisor.constant
        if top is not None and bottom:
            return Size(top // bottom if floors or top >= 0 else -(-top // bottom))
        floors = floors or self.is_natural(dividend)
        return self._function("floor" if floors else "truncate", dividend, divisor)

    def select(self, condition: Size, if_true: Size, if_false: Size) -> Size:
        if condition.constant is not None or if_true == if_false:
            return if_true if condition.constant else if_false
        if {if_true, if_false} == {TRUE, FALSE}:
            return condition if if_true == TRUE else self.negation(condition)
        if (atom := condition.atom) and atom.kind == "natural":
            tested = atom.arguments[0]
            if if_true - if_false in (tested, tested + 1):
                return self.maximum(if_true, if_false)
            if if_false - if_true in (tested, tested + 1):
                return self.minimum(if_true, if_false)
        return self._function("select", condition, if_true, if_false)

    def at_most(self, left: Size, right: Size, depth: int = 2) -> Size:
        room = right - left
        if self.is_natural(room):
            return TRUE
        if self.is_natural(room * -1 - 1):
            return FALSE
        for atom, factor, rest in room.linear_parts() if depth else ():
            if atom.kind in ("min", "max"):
                # One side may be settled in the way that leaves the answer to the other.
                cases = [
                    self.at_most(Size(0), rest + x * factor, depth - 1) for x in atom.arguments
                ]
                neutral = TRUE if (atom.kind == "min") == (factor > 0) else FALSE
                if neutral in cases:
                    return cases[cases[0] == neutral]
                break
        scale = math.gcd(*(factor for product, factor in room.terms.items() if product))
        return self._function("natural", Size({p: f // scale for p, f in room.terms.items()}))

    def equal(self, left: Size, right: Size) -> Size:
        difference = left - right
        if difference.constant is not None:
            return Size(int(difference.constant == 0))
        above, below = self.at_most(right, left), self.at_most(left, right)
        if FALSE in (above, below):
            return FALSE
        if above == below == TRUE:
            return TRUE
        for atom, factor, rest in difference.linear_parts():
            if atom.kind in ("natural", "zero") and rest.constant in (0, -factor):
                return Size({(atom,): 1}) if rest.constant else self.negation(Size({(atom,): 1}))
        scale = math.gcd(*difference.terms.values())
        scale *= 1 if difference.ordered_terms()[0][1] > 0 else -1
        return self._function("zero", Size({p: f // scale for p, f in difference.terms.items()}))

    def negation(self, condition: Size) -> Size:
        if (atom := condition.atom) and atom.kind == "natural":
            return self.at_most(atom.arguments[0], Size(-1))
        return TRUE - condition

    def either(self, first: Size, second: Size) -> Size:
        tests = [x.arguments[0] for x in (first.atom, second.atom) if x and x.kind == "natural"]
        if len(tests) == 2 and self.is_natural(tests[0] - tests[1]):
            return first
        return self.maximum(first, second)

    def assume(self, condition: Size) -> None:
        """Takes a condition, in its simplest form, as true from now on.

        A late condition teaches nothing about early atoms, which kernels use before it is checked.
        """
        if (atom := condition.atom) is None:
            return
        self._equals[atom] = TRUE
        if atom.kind == "zero":
            self._assume_zero(atom.arguments[0])
        elif atom.kind == "natural":
            self._assume_natural(atom.arguments[0])
        if atom.kind in ("zero", "natural", "unknown"):
            self._simplest.clear()
            self._bounds.clear()
        else:
            self._simplest[atom] = TRUE
        if atom.kind == "min":
            for each in map(self.simplify, atom.arguments):
                if each.is_early == atom.is_early:
                    self.assume(each)

    def _assume_natural(self, size: Size) -> None:
        for atom, factor, rest in size.linear_parts():
            if rest.constant is not None and abs(factor) == 1:
                low, high = self._of(atom)
                if factor > 0:
                    self._limits[atom] = max(low, -rest.constant), high
                else:
                    self._limits[atom] = low, min(high, rest.constant)

    def _assume_zero(self, size: Size) -> None:
        """Writes the newest atom in terms of the others, but never an early one in late terms."""
        newest = next(atom for atom in size.atoms() if atom.is_early == size.is_early)
        for atom, factor, rest in size.linear_parts():
            if atom is newest and abs(factor) == 1:
                value = rest * -factor
                low, high = self._of(atom)
                if value.is_early == atom.is_early:
                    self._assume_natural(value - low)
                    self._assume_natural(value * -1 + high)
                self._equals[atom] = value


def unknowns_in(size: Size) -> list[Atom]:
    """From the oldest."""
    found: set[Atom] = set()
    pending = size.atoms()
    while pending:
        if (atom := pending.pop()) not in found:
            found.add(atom)
            pending += [inner for each in atom.arguments for inner in each.atoms()]
    return sorted((atom for atom in found if atom.kind == "unknown"), key=lambda a: a.serial)
