"""The part of a tensor that indexing gives, where a write to its memory could not reach the tensor.

Python runs `t[key] += x` as an in-place operator on `t[key]`, which NumPy refuses for a read-only
array. A part passes such an operator on to its tensor. Any other write to it is still refused.
"""

import ctypes
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from halyard._arrays import Array

_OPERATORS = "add and floordiv lshift matmul mod mul or pow rshift sub truediv xor"

# Applies an in-place operator and its operand to the tensor, and gives the part's new values.
Update = Callable[[Callable[[Any, Any], Any], Any], Array]


class Part(np.ndarray[Any, np.dtype[Any]]):
    # An array that NumPy derives from a part has none, and behaves as a plain one.
    _update: Update | None = None
    _first: Array  # the memory that it began with, which views of it may still use
    _has_own_memory = False

    @staticmethod
    def of(view: Array, update: Update) -> "Part":
        part = view.view(Part)
        part._update, part._first = update, view
        return part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if array.ndim == 0 and array is not self else array

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _in_place(name: str) -> Callable[[Part, Any], Any]:
    def method(self: Part, operand: Any) -> Any:
        if self._update is None:
            return getattr(np.ndarray, name)(self, operand)
        values = self._update(getattr(operator, name), operand)
        # Each name for the part must show the write, and its first memory may be a constant.
        if self._has_own_memory:
            # NumPy will not make it writable again, and replacing it would free it under its views.
            ctypes.memmove(self.ctypes.data, values.tobytes(), min(self.nbytes, values.nbytes))
        else:
            state: Any = (1, values.shape, values.dtype, False, values.tobytes())
            self.__setstate__(state)
            self._has_own_memory = True
            self.flags.writeable = False
        return self

    return method


for _name in _OPERATORS.split():
    setattr(Part, f"__i{_name}__", _in_place(f"__i{_name}__"))
