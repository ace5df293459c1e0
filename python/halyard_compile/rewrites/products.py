"""Matrix multiplies by a matrix that the whole batch shares, which is usually a weight."""

from dataclasses import dataclass

import numpy as np
from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.description import DeviceDescription
from halyard_compile.model import Model
from halyard_compile.request import Array
from halyard_compile.rewrites import tensors, weight_views

_LEFT, _RESULT = ["d0", "d2"], ["d0", "d1"]
_RIGHT = {False: ["d2", "d1"], True: ["d1", "d2"]}  # by whether it is transposed
_BATCHED = [["d0", "d1", "d3"], ["d0", "d3", "d2"], ["d0", "d1", "d2"]]


def is_transposed(operation: ir.Operation) -> bool | None:
    """Whether a plain matrix multiply reads its right side transposed. None for anything else."""
    if operation.name != "linalg.matmul" or "unsigned" in str(_cast_of(operation)):
        return None
    left, right, result = tensors.maps_of(operation)
    is_plain = (left, result) == (_LEFT, _RESULT) and right in _RIGHT.values()
    return right == _RIGHT[True] if is_plain else None


def _cast_of(operation: ir.Operation) -> ir.Attribute | None:
    return operation.attributes["cast"] if "cast" in operation.attributes else None  # noqa: SIM401


def multiply(left: ir.Value, right: ir.Value, start: ir.Value, transposed: bool) -> ir.Value:
    """Adds the product to `start`. All the leading axes of `left` count as its rows."""
    maps = ", ".join(tensors.map_text(3, each) for each in (_LEFT, _RIGHT[transposed], _RESULT))
    rows, extents = tensors.as_matrix(left), graph.extents(start)
    sums = tensors.zeros([graph.extents(rows)[0], extents[-1]], start.type.element_type)
    product = tensors.named("matmul", [rows, right], sums, f"indexing_maps = [{maps}]")
    return tensors.plus(tensors.from_matrix(product, extents), start)


def _shared_matrix(batch: ir.Value) -> ir.Value | None:
    """The matrix that each member of the batch is, if they are all one."""
    source = graph.producer(batch)
    if source is None or not source.operands or not graph.is_tensor(source.operands[0]):
        return None
    if source.name == "linalg.generic":
        body = graph.children(graph.body(source))
        is_copy = len(body) == 1 and body[0].operands[0] == graph.body(source).arguments[0]
        maps = [["d1", "d2"], ["d0", "d1", "d2"]]
        repeats = is_copy and tensors.is_elementwise(source) and tensors.maps_of(source) == maps
    elif source.name == "linalg.broadcast":
        repeats = list(source.attributes["dimensions"]) == [0]
    else:
        is_one = graph.shape(batch) == [1, *graph.shape(source.operands[0])]
        repeats = source.name == "tensor.expand_shape" and is_one and None not in graph.shape(batch)
    return source.operands[0] if repeats else None


def flatten(model: Model, _: DeviceDescription) -> None:
    """Makes each one plain multiply, which reads the matrix with no broadcast or transpose."""
    for operation in graph.walk(model.module, "linalg.matmul", "linalg.batch_matmul"):
        left, right, start = operation.operands
        transposed = is_transposed(operation)
        if operation.name == "linalg.batch_matmul" and tensors.maps_of(operation) == _BATCHED:
            right = _shared_matrix(right)
            transposed = None if "unsigned" in str(_cast_of(operation)) else False
        if right is None or transposed is None or graph.shape(left)[:-1] != graph.shape(start)[:-1]:
            continue
        while (source := graph.producer(right, "linalg.transpose")) is not None:
            transposed ^= list(source.attributes["permutation"]) == [1, 0]
            right = source.operands[0]
        if right != operation.operands[1]:
            with tensors.before(operation):
                product = multiply(left, right, start, transposed)
            tensors.replace(operation, product)


@dataclass(frozen=True)
class Matrix:
    """A weight that is only looked up, or is the right side of multiplies that read it alike."""

    symbol: str
    transposed: bool
    multiplies: list[ir.Operation]
    look_ups: list[ir.Operation]


def matrices_of(model: Model) -> list[Matrix]:
    matrices = []
    for symbol, uses in weight_views.uses_of_weights(model).items():
        look_ups = [user for user, _ in uses if user.name == "tensor.extract"]
        others = [(user, place) for user, place in uses if user.name != "tensor.extract"]
        ways = {is_transposed(user) if place == 1 else None for user, place in others}
        if uses and ways in (set(), {False}, {True}):
            matrices.append(
                Matrix(symbol, False not in ways, [user for user, _ in others], look_ups)
            )
    return matrices


