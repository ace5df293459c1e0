"""Convolutions, as the named operations that routing and the compiler know."""

import math
from collections.abc import Sequence
from dataclasses import replace

from halyard_compile.errors import CompileError
from halyard_compile.importers.onnx import algebra, layout, symbolic, types
from halyard_compile.importers.onnx import windows as sliding
from halyard_compile.importers.onnx.algebra import matmul
from halyard_compile.importers.onnx.elements import Element, clamp, constant
from halyard_compile.importers.onnx.function import require_at_most
from halyard_compile.importers.onnx.layout import (
    add,
    along,
    apply,
    convert,
    multiply,
    replaced,
    transpose,
    with_shape,
)
from halyard_compile.importers.onnx.nodes import MICROSOFT, Node, Results, lowers
from halyard_compile.importers.onnx.operators.elementwise import activation
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, generate, reshape
from halyard_compile.importers.onnx.types import FLOAT32
from halyard_compile.importers.onnx.windows import Window


def convolve(x: Tensor, weights: Tensor, windows: Sequence[Window], groups: int) -> Tensor:
    """The result has the type in which it was accumulated."""
    if x.dtype != weights.dtype:
        raise CompileError(f"its input is {x.dtype}, but its weights are {weights.dtype}")
    filters, depth, *kernel = weights.shape
    if groups < 1:
        raise CompileError("its group must be positive")
    x = with_shape(x, replaced(x.shape, 1, depth * groups), "the input")
    each = filters // groups
    dtype, batch, places = types.widened(x.dtype), x.shape[0], [w.count for w in windows]
    if len(windows) == 1:
        x, weights = layout.unsqueeze(x, 2), layout.unsqueeze(weights, 2)
        return reshape(
            convolve(x, weights, [Window(1), *windows], groups), (batch, filters, *places)
        )
    x, shape = sliding.padded(x, windows), (batch, filters, *places)
    if len(windows) > 2:
        taps = depth * symbolic.product(kernel)
        columns = reshape(
            sliding.patches(x, windows), (batch, groups, taps, symbolic.product(places))
        )
        return reshape(matmul(reshape(weights, (groups, each, taps)), columns, dtype), shape)
    attributes = sliding.attributes(windows)
    if groups == 1:
        return algebra.named(f"conv_2d_nchw_fchw {attributes}", x, weights, shape, dtype)
    if depth == 1 and each == 1:
        weights = reshape(weights, (groups, *kernel))
        return algebra.named(f"depthwise_conv_2d_nchw_chw {attributes}", x, weights, shape, dtype)
    x = reshape(x, replaced(x.shape, 1, groups, depth))
    weights = reshape(weights, (groups, each, depth, *kernel))
    grouped = replaced(shape, 1, groups, each)
    return reshape(
        algebra.named(f"conv_2d_ngchw_gfchw {attributes}", x, weights, grouped, dtype), shape
    )


def convolve_as_declared(node: Node, x: Tensor, weights: Tensor) -> Tensor:
    if kernel := node.integers("kernel_shape", []):
        weights = with_shape(weights, (*weights.shape[:2], *kernel), "the weights")
    windows = sliding.place(node, x.shape[2:], weights.shape[2:])
    return convolve(x, weights, windows, node.integer("group", 1))


