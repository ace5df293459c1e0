"""The function that is being written, as MLIR text, with its arithmetic on sizes and its checks."""

import itertools
import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from halyard_compile.errors import CompileError
from halyard_compile.importers.onnx import symbolic
from halyard_compile.importers.onnx.symbolic import Atom, Size
from halyard_compile.request import Array
from halyard_compile.weights import Weights

# Stands for the current node's location, in the text of an operation's region.
LOCATION = "\0"

_VALUE = re.compile(r"%v\d+")


def quote(text: str) -> str:
    """A string literal of MLIR. It has no percent sign, so nothing in it looks like a value."""
    data = text.encode(errors="replace")
    escaped = re.sub(rb"[^ !#$&-\[\]-~]", lambda match: b"\\%02X" % match[0][0], data)
    return f'"{escaped.decode()}"'


@dataclass
class Block:
    """Operations in their order. One with no name has an effect, and is kept even if unused."""

    operations: list[tuple[str | None, str]] = field(default_factory=list)
    # The result of each operation's text, and the value of each size, here or in an outer block.
    known: ChainMap[object, str] = field(default_factory=ChainMap)
    has_effects: bool = False

    def text(self, ending: str) -> str:
        """Leaves out what the ending does not need, such as a tensor of which only the shape is."""
        used = set(_VALUE.findall(ending))
        lines = [ending]
        for name, line in reversed(self.operations):
            if name is None or name in used:
                used.update(_VALUE.findall(line))
                lines.append(line)
        return "\n".join(reversed(lines))


