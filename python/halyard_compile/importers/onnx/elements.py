"""Arithmetic on the elements of tensors, from which each operator is written once.

An element is a value in a kernel's body, or is known at import. A known one is an array that holds
it for every position at once, so the code that writes an operator's kernel also folds its constants
with NumPy. An array of objects holds sizes, and so follows a model's arithmetic on shapes.
"""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.importers.onnx import function, symbolic, types
from halyard_compile.importers.onnx.symbolic import Polynomial, Size
from halyard_compile.importers.onnx.types import BOOL, FLOAT32, INT32, INT64, Type
from halyard_compile.request import Array


class NotFoldableError(Exception):
    """The result is not known at import, so a kernel has to compute it."""


@dataclass
class Body:
    """The region of a kernel."""

    lines: dict[str, str] = field(default_factory=dict)  # the name of each operation's result

    def keep_only(self, result: str) -> None:
        """Drops what the result does not need, such as the positions in an elementwise kernel."""
        used = {result}
        for line, name in reversed(list(self.lines.items())):
            if name in used:
                used.update(re.findall(r"%e\d+", line))
            else:
                del self.lines[line]

    def text(self) -> str:
        return "".join(f"{name} = {line}{function.LOCATION}\n" for line, name in self.lines.items())


_body: ContextVar[Body | None] = ContextVar("body", default=None)


@contextmanager
def writing(body: Body | None) -> Iterator[None]:
    """With no body, only what is known can be computed."""
    token = _body.set(body)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _body.reset(token)


def emit(text: str) -> str:
    if (body := _body.get()) is None:
        raise NotFoldableError
    return body.lines.setdefault(text, f"%e{len(body.lines)}")


def simplest(array: Array, dtype: Type) -> Array:
    """An array of that type, unless it holds a size that is not a number."""
    if array.dtype == object:
        if any(isinstance(item, Polynomial) for item in array.flat):
            return array
        wrapped = [(item + 2**63) % 2**64 - 2**63 for item in array.flat]
        array = np.array(wrapped, INT64).reshape(array.shape)
    return array.astype(dtype, copy=False)


def as_sizes(array: Array) -> Array:
    """The array with objects for elements. Only whole numbers can be sizes."""
    if array.dtype == object:
        return array
    whole = array.astype(INT64)
    if not np.array_equal(whole, array):
        raise NotFoldableError
    return whole.astype(object)


Operand: TypeAlias = "Element | Size | float"


