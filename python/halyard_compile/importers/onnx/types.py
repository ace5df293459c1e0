"""Element types. The importer names each by its NumPy type, which keeps an integer's sign."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
import onnx

from halyard_compile.errors import CompileError, UnsupportedError

Type: TypeAlias = np.dtype[Any]

BOOL: Type = np.dtype(np.bool_)
INT8: Type = np.dtype(np.int8)
INT16: Type = np.dtype(np.int16)
INT32: Type = np.dtype(np.int32)
INT64: Type = np.dtype(np.int64)
UINT8: Type = np.dtype(np.uint8)
UINT32: Type = np.dtype(np.uint32)
FLOAT16: Type = np.dtype(np.float16)
BFLOAT16: Type = np.dtype(ml_dtypes.bfloat16)
FLOAT32: Type = np.dtype(np.float32)
FLOAT64: Type = np.dtype(np.float64)

_FLOATS = {FLOAT16: "f16", BFLOAT16: "bf16", FLOAT32: "f32", FLOAT64: "f64"}
# A program holds an element of a narrow type as its bits in a byte, and can only move or cast it.
_EIGHT_BIT_FLOATS = {
    "float8_e4m3fn": "f8E4M3FN",
    "float8_e4m3fnuz": "f8E4M3FNUZ",
    "float8_e5m2": "f8E5M2",
    "float8_e5m2fnuz": "f8E5M2FNUZ",
}
_NARROW_FLOATS = {np.dtype(getattr(ml_dtypes, x)) for x in (*_EIGHT_BIT_FLOATS, "float4_e2m1fn")}
_NARROW_INTEGERS = {np.dtype(getattr(ml_dtypes, x)) for x in ("int4", "uint4", "int2", "uint2")}


def is_float(dtype: Type) -> bool:
    return dtype in _FLOATS


def is_integer(dtype: Type) -> bool:
    return dtype.kind in "iu"


def is_narrow_float(dtype: Type) -> bool:
    return dtype in _NARROW_FLOATS


def is_narrow(dtype: Type) -> bool:
    return dtype in _NARROW_FLOATS or dtype in _NARROW_INTEGERS


def widened(dtype: Type) -> Type:
    """The type in which arithmetic on this one is done."""
    return FLOAT32 if dtype in (FLOAT16, BFLOAT16) else dtype


def from_onnx(code: int) -> Type:
    if code not in onnx.helper.get_all_tensor_dtypes():
        raise CompileError(f"{code} is not one of ONNX's element types")
    dtype: Type = onnx.helper.tensor_dtype_to_np_dtype(code)
    if not (dtype == BOOL or is_integer(dtype) or is_float(dtype) or is_narrow(dtype)):
        name = onnx.TensorProto.DataType.Name(code).lower()
        raise UnsupportedError(f"the type {name} is not supported")
    return dtype


def stored(dtype: Type) -> str:
    """The type inside a program."""
    return "i1" if dtype == BOOL else _FLOATS.get(dtype) or f"i{dtype.itemsize * 8}"


def declared(dtype: Type) -> str | None:
    """The type that callers see, where that is not the stored one."""
    if is_narrow(dtype) and dtype.name not in _EIGHT_BIT_FLOATS:
        raise UnsupportedError(f"the type {dtype} is supported only inside a model")
    return f"u{stored(dtype)}" if dtype.kind == "u" else _EIGHT_BIT_FLOATS.get(dtype.name)


def limits(dtype: Type) -> Any:
    """NumPy's finfo or iinfo, for the narrow types too."""
    describe: Any = ml_dtypes.finfo if "float" in dtype.name else ml_dtypes.iinfo
    return describe(dtype)


def extremes(dtype: Type) -> tuple[float, float]:
    """The least and the greatest element."""
    if is_float(dtype):
        return -np.inf, np.inf
    return (0, 1) if dtype == BOOL else (limits(dtype).min, limits(dtype).max)
