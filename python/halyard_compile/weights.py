"""A model's weights, which stay outside its module until the last stage.

The module has a global for each weight, so it is small, and quick to lower and to rewrite.
"""

import re
from collections.abc import Callable, Sequence

import ml_dtypes
import numpy as np
from iree.compiler import ir
from numpy.typing import DTypeLike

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


def symbol_of(operation: ir.Operation) -> str:
    return str(ir.StringAttr(operation.attributes["sym_name"]).value)


class Weights:
    """The arrays behind a module's globals. An array is never changed, and may be a mapped file."""

    def __init__(self, module: ir.Module) -> None:
        self._module = module
        self.arrays: dict[str, Array] = {}  # by the global's symbol
        self._makers: dict[str, Callable[[], Array]] = {}  # for those whose array is a stand-in

    def add(self, name: str, array: Array) -> str:
        """Defines a global for the array, and returns its symbol, which resembles the name."""
        symbol = self._define(name, tensor_type(array))
        self.arrays[symbol] = array
        return symbol

    def add_lazy(
        self, name: str, shape: Sequence[int], dtype: DTypeLike, make: Callable[[], Array]
    ) -> str:
        """Like `add`, for an array that is made only while it is written out, and then dropped."""
        stand_in = np.broadcast_to(np.zeros((), dtype), shape)
        symbol = self.add(name, stand_in)
        self._makers[symbol] = make
        return symbol

    def array(self, symbol: str) -> Array:
        return self._makers[symbol]() if symbol in self._makers else self.arrays[symbol]

    def _define(self, name: str, kind: ir.Type) -> str:
        stem = symbol = "weight." + re.sub(r"[^\w.]", "_", name, flags=re.ASCII)
        while symbol in self.arrays:
            symbol = f"{stem}.{len(self.arrays)}"
            stem = symbol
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
        symbol = ir.FlatSymbolRefAttr(owner.attributes["global"]).value
        return self.array(symbol) if symbol in self.arrays else None

    def move_to(self, module: ir.Module) -> None:
        """Follows the model into a module that was made from the old one."""
        self._module = module

    def copy_to(self, module: ir.Module) -> "Weights":
        """The weights of a copy of the module."""
        weights = Weights(module)
        weights.arrays = dict(self.arrays)
        weights._makers = dict(self._makers)
        return weights

    def remove_unused(self) -> None:
        """Removes each weight that nothing loads, such as one that a stage has repacked."""
        used: set[str] = set()
        dead_loads: list[ir.Operation] = []

        def visit(operation: ir.Operation) -> ir.WalkResult:
            if operation.name == "util.global.load" and not list(operation.result.uses):
                dead_loads.append(operation)
            elif operation.name.startswith("util.global.") and "global" in operation.attributes:
                used.add(ir.FlatSymbolRefAttr(operation.attributes["global"]).value)
            return ir.WalkResult.ADVANCE

        self._module.operation.walk(visit)
        for load in dead_loads:
            load.erase()
        for symbol, operation in self.globals().items():
            if symbol not in used:
                operation.erase()
        self.arrays = {symbol: array for symbol, array in self.arrays.items() if symbol in used}

    def globals(self) -> dict[str, ir.Operation]:
        """The global of each weight, by its symbol."""
        each = (child.operation for child in self._module.body)
        named = {symbol_of(child): child for child in each if child.name == "util.global"}
        return {symbol: child for symbol, child in named.items() if symbol in self.arrays}

    def embed(self) -> None:
        """Gives each weight's global its bytes. Only an array with gaps or strides is copied."""
        for symbol, operation in self.globals().items():
            array = self.array(symbol)
            data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
            operation.attributes["initial_value"] = ir.DenseResourceElementsAttr.get_from_buffer(
                data, symbol, tensor_type(array), alignment=array.itemsize
            )
