"""Reads affine maps."""

import ast
import re
from collections.abc import Sequence
from functools import cache
from typing import TypeAlias

from halyard_compile.routing.polynomials import Size, divide, terms_of, unknown

# For each axis of an operand, the multiple of each loop's index that goes into the axis's index.
IndexMap: TypeAlias = tuple[dict[int, int], ...]


@cache
def _parse(text: str) -> tuple[list[str], list[ast.expr]]:
    parameters, results = text.removeprefix("affine_map<").removesuffix(">").split(" -> ")
    results = results[1:-1].replace("floordiv", "//").replace("ceildiv", "//").replace("mod", "%")
    listed = ast.parse(f"[{results}]", mode="eval").body
    assert isinstance(listed, ast.List)
    return re.findall(r"\w+", parameters), listed.elts


def _evaluate(expression: ast.expr, values: dict[str, Size]) -> "Size | None":
    match expression:
        case ast.Name(id=name):
            return values[name]
        case ast.Constant(value=int(number)):
            return number
        case ast.UnaryOp(operand=operand):
            value = _evaluate(operand, values)
            return None if value is None else value * -1
    assert isinstance(expression, ast.BinOp)
    left, right = _evaluate(expression.left, values), _evaluate(expression.right, values)
    if left is None or right is None:
        return None
    match expression.op:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left - right
        case ast.Mult():
            return left * right
        case ast.FloorDiv():
            return divide(left, right)  # only an exact one, so the rounding does not matter
    return None


def apply(text: str, arguments: Sequence[Size]) -> "list[Size | None]":
    """The results of a map, with None for each that is not a polynomial."""
    parameters, results = _parse(text)
    return [_evaluate(each, dict(zip(parameters, arguments, strict=True))) for each in results]


def count_parameters(text: str) -> int:
    return len(_parse(text)[0])


@cache
def index_map(text: str) -> IndexMap | None:
    """Reads a map whose results are sums of positive multiples of the loops' indices."""
    axes = []
    for result in apply(text, [unknown(loop) for loop in range(count_parameters(text))]):
        if result is None:
            return None
        terms = terms_of(result)
        if any(len(monomial) != 1 or count < 0 for monomial, count in terms.items()):
            return None
        axes.append({monomial[0]: count for monomial, count in terms.items()})
    return tuple(axes)


def plain_loop(axis: dict[int, int]) -> int | None:
    """The loop whose index is the axis's index, if there is one."""
    return next(iter(axis)) if list(axis.values()) == [1] else None
