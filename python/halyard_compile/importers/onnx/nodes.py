"""A node as its operator's lowering sees it, and the table of those lowerings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, TypeVar

import onnx

from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.importers.onnx import tensors, types
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor
from halyard_compile.importers.onnx.types import Type

MICROSOFT = "com.microsoft"


@dataclass(frozen=True)
class Slices:
    """A sequence whose length is known only at the call: the parts of a tensor along an axis."""

    length: Size
    item: Callable[[Size], Tensor]


@dataclass(frozen=True)
class Collected:
    """A sequence that a loop appends to. It can only be joined, given an axis and if it is new."""

    join: Callable[[int, bool], Tensor] | None = None  # None inside the loop
    appended: tuple[Tensor, ...] = ()  # so far in this iteration


# A tuple is a sequence, and None is an input that is left out or an optional value that is empty.
Value: TypeAlias = Tensor | tuple[Tensor, ...] | Slices | Collected | None
Results: TypeAlias = Tensor | Sequence[Value]


class Subgraph(Protocol):
    def __call__(self, *inputs: Value) -> list[Value]:
        """Imports the graph at the current place."""


_Default = TypeVar("_Default")
_Kind = onnx.AttributeProto


@dataclass
class Node:
    """Notes what its lowering reads, so that an unknown attribute or input is never ignored."""

    operator: str
    opset: int
    inputs: Sequence[Value]
    outputs: Sequence[str]  # empty for one that is left out
    attributes: Mapping[str, onnx.AttributeProto]
    decode: Callable[[onnx.AttributeProto], Any]  # gives a tensor or a subgraph
    expand: Callable[[], list[Value]]  # imports ONNX's own definition of the operator instead
    used: set[str | int] = field(default_factory=set)

    def value(self, position: int) -> Value:
        self.used.add(position)
        return self.inputs[position] if position < len(self.inputs) else None

    def values(self, start: int = 0) -> list[Value]:
        return [self.value(position) for position in range(start, len(self.inputs))]

    def optional(self, position: int) -> Tensor | None:
        found = self.value(position)
        return None if found is None else as_tensor(found)

    def __getitem__(self, position: int) -> Tensor:
        if (found := self.optional(position)) is None:
            raise CompileError(f"its input {position} is missing")
        return found

    def tensors(self, start: int = 0) -> list[Tensor]:
        return [self[position] for position in range(start, len(self.inputs))]

    def wants(self, position: int) -> bool:
        return position < len(self.outputs) and bool(self.outputs[position])

    def ignore(self, *names: str | int) -> None:
        """Accepts attributes or inputs that cannot change the result."""
        self.used.update(names)

    def _attribute(self, name: str, kind: int, default: Any) -> Any:
        self.used.add(name)
        if (attribute := self.attributes.get(name)) is None:
            if default is ...:
                raise CompileError(f"its attribute {name} is missing")
            return default
        if attribute.type != kind:
            wanted = _Kind.AttributeType.Name(kind).lower()
            raise CompileError(f"its attribute {name} must have the type {wanted}")
        return self.decode(attribute)

    def integer(self, name: str, default: Any = ...) -> int:
        return int(self._attribute(name, _Kind.INT, default))

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.integer(name, default))

    def real(self, name: str, default: Any = ...) -> float:
        return float(self._attribute(name, _Kind.FLOAT, default))

    def text(self, name: str, default: Any = ...) -> str:
        return str(self._attribute(name, _Kind.STRING, default))

    def choice(self, name: str, *choices: str) -> str:
        """The first choice is the default."""
        if (found := self.text(name, choices[0])) not in choices:
            raise UnsupportedError(f'its attribute {name}="{found}" is not supported')
        return found

    def integers(self, name: str, default: Any = ...) -> list[int]:
        return list(self._attribute(name, _Kind.INTS, default))

    def reals(self, name: str) -> list[float]:
        return list(self._attribute(name, _Kind.FLOATS, ()))

    def texts(self, name: str) -> list[str]:
        return list(self._attribute(name, _Kind.STRINGS, ()))

    def constant(self, name: str, default: _Default) -> Tensor | _Default:
        found: Tensor | _Default = self._attribute(name, _Kind.TENSOR, default)
        return found

    def graph(self, name: str) -> Subgraph:
        found: Subgraph = self._attribute(name, _Kind.GRAPH, ...)
        return found

    def dtype(self, name: str, default: Type | None = None) -> Type:
        code = self.integer(name, ... if default is None else 0)
        return default if default is not None and code == 0 else types.from_onnx(code)

    def axis(self, rank: int, default: Any = ..., name: str = "axis") -> int:
        return normal_axis(self.integer(name, default), rank)

    def only(self, name: str, default: int) -> None:
        """Refuses any other value of an attribute."""
        if (found := self.integer(name, default)) != default:
            raise UnsupportedError(f"its attribute {name}={found} is not supported")

    def sizes(self, position: int, name: str = "") -> list[Size] | None:
        """Integers from an input, or from the attribute that older operator sets have instead."""
        if name in self.attributes:
            return list(self.integers(name))
        found = self.optional(position)
        return None if found is None else tensors.integers(found)


def as_tensor(found: Value) -> Tensor:
    if not isinstance(found, Tensor):
        raise UnsupportedError("a sequence or an empty optional value is not supported here")
    return found


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise CompileError(f"the axis {axis} is out of range for {rank} axes")
    return axis % rank


def fixed(size: Size, what: str) -> int:
    if not isinstance(size, int):
        raise UnsupportedError(f"{what} must be known when the model is compiled")
    return size


Lowering: TypeAlias = Callable[[Node], Results]
LOWERINGS: dict[tuple[str, str], Lowering] = {}


def lowers(*operators: str, domain: str = "") -> Callable[[Lowering], Lowering]:
    def register(lowering: Lowering) -> Lowering:
        LOWERINGS.update({(domain, name): lowering for name in operators})
        return lowering

    return register
