"""A model's weights, which stay outside its module until the last stage.

The module has a global for each weight, so it is small, and quick to lower and to rewrite.
"""

import re

import ml_dtypes
import numpy as np
from iree.compiler import ir

from halyard_compile.request import Array

SCOPE = "halyard.weights"
# A constant with fewer elements stays in the module, where the compiler can fold it.
SMALLEST_WEIGHT = 64

_FLOAT_TYPES = {
    np.dtype(np.float16): "f16",
    np.dtype(np.float32): "f32",
    np.dtype(np.float64): "f64",
    np.dtype(np.complex64): "complex<f32>",
    np.dtype(np.complex128): "complex<f64>",
    np.dtype(ml_dtypes.bfloat16): "bf16",
    np.dtype(ml_dtypes.float8_e4m3fn): "f8E4M3FN",
    np.dtype(ml_dtypes.float8_e4m3fnuz): "f8E4M3FNUZ",
    np.dtype(ml_dtypes.float8_e5m2): "f8E5M2",
    np.dtype(ml_dtypes.float8_e5m2fnuz): "f8E5M2FNUZ",
}


def tensor_type(array: Array) -> ir.RankedTensorType:
    """The array's type in the current context. An integer type has no sign there."""
    if array.dtype == np.bool_:
        element = "i1"
    else:
        element = _FLOAT_TYPES.get(array.dtype) or f"i{array.itemsize * 8}"
    return ir.RankedTensorType.get(array.shape, ir.Type.parse(element))


class Weights:
    """The arrays behind a module's globals. An array is never changed, and may be a mapped file."""

    def __init__(self, module: ir.Module) -> None:
        self._module = module
        self.arrays: dict[str, Array] = {}  # by the global's symbol

    def add(self, name: str, array: Array) -> str:
        """Defines a global for the array, and returns its symbol, which resembles the name."""
        stem = symbol = "weight." + re.sub(r"[^\w.]", "_", name, flags=re.ASCII)
        while symbol in self.arrays:
            symbol = f"{stem}.{len(self.arrays)}"
            stem = symbol
        self.arrays[symbol] = array
        kind = tensor_type(array)
        ir.Operation.create(
            "util.global",
            attributes={
                "sym_name": ir.StringAttr.get(symbol),
                "sym_visibility": ir.StringAttr.get("private"),
                "type": ir.TypeAttr.get(kind),
                "initial_value": ir.Attribute.parse(
                    f'#flow.parameter.named<"{SCOPE}"::"{symbol}"> : {kind}'
                ),
            },
            ip=ir.InsertionPoint.at_block_begin(self._module.body),
        )
        return symbol

    def load(self, symbol: str) -> ir.Value:
        """Loads a weight at the current insertion point."""
        return ir.Operation.create(
            "util.global.load",
            results=[tensor_type(self.arrays[symbol])],
            attributes={"global": ir.FlatSymbolRefAttr.get(symbol)},
        ).result

    def array_of(self, value: ir.Value) -> Array | None:
        """The weight that the value is a load of, if it is one."""
        owner = value.owner
        if isinstance(owner, ir.Block) or owner.operation.name != "util.global.load":
            return None
        return self.arrays.get(ir.FlatSymbolRefAttr(owner.attributes["global"]).value)

    def move_to(self, module: ir.Module) -> None:
        """Follows the model into a module that was made from the old one."""
        self._module = module

    def embed(self, module: ir.Module) -> None:
        """Gives each weight's global in that module its bytes, without copying them."""
        for operation in module.body:
            if operation.operation.name != "util.global":
                continue
            symbol = ir.StringAttr(operation.attributes["sym_name"]).value
            if (array := self.arrays.get(symbol)) is not None:
                data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
                operation.attributes["initial_value"] = (
                    ir.DenseResourceElementsAttr.get_from_buffer(
                        data, symbol, tensor_type(array), alignment=array.itemsize
                    )
                )
