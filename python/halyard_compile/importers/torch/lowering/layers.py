"""Matrix multiplies, convolutions, attention and normalisations, as routing expects them."""

from collections.abc import Sequence
from typing import Any

import sympy
import torch

from halyard_compile.importers.torch.lowering import reductions, wheel_importer
from halyard_compile.importers.torch.lowering.builder import (
    ONE,
    Builder,
    Lowerings,
    Shape,
    Tensor,
    Type,
    position,
    product,
)
from halyard_compile.importers.torch.lowering.elements import Element, computing_type
from halyard_compile.importers.torch.lowering.pointwise import combine
from halyard_compile.rewrites import tensors

LOWERINGS = Lowerings()
aten = torch.ops.aten


def _widened(b: Builder, x: Tensor) -> Tensor:
    return b.convert(x, computing_type(x.dtype))


def _multiply(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    """Multiplies matrices, or batches, in the computing type. A narrow y stays as stored."""
    x, y = _widened(b, x), y.stored or y
    y = b.with_shape(y, [*x.shape[:-2], x.shape[-1], y.shape[-1]])
    zeros = b.full(Type([*x.shape[:-1], y.shape[-1]], x.dtype), 0)
    if x.is_empty:
        return zeros
    # The bindings' own builders leave out the indexing maps, without which the compiler crashes.
    name = "matmul" if x.rank == 2 else "batch_matmul"
    return Tensor(zeros.shape, zeros.dtype, tensors.named(name, [x.value, y.value], zeros.value))


@LOWERINGS.of("mm.default bmm.default")
def _matmul(b: Builder, out: Type, x: Tensor, y: Tensor) -> Tensor:
    return b.convert(_multiply(b, x, y), out.dtype)


@LOWERINGS.of("addmm.default baddbmm.default")
def _add_matmul(b: Builder, out: Type, addend: Tensor, x: Tensor, y: Tensor, *factors: Any) -> Any:
    beta, alpha = factors
    result = _multiply(b, x, y)
    if alpha != 1:
        result = combine(b, result, result.dtype, Element.__mul__, result, alpha)
    if beta == 0:  # Even a NaN in the addend is then ignored.
        return b.convert(result, out.dtype)
    if beta != 1:
        scaled = Type(addend.shape, result.dtype)
        addend = combine(b, scaled, result.dtype, Element.__mul__, addend, beta)
    return b.convert(b.generic(result, [result, addend], Element.__add__), out.dtype)


@LOWERINGS.of("halyard.linear")
def _linear(b: Builder, out: Type, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    rows = b.reshape(x, [product(x.shape[:-1]), x.shape[-1]])
    result = _multiply(b, rows, b.transpose(weight.stored or weight, [1, 0]))
    if bias is not None:
        result = b.generic(result, [result, bias], Element.__add__)
    return b.reshape(b.convert(result, out.dtype), out.shape)


def _as_batch(b: Builder, x: Tensor, batch: Shape) -> Tensor:
    """Gives keys or values one axis for all the queries' heads, of which several may share one."""
    matrix = x.shape[-2:]
    if batch and x.rank > 2 and x.shape[-3] not in (1, batch[-1]):
        heads = x.shape[-3]
        sharing = torch.utils._sympy.functions.FloorDiv(batch[-1], heads)
        x = b.reshape(x, [*x.shape[:-2], ONE, *matrix])
        x = b.broadcast(x, [*batch[:-1], heads, sharing, *matrix])
    else:
        x = b.broadcast(x, [*batch, *matrix])
    return b.reshape(x, [product(batch), *matrix])


@LOWERINGS.of("halyard.attention")
def _attention(b: Builder, out: Type, query: Tensor, key: Tensor, value: Tensor, *rest: Any) -> Any:
    """The compiler's fused attention is slower than these parts, and often fails to compile."""
    mask, is_causal, scale = rest
    batch, depth = query.shape[:-2], query.shape[-1]
    queries, keys, values = (_as_batch(b, _widened(b, each), batch) for each in (query, key, value))
    keys, values = (Tensor(each.shape, each.dtype, each.value) for each in (keys, values))
    flat = _multiply(b, queries, b.transpose(keys, [0, 2, 1]))
    scores = b.reshape(flat, [*batch, *flat.shape[1:]])
    if scale is None:
        root = torch.utils._sympy.functions.OpaqueUnaryFn_sqrt(depth)
        scale = float(depth) ** -0.5 if depth.is_Integer else sympy.Pow(root, -1)
    if scale != 1:
        scores = combine(b, scores, scores.dtype, Element.__mul__, scores, scale)
    last = scores.rank - 1
    if is_causal:

        def hide_later(score: Element) -> Element:
            return position(last).test("le", position(last - 1)).select(score, -torch.inf)

        scores = b.generic(scores, [scores], hide_later)
    if mask is not None and mask.dtype == torch.bool:
        scores = b.generic(scores, [scores, mask], lambda s, seen: seen.select(s, -torch.inf))
    elif mask is not None:
        scores = b.generic(scores, [scores, mask], Element.__add__)
    shares = reductions.softmax(b, scores, last, zero_empty_rows=mask is not None)
    result = _multiply(b, b.reshape(shares, flat.shape), values)
    return b.convert(b.reshape(result, out.shape), out.dtype)


def _scale_and_shift(b: Builder, x: Tensor, gain: Tensor | None, shift: Tensor | None) -> Tensor:
    for operand, formula in ((gain, Element.__mul__), (shift, Element.__add__)):
        if operand is not None:
            x = b.generic(x, [x, operand], formula)
    return x


def _normalize(b: Builder, x: Tensor, axes: Sequence[int], epsilon: float) -> list[Tensor]:
    """The normalised tensor, the mean, and the reciprocal of the standard deviation."""
    centre, centred = reductions.deviations(b, _widened(b, x), axes)
    variance = reductions.mean_square(b, centred, axes)
    factor = b.generic(variance, [variance], lambda each: (each + epsilon).apply("math.rsqrt"))
    return [b.generic(centred, [centred, factor], Element.__mul__), centre, factor]


def _as_results(b: Builder, tensors: Sequence[Tensor], outs: Sequence[Type]) -> list[Tensor]:
    pairs = zip(tensors, outs, strict=True)
    return [b.reshape(b.convert(each, out.dtype), out.shape) for each, out in pairs]


@LOWERINGS.of("native_layer_norm")
def _layer_norm(b: Builder, outs: Sequence[Type], x: Tensor, sizes: Any, *rest: Any) -> Any:
    gain, shift, epsilon = rest
    result, *statistics = _normalize(b, x, range(x.rank - len(sizes), x.rank), epsilon)
    return _as_results(b, [_scale_and_shift(b, result, gain, shift), *statistics], outs)


def _by_channel(b: Builder, x: Tensor, vector: Tensor | None) -> Any:
    return vector and b.reshape(_widened(b, vector), [*vector.shape, *[ONE] * (x.rank - 2)])


@LOWERINGS.of("native_group_norm")
def _group_norm(b: Builder, outs: Sequence[Type], x: Tensor, *rest: Any) -> Any:
    gain, shift, *_, groups, epsilon = rest
    width = x.shape[1] // groups
    grouped = b.reshape(x, [x.shape[0], sympy.Integer(groups), width * product(x.shape[2:])])
    result, *statistics = _normalize(b, grouped, [2], epsilon)
    gain, shift = (_by_channel(b, x, each) for each in (gain, shift))
    result = _scale_and_shift(b, b.reshape(result, x.shape), gain, shift)
    return _as_results(b, [result, *statistics], outs)


@LOWERINGS.of("_native_batch_norm_legit_no_training")
def _batch_norm(b: Builder, outs: Sequence[Type], x: Tensor, *rest: Any) -> Any:
    *vectors, _, epsilon = rest
    gain, shift, centre, variance = (_by_channel(b, x, each) for each in vectors)
    factor = b.generic(variance, [variance], lambda each: (each + epsilon).apply("math.rsqrt"))
    factor = _scale_and_shift(b, factor, gain, None)
    wide = _widened(b, x)
    result = _scale_and_shift(b, b.generic(wide, [wide, centre], Element.__sub__), factor, shift)
    # Only a backward pass reads the other results.
    return [b.convert(result, outs[0].dtype), *map(b.empty, outs[1:])]


@LOWERINGS.of("convolution")
def _convolution(b: Builder, out: Type, *arguments: Any) -> Tensor:
    for extent in out.shape[2:]:
        b.sizes.require(sympy.Ge(extent, 1), "a convolution")
    return wheel_importer.call(b, aten.convolution.default, arguments, [out])[0]


@LOWERINGS.of("halyard.max_pool")
def _max_pool(b: Builder, out: Type, x: Tensor, *window: Any) -> Tensor:
    for extent in out.shape[2:]:
        b.sizes.require(sympy.Ge(extent, 1), "a pooling")
    operator = aten.max_pool2d.default if x.rank == 4 else aten.max_pool3d.default
    return wheel_importer.call(b, operator, [x, *window, False], [out])[0]
