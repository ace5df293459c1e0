"""Fourier transforms, as products with a matrix of sines and cosines."""

import math

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.onnx import axes as axis_lists
from halyard_compile.importers.onnx import layout, maths, symbolic, tensors, types
from halyard_compile.importers.onnx.algebra import matmul
from halyard_compile.importers.onnx.elements import Element, constant, where
from halyard_compile.importers.onnx.function import current, require, require_at_most
from halyard_compile.importers.onnx.layout import convert, multiply, widen, with_shape
from halyard_compile.importers.onnx.nodes import Node, Results, lowers
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, generate, read, reshape
from halyard_compile.importers.onnx.types import FLOAT64

# The matrix for this length takes 512 MiB.
_LONGEST_TRANSFORM = 8192


def _transform(x: Tensor, length: Size, *, inverse: bool = False, onesided: bool = False) -> Tensor:
    """Along the axis before the last, which holds the real part and any imaginary one."""
    require_at_most(1, length, "its length is not positive")
    if isinstance(length, int) and length > _LONGEST_TRANSFORM:
        raise UnsupportedError(f"a length over {_LONGEST_TRANSFORM} is not supported")
    half, gives_real = length // 2 + 1, inverse and onesided
    x = layout.narrow(
        x, x.rank - 2, 0, symbolic.minimum(x.shape[-2], half if gives_real else length)
    )
    *outer, count, parts = x.shape
    shape = half if onesided and not inverse else length, 1 if gives_real else 2
    dtype = types.widened(x.dtype)

    def factor(at: list[Element]) -> Element:
        source, part, target, wanted = at
        # An exact count of quarter turns keeps zeros exact, and the rest of the angle small.
        turns = (source * target % length) * 4
        turns = (turns if inverse else constant(length * 4) - turns) + (part - wanted + 4) * length
        quarter = turns / length % 4
        angle = (turns % length).cast(dtype) / length * (math.pi / 2)
        size = where((quarter & 1).equals(0), maths.cos(angle), maths.sin(angle))
        result = where(quarter.equals(1) | quarter.equals(2), -size, size)
        if gives_real:
            result = where(source.equals(0) | (source * 2).equals(length), result, result * 2)
        return result / length if inverse else result

    matrix = reshape(generate((count, parts, *shape), factor), (count * parts, shape[0] * shape[1]))
    rows = reshape(widen(x), (symbolic.product(outer), count * parts))
    return convert(reshape(matmul(rows, matrix), (*outer, *shape)), x.dtype)


@lowers("DFT")
def _dft(node: Node) -> Results:
    x, inverse, onesided = node[0], node.flag("inverse"), node.flag("onesided")
    given = node.sizes(2) or [node.integer("axis", 1 if node.opset < 20 else -2)]
    (axis,) = axis_lists.checked(given, x.rank)
    require(symbolic.less(axis, x.rank - 1), "the last axis cannot be transformed")
    outer, size, inner = axis_lists.around(x, axis).shape
    inner = axis_lists.nth([symbolic.product(x.shape[n + 1 : -1]) for n in range(x.rank - 1)], axis)
    (length,) = node.sizes(1) or [2 * (size - 1) if inverse and onesided else size]
    rows = layout.move_axis(reshape(x, (outer, size, inner, x.shape[-1])), 1, 2)
    # A plain sum gathers more rounding errors than a fast transform does.
    rows = convert(rows, FLOAT64) if current().has_float64 else rows
    result = _transform(rows, length, inverse=inverse, onesided=onesided)
    result = layout.move_axis(convert(result, x.dtype), 2, 1)
    shape = axis_lists.spread([axis], [result.shape[1]], x.shape[:-1])
    return reshape(result, (*shape, result.shape[-1]))


@lowers("STFT")
def _stft(node: Node) -> Results:
    signal, step, window = node[0], tensors.integer(node[1]), node.optional(2)
    signal = layout.unsqueeze(signal, 2) if signal.rank == 2 else signal
    (length,) = node.sizes(3) or (window.shape if window else signal.shape[1:2])
    batch, size, parts = signal.shape
    require_at_most(1, step, "its step is not positive")
    require_at_most(1, length, "its length is not positive")
    require_at_most(length, size, "its signal is shorter than a frame")
    frames = generate(
        (batch, (size - length) // step + 1, length, parts),
        lambda at: read(signal, [at[0], at[1] * step + at[2], at[3]]),
    )
    if window is not None:
        frames = multiply(frames, layout.unsqueeze(with_shape(window, [length], "the window"), 1))
    return _transform(frames, length, onesided=node.flag("onesided", True))
