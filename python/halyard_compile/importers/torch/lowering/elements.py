"""Arithmetic on single elements, which follows PyTorch's rules for each type."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from iree.compiler import ir

from halyard_compile import graph, weights
from halyard_compile.importers.torch.archive import numpy_type

# The order of arith's predicates.
_INTEGER_TESTS = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_TESTS = {"eq": 1, "gt": 2, "ge": 3, "lt": 4, "le": 5, "ne": 13}

_TYPE_NAMES: dict[torch.dtype | None, str] = {None: "index"}


def element_type(dtype: torch.dtype | None) -> ir.Type:
    """None stands for MLIR's index type."""
    if dtype not in _TYPE_NAMES:
        sample = np.zeros((), numpy_type(dtype))
        _TYPE_NAMES[dtype] = str(weights.tensor_type(sample).element_type)
    return ir.Type.parse(_TYPE_NAMES[dtype])


def computing_type(dtype: torch.dtype) -> torch.dtype:
    """PyTorch computes with narrow floats in f32, and rounds the result."""
    return torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype


def extreme(dtype: torch.dtype, *, highest: bool) -> float:
    if dtype.is_floating_point:
        return math.inf if highest else -math.inf
    if dtype == torch.bool:
        return highest
    return int(torch.iinfo(dtype).max if highest else torch.iinfo(dtype).min)