@dataclass(frozen=True, eq=False)
class Element:
    dtype: Type
    known: Array | None = None
    name: str = ""  # of the value, if it is not known
    is_index: bool = False  # whether the value of an int64 has the type index
    loop: int | None = None  # the loop whose position it is, if it is just that

    def value(self, *, as_index: bool = False) -> str:
        """Its name in the kernel's body."""
        kind = "index" if as_index else types.stored(self.dtype)
        if self.known is None:
            if self.is_index == as_index:
                return self.name
            source = "index" if self.is_index else types.stored(self.dtype)
            return emit(f"arith.index_cast {self.name} : {source} to {kind}")
        if _body.get() is None:
            raise NotFoldableError
        if self.known.dtype == object:
            size = Element(INT64, None, function.current().index(self.known.item()), True)
            return size.cast(self.dtype).value(as_index=as_index)
        if types.is_float(self.dtype):
            literal = f"0x{self.known.view(f'u{self.dtype.itemsize}').item():X}"
        else:
            literal = str(self.known.view(f"i{self.dtype.itemsize}").item())
        return emit(f"arith.constant {literal} : {kind}")

    def number(self) -> Any:
        """The one number that it is at every position, or None."""
        is_one = self.known is not None and self.known.size == 1 and self.known.dtype != object
        return self.known.item() if is_one and self.known is not None else None

    def __add__(self, other: Operand) -> "Element":
        if self.is_index and isinstance(other, int) and other == 0:
            return self
        return _binary(self, other, "addf addi addi", operator.add, operator.add)

    def __sub__(self, other: Operand) -> "Element":
        return _binary(self, other, "subf subi subi", operator.sub, operator.sub)

    def __mul__(self, other: Operand) -> "Element":
        if self.is_index and isinstance(other, int) and other == 1:
            return self
        return _binary(self, other, "mulf muli muli", operator.mul, operator.mul)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Operand) -> "Element":
        return constant(other, self.dtype) - self

    def __truediv__(self, other: Operand) -> "Element":
        """Integers round towards zero. The guards refuse an integer divisor of 0."""
        if types.is_float(self.dtype):
            return _binary(self, other, "divf - -", operator.truediv)
        return _binary(
            self,
            other,
            "- divsi divui",
            lambda a, b: (a - np.fmod(a, b)) // b,
            symbolic.truncate_divide,
        )

    def __rtruediv__(self, other: Operand) -> "Element":
        return constant(other, self.dtype) / self

    def __mod__(self, other: Operand) -> "Element":
        """With the sign of the dividend."""
        return _binary(self, other, "remf remsi remui", np.fmod)

    def __neg__(self) -> "Element":
        return unary("arith.negf", self, np.negative) if types.is_float(self.dtype) else 0 - self

    def __abs__(self) -> "Element":
        if types.is_float(self.dtype):
            return unary("math.absf", self, np.abs)
        return self if self.dtype.kind == "u" else maximum(self, -self)

    def __and__(self, other: Operand) -> "Element":
        on_sizes = symbolic.minimum if self.dtype == BOOL else None
        return _binary(self, other, "- andi andi", operator.and_, on_sizes)

    def __or__(self, other: Operand) -> "Element":
        on_sizes = symbolic.maximum if self.dtype == BOOL else None
        return _binary(self, other, "- ori ori", operator.or_, on_sizes)

    def __xor__(self, other: Operand) -> "Element":
        on_sizes = symbolic.not_equal if self.dtype == BOOL else None
        return _binary(self, other, "- xori xori", operator.xor, on_sizes)

    def __invert__(self) -> "Element":
        return self ^ (1 if self.dtype == BOOL else -1)

    def __lshift__(self, other: Operand) -> "Element":
        return _binary(self, other, "- shli shli", operator.lshift)

    def __rshift__(self, other: Operand) -> "Element":
        return _binary(self, other, "- shrsi shrui", operator.rshift)

    def __lt__(self, other: Operand) -> "Element":
        return _compare(self, other, "olt slt ult", operator.lt, symbolic.less)

    def __le__(self, other: Operand) -> "Element":
        return _compare(self, other, "ole sle ule", operator.le, symbolic.at_most)

    def __gt__(self, other: Operand) -> "Element":
        return _compare(self, other, "ogt sgt ugt", operator.gt, lambda a, b: symbolic.less(b, a))

    def __ge__(self, other: Operand) -> "Element":
        return _compare(
            self, other, "oge sge uge", operator.ge, lambda a, b: symbolic.at_most(b, a)
        )

    def equals(self, other: Operand) -> "Element":
        return _compare(self, other, "oeq eq eq", operator.eq, symbolic.equal)

    def differs(self, other: Operand) -> "Element":
        return _compare(self, other, "une ne ne", operator.ne, symbolic.not_equal)

    def bitcast(self, dtype: Type) -> "Element":
        if self.known is not None and self.known.dtype != object:
            return Element(dtype, self.known.view(dtype))
        source, target = types.stored(self.dtype), types.stored(dtype)
        if source == target:
            return Element(dtype, None, self.value())
        return Element(dtype, None, emit(f"arith.bitcast {self.value()} : {source} to {target}"))

    def cast(self, dtype: Type) -> "Element":
        """Neither type may be narrow."""
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return self.cast(types.widened(self.dtype)).differs(0)
        if self.known is not None and (self.known.dtype != object or dtype.itemsize >= 4):
            return Element(dtype, simplest(self.known, dtype))
        from_float, to_float = types.is_float(self.dtype), types.is_float(dtype)
        if FLOAT32 not in (self.dtype, dtype) and (
            types.widened(self.dtype) != self.dtype or types.widened(dtype) != dtype
        ):
            return self._converted(FLOAT32)._converted(dtype)
        if from_float and not to_float and dtype.itemsize < 4:
            return self._converted(INT32)._converted(dtype)
        return self._converted(dtype)

    def _converted(self, dtype: Type) -> "Element":
        source, target = types.stored(self.dtype), types.stored(dtype)
        if source == target:
            return Element(dtype, None, self.value())
        sign = "s" if self.dtype.kind == "i" else "u"
        grows = self.dtype == BOOL or dtype.itemsize > self.dtype.itemsize
        if types.is_float(self.dtype) and types.is_float(dtype):
            name = "extf" if grows else "truncf"
        elif types.is_float(self.dtype):
            if types.widened(self.dtype) != self.dtype:
                return self._converted(FLOAT32).cast(dtype)
            name = "fptosi" if dtype.kind == "i" else "fptoui"
        elif types.is_float(dtype):
            name = f"{sign}itofp"
        else:
            name = f"ext{sign}i" if grows else "trunci"
        return Element(dtype, None, emit(f"arith.{name} {self.value()} : {source} to {target}"))


def constant(number: Operand, dtype: Type = INT64) -> Element:
    """An element is left as it is."""
    if isinstance(number, Element):
        return number
    if isinstance(number, Polynomial):
        return Element(dtype, simplest(np.array(symbolic.resolve(number), object), dtype))
    return Element(dtype, np.array(number).astype(dtype))


