"""A model's weights, which stay outside its module until the last stage.

The module has a global for each weight, so it is small, and quick to lower and to rewrite.
"""

import mmap
import os
import re
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, BinaryIO

import ml_dtypes
import numpy as np
from iree.compiler import ir
from numpy.typing import DTypeLike

from halyard_compile.errors import CompileError
from halyard_compile.request import Array

SCOPE = "halyard.weights"
# A constant with fewer elements stays in the module, where the compiler can fold it.
SMALLEST_WEIGHT = 64
_MARK_SIZE = 16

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


def dtype_of(element: ir.Type | str) -> np.dtype[Any] | None:
    """NumPy's type for an element's, if it has one. An integer with no sign is taken as signed."""
    name = str(element)
    if name == "i1":
        return np.dtype(np.bool_)
    if integer := re.fullmatch(r"(u|s?)i(8|16|32|64)", name):
        return np.dtype(f"{'u' * (integer[1] == 'u')}int{integer[2]}")
    return next((dtype for dtype, known in _FLOAT_TYPES.items() if known == name), None)


def bytes_of(array: Array) -> Array:
    """An array's bytes in row-major order. Only an array with gaps or strides is copied."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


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

    def maker(self, symbol: str) -> Callable[[], Array]:
        """A function that gives the weight, even after the weight is removed."""
        array = self.arrays[symbol]
        return self._makers.get(symbol, lambda: array)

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
        symbol = self.symbol_loaded(value)
        return None if symbol is None else self.array(symbol)

    def symbol_loaded(self, value: ir.Value) -> str | None:
        """The symbol of the weight that the value is a load of, if it is one."""
        owner = value.owner
        if isinstance(owner, ir.Block) or owner.operation.name != "util.global.load":
            return None
        symbol = ir.FlatSymbolRefAttr(owner.attributes["global"]).value
        return str(symbol) if symbol in self.arrays else None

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

    def write_module(self, file: BinaryIO) -> None:
        """Writes the module as bytecode with the weights in it, making one weight at a time.

        MLIR wants all of a module's data in memory before it writes any. So an array that has yet
        to be made or to be put in order is given as untouched pages, which take no memory and start
        with a mark. When MLIR writes those pages out, the weight goes in their place.
        """
        awaited: dict[bytes, str] = {}
        for symbol, operation in self.globals().items():
            array = self.arrays[symbol]
            if array.nbytes < mmap.PAGESIZE or (
                array.flags.c_contiguous and symbol not in self._makers
            ):
                data = bytes_of(self.array(symbol))
            else:
                mark = os.urandom(_MARK_SIZE)
                awaited[mark] = symbol
                pages = mmap.mmap(-1, array.nbytes, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
                pages.write(mark)
                data = np.frombuffer(pages, np.uint8)
            operation.attributes["initial_value"] = ir.DenseResourceElementsAttr.get_from_buffer(
                data, symbol, tensor_type(array), alignment=array.itemsize
            )

        failures: list[BaseException] = []

        def write(piece: bytes) -> None:
            # An exception must not pass through MLIR, which is built without them.
            try:
                symbol = awaited.pop(piece[:_MARK_SIZE], None)
                if not failures:
                    file.write(piece if symbol is None else bytes_of(self.array(symbol)).data)
            except BaseException as failure:
                failures.append(failure)

        self._module.operation.write_bytecode(SimpleNamespace(write=write))
        if failures:
            raise failures[0]
        if awaited:
            raise CompileError("this compiler's bindings write weights in another way", "internal")
