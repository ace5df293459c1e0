"""Computes PyTorch's formulas for dynamic sizes in the IR, and checks conditions on them.

What depends only on the function's inputs is computed once, at the function's start. So equal sizes
are the same value, and a call with wrong sizes fails before it changes any state.
"""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import sympy
import torch
from iree.compiler import ir
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from halyard_compile.importers.torch.lowering.elements import Element

_RELATIONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def _float(x: Element) -> Element:
    return x.to(torch.float64)


def _floor_quotient(x: Element, y: Element) -> Element:
    return x.apply("arith.floordivsi", y)


def _modulo(x: Element, y: Element) -> Element:
    return x - _floor_quotient(x, y) * y


def _floor(x: Element) -> Element:
    if not x.is_float:
        return x
    whole = x.to(None)
    return _float(whole).test("gt", x).select(whole - 1, whole)


def _round(x: Element) -> Element:
    """To the nearest integer, and from a half to the even one."""
    up = _floor(x + 0.5)
    return (_float(up) - x).test("eq", 0.5).select(up - (up & 1), up)


def _folding(combine: Callable[[Element, Element], Element]) -> Callable[..., Element]:
    def fold(*terms: Element) -> Element:
        if any(each.is_float for each in terms):
            terms = tuple(map(_float, terms))
        return functools.reduce(combine, terms)

    return fold


# By the name of sympy's class, or of PyTorch's.
_FUNCTIONS: dict[str, Callable[..., Element]] = {
    "Abs": abs,
    "Add": _folding(Element.__add__),
    "And": _folding(Element.__and__),
    "CeilToInt": lambda x: -_floor(-x),
    "CleanDiv": _floor_quotient,
    "FloatPow": lambda x, y: _float(x).apply("math.powf", y),
    "FloatTrueDiv": lambda x, y: _float(x) / y,
    "FloorDiv": _floor_quotient,
    "FloorToInt": _floor,
    "Identity": lambda x: x,
    "IntTrueDiv": lambda x, y: _float(x) / y,
    "Max": _folding(lambda x, y: x.test("gt", y).select(x, y)),
    "Min": _folding(lambda x, y: x.test("lt", y).select(x, y)),
    "Mod": _modulo,
    "Mul": _folding(Element.__mul__),
    "Not": Element.__invert__,
    "OpaqueUnaryFn_sqrt": lambda x: _float(x).apply("math.sqrt"),
    "Or": _folding(Element.__or__),
    "PythonMod": _modulo,
    "RoundToInt": _round,
    "ToFloat": _float,
    "TruncToFloat": lambda x: _float(x.to(None)),
    "TruncToInt": lambda x: x.to(None),
    "Where": Element.select,
    "ceiling": lambda x: -_floor(-x),
    "floor": _floor,
}


