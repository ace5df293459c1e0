"""Transposes and reshapes weights here, where the compiler would hold several copies to do it."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.description import DeviceDescription
from halyard_compile.model import Model
from halyard_compile.request import Array
from halyard_compile.rewrites import tensors


def uses_of_weights(model: Model) -> dict[str, list[tuple[ir.Operation, int]]]:
    """For each weight's symbol, the operations that use it, each with the operand's place."""
    uses: dict[str, list[tuple[ir.Operation, int]]] = defaultdict(list)
    for load in graph.walk(model.module, "util.global.load"):
        if (symbol := model.weights.symbol_loaded(load.result)) is not None:
            uses[symbol] += [(use.owner.operation, use.operand_number) for use in load.result.uses]
    return uses


def derive(
    model: Model, symbol: str, suffix: str, change: Callable[[Array], Array], shape: list[int]
) -> str:
    """Adds a weight that is made from another when it is written out."""
    make = model.weights.maker(symbol)
    name = f"{symbol.removeprefix('weight.')}.{suffix}"
    dtype = model.weights.arrays[symbol].dtype
    return model.weights.add_lazy(name, shape, dtype, lambda: change(make()))


def _change_made_by(operation: ir.Operation) -> Callable[[Array], Array] | None:
    if operation.name == "linalg.transpose":
        order = list(operation.attributes["permutation"])
        return lambda array: np.transpose(array, order)
    if operation.name in ("tensor.collapse_shape", "tensor.expand_shape"):
        shape = operation.result.type.shape
        return None if min(shape, default=0) < 0 else lambda array: array.reshape(shape)
    return None


def fold(model: Model, _: DeviceDescription) -> None:
    """Only a weight with one use is changed, since another use would need the original too."""
    pending = [(symbol, uses) for symbol, uses in uses_of_weights(model).items()]
    while pending:
        symbol, uses = pending.pop()
        if len(uses) != 1 or uses[0][1] != 0 or not (change := _change_made_by(uses[0][0])):
            continue
        operation = uses[0][0]
        if None in graph.shape(operation.result):
            continue
        changed = derive(model, symbol, "view", change, operation.result.type.shape)
        with tensors.before(operation):
            load = model.weights.load(changed)
        tensors.replace(operation, load)
        pending.append((changed, [(use.owner.operation, use.operand_number) for use in load.uses]))


def store_booleans_as_bytes(model: Model) -> None:
    """The compiler crashes on a weight of i1 that it has to embed."""
    for load in graph.walk(model.module, "util.global.load"):
        symbol = model.weights.symbol_loaded(load.result)
        if symbol is not None and model.weights.arrays[symbol].dtype == np.bool_:
            shape = load.result.type.shape
            stored = derive(model, symbol, "bytes", lambda array: array.view(np.int8), shape)
            with tensors.before(load):
                element = load.result.type.element_type
                truths = tensors.convert(model.weights.load(stored), "arith.trunci", element)
            tensors.replace(load, truths)
