"""Sizes as polynomials, so that two dynamic sizes can be compared and divided when compiling."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

# The unknowns that are multiplied together, by number and in falling order.
Monomial: TypeAlias = tuple[int, ...]
# A size that does not vary is always an int, so `==` compares any two.
Size: TypeAlias = "int | Polynomial"

# What an unknown is taken to be where only a guess is needed, as for the cost of an operation.
_TYPICAL = 61


class Polynomial:
    __slots__ = ("_hash", "terms")

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = terms
        self._hash = hash(frozenset(terms.items()))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __repr__(self) -> str:
        return " + ".join(f"{n}{''.join(f'*s{i}' for i in each)}" for each, n in self.terms.items())

    def __add__(self, other: Size) -> Size:
        return _sum([*self.terms.items(), *terms_of(other).items()]) if other != 0 else self

    def __mul__(self, other: Size) -> Size:
        if other == 1:
            return self
        return _sum(
            (tuple(sorted(left + right, reverse=True)), m * n)
            for left, m in self.terms.items()
            for right, n in terms_of(other).items()
        )

    def __sub__(self, other: Size) -> Size:
        return self + other * -1

    def __rsub__(self, other: Size) -> Size:
        return self * -1 + other

    __radd__ = __add__
    __rmul__ = __mul__


def _sum(terms: Iterable[tuple[Monomial, int]]) -> Size:
    total: dict[Monomial, int] = {}
    for monomial, count in terms:
        total[monomial] = total.get(monomial, 0) + count
    total = {monomial: count for monomial, count in total.items() if count}
    return Polynomial(total) if any(total) else total.get((), 0)


def unknown(number: int) -> Polynomial:
    return Polynomial({(number,): 1})


def terms_of(size: Size) -> Mapping[Monomial, int]:
    if isinstance(size, int):
        return {(): size} if size else {}
    return size.terms


def unknowns_of(size: Size) -> set[int]:
    return {number for monomial in terms_of(size) for number in monomial}


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def substitute(size: Size, value_of: Callable[[int], Size]) -> Size:
    total: Size = 0
    for monomial, count in terms_of(size).items():
        total = total + count * product(map(value_of, monomial))
    return total


def estimate(size: Size) -> int:
    return sum(count * _TYPICAL ** len(each) for each, count in terms_of(size).items())


def divide(size: Size, divisor: Size) -> "Size | None":
    """The quotient, if there is no remainder whatever the unknowns are."""
    if divisor == 1:
        return size
    if divisor == 0:
        return None
    if isinstance(size, int) and isinstance(divisor, int):
        return None if size % divisor else size // divisor
    first, first_count = max(terms_of(divisor).items())
    quotient: Size = 0
    while size != 0:
        monomial, count = max(terms_of(size).items())
        rest = list(monomial)
        for number in first:
            if number not in rest:
                return None
            rest.remove(number)
        if count % first_count:
            return None
        term = _sum([(tuple(rest), count // first_count)])
        quotient, size = quotient + term, size - term * divisor
    return quotient
