"""Quantised tensors, and the products and convolutions of them."""

import functools

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.onnx import (
    algebra,
    casts,
    layout,
    maths,
    symbolic,
    tensors,
    types,
)
from halyard_compile.importers.onnx.algebra import matmul, reduce
from halyard_compile.importers.onnx.elements import (
    Element,
    clamp,
    is_nan,
    maximum,
    minimum,
    where,
)
from halyard_compile.importers.onnx.layout import (
    add,
    along,
    apply,
    combine,
    convert,
    multiply,
    replaced,
    with_shape,
)
from halyard_compile.importers.onnx.nodes import (
    MICROSOFT,
    Node,
    Results,
    lowers,
)
from halyard_compile.importers.onnx.operators.convolution import add_bias, convolve_as_declared
from halyard_compile.importers.onnx.operators.elementwise import activation
from halyard_compile.importers.onnx.operators.indexing import gather
from halyard_compile.importers.onnx.operators.products import swap_last
from halyard_compile.importers.onnx.tensors import Shape, Tensor, generate, read, reshape
from halyard_compile.importers.onnx.types import (
    FLOAT32,
    INT16,
    INT32,
    UINT8,
    Type,
)


def _blocks_spread(parameter: Tensor, shape: Shape, axis: int, block: int) -> Tensor:
    parameter = with_shape(
        parameter,
        replaced(shape, axis, symbolic.ceil_divide(shape[axis], block)),
        "a scale or zero point",
    )
    return layout.narrow(layout.repeat(parameter, axis, block), axis, 0, shape[axis])


def _parameters(node: Node) -> list[Tensor]:
    """The scale and any zero point, shaped to broadcast against the input."""
    x, block = node[0], node.integer("block_size", 0)
    node.ignore("axis")

    def spread(parameter: Tensor) -> Tensor:
        if parameter.count == 1:
            return reshape(parameter, ())
        axis = node.axis(x.rank, 1)
        return (
            _blocks_spread(parameter, x.shape, axis, block)
            if block
            else along(parameter, axis, x.rank)
        )

    return [spread(each) for each in (node[1], node.optional(2)) if each]


def _saturated(x: Element, zero: Element | None, dtype: Type, saturate: bool = True) -> Element:
    """Quantises a float32 that has been divided by its scale."""
    offset = 0 if zero is None else casts.cast(zero, FLOAT32)
    if types.is_narrow_float(dtype):
        return casts.cast(
            x if zero is None else x + offset, dtype, saturate=saturate or "float4" in dtype.name
        )
    low, high = types.extremes(dtype)
    whole = maths.round_even(where(is_nan(x), low, clamp(x, low - high, high - low)))
    return casts.cast(clamp(whole + offset, low, min(high, 2**31 - 128)).cast(INT32), dtype)


def _quantize(x: Tensor, scale: Tensor, zero: Tensor | None, dtype: Type) -> Tensor:
    zero = zero or tensors.scalar(0, dtype)
    return combine(lambda a, s, z: _saturated(a / s.cast(FLOAT32), z, dtype), x, scale, zero)


def _dequantize(x: Tensor, scale: Tensor, zero: Tensor | None, dtype: Type = FLOAT32) -> Tensor:
    def real(item: Element, factor: Element, offset: Element) -> Element:
        item = casts.cast(item, FLOAT32) - casts.cast(offset, FLOAT32)
        return (item * casts.cast(factor, FLOAT32)).cast(dtype)

    return combine(real, x, scale, zero or tensors.scalar(0, x.dtype))


@lowers("QuantizeLinear")
@lowers("QuantizeLinear", domain=MICROSOFT)
def _quantize_linear(node: Node) -> Results:
    scale, *zeros = _parameters(node)
    dtype = node.dtype("output_dtype", zeros[0].dtype if zeros else UINT8)
    precision = node.dtype("precision", scale.dtype if scale.dtype == node[0].dtype else FLOAT32)
    precision, saturate = (
        precision if types.is_float(precision) else FLOAT32,
        node.flag("saturate", True),
    )
    ratio = apply(lambda a, b: a / b, convert(node[0], precision), convert(scale, precision))
    return combine(lambda a, z=None: _saturated(a.cast(FLOAT32), z, dtype, saturate), ratio, *zeros)


@lowers("DequantizeLinear")
@lowers("DequantizeLinear", domain=MICROSOFT)
def _dequantize_linear(node: Node) -> Results:
    scale, *zeros = _parameters(node)
    return _dequantize(
        node[0], scale, next(iter(zeros), None), node.dtype("output_dtype", scale.dtype)
    )


