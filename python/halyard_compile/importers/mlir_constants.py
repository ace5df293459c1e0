"""Moves the large constants of a module out to its model's weights."""

import math
import re

import numpy as np
from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.errors import CompileError
from halyard_compile.model import Model
from halyard_compile.request import Array
from halyard_compile.weights import SMALLEST_WEIGHT, symbol_of

_DTYPES = {
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
}


def _resource_bytes(attribute: ir.Attribute) -> bytes:
    """The bindings give a resource's bytes only as text, in which its alignment comes first."""
    holder = ir.Module.create()
    holder.operation.attributes["halyard.data"] = attribute
    digits = re.search(r': "0x[0-9A-F]{8}([0-9A-F]*)"', holder.operation.get_asm())
    if digits is None:
        raise CompileError(
            f"the constant {attribute} has no data; save the module with its weights in it"
        )
    return bytes.fromhex(digits[1])


def _array_of(attribute: ir.Attribute) -> Array | None:
    """The elements of a large constant. Those of a type that NumPy lacks stay in the module."""
    is_resource = attribute.typeid == ir.Attribute.parse("dense_resource<a> : tensor<f32>").typeid
    if not is_resource and (not isinstance(attribute, ir.DenseElementsAttr) or attribute.is_splat):
        return None
    kind = attribute.type
    if not isinstance(kind, ir.RankedTensorType) or math.prod(kind.shape) < SMALLEST_WEIGHT:
        return None
    if (dtype := _DTYPES.get(str(kind.element_type))) is None or kind.encoding is not None:
        return None
    data = _resource_bytes(attribute) if is_resource else memoryview(attribute)
    return np.frombuffer(data, dtype).reshape(kind.shape)


def _runs_on_host(operation: ir.Operation) -> bool:
    around = [each.name for each in graph.ancestors(operation)][:-1]
    return all(name in graph.FUNCTIONS or name.startswith("scf.") for name in around)


def move_to_weights(model: Model) -> None:
    """A mutable global and an external parameter stay as they are."""
    fixed = {
        symbol_of(each): each
        for each in graph.children(model.module.body)
        if each.name == "util.global"
        and "is_mutable" not in each.attributes
        and "initial_value" in each.attributes
        and "stream.affinity" not in each.attributes
    }
    symbols: dict[ir.Attribute, str | None] = {}
    for operation in graph.walk(model.module, "arith.constant", "util.global.load"):
        if not graph.is_tensor(operation.result) or not _runs_on_host(operation):
            continue
        if "complex" in str(operation.result.type):
            continue
        if operation.name == "arith.constant":
            name, value = f"constant{len(symbols)}", operation.attributes["value"]
        elif (name := ir.FlatSymbolRefAttr(operation.attributes["global"]).value) in fixed:
            value = fixed[name].attributes["initial_value"]
        else:
            continue
        if value not in symbols:
            array = _array_of(value)
            symbols[value] = None if array is None else model.weights.add(name, array)
        if (symbol := symbols[value]) is not None:
            with ir.InsertionPoint(operation), operation.location:
                operation.result.replace_all_uses_with(model.weights.load(symbol))
            operation.erase()
    graph.run_passes(model.module, "symbol-dce")