class Sizes:
    def __init__(self, start: ir.InsertionPoint) -> None:
        self.start = start
        self.names: dict[sympy.Symbol, sympy.Symbol] = {}  # for messages
        self._at_start: dict[sympy.Expr, Element] = {}
        self._read: dict[sympy.Symbol, Element] = {}  # the numbers that come from tensors
        self._ranges: dict[sympy.Symbol, Any] = {}
        self._checked: set[sympy.Expr] = set()
        self._branches = 0

    def bind_input(self, symbol: sympy.Symbol, value: Element) -> None:
        self._at_start[symbol] = value

    def bind_read(self, symbol: sympy.Symbol, value: Element) -> None:
        self._read[symbol] = value

    def knows(self, formula: sympy.Expr) -> bool:
        return all(each in self._at_start or each in self._read for each in formula.free_symbols)

    def assume_range(self, symbol: sympy.Symbol, low: int | None, high: int | None) -> None:
        """The caller sees to it that a call checks the range."""
        given = ValueRanges(-int_oo if low is None else low, int_oo if high is None else high)
        self._ranges[symbol] = given & self._ranges.get(symbol, given)

    def proves(self, condition: sympy.Expr) -> bool:
        if condition in (True, False):
            return bool(condition)
        if condition in self._checked:
            return True
        if isinstance(condition, sympy.Or):
            return any(map(self.proves, condition.args))
        if not isinstance(condition, sympy.Rel) or not (condition.lhs - condition.rhs).is_integer:
            return False
        difference = sympy.expand(condition.lhs - condition.rhs)
        ranges = {
            s: self._ranges.get(s, ValueRanges.unknown_int()) for s in difference.free_symbols
        }
        if not all(symbol.is_integer for symbol in ranges):
            return False
        bounds = bound_sympy(difference, ranges)
        if isinstance(condition, sympy.Ne):
            return bool(bounds.lower > 0 or bounds.upper < 0)
        return all(condition.func(end, 0) == sympy.true for end in (bounds.lower, bounds.upper))

    @contextmanager
    def branch(self) -> Iterator[None]:
        """What is checked in a branch or a loop holds only there."""
        saved = dict(self._read), dict(self._ranges), set(self._checked)
        self._branches += 1
        yield
        self._branches -= 1
        self._read, self._ranges, self._checked = saved

    def _is_early(self, formula: sympy.Expr) -> bool:
        return all(each in self._at_start for each in formula.free_symbols)

    def _place(self, is_early: bool) -> AbstractContextManager[Any]:
        return self.start if is_early else nullcontext()

    def value(self, formula: Any) -> Element:
        """An index, an f64 or a bool."""
        formula = sympy.sympify(formula)
        if known := self._at_start.get(formula) or self._read.get(formula):
            return known
        with self._place(is_early := self._is_early(formula)):
            result = self._compute(formula)
        if is_early:
            self._at_start[formula] = result
        return result

    def _compute(self, formula: sympy.Expr) -> Element:
        if formula in (sympy.true, sympy.false):
            return Element.of(bool(formula), torch.bool)
        if formula.is_Integer:
            return Element.of(int(formula), None)
        if formula.is_Number:
            return Element.of(float(formula), torch.float64)
        name = type(formula).__name__
        if name == "Piecewise":
            *choices, (result, _) = ([self.value(each) for each in pair] for pair in formula.args)
            for choice, condition in reversed(choices):
                result = condition.select(choice, result)
            return result
        operands = [self.value(each) for each in formula.args]
        if isinstance(formula, sympy.Rel):
            return _folding(lambda x, y: x.test(_RELATIONS[formula.rel_op], y))(*operands)
        if name in ("Pow", "PowByNatural") and formula.args[1].is_Integer:
            power = math.prod([operands[0]] * (abs(formula.args[1]) - 1), start=operands[0])
            return power if formula.args[1] > 0 else Element.of(1, torch.float64) / power
        if name not in _FUNCTIONS:
            raise NotImplementedError(f"its size {formula.xreplace(self.names)} cannot be computed")
        return _FUNCTIONS[name](*operands)

    def require(self, condition: sympy.Expr, subject: str = "the model") -> None:
        """Makes a call fail unless the condition holds."""
        if self.proves(condition):
            return
        with sympy.evaluate(False):
            text = str(condition.xreplace(self.names))
        message = ir.StringAttr.get(f"{subject} needs {text}, which these inputs do not meet")
        holds = self.value(condition).value
        with self._place(self._is_early(condition) and not self._branches):
            ir.Operation.create("cf.assert", [], [holds], {"msg": message})
        self._checked.add(condition)
        match getattr(condition, "canonical", None):
            case sympy.Ge(args=(sympy.Symbol(is_integer=True) as symbol, sympy.Integer() as low)):
                self.assume_range(symbol, int(low), None)
            case sympy.Le(args=(sympy.Symbol(is_integer=True) as symbol, sympy.Integer() as high)):
                self.assume_range(symbol, None, int(high))