def untranspose(model: Model, _: DeviceDescription) -> None:
    """Stores weights with their columns adjacent, which is what the compiler vectorises along."""
    for matrix in matrices_of(model):
        if matrix.transposed and not matrix.look_ups:
            shape = list(model.weights.arrays[matrix.symbol].shape[::-1])
            turned = weight_views.derive(model, matrix.symbol, "transposed", np.transpose, shape)
            for operation in matrix.multiplies:
                left, _right, start = operation.operands
                with tensors.before(operation):
                    product = multiply(left, model.weights.load(turned), start, False)
                tensors.replace(operation, product)


def _tile_of(device: DeviceDescription) -> tuple[int, int]:
    """Rows and columns of sums that stay in the processor's registers."""
    target = device.target or device.host
    text = " ".join([*target.flags, *target.settings.values()])
    if "+avx512f" in text:
        return 8, 32
    return (8, 8) if "aarch64" in text else (4, 16)


def _panels(matrix: Array, width: int) -> Array:
    """Turns [columns, depth] into [panels, depth, width, 1], padded with zeros."""
    columns, depth = matrix.shape
    whole = columns // width
    panels = np.zeros((-(-columns // width), depth, width), matrix.dtype)
    panels[:whole] = matrix[: whole * width].reshape(whole, width, depth).transpose(0, 2, 1)
    panels[whole:, :, : columns % width] = matrix[whole * width :].T
    return panels[..., np.newaxis]


def _multiply_panels(operation: ir.Operation, panels: ir.Value, most_rows: int) -> ir.Value:
    left, _, start = operation.operands
    element = start.type.element_type
    count, depth, width, _ = graph.shape(panels)
    assert count is not None and depth is not None and width is not None
    rows = graph.extents(left)[0]
    if isinstance(rows, int):
        height = min(most_rows, 1 << (rows - 1).bit_length())
        tiles: tensors.Extent = -(-rows // height)
    else:
        height, tiles = most_rows, tensors.arithmetic("ceildivui", rows, most_rows)

    output, zero = graph.empty([tiles, depth, height, 1], element), graph.constant(0, element)
    text = (
        f"linalg.pack %v0 padding_value(%v2 : {element}) inner_dims_pos = [0, 1]"
        f" inner_tiles = [{height}, 1] into %v1 : {left.type} -> {output.type}"
    )
    packed = tensors.parse(text, [left, output, zero])
    sums = tensors.zeros([tiles, count, height, width], element)
    product = tensors.named("mmt4d", [packed, panels], sums)
    output = graph.empty([rows, graph.extents(start)[1]], element)
    text = (
        f"linalg.unpack %v0 inner_dims_pos = [0, 1] inner_tiles = [{height}, {width}] into %v1"
        f" : {product.type} -> {output.type}"
    )
    return tensors.plus(tensors.parse(text, [product, output]), start)


def _look_up_in_panels(operation: ir.Operation, panels: ir.Value, transposed: bool) -> ir.Value:
    column, row = list(operation.operands)[1:][:: 1 if transposed else -1]
    width = panels.type.shape[2]
    panel, lane = (tensors.arithmetic(name, column, width) for name in ("divui", "remui"))
    indices = [panel, row, lane, graph.constant(0)]
    return graph.create("tensor.extract", [panels, *indices], operation.result.type)


def pack(model: Model, device: DeviceDescription) -> None:
    """Stores weights as panels of columns, which a CPU reads from start to end.

    The compiler's own data tiling does the same when the program starts, and so holds them twice.
    """
    height, width = _tile_of(device)
    for matrix in matrices_of(model):
        operands = [each for operation in matrix.multiplies for each in operation.operands]
        if not operands or any(
            str(each.type.element_type) != "f32" or 0 in graph.shape(each) for each in operands
        ):
            continue
        columns, depth = model.weights.arrays[matrix.symbol].shape[
            :: 1 if matrix.transposed else -1
        ]
        if columns < width:
            continue

        def change(array: Array, transposed: bool = matrix.transposed) -> Array:
            return _panels(array if transposed else array.T, width)

        shape = [-(-columns // width), depth, width, 1]
        packed = weight_views.derive(model, matrix.symbol, f"panels{width}", change, shape)
        for operation in matrix.multiplies:
            with tensors.before(operation):
                product = _multiply_panels(operation, model.weights.load(packed), height)
            tensors.replace(operation, product)
        for operation in matrix.look_ups:
            with tensors.before(operation.operands[0].owner):
                panels = model.weights.load(packed)
            with tensors.before(operation):
                element = _look_up_in_panels(operation, panels, matrix.transposed)
            tensors.replace(operation, element)