def _fold(
    operands: list[Element],
    dtype: Type,
    on_arrays: Callable[..., Any],
    on_sizes: Callable[..., Size] | None,
) -> Element | None:
    arrays = [each.known for each in operands if each.known is not None]
    if len(arrays) < len(operands):
        return None
    if all(array.dtype != object for array in arrays):
        return Element(dtype, np.asarray(on_arrays(*arrays)).astype(dtype, copy=False))
    if on_sizes is None:
        return None
    try:
        result = np.frompyfunc(on_sizes, len(arrays), 1)(*map(as_sizes, arrays))
    except NotFoldableError:
        return None
    return Element(dtype, simplest(np.asarray(result, object), dtype))


def _pair(a: Operand, b: Operand) -> tuple[Element, Element]:
    dtype = next((each.dtype for each in (a, b) if isinstance(each, Element)), INT64)
    a, b = constant(a, dtype), constant(b, dtype)
    if a.dtype != b.dtype:
        raise CompileError(f"its operands must have one type, but are {a.dtype} and {b.dtype}")
    return a, b


def _variant(names: str, dtype: Type) -> str:
    """Chooses among the names for floats, signed integers and unsigned ones."""
    name = names.split()[0 if types.is_float(dtype) else 1 if dtype.kind == "i" else 2]
    if name == "-" or types.is_narrow(dtype):
        raise UnsupportedError(f"it does not support the type {dtype}")
    return name


def _operands(a: Element, b: Element) -> tuple[str, bool]:
    is_index = a.is_index or b.is_index
    kind = "index" if is_index else types.stored(a.dtype)
    return f"{a.value(as_index=is_index)}, {b.value(as_index=is_index)} : {kind}", is_index


def _binary(
    a: Operand,
    b: Operand,
    names: str,
    on_arrays: Callable[..., Any],
    on_sizes: Callable[[Size, Size], Size] | None = None,
) -> Element:
    a, b = _pair(a, b)
    name = _variant(names, a.dtype)
    if folded := _fold([a, b], a.dtype, on_arrays, on_sizes):
        return folded
    text, is_index = _operands(a, b)
    return Element(a.dtype, None, emit(f"arith.{name} {text}"), is_index)


def _compare(
    a: Operand,
    b: Operand,
    names: str,
    on_arrays: Callable[..., Any],
    on_sizes: Callable[[Size, Size], Size],
) -> Element:
    a, b = _pair(a, b)
    name = f"arith.cmp{'f' if types.is_float(a.dtype) else 'i'} {_variant(names, a.dtype)}"
    folded = _fold([a, b], BOOL, on_arrays, on_sizes)
    return folded or Element(BOOL, None, emit(f"{name}, {_operands(a, b)[0]}"))


def unary(name: str, x: Element, on_arrays: Callable[..., Any]) -> Element:
    """An operation on a float."""
    _variant(f"{name} - -", x.dtype)
    folded = _fold([x], x.dtype, on_arrays, None)
    return folded or Element(x.dtype, None, emit(f"{name} {x.value()} : {types.stored(x.dtype)}"))


def minimum(a: Operand, b: Operand) -> Element:
    return _binary(a, b, "minimumf minsi minui", np.minimum, symbolic.minimum)


def maximum(a: Operand, b: Operand) -> Element:
    return _binary(a, b, "maximumf maxsi maxui", np.maximum, symbolic.maximum)


def clamp(x: Operand, low: Operand, high: Operand) -> Element:
    return minimum(maximum(x, low), high)


def modulo(a: Element, b: Operand) -> Element:
    """Of integers, with the sign of the divisor."""
    a, b = _pair(a, b)
    if folded := _fold([a, b], a.dtype, np.mod, symbolic.modulo):
        return folded
    rest = a % b
    return where(rest.differs(0) & ((rest < 0) ^ (b < 0)), rest + b, rest)


def where(condition: Element, a: Operand, b: Operand) -> Element:
    a, b = _pair(a, b)
    if condition.dtype != BOOL:
        raise CompileError(f"its condition must be bool, but is {condition.dtype}")
    if (truth := condition.number()) is not None:
        return a if truth else b
    if folded := _fold([condition, a, b], a.dtype, np.where, symbolic.select):
        return folded
    text, is_index = _operands(a, b)
    return Element(a.dtype, None, emit(f"arith.select {condition.value()}, {text}"), is_index)


def is_nan(x: Element) -> Element:
    return x.differs(x)


def is_between(position: Element, size: Operand) -> Element:
    """Whether it is a position on an axis of that size."""
    return (position >= 0) & (position < size)
