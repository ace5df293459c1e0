"""Turns convolutions whose channels are last into matrix multiplies of their windows (im2col)."""

import math

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.description import DeviceDescription
from halyard_compile.model import Model
from halyard_compile.rewrites import products, tensors

_NAMES = ("linalg.conv_1d_nwc_wcf", "linalg.conv_2d_nhwc_hwcf")
# The compiler's own kernel is vectorised badly below this many channels.
_FEWEST_CHANNELS = 16
# The windows repeat each element of the input, so they may take far more memory than it does.
_MOST_ELEMENTS_IN_WINDOWS = 1 << 24


def _steps(operation: ir.Operation, name: str) -> list[int]:
    axes = operation.result.type.rank - 2
    return list(operation.attributes[name]) if name in operation.attributes else [1] * axes


def _is_pointwise(operation: ir.Operation) -> bool:
    return set(graph.shape(operation.operands[1])[:-2]) == {1}


def _rewrite(operation: ir.Operation) -> None:
    image, filters, start = operation.operands
    strides, dilations = _steps(operation, "strides"), _steps(operation, "dilations")
    axes = len(strides)
    with tensors.before(operation):
        if _is_pointwise(operation) and set(strides) == {1}:
            windows = image
        else:
            places = [
                f"d{1 + axis} * {strides[axis]} + d{1 + axes + axis} * {dilations[axis]}"
                for axis in range(axes)
            ]
            extents = [*graph.extents(start)[:-1], *graph.extents(filters)[:-1]]
            output = graph.empty(extents, image.type.element_type)
            copied = tensors.elementwise([(image, ["d0", *places, f"d{2 * axes + 1}"])], output)
            windows = tensors.as_matrix(copied, axes + 1)
        product = products.multiply(windows, tensors.as_matrix(filters), start, False)
    tensors.replace(operation, product)


def _candidates(model: Model) -> list[ir.Operation]:
    found = []
    for operation in graph.walk(model.module, *_NAMES):
        image, filters, start = map(graph.shape, operation.operands)
        is_cropped = _is_pointwise(operation) and image[:-1] != start[:-1]
        if None in filters or (is_cropped and set(_steps(operation, "strides")) == {1}):
            continue
        elements = math.prod(extent or 1 for extent in (*start[:-1], *filters[:-1]))
        if elements <= _MOST_ELEMENTS_IN_WINDOWS or _is_pointwise(operation):
            found.append(operation)
    return found


def multiply_all(model: Model, _: DeviceDescription) -> None:
    for operation in _candidates(model):
        _rewrite(operation)


def multiply_awkward(model: Model, _: DeviceDescription) -> None:
    """Leaves those that the compiler does well: static, with a window and many channels."""
    for operation in _candidates(model):
        channels = operation.operands[1].type.shape[-2:]
        is_regular = not any(count % _FEWEST_CHANNELS for count in channels)
        if _is_pointwise(operation) or not is_regular or None in graph.shape(operation.result):
            _rewrite(operation)
