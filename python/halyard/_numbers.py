"""Numbers as kernels' constants and fills' patterns. A plain int or float needs none of this."""

import math
import numbers
import os
import struct
from pathlib import Path
from typing import Any

import numpy as np

from halyard import _native
from halyard._errors import InvalidArgumentError, UnsupportedError

_SPIRV_MAGIC = 0x07230203
_OP_TYPE_INT, _OP_TYPE_FLOAT, _OP_SPEC_CONSTANT, _OP_DECORATE = 21, 22, 50, 71
_OP_TYPE_BOOL, _OP_SPEC_CONSTANT_TRUE, _OP_SPEC_CONSTANT_FALSE, _OP_FUNCTION = 20, 48, 49, 54
_SPEC_ID = 1


def _unwrap_scalar(given: Any) -> Any:
    is_array = isinstance(given, np.generic | np.ndarray | _native.Tensor)
    return given.item() if is_array and given.size == 1 else given


def to_number(given: Any) -> int | float | None:
    """The value of one of NumPy's scalars, an array of one element, or another real number.

    None for anything else.
    """
    value = _unwrap_scalar(given)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, np.ndarray | _native.Tensor) or not hasattr(value, "__float__"):
        return None
    return float(value)


def _to_element(value: complex, dtype: np.dtype[Any]) -> bytes | None:
    """Its bytes, or None if the type cannot hold it. Only a float may be rounded."""
    if isinstance(value, complex) and "complex" not in dtype.name:
        return None
    if dtype.kind in "biu":
        # As in compiled programs, an integer may be given with either sign.
        span = 1 << 8 * dtype.itemsize
        least, end = (0, 2) if dtype.kind == "b" else (-span // 2, span)
        if not least <= value.real < end or value != int(value.real):
            return None
        return (int(value.real) % span).to_bytes(dtype.itemsize, "little")
    with np.errstate(all="ignore"):
        element = np.array(value if isinstance(value, complex) else float(value)).astype(dtype)
    finite = [math.isfinite(abs(each)) for each in (value, element.item())]
    return element.tobytes() if finite[0] == finite[1] else None


def pattern_for(tensor: _native.Tensor, given: Any) -> Any:
    """The pattern that sets each element of the tensor to a number. Bytes stay as they are."""
    scalar = _unwrap_scalar(given)
    value = scalar if isinstance(scalar, complex) else to_number(scalar)
    if value is None:
        return given
    try:
        dtype = tensor.dtype
    except UnsupportedError:
        return given
    element = _to_element(value, dtype)
    if element is None:
        raise InvalidArgumentError(
            f"a tensor of {dtype} cannot hold {value!r}; to fill with its bits, give tensor.range"
        )
    pattern = element[:8]
    if pattern * (len(element) // len(pattern)) != element:
        raise InvalidArgumentError(
            f"a pattern has at most 8 bytes, and {value!r} as {dtype} takes {len(element)};"
            " use tensor.fill(value) or Queue.update"
        )
    return pattern


def half_bits(value: float) -> int:
    """The bits of the nearest 16-bit float."""
    element = _to_element(value, np.dtype(np.float16))
    if element is None:
        raise InvalidArgumentError(f"{value!r} does not fit in 16 bits")
    return int.from_bytes(element, "little")


def specialization_types(source: Any) -> dict[int, str]:
    """A letter for each specialisation constant of SPIR-V, by its id. Nothing for other formats.

    The letters are those of Kernel.constant_types, and 'h' for a 16-bit float.
    What is damaged or missing is left for the loader to report.
    """
    try:
        if isinstance(source, str | os.PathLike):
            # A pipe could not be read a second time.
            source = Path(source).read_bytes() if Path(source).is_file() else b""
        data = bytes(memoryview(source))
    except (OSError, TypeError, ValueError):
        return {}
    order = {struct.pack(each + "I", _SPIRV_MAGIC): each for each in "<>"}.get(data[:4])
    words = struct.unpack_from(f"{order}{len(data) // 4}I", data) if order else ()
    letters: dict[int, str] = {}  # of types and of constants
    ids: dict[int, int] = {}
    place = 5
    while place < len(words) and words[place] >> 16 and words[place] & 0xFFFF != _OP_FUNCTION:
        opcode, end = words[place] & 0xFFFF, place + (words[place] >> 16)
        first, second, third = (*words[place + 1 : end], 0, 0, 0)[:3]
        if opcode in (_OP_TYPE_BOOL, _OP_TYPE_INT):
            letters[first] = "I" if second == 64 else "i"
        elif opcode == _OP_TYPE_FLOAT and end - place == 3:  # a fourth word names another encoding
            letters[first] = {16: "h", 32: "f", 64: "F"}.get(second, "?")
        elif opcode in (_OP_SPEC_CONSTANT, _OP_SPEC_CONSTANT_TRUE, _OP_SPEC_CONSTANT_FALSE):
            letters[second] = letters.get(first, "?")
        elif opcode == _OP_DECORATE and second == _SPEC_ID:
            ids[third] = first
        place = end
    return {number: letters.get(constant, "?") for number, constant in ids.items()}
