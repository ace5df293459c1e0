"""Writes a program that runs every instruction on numbers, and the results that it should give.

Usage: numbers_program.py PROGRAM.mlir EXPECTED.txt
"""

import math
import operator
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

Number = int | float
Inputs = Sequence[tuple[Number, ...]]


@dataclass
class Case:
    opcode: str
    types: list[str]  # Of the operands, and then of the result.
    operands: tuple[Number, ...]
    result: Number

    def __str__(self) -> str:
        return f"{self.opcode}({','.join(map(str, self.operands))})"


def bits_of(value: Number, kind: str) -> int:
    if kind[0] == "i":
        return int(value) % 2 ** int(kind[1:])
    return int.from_bytes(struct.pack("<f" if kind == "f32" else "<d", value), "little")


def signed(value: Number, width: int) -> int:
    return (int(value) + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


def nearest(value: float) -> int:
    return int(math.copysign(math.floor(abs(value) + 0.5), value))


def quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def each(opcode: str, types: str, inputs: Inputs, rule: Callable[..., Number]) -> Iterator[Case]:
    for operands in inputs:
        yield Case(opcode, types.split(), operands, rule(*operands))


def integer_cases(width: int) -> Iterator[Case]:
    t = f"i{width}"
    top = 2 ** (width - 1)
    singles = [(0,), (top // 8 + 5,), (-7,)]
    pairs = [(-7, 2), (5, -3), (top - 1, top // 4 + 1), (9, 9)]

    def unsigned(rule: Callable[[int, int], Number]) -> Callable[[int, int], Number]:
        return lambda a, b: rule(a % 2**width, b % 2**width)

    plain = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
    plain |= {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
    for name, rule in plain.items():
        yield from each(f"{name}.{t}", f"{t} {t} {t}", pairs, rule)
    by_sign = {"div": quotient, "rem": lambda a, b: a - b * quotient(a, b), "min": min, "max": max}
    for name, rule in by_sign.items():
        yield from each(f"{name}.{t}.s", f"{t} {t} {t}", pairs, rule)
        yield from each(f"{name}.{t}.u", f"{t} {t} {t}", pairs, unsigned(rule))
    tests = {f"eq.{t}": operator.eq, f"ne.{t}": operator.ne, f"lt.{t}.s": operator.lt}
    for name, rule in (tests | {f"lt.{t}.u": unsigned(operator.lt)}).items():
        yield from each(f"cmp.{name}", f"{t} {t} i32", pairs, rule)
    yield from each(f"cmp.nz.{t}", f"{t} i32", [(0,), (-top,)], bool)
    yield from each(f"abs.{t}", f"{t} {t}", [*singles, (-top,)], abs)
    yield from each(f"not.{t}", f"{t} {t}", singles, operator.invert)
    yield from each(f"ctlz.{t}", f"{t} {t}", singles, lambda a: width - bits_of(a, t).bit_length())
    yield from each(f"fma.{t}", f"{t} {t} {t} {t}", [(top - 1, 3, -5)], lambda a, b, c: a * b + c)
    shifts = [(-77, 3), (-77, width - 1), (77, width + 2)]
    yield from each(f"shl.{t}", f"{t} i32 {t}", shifts, lambda a, n: a << n % width)
    yield from each(f"shr.{t}.s", f"{t} i32 {t}", shifts, lambda a, n: a >> n % width)
    yield from each(f"shr.{t}.u", f"{t} i32 {t}", shifts, lambda a, n: bits_of(a, t) >> n % width)


def float_cases(width: int) -> Iterator[Case]:
    t = f"f{width}"
    pairs = [(7.5, 2.0), (0.75, -3.0)]
    halves = [(2.5,), (-3.5,), (1.25,)]
    smooth = ["atan", "cos", "sin", "tanh", "erf", "sqrt"]
    smooth += ["exp", "expm1", "log", "log10", "log1p", "log2"]
    functions = {name: getattr(math, name) for name in smooth}
    functions |= {"exp2": lambda a: 2**a, "rsqrt": lambda a: a**-0.5}
    for name, rule in functions.items():
        yield from each(f"{name}.{t}", f"{t} {t}", [(0.625,)], rule)
    functions = {"abs": abs, "neg": operator.neg, "ceil": math.ceil, "floor": math.floor}
    for name, rule in (functions | {"round": nearest}).items():
        yield from each(f"{name}.{t}", f"{t} {t}", halves, rule)
    yield from each(f"round.{t}.even", f"{t} {t}", halves, round)
    functions = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "pow": pow}
    functions |= {"div": operator.truediv, "rem": math.fmod, "atan2": math.atan2}
    for name, rule in (functions | {"min": min, "max": max}).items():
        yield from each(f"{name}.{t}", f"{t} {t} {t}", pairs, rule)
    yield from each(f"fma.{t}", f"{t} {t} {t} {t}", [(1.5, 3.0, -5.0)], lambda a, b, c: a * b + c)

    ordered = [(1.0, 2.0), (2.0, 1.0), (2.0, 2.0)]
    tests = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "lte": operator.le}
    for name, rule in tests.items():
        for suffix in "ou":
            opcode = f"cmp.{name}.{t}.{suffix}"
            yield from each(opcode, f"{t} {t} i32", ordered, rule)
            yield Case(opcode, [t, t, "i32"], (math.nan, 1.0), suffix == "u")
    yield from each(f"cmp.nan.{t}", f"{t} i32", [(math.nan,), (math.inf,)], math.isnan)

    # MLIR has no casts between f64 and i32, so assembled.vmasm has those.
    for size in range(width, 65, 32):
        i = f"i{size}"
        yield from each(f"cast.s{i}.{t}", f"{i} {t}", [(-3,), (2 ** (size - 2),)], float)
        yield Case(f"cast.u{i}.{t}", [i, t], (-(2 ** (size - 2)),), 0.75 * 2**size)
        yield from each(f"cast.{t}.s{i}", f"{t} {i}", [*halves, (2.0 ** (size - 2),)], math.trunc)
        yield from each(f"cast.{t}.u{i}", f"{t} {i}", [(2.5,), (0.75 * 2**size,)], math.trunc)
    # These have no defined result in C.
    yield Case(f"cast.{t}.si64", [t, "i64"], (math.inf,), 2**63 - 1)
    yield Case(f"cast.{t}.si64", [t, "i64"], (-math.inf,), -(2**63))
    yield Case(f"cast.{t}.si64", [t, "i64"], (math.nan,), 0)
    i = f"i{width}"
    yield Case(f"bitcast.{t}.{i}", [t, i], (-1.5,), bits_of(-1.5, t))
    yield Case(f"bitcast.{i}.{t}", [i, t], (bits_of(1.5, t),), 1.5)


def all_cases() -> Iterator[Case]:
    for width in (32, 64):
        yield from integer_cases(width)
        yield from float_cases(width)
    for size in (8, 16):
        low = 0x1234F6F8 % 2**size
        yield Case(f"trunc.i32.i{size}", ["i32", "i32"], (0x1234F6F8,), low)
        yield Case(f"ext.i{size}.i32.u", ["i32", "i32"], (0x1234F6F8,), low)
        yield Case(f"ext.i{size}.i32.s", ["i32", "i32"], (0x1234F6F8,), signed(low, size))
    yield Case("trunc.i64.i32", ["i64", "i32"], (2**40 + 7,), 7)
    yield Case("ext.i32.i64.s", ["i32", "i64"], (-2,), -2)
    yield Case("ext.i32.i64.u", ["i32", "i64"], (-2,), 2**32 - 2)
    yield Case("trunc.f64.f32", ["f64", "f32"], (0.1,), 0.1)
    yield Case("ext.f32.f64", ["f32", "f64"], (1.375,), 1.375)


def constant(value: Number, kind: str) -> str:
    if kind[0] == "i":
        return f"vm.const.{kind} {signed(value, int(kind[1:]))}"
    text = f"{value:.17e}" if math.isfinite(value) else f"{bits_of(value, kind):#x}"
    return f'"vm.const.{kind}"() <{{value = {text} : {kind}}}> : () -> {kind}'


def program(cases: list[Case], typed_kinds=("i32", "i64", "f32", "f64")) -> str:
    typed = Template((Path(__file__).parent / "programs" / "typed.mlir.in").read_text())
    lines = ["vm.module @numbers {"]
    lines += [typed.substitute(T=kind) for kind in typed_kinds]
    result_types = ", ".join(case.types[-1] for case in cases)
    lines += ["vm.export @all", f"vm.func @all() -> ({result_types}) {{"]
    for row, case in enumerate(cases):
        names = [f"%x{row}_{column}" for column in range(len(case.operands))]
        for name, value, kind in zip(names, case.operands, case.types[:-1], strict=True):
            lines.append(f"{name}c = {constant(value, kind)}")
            lines.append(f"{name} = vm.optimization_barrier {name}c : {kind}")
        signature = f"({', '.join(case.types[:-1])}) -> {case.types[-1]}"
        lines.append(f'%r{row} = "vm.{case.opcode}"({", ".join(names)}) : {signature}')
    results = ", ".join(f"%r{row}" for row in range(len(cases)))
    return "\n".join([*lines, f"vm.return {results} : {result_types}", "}", "}", ""])


if __name__ == "__main__":
    every = list(all_cases())
    Path(sys.argv[1]).write_text(program(every))
    rows = (f"{case} {bits_of(case.result, case.types[-1])}\n" for case in every)
    Path(sys.argv[2]).write_text("".join(rows))
