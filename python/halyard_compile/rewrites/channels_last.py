"""Moves the channels of convolutions to the last axis, along which the compiler vectorises them.

Pooling, padding and elementwise operations follow, so that no transpose is left between neighbours.
"""

import re

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.description import DeviceDescription
from halyard_compile.model import Model
from halyard_compile.rewrites import tensors

# Each operation's counterpart, and the new order of its filter's axes.
_CONVOLUTIONS = {
    "linalg.conv_1d_ncw_fcw": ("conv_1d_nwc_wcf", (2, 1, 0)),
    "linalg.conv_2d_nchw_fchw": ("conv_2d_nhwc_hwcf", (2, 3, 1, 0)),
    "linalg.depthwise_conv_1d_ncw_cw": ("depthwise_conv_1d_nwc_wc", (1, 0)),
    "linalg.depthwise_conv_2d_nchw_chw": ("depthwise_conv_2d_nhwc_hwc", (1, 2, 0)),
}
_POOLS = {
    "linalg.pooling_nchw_max": "pooling_nhwc_max",
    "linalg.pooling_nchw_sum": "pooling_nhwc_sum",
    "linalg.pooling_ncw_max": "pooling_nwc_max",
    "linalg.pooling_ncw_sum": "pooling_nwc_sum",
}


def _order(rank: int) -> list[int]:
    return [0, *range(2, rank), 1]


def _window_attributes(operation: ir.Operation) -> str:
    names = [name for name in ("strides", "dilations") if name in operation.attributes]
    return "{" + ", ".join(f"{name} = {operation.attributes[name]}" for name in names) + "}"


def _is_constant_padding(operation: ir.Operation) -> bool:
    """Whether the amounts are static, and the value does not depend on the place."""
    return len(operation.operands) == 1 and not any(
        map(graph.users, graph.body(operation).arguments)
    )


class _Mover:
    def __init__(self) -> None:
        # The twin, with its channels last, of each value that is now only a transpose of that twin.
        self._twins: dict[ir.Value, ir.Value] = {}

    def _twin(self, value: ir.Value) -> ir.Value:
        if value in self._twins:
            return self._twins[value]
        order = _order(value.type.rank)
        source = graph.producer(value)
        name = source.name if source else None
        if name == "tensor.empty":
            return tensors.permuted_empty(value, order)
        if source and name == "linalg.fill":
            return tensors.named("fill", [source.operands[0]], tensors.permuted_empty(value, order))
        if source and name == "linalg.broadcast":
            added = list(source.attributes["dimensions"])
            kept = [f"d{order.index(axis)}" for axis in range(len(order)) if axis not in added]
            output = tensors.permuted_empty(value, order)
            return tensors.elementwise([(source.operands[0], kept)], output)
        return tensors.transpose(value, order)

    def _convolution(self, operation: ir.Operation) -> ir.Value:
        name, filter_order = _CONVOLUTIONS[operation.name]
        image, filters, start = operation.operands
        image, start = self._twin(image), self._twin(start)
        filters = tensors.transpose(filters, filter_order)
        return tensors.named(name, [image, filters], start, _window_attributes(operation))

    def _clone(self, operation: ir.Operation, operands: list[ir.Value]) -> ir.Operation:
        shape, element = graph.shape(operation.result), operation.result.type.element_type
        clone = operation.clone().operation
        for place, operand in enumerate(operands):
            clone.operands[place] = operand
        clone.result.set_type(graph.tensor_type([shape[n] for n in _order(len(shape))], element))
        return clone

    def _pad(self, operation: ir.Operation) -> ir.Value:
        clone = self._clone(operation, [self._twin(operation.operands[0])])
        for name in ("static_low", "static_high"):
            amounts = list(operation.attributes[name])
            moved = [amounts[axis] for axis in _order(len(amounts))]
            clone.attributes[name] = ir.DenseI64ArrayAttr.get(moved)
        return clone.result

    def _elementwise(self, operation: ir.Operation) -> ir.Value:
        rank = operation.result.type.rank
        order = _order(rank)
        operands, maps = [], []
        for operand, indices in zip(operation.operands, tensors.maps_of(operation), strict=True):
            moves = len(indices) == rank
            operands.append(self._twin(operand) if moves else operand)
            moved = [indices[axis] for axis in order] if moves else indices
            renamed = [re.sub(r"d(\d+)", lambda d: f"d{order.index(int(d[1]))}", i) for i in moved]
            maps.append(tensors.map_text(rank, renamed))
        clone = self._clone(operation, operands)
        clone.attributes["indexing_maps"] = ir.Attribute.parse(f"[{', '.join(maps)}]")
        return clone.result

    def _moved(self, operation: ir.Operation) -> ir.Value | None:
        if operation.name in _CONVOLUTIONS:
            return self._convolution(operation)
        moved = [each for each in operation.operands if each in self._twins]
        if not moved:
            return None
        if operation.name in _POOLS:
            image, window, start = operation.operands
            inputs, attributes = [self._twin(image), window], _window_attributes(operation)
            return tensors.named(_POOLS[operation.name], inputs, self._twin(start), attributes)
        if operation.name == "tensor.pad":
            return self._pad(operation) if _is_constant_padding(operation) else None
        if (
            tensors.is_elementwise(operation)
            and all(each.type.rank == operation.result.type.rank for each in moved)
            and not graph.walk(operation, "linalg.index")
        ):
            return self._elementwise(operation)
        return None

    def move(self, operations: list[ir.Operation]) -> None:
        # Nothing is erased until the end, since the list and the twins refer to operations.
        replaced = []
        for operation in operations:
            with tensors.before(operation):
                if (twin := self._moved(operation)) is None:
                    continue
                order = _order(twin.type.rank)
                restored = tensors.transpose(twin, [order.index(axis) for axis in sorted(order)])
            operation.result.replace_all_uses_with(restored)
            self._twins[restored] = twin
            replaced.append(operation)
        for operation in replaced:
            operation.erase()


def apply(model: Model, _: DeviceDescription) -> None:
    names = [*_CONVOLUTIONS, *_POOLS, "tensor.pad", "linalg.generic"]
    operations = graph.walk(model.module, *names)
    if any(each.name in _CONVOLUTIONS for each in operations):
        _Mover().move(operations)
