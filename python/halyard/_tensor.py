"""Makes a tensor behave as an array, by handing NumPy a view of it.

A view is in place where the host can read the tensor's memory. Elsewhere it is a copy, which is
read-only so that no write to it is lost. A write to the tensor itself goes through `_writing`.
"""

import contextlib
import functools
import inspect
import math
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from halyard import _arrays, _native
from halyard._arrays import Array
from halyard._errors import InvalidArgumentError
from halyard._parts import Part

# The members of ndarray that a tensor takes over.
_READING_METHODS = """
    all any argmax argmin argpartition argsort astype byteswap choose clip compress conj conjugate
    copy cumprod cumsum diagonal dot flatten item max mean min nonzero prod ravel repeat reshape
    round searchsorted squeeze std sum swapaxes take tobytes tofile tolist trace transpose var view
    __contains__ __eq__ __ne__ __iter__
"""
_WRITING_METHODS = "fill partition put sort"
_PROPERTIES = "T mT flags flat imag real strides"

# These write to their first argument, which has this name.
_WRITING_FUNCTIONS: dict[Callable[..., Any], str] = {
    np.copyto: "dst",
    np.fill_diagonal: "a",
    np.place: "arr",
    np.put: "a",
    np.put_along_axis: "arr",
    np.putmask: "a",
}


def _view(tensor: Any) -> Array:
    return _arrays.to_numpy(tensor, None, None)


def _select(tensor: Any, key: Any) -> tuple[Array, Any, int]:
    """A view that holds what the key selects, the key for that view, and its offset in bytes.

    Leading integers narrow the view, so that one row of a GPU's tensor costs only that row. Their
    axes stay, with an extent of 1, since they decide the order of axes under advanced indexing.
    """
    keys = list(key) if isinstance(key, tuple) else [key]
    shape, dtype, offset = list(tensor.shape), tensor.dtype, 0
    for axis, (index, extent) in enumerate(zip(keys, shape, strict=False)):
        is_integer = isinstance(index, int | np.integer) and not isinstance(index, bool)
        if not is_integer or not -extent <= index < extent:
            break
        offset += int(index) % extent * math.prod(shape[axis + 1 :]) * dtype.itemsize
        keys[axis], shape[axis] = 0, 1
    memory = tensor._host_bytes(offset, math.prod(shape) * dtype.itemsize)
    return np.frombuffer(memory, dtype).reshape(shape), tuple(_unwrap(keys)), offset


@contextlib.contextmanager
def _writing(tensor: Any, key: Any = ...) -> Iterator[tuple[Array, Any]]:
    """Gives an array whose changes reach the tensor, and the key for that array."""
    tensor._make_writable()
    array, key, offset = _select(tensor, key)
    if array.flags.writeable:
        yield array, key
    else:
        array = array.copy()
        yield array, key
        place = tensor._range
        place.buffer.write(array, place.offset + offset)


def _update(tensor: Any, key: Any, operate: Callable[[Any, Any], Any], operand: Any) -> Array:
    """Applies an in-place operator to what the key selects, and gives its new values."""
    with _writing(tensor, key) as (array, narrowed):
        values: Array = operate(array[narrowed], _unwrap(operand))
        array[narrowed] = values
    return values


def _unwrap(given: Any) -> Any:
    """Replaces each tensor, in lists and tuples too, by its view."""
    if isinstance(given, _native.Tensor):
        return _view(given)
    if type(given) in (list, tuple):
        items = [_unwrap(each) for each in given]
        return given if all(map(operator.is_, items, given)) else type(given)(items)
    return given


@functools.lru_cache(maxsize=1024)
def _place_of_out(function: Callable[..., Any]) -> int | None:
    """Which positional argument is `out`, if the function has a signature that says so."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return names.index("out") if "out" in names else None


def _apply(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
    writes_first: bool = False,
) -> Any:
    """Calls a function of NumPy's with views in the place of tensors, and stores what it writes."""
    tensors: dict[int, Any] = {}  # those that are written, by the id of their arrays
    with contextlib.ExitStack() as writes:

        def open_target(given: Any) -> Any:
            if isinstance(given, tuple):
                return tuple(map(open_target, given))
            if not isinstance(given, _native.Tensor):
                return given
            array, _ = writes.enter_context(_writing(given))
            tensors[id(array)] = given
            return array

        if "out" in options:
            options = options | {"out": open_target(options["out"])}
        elif len(arguments) > 2 and (place := _place_of_out(function)) is not None:
            arguments = tuple(
                open_target(each) if index == place else each
                for index, each in enumerate(arguments)
            )
        if writes_first:
            arguments = (open_target(arguments[0]), *arguments[1:])
        views = {name: _unwrap(value) for name, value in options.items()}
        result = function(*_unwrap(arguments), **views)
        if type(result) is tuple:
            return tuple(tensors.get(id(each), each) for each in result)
        return tensors.get(id(result), result)


