"""What a function takes and gives, and matching inputs to it by name."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from halyard import _arrays
from halyard._errors import InvalidArgumentError, UnsupportedError


@dataclasses.dataclass(frozen=True)
class ValueInfo:
    """One input or result of a function, as far as its file says.

    name: from iree.abi.name, or else "input0", "output0" and so on.
    kind: "i32", "i64", "f32", "f64", "tensor", "buffer", "list", "object", or "reference" for
        something that is known only not to be a number.
    type: for people, such as "tensor<?x4xf32>". It is empty if the file does not say.
    dtype: of a tensor's elements, or None if that is unknown or NumPy has no such type.
    shape: a tensor's extents, with None for a dynamic one, or None if the rank is unknown.
    written: whether a call changes the Tensor that it is given, or None if it may.
    copied: whether a call copies the input to protect it, which Tensor.donate saves.
    storage_for: the index of the result that is stored in this input.
    """

    name: str
    kind: str
    type: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | None, ...] | None
    written: bool | None
    copied: bool
    storage_for: int | None


def to_value_info(fields: Sequence[Any]) -> ValueInfo:
    name, kind, spelling, element, extents, written, copied, storage_for = fields
    try:
        dtype = None if element is None else _arrays.dtype_of(element)
    except UnsupportedError:
        dtype = None
    shape = None if extents is None else tuple(None if each < 0 else each for each in extents)
    return ValueInfo(name, kind, spelling, dtype, shape, written, copied, storage_for)


def bind(
    signature: str, names: Sequence[str], given: Sequence[object], named: Mapping[str, object]
) -> tuple[object, ...]:
    """All the inputs in order, from those that are given by position and those given by name."""

    def refuse(cause: str) -> InvalidArgumentError:
        return InvalidArgumentError(f"calling {signature}: {cause}")

    if len(given) > len(names):
        raise refuse(f"it takes {len(names)} inputs, but was given {len(given)} by position")
    rest = names[len(given) :]
    for name in named:
        if name not in names:
            known = ", ".join(map(repr, names)) or "none"
            raise refuse(f"it has no input named {name!r}; its inputs are {known}")
        if name not in rest:
            raise refuse(f"the input {name!r} was given both by position and by name")
        if rest.count(name) > 1:
            raise refuse(f"several inputs are named {name!r}, so give them by position")
    if missing := [name for name in rest if name not in named]:
        cause = f"no value was given for {', '.join(map(repr, missing))}"
        if "wait" in missing:
            cause += "; in call_async, `wait` is the fence, so pass *function.bind(wait=...)"
        raise refuse(cause)
    return (*given, *(named[name] for name in rest))