def _quantize_dynamically(x: Tensor) -> list[Tensor]:
    """The bytes, their scale and their zero point."""
    low, high = (reduce(x, range(x.rank), kind, keep=False) for kind in ("min", "max"))

    def step(a: Element, b: Element) -> Element:
        width = maximum(b, 0) - minimum(a, 0)
        return where(width.equals(0), 1, width / 255)

    scale = apply(step, low, high)
    zero = combine(lambda a, s: _saturated(-minimum(a, 0) / s, None, UINT8), low, scale)
    return [_quantize(x, scale, zero, UINT8), scale, zero]


@lowers("DynamicQuantizeLinear")
def _dynamic_quantize_linear(node: Node) -> Results:
    return _quantize_dynamically(node[0])


def _centred(x: Tensor, zero: Tensor | None, dtype: Type) -> Tensor:
    """The integers without their zero point, in a signed type that holds them."""
    if not types.is_integer(x.dtype):
        raise UnsupportedError(f"it does not support the type {x.dtype}")
    return combine(
        lambda a, z: a.cast(dtype) - z.cast(dtype), x, zero or tensors.scalar(0, x.dtype)
    )


def _for_rows(parameter: Tensor) -> Tensor:
    return along(parameter, 0, 2) if parameter.rank == 1 else parameter


def _integer_matmul(a: Tensor, a_zero: Tensor | None, b: Tensor, b_zero: Tensor | None) -> Tensor:
    b_zero = b_zero and (reshape(b_zero, ()) if b_zero.count == 1 else b_zero)
    return matmul(
        _centred(a, a_zero and _for_rows(a_zero), INT16), _centred(b, b_zero, INT16), INT32
    )


def _rescaled(total: Tensor, *scales: Tensor) -> Tensor:
    factors = [convert(reshape(x, ()) if x.count == 1 else x, FLOAT32) for x in scales]
    return multiply(convert(total, FLOAT32), functools.reduce(multiply, factors))


@lowers("MatMulInteger")
def _matmul_integer(node: Node) -> Results:
    return _integer_matmul(node[0], node.optional(2), node[1], node.optional(3))


@lowers("QLinearMatMul")
def _quantized_matmul(node: Node) -> Results:
    real = _rescaled(
        _integer_matmul(node[0], node[2], node[3], node[5]), _for_rows(node[1]), node[4]
    )
    return _quantize(real, _for_rows(node[6]), _for_rows(node[7]), node[7].dtype)


@lowers("MatMulIntegerToFloat", domain=MICROSOFT)
def _matmul_integer_to_float(node: Node) -> Results:
    total = _integer_matmul(node[0], node.optional(4), node[1], node.optional(5))
    return add(convert(_rescaled(total, node[2], node[3]), node[2].dtype), node.optional(6))


@lowers("DynamicQuantizeMatMul", domain=MICROSOFT)
def _dynamic_quantize_matmul(node: Node) -> Results:
    a, scale, zero = _quantize_dynamically(node[0])
    total = _integer_matmul(a, zero, node[1], node.optional(3))
    return add(_rescaled(total, scale, node[2]), node.optional(4))


@lowers("QGemm", domain=MICROSOFT)
def _quantized_gemm(node: Node) -> Results:
    a = swap_last(node[0]) if node.flag("transA") else node[0]
    b = swap_last(node[3]) if node.flag("transB") else node[3]
    total = add(_integer_matmul(a, node[2], b, node[5]), node.optional(6))
    real = _rescaled(total, multiply(node[1], node.real("alpha", 1)), node[4])
    return _quantize(real, node[7], node[8], node[8].dtype) if node.optional(7) else real


def _integer_convolution(
    node: Node, x: Tensor, x_zero: Tensor | None, w: Tensor, w_zero: Tensor | None
) -> Tensor:
    x = _centred(x, x_zero and reshape(x_zero, ()), INT32)
    return convolve_as_declared(node, x, _centred(w, w_zero and along(w_zero, 0, w.rank), INT32))


@lowers("ConvInteger")
def _conv_integer(node: Node) -> Results:
    return _integer_convolution(node, node[0], node.optional(2), node[1], node.optional(3))


