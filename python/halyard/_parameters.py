"""The weights that a program keeps outside its own file."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, TypeVar, overload

import numpy as np
import numpy.typing as npt

from halyard import _arrays, _native
from halyard._callbacks import Callbacks
from halyard._errors import AbortedError, InvalidArgumentError, NotFoundError
from halyard._types import ArrayLike

_Default = TypeVar("_Default")


class Parameters(Mapping[str, _native.Parameter]):
    """Parameters by name. Any number of programs and threads can share them."""

    def __init__(self, handle: _native.ParameterSet) -> None:
        self._handle = handle
        self._entries = {entry.name: entry for entry in handle.entries()}

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        mode: Literal["file", "preload", "mmap", "update"] = "file",
        *,
        progress: Callable[[int, int], object] | None = None,
    ) -> "Parameters":
        """An .irpa, .safetensors or .gguf file, or the .json index of a sharded .safetensors.

        While it preloads, `progress` gets the bytes that are done and their total.
        """
        callbacks = Callbacks()
        try:
            return cls(_native.ParameterSet.open(path, mode, callbacks.add("progress", progress)))
        except AbortedError as error:
            raised = [callbacks.claim(error)]
        raise raised.pop()

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, ArrayLike], *, writable: bool = False
    ) -> "Parameters":
        """Dense arrays are used where they lie, so leave them unchanged.

        If they are `writable`, what a program writes to a parameter goes to its array.
        """
        return cls(_native.ParameterSet.from_arrays(list(arrays), list(arrays.values()), writable))

    def unchecked(self) -> "Parameters":
        """The same parameters, of which a program may read only the start."""
        return Parameters(self._handle.unchecked())

    @property
    def format(self) -> str:
        """'irpa', 'safetensors', 'gguf' or 'memory'."""
        return self._handle.format

    def __getitem__(self, name: str) -> _native.Parameter:
        if name in self._entries or not isinstance(name, str):
            return self._entries[name]
        try:
            return self._handle.find(name)
        except NotFoundError as error:
            raise _MissingParameterError(str(error), error.cause) from None

    @overload
    def get(self, key: str) -> _native.Parameter | None: ...
    @overload
    def get(self, key: str, default: _Default) -> _native.Parameter | _Default: ...
    def get(self, key: str, default: object = None) -> object:
        """The parameter, or else the default, with no search for similar names."""
        return self._entries.get(key, default)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


class _MissingParameterError(NotFoundError, KeyError):
    __str__ = Exception.__str__


def to_numpy(
    parameter: _native.Parameter, dtype: npt.DTypeLike | None, copy: bool | None
) -> _arrays.Array:
    """Its elements, or its bytes if no tensor has their type."""
    if copy is False:
        raise InvalidArgumentError("a parameter cannot be read without a copy")
    if parameter._element is None:
        array = _arrays.aligned_empty(parameter.size, np.uint8)
    else:
        array = _arrays.aligned_empty(parameter.shape, _arrays.dtype_of(parameter._element))
    parameter.read_into(array)
    return np.asarray(array, dtype)