class Function:
    def __init__(self, weights: Weights, *, has_float64: bool) -> None:
        self.has_float64 = has_float64  # whether the device computes with it at a good speed
        self.node = "the model's inputs"  # what locations and failed checks name
        self.globals: dict[str, str] = {}  # the text of each that is not a weight, by its symbol
        self._weights = weights
        self._symbols: dict[object, str] = {}
        self._numbers = itertools.count()
        # A check between two kernels would split the device's work into two submissions. So all
        # that the shapes of the inputs settle comes first.
        self._start = Block()
        self._body = self._block = Block()

    def new_name(self) -> str:
        return f"%v{next(self._numbers)}"

    def _append(self, block: Block, name: str | None, text: str) -> None:
        location = f" loc({quote(self.node)})"
        block.operations.append((name, text.replace(LOCATION, location) + location))

    def emit(self, text: str, *, early: bool = False, results: int = 1) -> str:
        """Adds an operation with no effects, unless an equal one is in reach. Gives its name."""
        block = self._start if early else self._block
        if (name := block.known.get(text)) is None:
            name = block.known[text] = self.new_name()
            self._append(block, name, f"{name}{f':{results}' * (results > 1)} = {text}")
        return name

    def emit_effect(self, text: str, *, early: bool = False, results: int = 0) -> str:
        block = self._start if early and self._block is self._body else self._block
        name = self.new_name()
        block.has_effects = True
        self._append(block, None, f"{name}:{results} = {text}" if results else text)
        return name

    def new_block(self) -> Block:
        return Block(known=self._block.known.new_child())

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self._block = self._block, block
        try:
            with symbolic.branch():
                yield
        finally:
            self._block = outer

    def text(self, ending: str) -> str:
        return Block(self._start.operations + self._body.operations).text(ending)

    def weight(self, name: str, array: Array) -> str:
        """The symbol of the array's global."""
        key = array.ctypes.data, array.shape, array.strides, array.dtype
        if key not in self._symbols:
            self._symbols[key] = self._weights.add(name, array)
        return self._symbols[key]

    def index(self, size: Size) -> str:
        """The value of type index that holds the size."""
        return self._index(symbolic.resolve(size))

    def _index(self, size: Size) -> str:
        if isinstance(size, int):
            return self.emit(f"arith.constant {(size + 2**63) % 2**64 - 2**63} : index", early=True)
        if name := self._start.known.get(size) or self._block.known.get(size):
            return name
        early = symbolic.is_early(size)
        addends = []
        for factors, coefficient in size.terms:
            names = [self._atom(atom) for atom in factors]
            if coefficient != 1 or not names:
                names.append(self._index(coefficient))
            addends.append(self._combine("muli", names, early))
        name = self._combine("addi", addends, early)
        (self._start if early else self._block).known[size] = name
        return name

    def _combine(self, operation: str, names: Sequence[str], early: bool) -> str:
        result = names[0]
        for name in names[1:]:
            result = self.emit(f"arith.{operation} {result}, {name} : index", early=early)
        return result

    def _atom(self, atom: Atom) -> str:
        if atom.kind == "value":
            return atom.name
        early = all(map(symbolic.is_early, atom.arguments))
        names = [self._index(argument) for argument in atom.arguments]
        zero, one = self._index(0), self._index(1)

        def choose(predicate: str, a: str, b: str, then: str, otherwise: str) -> str:
            test = self.emit(f"arith.cmpi {predicate}, {a}, {b} : index", early=early)
            return self.emit(f"arith.select {test}, {then}, {otherwise} : index", early=early)

        match atom.kind:
            case "min" | "max":
                return self._combine(f"{atom.kind}si", names, early)
            case "less" | "equal":
                return choose("slt" if atom.kind == "less" else "eq", names[0], names[1], one, zero)
            case "select":
                return choose("ne", names[0], zero, names[1], names[2])
            case "broadcast":
                result = names[0]
                for name in names[1:]:
                    result = choose("eq", result, one, name, result)
                return result
        dividend, divisor = names
        if not isinstance(atom.arguments[1], int) or atom.arguments[1] == 0:
            divisor = choose("eq", divisor, zero, one, divisor)
        quotient = self._combine("floordivsi", [dividend, divisor], early)
        if atom.kind == "floor":
            return quotient
        whole = self._combine("muli", [quotient, divisor], early)
        return self._combine("subi", [dividend, whole], early)

    def truth(self, condition: Size) -> str:
        """The value of type i1 that holds the condition."""
        condition = symbolic.resolve(condition)
        text = f"arith.cmpi ne, {self._index(condition)}, {self._index(0)} : index"
        return self.emit(text, early=symbolic.is_early(condition))

    def require(self, condition: Size, complaint: str) -> None:
        """Fails the import if the condition cannot hold, and else the call if it does not."""
        condition = symbolic.resolve(condition)
        if condition == 0:
            raise CompileError(complaint)
        if condition != 1 and ("checked", condition) not in self._block.known:
            name = self._block.known["checked", condition] = self.truth(condition)
            message = quote(f"{self.node}: {complaint}")
            self.emit_effect(f"cf.assert {name}, {message}", early=symbolic.is_early(condition))


_current: ContextVar[Function] = ContextVar("function")


def current() -> Function:
    return _current.get()


@contextmanager
def writing(function: Function) -> Iterator[Function]:
    token = _current.set(function)
    try:
        with symbolic.branch():
            yield function
    finally:
        _current.reset(token)


def require(condition: Size, complaint: str) -> None:
    current().require(condition, complaint)


def require_at_most(a: Size, b: Size, complaint: str) -> None:
    a, b = symbolic.resolve(a), symbolic.resolve(b)
    require(symbolic.at_most(a, b), complaint)
    symbolic.assume_not_negative(b - a)


def require_equal(a: Size, b: Size, what: str = "the sizes") -> Size:
    """Gives the simpler of the two."""
    if not symbolic.is_same(a, b):
        a, b = symbolic.resolve(a), symbolic.resolve(b)
        require(symbolic.equal(a, b), f"{what} must be equal, but {brief(a)} is not {brief(b)}")
        symbolic.assume_equal(a, b)
    return symbolic.resolve(b if isinstance(b, int) else a)


def brief(size: Size) -> str:
    """A size as a message gives it."""
    return str(size) if len(symbolic.atoms(size)) <= 3 else "a computed size"
