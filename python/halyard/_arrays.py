"""Between NumPy's arrays and tensors. The compiled half needs none of it for a plain array."""

import importlib
import math
import reprlib
from collections.abc import Coroutine, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from halyard import _native
from halyard._errors import Error, InvalidArgumentError, UnsupportedError

Array = npt.NDArray[Any]

# An element's number has its kind in the top byte, and its bits in the lowest.
BFLOAT16 = 0x22000010
_KINDS = {"i": 0x11, "u": 0x12, "b": 0x13, "f": 0x21, "c": 0x23}
_ELEMENTS = {
    dtype: _KINDS[dtype.kind] << 24 | dtype.itemsize * 8
    for dtype in map(np.dtype, "bhilBHIL?efdFD")
}
_SIGNLESS = {0x10 << 24 | bits: np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)}
DTYPES = {element: dtype for dtype, element in _ELEMENTS.items()} | _SIGNLESS
# The elements whose types come from ml_dtypes, with their names there.
ML_DTYPES = {
    BFLOAT16: "bfloat16",
    0x23000020: "complex32",
    0x24000008: "float8_e5m2",
    0x25000008: "float8_e4m3fn",
    0x26000008: "float8_e5m2fnuz",
    0x27000008: "float8_e4m3fnuz",
    0x28000008: "float8_e8m0fnu",
}
_ML_ELEMENTS = {name: element for element, name in ML_DTYPES.items()}
ALIGNMENT = 64


def find_element(dtype: np.dtype[Any]) -> int | None:
    return _ELEMENTS.get(dtype) or _ML_ELEMENTS.get(dtype.name)


def bytes_of(element: int) -> int:
    return (element & 0xFF) // 8


def element_of(dtype: npt.DTypeLike) -> int:
    element = find_element(np.dtype(dtype))
    if element is None:
        raise InvalidArgumentError(f"no tensor has the dtype {np.dtype(dtype)}")
    return element


def dtype_of(element: int) -> np.dtype[Any]:
    if element in DTYPES:
        return DTYPES[element]
    if element not in ML_DTYPES:
        raise UnsupportedError(f"NumPy has no type for the element {element:#010x}")
    name = ML_DTYPES[element]
    try:
        dtype: np.dtype[Any] = np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except (ImportError, AttributeError):
        raise UnsupportedError(
            f"NumPy has no {name} of its own, so install or upgrade ml_dtypes"
        ) from None
    return dtype


def aligned_empty(shape: int | Sequence[int], dtype: npt.DTypeLike = np.float64) -> Array:
    """As numpy.empty, at an address that lets a device use the array with no copy."""
    dtype = np.dtype(dtype)
    if dtype.hasobject:
        raise InvalidArgumentError("a device cannot use an array of objects")
    shape = np.broadcast_shapes(shape)
    block = np.empty(math.prod(shape) * dtype.itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, block, -block.ctypes.data % ALIGNMENT)


def mention(given: object) -> str:
    return reprlib.repr(given)


def densify(given: Any, in_place: bool) -> tuple[Array, int | None]:
    """The array in row-major order and the host's byte order, and the number of its element."""
    element = None
    if hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray):
        # It imports this module.
        from halyard._dlpack import view_on_host

        array, element = view_on_host(given, in_place)
    else:
        array = np.asarray(given)
        if in_place and array is not given and array.base is None:
            raise InvalidArgumentError(f"{mention(given)} has no memory to use in place")
    if array.dtype.hasobject or array.dtype.kind in "UT":
        is_call = isinstance(given, Coroutine) and hasattr(given, "tensors")
        advice = "; for a call's results, pass call.tensors()" if is_call else ""
        raise TypeError(f"expected an array of numbers, but got {mention(given)}{advice}")
    native = array.dtype.newbyteorder("=")
    if not array.flags.c_contiguous or array.dtype != native:
        if in_place:
            raise InvalidArgumentError(
                "an array that is used in place must be C-contiguous, in the host's byte order"
            )
        dense = aligned_empty(array.shape, native)
        dense[...] = array
        array = dense
    # As plain bytes, since the buffer protocol refuses some types.
    return array.view(f"V{array.itemsize}"), element or find_element(native)


def to_numpy(tensor: _native.Tensor, dtype: npt.DTypeLike | None, copy: bool | None) -> Array:
    if copy is False and not is_read_in_place(tensor):
        raise InvalidArgumentError("the host cannot read this tensor without a copy")
    array = np.frombuffer(memory_of(tensor), tensor.dtype).reshape(tensor.shape)
    return np.array(array, dtype, copy=copy)


def is_read_in_place(tensor: _native.Tensor) -> bool:
    buffer = tensor._range.buffer
    return buffer is not None and buffer.fast_to_read


def memory_of(tensor: _native.Tensor) -> Any:
    """Its bytes, through the buffer protocol, which a stub cannot declare before Python 3.12."""
    return tensor._host_bytes()


def describe(tensor: _native.Tensor) -> str:
    try:
        array = to_numpy(tensor, None, None)
    except Error as error:
        shape = f" of shape {tensor.shape}" if tensor._has_shape else ""
        return f"<halyard.Tensor{shape}: {error}>"
    values = np.array2string(array, separator=", ", prefix="Tensor(")
    return f"Tensor({values}, shape={tensor.shape}, dtype={array.dtype})"
