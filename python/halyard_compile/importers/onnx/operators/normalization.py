"""Normalisations. Each computes in at least float32, and takes the mean before the variance."""

from collections.abc import Sequence

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.onnx import algebra, layout, maths, symbolic, tensors, types
from halyard_compile.importers.onnx.algebra import reduce
from halyard_compile.importers.onnx.elements import constant, where
from halyard_compile.importers.onnx.layout import (
    add,
    along,
    apply,
    combine,
    convert,
    moved,
    multiply,
    replaced,
    widen,
)
from halyard_compile.importers.onnx.nodes import MICROSOFT, Node, Results, lowers
from halyard_compile.importers.onnx.operators.indexing import gather
from halyard_compile.importers.onnx.tensors import Tensor, generate, read, reshape
from halyard_compile.importers.onnx.types import FLOAT32, INT32


def _moments(
    x: Tensor, axes: Sequence[int], *, centre: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    """The deviations, the mean and the variance."""
    x = widen(x)
    mean = algebra.mean(x, axes) if centre else tensors.scalar(0, x.dtype)
    deviations = apply(lambda a, b: a - b, x, mean) if centre else x
    return deviations, mean, algebra.mean(multiply(deviations, deviations), axes)


def _inverse_deviation(variance: Tensor, epsilon: float) -> Tensor:
    return apply(lambda a: 1 / maths.sqrt(a + epsilon), widen(variance))


def _normalize(
    x: Tensor,
    axes: Sequence[int],
    epsilon: float,
    scale: Tensor,
    bias: Tensor | None,
    *,
    centre: bool = True,
) -> list[Tensor]:
    """The result, the mean and the inverse of the standard deviation."""
    deviations, mean, variance = _moments(x, axes, centre=centre)
    inverse = _inverse_deviation(variance, epsilon)
    result = multiply(multiply(deviations, inverse), convert(scale, inverse.dtype))
    return [convert(add(result, bias and convert(bias, result.dtype)), scale.dtype), mean, inverse]


@lowers("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
def _layer_normalization(node: Node) -> Results:
    x, centre = node[0], node.operator == "LayerNormalization"
    axes, stash = range(node.axis(x.rank, -1), x.rank), node.dtype("stash_type", FLOAT32)
    bias = node.optional(2) if centre else None
    result, mean, inverse = _normalize(
        x, axes, node.real("epsilon", 1e-5), node[1], bias, centre=centre
    )
    return [result, *(convert(each, stash) for each in ([mean, inverse] if centre else [inverse]))]


@lowers("SkipLayerNormalization", "SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def _skip_layer_normalization(node: Node) -> Results:
    centre = node.operator == "SkipLayerNormalization"
    total = add(add(node[0], node[1]), node.optional(4 if centre else 3))
    bias, epsilon = node.optional(3) if centre else None, node.real("epsilon", 1e-12)
    return [*_normalize(total, [total.rank - 1], epsilon, node[2], bias, centre=centre), total]


@lowers("EmbedLayerNormalization", domain=MICROSOFT)
def _embed_layer_normalization(node: Node) -> Results:
    node.ignore("mask_index_type")
    tokens, segments, mask = node[0], node.optional(1), node.optional(7)
    positions = node.optional(8) or generate(tokens.shape[1:], lambda at: at[0])
    total = add(gather(node[2], tokens), gather(node[3], positions))
    total = add(total, segments and gather(node[4], segments))
    result = _normalize(total, [2], node.real("epsilon", 1e-12), node[5], node[6])[0]
    if mask is None:
        return [result, tensors.full(tokens.shape[:1], 0, INT32), total]
    ones = combine(lambda item: item.equals(1).cast(INT32), mask)
    return [result, reduce(ones, [1], "add", keep=False), total]


@lowers("InstanceNormalization")
def _instance_normalization(node: Node) -> Results:
    x = node[0]
    scale, bias = (along(each, 1, x.rank) for each in (node[1], node[2]))
    return _normalize(x, range(2, x.rank), node.real("epsilon", 1e-5), scale, bias)[0]


@lowers("GroupNormalization")
def _group_normalization(node: Node) -> Results:
    node.ignore("stash_type")
    x, groups = node[0], node.integer("num_groups")
    # Before operator set 21, there is one scale for each group, and not for each channel.
    scale, bias = (reshape(y, (groups, y.count // groups, 1)) for y in (node[1], node[2]))
    grouped = reshape(x, (x.shape[0], groups, x.shape[1] // groups, symbolic.product(x.shape[2:])))
    return reshape(_normalize(grouped, [2, 3], node.real("epsilon", 1e-5), scale, bias)[0], x.shape)


@lowers("BatchNormalization")
def _batch_normalization(node: Node) -> Results:
    node.only("spatial", 1)
    node.ignore("is_test")
    x, momentum, dtype = node[0], node.real("momentum", 0.9), types.widened(node[0].dtype)
    scale, bias, mean, variance = (convert(reshape(y, [y.count]), dtype) for y in node.tensors(1))
    running = []
    if node.flag("training_mode"):
        _, *moments = _moments(x, [0, *range(2, x.rank)])
        mean, variance = (reshape(each, [each.count]) for each in moments)
        running = [
            add(multiply(old, momentum), convert(multiply(new, 1 - momentum), old.dtype))
            for old, new in ((node[3], mean), (node[4], variance))
        ]
    factor = multiply(scale, _inverse_deviation(variance, node.real("epsilon", 1e-5)))
    if x.rescaled and factor.known is not None and mean.known is not None:
        return x.rescaled(factor, apply(lambda b, m, f: b - m * f, bias, mean, factor))
    operands = (along(each, 1, max(x.rank, 2)) for each in (mean, factor, bias))
    return [apply(lambda a, m, f, b: (a - m) * f + b, x, *operands), *running]


@lowers("LpNormalization")
def _norm_normalization(node: Node) -> Results:
    x, order = widen(node[0]), node.integer("p", 2)
    if order not in (1, 2):
        raise UnsupportedError(f"its attribute p={order} is not supported")
    total = reduce(apply(abs, x) if order == 1 else multiply(x, x), [node.axis(x.rank, -1)], "add")
    norm = total if order == 1 else apply(maths.sqrt, total)
    return apply(lambda a, b: where(b.equals(0), 0, a / b), node[0], norm)


@lowers("LRN")
def _local_response_normalization(node: Node) -> Results:
    x, size, none = widen(node[0]), node.integer("size"), [0] * node[0].rank
    alpha, beta, bias = node.real("alpha", 1e-4), node.real("beta", 0.75), node.real("bias", 1)
    squares = layout.pad(
        multiply(x, x), replaced(none, 1, (size - 1) // 2), replaced(none, 1, size // 2)
    )
    near = generate((*x.shape, size), lambda at: read(squares, moved(at[:-1], 1, at[1] + at[-1])))
    return apply(
        lambda a, total: a / maths.power(total * (alpha / size) + bias, constant(beta, a.dtype)),
        node[0],
        reduce(near, [x.rank], "add", keep=False),
    )