class ArrayMethods(NDArrayOperatorsMixin):
    """What `install` adds to Tensor. A compiled class cannot inherit from a Python class."""

    if TYPE_CHECKING:
        # For the tensor's own members, and those that come from ndarray.
        def __getattr__(self, name: str) -> Any: ...
        def __iter__(self) -> Iterator[Any]: ...

    @property
    def ndim(self) -> int:
        """How many axes it has."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """How many elements it has."""
        return math.prod(map(int, self.shape))

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return int(self.dtype.itemsize)

    @property
    def nbytes(self) -> int:
        """The bytes of all its elements."""
        return int(self._range.length)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor with no axes has no len()")
        return int(self.shape[0])

    def __reversed__(self) -> Iterator[Any]:
        return reversed(_view(self))

    def __getitem__(self, key: Any) -> Any:
        array, narrowed, _ = _select(self, key)
        found = array[narrowed]
        if isinstance(found, np.ndarray) and not found.flags.writeable:
            return Part.of(found, functools.partial(_update, self, key))
        return found

    def __setitem__(self, key: Any, value: Any) -> None:
        with _writing(self, key) as (array, narrowed):
            array[narrowed] = _unwrap(value)

    def __bool__(self) -> bool:
        return bool(_only_element(self, "bool"))

    def __int__(self) -> int:
        return int(_only_element(self, "int"))

    def __float__(self) -> float:
        return float(_only_element(self, "float"))

    def __complex__(self) -> complex:
        return complex(_only_element(self, "complex"))

    def __index__(self) -> int:
        # NumPy asks every index for this, so a refusal must not cost a read.
        if self.shape:
            raise TypeError(f"an index is a tensor with no axes, not one of shape {self.shape}")
        return operator.index(_view(self))

    def __bytes__(self) -> bytes:
        return bytes(self._host_bytes())

    def __format__(self, specification: str) -> str:
        return format(_view(self), specification) if specification else str(self)

    def __copy__(self) -> Any:
        return self._copy()

    def __deepcopy__(self, memo: object) -> Any:
        return self._copy()

    def __reduce__(self) -> Any:
        # A device cannot travel to another process, so what arrives is a NumPy array.
        return _view(self).__reduce__()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _apply(getattr(ufunc, method), inputs, options, writes_first=method == "at")

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: object,
        arguments: tuple[Any, ...],
        options: dict[str, Any],
    ) -> Any:
        target = _WRITING_FUNCTIONS.get(function)
        if function is np.nan_to_num and not options.get("copy", (*arguments, True, True)[1]):
            target = "x"
        if target in options:
            options = dict(options)
            arguments = (options.pop(target), *arguments)
        given = [*arguments, *options.values()]
        if not any(map(_holds_tensor, given)):
            # The tensors are in some other container, and would bring NumPy back here for ever.
            return np.empty(0).__array_function__(function, (np.ndarray,), arguments, options)
        return _apply(function, arguments, options, writes_first=target is not None)


def _holds_tensor(given: Any) -> bool:
    if type(given) in (list, tuple):
        return any(map(_holds_tensor, given))
    return isinstance(given, _native.Tensor)


def _only_element(tensor: Any, kind: str) -> Any:
    if tensor.size != 1:
        raise InvalidArgumentError(f"{kind}() takes a tensor of one element, not {tensor.shape}")
    return _view(tensor).item()


def _method(name: str, writes: bool) -> Callable[..., Any]:
    def method(*arguments: Any, **options: Any) -> Any:
        return _apply(getattr(np.ndarray, name), arguments, options, writes)

    method.__name__, method.__qualname__ = name, f"Tensor.{name}"
    method.__doc__ = f"As numpy.ndarray.{name}."
    return method


def _read_property(name: str, tensor: Any) -> Any:
    return getattr(_view(tensor), name)


def members() -> dict[str, Any]:
    """All that `install` sets, by name."""
    found: dict[str, Any] = {
        name: member
        for name, member in (vars(NDArrayOperatorsMixin) | vars(ArrayMethods)).items()
        if inspect.isfunction(member) or isinstance(member, property)
    }
    found |= {name: _method(name, writes=False) for name in _READING_METHODS.split()}
    found |= {name: _method(name, writes=True) for name in _WRITING_METHODS.split()}
    for name in _PROPERTIES.split():
        read = functools.partial(_read_property, name)
        found[name] = property(read, doc=f"As numpy.ndarray.{name}.")
    # With a hash of its identity, `tensor in {2, 3}` would be False whatever it held.
    return found | {"__hash__": None}


def install() -> None:
    for name, member in members().items():
        setattr(_native.Tensor, name, member)
