"""Casts between any two types. Narrow ones are converted bit by bit, which every device can do."""

import math

import numpy as np

from halyard_compile.importers.onnx import maths, types
from halyard_compile.importers.onnx.elements import Element, constant, is_nan, minimum, where
from halyard_compile.importers.onnx.types import FLOAT32, INT8, INT32, UINT8, Type

_FRACTION_BITS = 23  # of a float32


def _code(number: float, dtype: Type) -> int:
    return int(np.array(number, FLOAT32).astype(dtype).view(UINT8))


def _decode_float(x: Element) -> Element:
    info = types.limits(x.dtype)
    bits = x.bitcast(UINT8).cast(INT32)
    sign = 1 << (info.bits - 1)
    code = bits & (sign - 1)
    normal = (code << (_FRACTION_BITS - info.nmant)) + ((126 + info.minexp) << _FRACTION_BITS)
    subnormal = code.cast(FLOAT32) * float(info.smallest_subnormal)
    size = where(code < (1 << info.nmant), subnormal, normal.bitcast(FLOAT32))
    size = where(code > _code(float(info.max), x.dtype), math.nan, size)
    if x.dtype.name == "float8_e5m2":
        size = where(code.equals(_code(math.inf, x.dtype)), math.inf, size)
    result = where((bits & sign).differs(0), -size, size)
    return where(bits.equals(sign), math.nan, result) if "uz" in x.dtype.name else result


def _encode_float(x: Element, dtype: Type, saturate: bool) -> Element:
    info = types.limits(dtype)
    sign, largest = 1 << (info.bits - 1), _code(float(info.max), dtype)
    size = where(is_nan(x), 0, minimum(abs(x), 2 * float(info.max)))
    bits, dropped = size.bitcast(INT32), _FRACTION_BITS - info.nmant
    rounded = (bits + ((1 << (dropped - 1)) - 1) + ((bits >> dropped) & 1)) >> dropped
    subnormal = maths.round_even(minimum(size / float(info.smallest_subnormal), 256)).cast(INT32)
    normal = rounded - ((126 + info.minexp) << info.nmant)
    code = where(size < float(info.smallest_normal), subnormal, normal)
    code = where(code > largest, largest if saturate else _code(math.inf, dtype), code)
    code = where(is_nan(x), _code(math.nan, dtype), code)
    is_negative = maths.has_sign_bit(x)
    if "uz" in dtype.name:
        is_negative = is_negative & code.differs(0)
    return where(is_negative, code | sign, code).cast(UINT8).bitcast(dtype)


def cast(x: Element, dtype: Type, *, saturate: bool = True) -> Element:
    if x.dtype == dtype:
        return x
    if types.is_narrow_float(x.dtype):
        x = _decode_float(x)
    elif types.is_narrow(x.dtype):
        info = types.limits(x.dtype)
        spare = constant(32 - info.bits, INT32)
        x = x.bitcast(INT8).cast(INT32)
        x = (x << spare) >> spare if info.min < 0 else x & info.max
    if types.is_narrow_float(dtype):
        return _encode_float(x.cast(FLOAT32), dtype, saturate)
    if types.is_narrow(dtype):
        mask: int = (1 << types.limits(dtype).bits) - 1
        return (x.cast(INT32) & mask).cast(INT8).bitcast(dtype)
    return x.cast(dtype)
