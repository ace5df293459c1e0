"""Splits a weight that is larger than the device can bind at once, such as a vocabulary's."""

from itertools import pairwise

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.description import DeviceDescription
from halyard_compile.model import Model
from halyard_compile.request import Array
from halyard_compile.rewrites import products, tensors, weight_views

# Parts end at a multiple of this, which suits the tiles of a matrix multiply.
_GRAIN = 128
_UNSIGNED_AT_LEAST = 9  # the predicate of arith.cmpi


def binding_limit(device: DeviceDescription) -> int | None:
    return int(device.limits.get("max_binding_length") or 0) or None


def _look_up(operation: ir.Operation, parts: list[ir.Value], axis: int) -> ir.Value:
    """Reads each part at the nearest place that it has, and keeps the one that is meant."""
    indices = list(operation.operands)[1:]
    index, start, found = indices[axis], 0, None
    for part in parts:
        count = part.type.shape[axis]
        within = tensors.arithmetic("subi", tensors.arithmetic("maxui", index, start), start)
        indices[axis] = tensors.arithmetic("minui", within, count - 1)
        element = graph.create("tensor.extract", [part, *indices], operation.result.type)
        if found is not None:
            predicate = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), _UNSIGNED_AT_LEAST)
            operands, flag = [index, graph.constant(start)], ir.IntegerType.get_signless(1)
            is_here = graph.create("arith.cmpi", operands, flag, {"predicate": predicate})
            element = graph.create("arith.select", [is_here, element, found], element.type)
        found, start = element, start + count
    return found


def _multiply(operation: ir.Operation, parts: list[ir.Value], transposed: bool) -> ir.Value:
    left, _, start = operation.operands
    rows, element = graph.extents(start)[0], start.type.element_type
    pieces = []
    for part in parts:
        sums = tensors.zeros([rows, part.type.shape[0 if transposed else 1]], element)
        pieces.append(products.multiply(left, part, sums, transposed))
    axis = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), 1)
    return tensors.plus(graph.create("tensor.concat", pieces, start.type, {"dim": axis}), start)


def split(model: Model, device: DeviceDescription) -> None:
    if (limit := binding_limit(device)) is None:
        return
    for matrix in products.matrices_of(model):
        symbol, transposed = matrix.symbol, matrix.transposed
        array = model.weights.arrays[symbol]
        if array.nbytes <= limit:
            continue
        axis = 0 if transposed else 1
        extent = array.shape[axis]
        most = limit // (array.nbytes // extent)
        if most == 0:
            continue
        bounds = [*range(0, extent, most - most % _GRAIN or most), extent]
        symbols = []
        for start, end in pairwise(bounds):
            cut = (*[slice(None)] * axis, slice(start, end))

            def part_of(whole: Array, cut: tuple[slice, ...] = cut) -> Array:
                return whole[cut]

            shape = list(part_of(array).shape)
            symbols.append(weight_views.derive(model, symbol, f"from{start}", part_of, shape))
        for user in (*matrix.multiplies, *matrix.look_ups):
            with tensors.before(user.operands[int(user.name == "linalg.matmul")].owner):
                parts = [model.weights.load(each) for each in symbols]
            with tensors.before(user):
                if user.name == "tensor.extract":
                    value = _look_up(user, parts, axis)
                else:
                    value = _multiply(user, parts, transposed)
            tensors.replace(user, value)
