"""Evaluates the formulas for sizes that a .pt2 file holds as Python, without running them."""

import ast
import functools
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

import sympy
from torch.utils._sympy import functions

from halyard_compile.errors import UnsupportedError

_TORCH_FUNCTIONS = (
    "CeilDiv CeilToInt CleanDiv FloatPow FloatTrueDiv FloorDiv FloorToInt IntTrueDiv Max Min Mod"
    " PowByNatural PythonMod RoundToInt ToFloat TruncToFloat TruncToInt"
)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(functions, name) for name in _TORCH_FUNCTIONS.split()},
    **{name: getattr(sympy, name) for name in ("Add", "Integer", "Mul", "Pow", "Rational")},
    "abs": sympy.Abs,
    "float": functions.ToFloat,
    "int": functions.TruncToInt,
    "math.ceil": functions.CeilToInt,
    "math.floor": functions.FloorToInt,
    "math.sqrt": functions.OpaqueUnaryFn_sqrt,
    "math.trunc": functions.TruncToInt,
    "max": functions.Max,
    "min": functions.Min,
    "round": functions.RoundToInt,
    "torch._sym_sqrt": functions.OpaqueUnaryFn_sqrt,
    "torch.sym_float": functions.ToFloat,
    "torch.sym_max": functions.Max,
    "torch.sym_min": functions.Min,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.And: sympy.And,
    ast.Div: functions.FloatTrueDiv,
    ast.Eq: sympy.Eq,
    ast.FloorDiv: functions.FloorDiv,
    ast.Gt: sympy.Gt,
    ast.GtE: sympy.Ge,
    ast.Lt: sympy.Lt,
    ast.LtE: sympy.Le,
    ast.Mod: functions.PythonMod,
    ast.Mult: operator.mul,
    ast.Not: sympy.Not,
    ast.NotEq: sympy.Ne,
    ast.Or: sympy.Or,
    ast.Pow: operator.pow,
    ast.Sub: operator.sub,
    ast.USub: operator.neg,
}


def plain_name(path: str) -> str:
    """Gives "past_0_size_1" for `L['past'][0].size()[1]`, as PyTorch names an input by its path."""
    return "_".join(re.findall(r"[^\W_]+", path.removeprefix("L[").lower()))


def _evaluate(node: ast.expr, names: Mapping[str, sympy.Expr]) -> sympy.Expr:
    def apply(function: Callable[..., Any], *operands: ast.expr) -> sympy.Expr:
        return function(*(_evaluate(each, names) for each in operands))

    match node:
        case ast.Constant(value=int() | float() as number):
            return sympy.sympify(number)
        case ast.Call(func=ast.Name(id="Symbol"), args=[ast.Constant(value=str(name))]):
            return sympy.Symbol(name, integer=True)
        case ast.Call(func=function, args=operands):
            return apply(_FUNCTIONS[ast.unparse(function)], *operands)
        case ast.UnaryOp(op=kind, operand=operand):
            return apply(_OPERATORS[type(kind)], operand)
        case ast.BinOp(left=left, op=kind, right=right):
            return apply(_OPERATORS[type(kind)], left, right)
        case ast.BoolOp(op=kind, values=operands):
            return apply(_OPERATORS[type(kind)], *operands)
        case ast.Compare(left=left, ops=kinds, comparators=rest):
            steps = zip(kinds, [left, *rest], rest, strict=False)
            return sympy.And(*(apply(_OPERATORS[type(kind)], *pair) for kind, *pair in steps))
    return names[plain_name(ast.unparse(node))]


def evaluate(text: str, names: Mapping[str, sympy.Expr]) -> sympy.Expr:
    """`names` gives the meaning of the plain name of each input and each of its extents."""
    try:
        return _evaluate(ast.parse(text, mode="eval").body, names)
    except (KeyError, SyntaxError, TypeError) as error:
        raise UnsupportedError(
            f"cannot evaluate the model's formula for a size: {text[:200]}"
        ) from error


@functools.cache
def size_of(text: str) -> sympy.Expr:
    return evaluate(text, {})