@dataclass(frozen=True, eq=False)
class Element:
    """A scalar in the IR. The other operand of an operator is one of its type, or a number."""

    value: ir.Value
    dtype: Any  # a torch.dtype, or None for an index

    @staticmethod
    def of(number: Any, dtype: torch.dtype | None) -> "Element":
        if isinstance(number, Element):
            return number.to(dtype)
        kind = element_type(dtype)
        if dtype is not None and dtype.is_complex:
            parts = (Element.of(n, dtype.to_real()).value for n in (number.real, number.imag))
            return Element(graph.create("complex.create", list(parts), kind), dtype)
        if dtype == torch.bool:
            number = bool(number)
        elif dtype is not None and not dtype.is_floating_point:
            half = 1 << (8 * dtype.itemsize - 1)
            number = (int(number) + half) % (2 * half) - half
        return Element(graph.constant(number, kind), dtype)

    @property
    def is_float(self) -> bool:
        return self.dtype is not None and bool(self.dtype.is_floating_point)

    @property
    def is_complex(self) -> bool:
        return self.dtype is not None and bool(self.dtype.is_complex)

    @property
    def is_unsigned(self) -> bool:
        return self.dtype is not None and not self.dtype.is_signed

    def like(self, number: Any) -> "Element":
        return Element.of(number, self.dtype)

    def apply(self, name: str, *others: Any) -> "Element":
        operands = [self.value, *(self.like(each).value for each in others)]
        return Element(graph.create(name, operands, self.value.type), self.dtype)

    def cast(self, name: str, dtype: torch.dtype | None) -> "Element":
        return Element(graph.create(name, [self.value], element_type(dtype)), dtype)

    def parts(self) -> tuple["Element", "Element"]:
        """The real and imaginary parts of a complex number."""
        real = self.dtype.to_real()
        return self.cast("complex.re", real), self.cast("complex.im", real)

    def with_imaginary(self, other: Any) -> "Element":
        dtype = self.dtype.to_complex()
        operands = [self.value, self.like(other).value]
        return Element(graph.create("complex.create", operands, element_type(dtype)), dtype)

    def to(self, dtype: Any) -> "Element":
        if dtype == self.dtype:
            return self
        if dtype == torch.bool:
            return self.test("ne", 0)
        if self.dtype is None:
            return self.cast("arith.index_cast", torch.int64).to(dtype)
        if dtype is None:
            return self.to(torch.int64).cast("arith.index_cast", None)
        if dtype.is_complex:
            real, imaginary = self.parts() if self.is_complex else (self, 0)
            return real.to(dtype.to_real()).with_imaginary(imaginary)
        if self.is_complex:
            return self.parts()[0].to(dtype)
        if not self.is_float and dtype.is_floating_point:
            name = "arith.uitofp" if self.is_unsigned else "arith.sitofp"
            return self.cast(name, computing_type(dtype)).to(dtype)
        if self.is_float and not dtype.is_floating_point:
            wide = torch.int32 if dtype.itemsize < 4 or dtype == torch.int32 else torch.int64
            return self.to(computing_type(self.dtype)).cast("arith.fptosi", wide).to(dtype)
        growth = dtype.itemsize - (0 if self.dtype == torch.bool else self.dtype.itemsize)
        if self.is_float and growth == 0:
            return self.to(torch.float32).to(dtype)
        if self.is_float:
            return self.cast("arith.extf" if growth > 0 else "arith.truncf", dtype)
        if growth > 0:
            return self.cast("arith.extui" if self.is_unsigned else "arith.extsi", dtype)
        return self.cast("arith.trunci", dtype) if growth < 0 else Element(self.value, dtype)

    def _by_kind(self, stem: str, for_bool: str, other: Any) -> "Element":
        if self.is_complex:
            return self.apply(f"complex.{stem}", other)
        if self.dtype == torch.bool:
            return self.apply(f"arith.{for_bool}", other)
        return self.apply(f"arith.{stem}{'f' if self.is_float else 'i'}", other)

    def __add__(self, other: Any) -> "Element":
        return self._by_kind("add", "ori", other)

    def __sub__(self, other: Any) -> "Element":
        return self._by_kind("sub", "xori", other)

    def __mul__(self, other: Any) -> "Element":
        return self._by_kind("mul", "andi", other)

    def __truediv__(self, other: Any) -> "Element":
        return self.apply("complex.div" if self.is_complex else "arith.divf", other)

    def __neg__(self) -> "Element":
        return self.apply("arith.negf") if self.is_float else self.like(0) - self

    def __and__(self, other: Any) -> "Element":
        return self.apply("arith.andi", other)

    def __or__(self, other: Any) -> "Element":
        return self.apply("arith.ori", other)

    def __xor__(self, other: Any) -> "Element":
        return self.apply("arith.xori", other)

    def __invert__(self) -> "Element":
        return self ^ -1

    def __abs__(self) -> "Element":
        if self.is_complex:
            real, imaginary = self.parts()
            return (real * real + imaginary * imaginary).apply("math.sqrt")
        if self.is_float:
            return self.apply("math.absf")
        return self if self.is_unsigned else self.maximum(-self)

    def test(self, relation: str, other: Any) -> "Element":
        """A relation is one of eq, ne, lt, le, gt and ge. Only ne holds for a NaN."""
        other = self.like(other)
        if self.is_complex:
            real, imaginary = map(lambda a, b: a.test("ne", b), self.parts(), other.parts())
            return real | imaginary if relation == "ne" else ~(real | imaginary)
        if self.is_float:
            name, number = "arith.cmpf", _FLOAT_TESTS[relation]
        else:
            sign = "" if relation in ("eq", "ne") else "u" if self.is_unsigned else "s"
            name, number = "arith.cmpi", _INTEGER_TESTS.index(sign + relation)
        predicate = {"predicate": ir.IntegerAttr.get(element_type(torch.int64), number)}
        result = graph.create(name, [self.value, other.value], element_type(torch.bool), predicate)
        return Element(result, torch.bool)

    def select(self, if_true: Any, if_false: Any) -> "Element":
        """One of the two must be an Element."""
        typed = if_true if isinstance(if_true, Element) else if_false
        operands = [self.value, typed.like(if_true).value, typed.like(if_false).value]
        return Element(graph.create("arith.select", operands, typed.value.type), typed.dtype)

    def _extreme(self, stem: str, other: Any) -> "Element":
        ending = "imumf" if self.is_float else "ui" if self.is_unsigned else "si"
        return self.apply(f"arith.{stem}{ending}", other)

    def maximum(self, other: Any) -> "Element":
        return self._extreme("max", other)

    def minimum(self, other: Any) -> "Element":
        return self._extreme("min", other)