@lowers("QLinearConv")
def _quantized_conv(node: Node) -> Results:
    total = add_bias(
        _integer_convolution(node, node[0], node[2], node[3], node[5]), node.optional(8)
    )
    return _quantize(
        _rescaled(total, node[1], along(node[4], 1, total.rank)), node[6], node[7], node[7].dtype
    )


def _real_input(node: Node, position: int) -> Tensor:
    return _dequantize(node[position], node[position + 1], node.optional(position + 2))


@lowers("QLinearAdd", "QLinearMul", domain=MICROSOFT)
def _quantized_binary(node: Node) -> Results:
    a, b = _real_input(node, 0), _real_input(node, 3)
    real = add(a, b) if node.operator == "QLinearAdd" else multiply(a, b)
    return _quantize(real, node[6], node.optional(7), node[0].dtype)


@lowers("QLinearSigmoid", "QLinearLeakyRelu", "QLinearGlobalAveragePool", domain=MICROSOFT)
def _quantized_unary(node: Node) -> Results:
    x = _real_input(node, 0)
    if node.operator == "QLinearGlobalAveragePool":
        real = algebra.mean(
            x, range(1, x.rank - 1) if node.flag("channels_last") else range(2, x.rank)
        )
    else:
        real = apply(activation(node.operator.removeprefix("QLinear"), node.real), x)
    return _quantize(real, node[3], node.optional(4), node[0].dtype)


@lowers("QLinearConcat", domain=MICROSOFT)
def _quantized_concat(node: Node) -> Results:
    parts = [_real_input(node, position) for position in range(2, len(node.inputs), 3)]
    return _quantize(
        layout.concatenate(parts, node.axis(parts[0].rank)), node[0], node[1], node[1].dtype
    )


def _unpacked(x: Tensor, bits: int) -> Tensor:
    """The fields of each byte along the last axis, from the lowest."""
    if bits not in (2, 4, 8):
        raise UnsupportedError(f"its attribute bits={bits} is not supported")
    fields = generate(
        (*x.shape, 8 // bits),
        lambda at: (read(x, at[:-1]) >> (at[-1] * bits).cast(UINT8)) & ((1 << bits) - 1),
    )
    return reshape(fields, (*x.shape[:-1], x.shape[-1] * (8 // bits)))


@lowers("MatMulNBits", domain=MICROSOFT)
def _matmul_packed(node: Node) -> Results:
    node.ignore("accuracy_level")  # which only permits less accuracy
    node.only("weight_prepacked", 0)
    depth, width, block, bits = (
        node.integer("K"),
        node.integer("N"),
        node.integer("block_size"),
        node.integer("bits", 4),
    )
    blocks = -(-depth // block)
    zero = node.optional(3) or tensors.scalar(1 << (bits - 1), UINT8)
    if zero.rank:
        zero = reshape(zero, (width, zero.count // width))
        zero = layout.narrow(_unpacked(zero, bits), 1, 0, blocks) if zero.dtype == UINT8 else zero
        zero = layout.unsqueeze(zero, 2)
    fields = _unpacked(reshape(node[1], (width, blocks, block * bits // 8)), bits)
    weights = _dequantize(fields, reshape(node[2], (width, blocks, 1)), zero, node[0].dtype)
    weights = layout.narrow(reshape(weights, (width, blocks * block)), 1, 0, depth)
    return add(matmul(node[0], swap_last(weights)), node.optional(5))


@lowers("GatherBlockQuantized", domain=MICROSOFT)
def _gather_packed(node: Node) -> Results:
    data, indices, zero = node[0], node[1], node.optional(3)
    bits, block = node.integer("bits", 4), node.integer("block_size", 128)
    if (node.axis(data.rank, 0, "gather_axis"), node.axis(data.rank, 1, "quantize_axis")) != (
        0,
        data.rank - 1,
    ):
        raise UnsupportedError("its gather_axis must be the first, and its quantize_axis the last")
    rows, scales, zero = (
        gather(data, indices),
        gather(node[2], indices),
        zero and gather(zero, indices),
    )
    last = rows.rank - 1
    if data.dtype == UINT8:
        rows = _unpacked(rows, bits)
        zero = (
            layout.narrow(_unpacked(zero, bits), last, 0, scales.shape[-1])
            if zero
            else tensors.full(scales.shape, 1 << (bits - 1), UINT8)
        )
    spread = functools.partial(_blocks_spread, shape=rows.shape, axis=last, block=block)
    return _dequantize(rows, spread(scales), zero and spread(zero), scales.dtype)