def add_bias(x: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return x
    bias = with_shape(bias, x.shape[1:2], "the bias")
    return add(x, along(convert(bias, x.dtype), 1, x.rank))


def _conv(node: Node) -> Tensor:
    x, weights, bias = node[0], node[1], node.optional(2)

    def build(weights: Tensor, bias: Tensor | None) -> Tensor:
        return convert(add_bias(convolve_as_declared(node, x, weights), bias), x.dtype)

    def rescaled(scale: Tensor, shift: Tensor) -> Tensor:
        scaled = multiply(weights, along(scale, 0, weights.rank))
        return build(scaled, add(shift, bias and multiply(bias, scale)))

    can_rescale = weights.numbers is not None and weights.dtype == FLOAT32
    return replace(build(weights, bias), rescaled=rescaled if can_rescale else None)


lowers("Conv")(_conv)


@lowers("FusedConv", domain=MICROSOFT)
def _fused_conv(node: Node) -> Results:
    result = add(_conv(node), node.optional(3))
    name, parameters = node.text("activation"), iter(node.reals("activation_params"))
    if name == "Clip":
        low, high = parameters
        return apply(lambda x: clamp(x, low, high), result)
    return apply(activation(name, lambda _, default: next(parameters, default)), result)


def _phase_weights(weights: Tensor, windows: Sequence[Window], groups: int) -> Tensor:
    """The weights of a plain convolution that gives each phase of the stride as a channel."""
    channels, each, *_ = weights.shape
    depth, rank = channels // groups, len(windows)
    for axis, window in enumerate(windows, 2):
        none = [0] * (weights.rank + 1)
        spaced = layout.pad(
            layout.unsqueeze(weights, axis + 1), none, replaced(none, axis + 1, window.dilation - 1)
        )
        weights = reshape(spaced, replaced(weights.shape, axis, window.size * window.dilation))
    taps = [symbolic.ceil_divide(window.span, window.stride) for window in windows]
    strides = [window.stride for window in windows]

    def pick(at: list[Element]) -> Element:
        group, result, phases, source, places = at[0], at[1], at[2:], at[2 + rank], at[3 + rank :]
        offsets = [
            (constant(count - 1) - place) * stride + phase
            for count, place, stride, phase in zip(taps, places, strides, phases, strict=False)
        ]
        position = [group * depth + source, result, *offsets]
        return layout.read_or(weights, position, constant(0, weights.dtype))

    arranged = generate((groups, each, *strides, depth, *taps), pick)
    return reshape(arranged, (groups * each * math.prod(strides), depth, *taps))


@lowers("ConvTranspose")
def _conv_transpose(node: Node) -> Results:
    x, weights, groups = node[0], node[1], node.integer("group", 1)
    if kernel := node.integers("kernel_shape", []):
        weights = with_shape(weights, (*weights.shape[:2], *kernel), "the weights")
    windows, mode = sliding.declared(node, weights.shape[2:]), sliding.padding_mode(node)
    rank, (batch, _, *extents) = len(windows), x.shape
    extras = node.integers("output_padding", []) or [0] * rank
    given = node.integers("output_shape", [])[-rank:]

    phased = _phase_weights(weights, windows, groups)
    plain = [
        Window(n, 1, 1, n - 1, n - 1, extent + n - 1)
        for n, extent in zip(phased.shape[2:], extents, strict=True)
    ]
    filters, strides = weights.shape[1] * groups, [window.stride for window in windows]
    result = convolve(x, phased, plain, groups)
    result = reshape(result, (batch, filters, *strides, *result.shape[2:]))
    result = transpose(result, [0, 1, *(2 + axis + n for axis in range(rank) for n in (rank, 0))])
    result = reshape(
        result, (batch, filters, *(w.count * n for w, n in zip(plain, strides, strict=True)))
    )

    starts: list[Size] = [0, 0]
    shape: list[Size] = [batch, filters]
    for axis, (extent, window) in enumerate(zip(extents, windows, strict=True)):
        whole = (extent - 1) * window.stride + window.span + extras[axis]
        if given or mode.startswith("SAME"):
            size = given[axis] if given else extent * window.stride
            cut = symbolic.maximum(whole - size, 0)
            start = cut // 2 if mode == "SAME_UPPER" else cut - cut // 2
        else:
            start, end = (0, 0) if mode == "VALID" else (window.before, window.after)
            size = whole - start - end
        require_at_most(1, size, "its input is smaller than its padding")
        starts.append(start)
        shape.append(size)
    missing = [
        symbolic.maximum(a + n - b, 0) for a, n, b in zip(starts, shape, result.shape, strict=True)
    ]
    result = layout.section(layout.pad(result, [0] * x.rank, missing), starts, shape)
    return convert(add_bias(result, node.optional(2)), x.dtype)
