"""Attention, in the form that routing recognises, and rotary position embeddings."""

import functools
import math
from collections.abc import Sequence

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.onnx import (
    algebra,
    elements,
    layout,
    maths,
    symbolic,
    tensors,
    types,
)
from halyard_compile.importers.onnx.algebra import matmul, reduce
from halyard_compile.importers.onnx.elements import (
    Element,
    constant,
    where,
)
from halyard_compile.importers.onnx.function import (
    require_at_most,
    require_equal,
)
from halyard_compile.importers.onnx.layout import (
    add,
    apply,
    combine,
    convert,
    multiply,
    replaced,
    transpose,
    widen,
    with_shape,
)
from halyard_compile.importers.onnx.nodes import (
    MICROSOFT,
    Node,
    Results,
    fixed,
    lowers,
)
from halyard_compile.importers.onnx.operators.indexing import gather, scatter
from halyard_compile.importers.onnx.operators.products import swap_last
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, generate, read, reshape
from halyard_compile.importers.onnx.types import (
    BOOL,
    FLOAT32,
    INT64,
    Type,
)


def _split_heads(x: Tensor, heads: int) -> Tensor:
    """From [batch, length, width] to [batch, heads, length, size]."""
    if x.rank == 4:
        return x
    batch, length, width = x.shape
    return transpose(reshape(x, (batch, length, heads, width // heads)), (0, 2, 1, 3))


def _merge_heads(x: Tensor) -> Tensor:
    batch, heads, length, size = x.shape
    return reshape(transpose(x, (0, 2, 1, 3)), (batch, length, heads * size))


def _after(past: Tensor | None, x: Tensor) -> Tensor:
    return x if past is None else layout.concatenate([past, x], 2)


def _bias(
    shape: Sequence[Size], is_seen: tensors.Formula, dtype: Type, hidden: float = -math.inf
) -> Tensor:
    return generate(shape, lambda at: where(is_seen(at), constant(0, dtype), hidden))


def _causal_bias(query: Tensor, keys: Size, past: Size) -> Tensor:
    return _bias(
        (query.shape[2], keys), lambda at: at[1] <= at[0] + past, types.widened(query.dtype)
    )


def _attend(
    node: Node,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    biases: Sequence[Tensor | None],
    softcap: float = 0,
) -> Tensor:
    """All have the axes [batch, heads, length, size]. Heads of the query may share the others'."""
    batch, heads, _, size = query.shape
    key = with_shape(key, (batch, *key.shape[1:3], size), "the key")
    value = with_shape(value, (*key.shape[:3], value.shape[3]), "the value")
    if not symbolic.is_same(key.shape[1], heads):
        key, value = (layout.repeat(x, 1, heads // x.shape[1]) for x in (key, value))
        require_equal(key.shape[1], heads, "the query's heads and a multiple of the key's")
    scale = node.real("scale", 0) or fixed(size, "the size of a head") ** -0.5
    scores = multiply(matmul(widen(query), swap_last(widen(key))), scale)
    if softcap:
        scores = apply(lambda x: maths.tanh(x / softcap) * softcap, scores)
    if given := [widen(bias) for bias in biases if bias]:
        scores = add(scores, functools.reduce(add, given))
    return convert(matmul(algebra.softmax(scores, 3), widen(value)), query.dtype)


@lowers("Attention")
def _attention(node: Node) -> Results:
    query, mask, past = node[0], node.optional(3), node.optional(4)
    node.ignore("qk_matmul_output_mode", "q_num_heads", "kv_num_heads")
    is_plain = (
        query.dtype == node[2].dtype == node.dtype("softmax_precision", FLOAT32) == FLOAT32
        and not (node.wants(3) or node.optional(6))
        and node.integer("left_window_size", -1) == node.integer("right_window_size", -1) == -1
        and node.real("scale", 1) != 0
        and (mask is None or mask.dtype in (BOOL, FLOAT32))
    )
    if not is_plain:
        return node.expand()
    query = _split_heads(query, node.integer("q_num_heads", 1))
    key, value = (_split_heads(node[n], node.integer("kv_num_heads", 1)) for n in (1, 2))
    key, value = _after(past, key), _after(node.optional(5), value)
    keys = key.shape[2]
    bias = (
        _causal_bias(query, keys, past.shape[2] if past else 0) if node.flag("is_causal") else None
    )
    if mask is not None:
        if mask.dtype == BOOL:
            mask = combine(lambda seen: where(seen, constant(0, FLOAT32), -math.inf), mask)
        if node.opset >= 24 and isinstance(missing := keys - mask.shape[-1], int) and missing > 0:
            mask = layout.pad(mask, [0] * mask.rank, [*[0] * (mask.rank - 1), missing], -math.inf)
        elif mask.shape[-1] != 1 or node.opset >= 24:
            mask = with_shape(mask, (*mask.shape[:-1], keys), "the mask")
        bias = add(mask, bias)
    result = _attend(node, query, key, value, [bias], node.real("softcap", 0))
    if mask is not None and bias is not None:
        # A query that sees no key gives zeros.
        top = reduce(bias, [bias.rank - 1], "max")
        result = combine(lambda x, best: where(best.equals(-math.inf), 0, x), result, top)
    return [_merge_heads(result) if node[0].rank == 3 else result, key, value]


def _padding_bias(node: Node, mask: Tensor | None, query: Tensor, keys: Size) -> Tensor | None:
    """From ONNX Runtime's masks: each sequence's length, or a flag for each key."""
    hidden, dtype = node.real("mask_filter_value", -10000), types.widened(query.dtype)
    batch, _, length, _ = query.shape
    if mask is None:
        return None
    if mask.rank == 1:
        ends = with_shape(mask, [batch], "the mask")
        return _bias(
            (batch, 1, 1, keys), lambda at: at[3] < read(ends, at[:1]).cast(INT64), dtype, hidden
        )
    flags = with_shape(mask, (batch, keys) if mask.rank == 2 else (batch, length, keys), "the mask")
    flags = reshape(flags, (batch, 1, 1 if mask.rank == 2 else length, keys))
    return _bias(flags.shape, lambda at: read(flags, at) > 0, dtype, hidden)


def _attend_with_masks(
    node: Node, query: Tensor, key: Tensor, value: Tensor, past: Size, mask: int
) -> Tensor:
    """`mask` is the position of that input."""
    biases = [_padding_bias(node, node.optional(mask), query, key.shape[2]), node.optional(5)]
    if node.flag("unidirectional"):
        biases.append(_causal_bias(query, key.shape[2], past))
    return _merge_heads(_attend(node, query, key, value, biases))


@lowers("Attention", domain=MICROSOFT)
def _projected_attention(node: Node) -> Results:
    node.only("do_rotary", 0)
    node.only("past_present_share_buffer", 0)
    node.ignore("rotary_embedding_dim")
    projected, past = add(matmul(node[0], node[1]), node.optional(2)), node.optional(4)
    widths: list[Size] = [*node.integers("qkv_hidden_sizes", [])] or [projected.shape[2] // 3] * 3
    query, key, value = (
        _split_heads(x, node.integer("num_heads")) for x in layout.split(projected, 2, widths)
    )
    key, value = (_after(past and layout.pick(past, 0, n), x) for n, x in enumerate((key, value)))
    result = _attend_with_masks(node, query, key, value, past.shape[3] if past else 0, 3)
    return [result, layout.stack([key, value], 0)] if node.wants(1) else result


@lowers("MultiHeadAttention", domain=MICROSOFT)
def _multi_head_attention(node: Node) -> Results:
    inputs, past = [node[0], node.optional(1), node.optional(2)], node.optional(6)
    given = [x for x in inputs if x and x.rank in (3, 4)]
    if len(given) < 3:
        raise UnsupportedError("a packed query, key and value are not supported")
    if bias := node.optional(3):
        widths = [x.shape[2] if x.rank == 3 else x.shape[1] * x.shape[3] for x in given]
        given = [
            add(x, b) if x.rank == 3 else x
            for x, b in zip(given, layout.split(bias, 0, widths), strict=True)
        ]
    query, key, value = (_split_heads(x, node.integer("num_heads")) for x in given)
    key, value = _after(past, key), _after(node.optional(7), value)
    return [
        _attend_with_masks(node, query, key, value, past.shape[2] if past else 0, 4),
        key,
        value,
    ]


def _rotate(
    x: Tensor, positions: Tensor, cosines: Tensor, sines: Tensor, is_interleaved: bool
) -> Tensor:
    """Turns pairs of each head's first elements. The positions have the axes [batch, length]."""
    *outer, size = x.shape
    half = cosines.shape[1]
    require_at_most(2 * half, size, "its tables are wider than half a head")
    cosines, sines = (layout.unsqueeze(gather(table, positions), 1) for table in (cosines, sines))
    turned, rest = layout.split(x, 3, [2 * half, size - 2 * half])
    axis = 4 if is_interleaved else 3
    pairs = reshape(turned, (*outer, half, 2) if is_interleaved else (*outer, 2, half))
    operands = layout.pick(pairs, axis, 0), layout.pick(pairs, axis, 1), cosines, sines
    first = apply(lambda a, b, cos, sin: a * cos - b * sin, *operands)
    second = apply(lambda a, b, cos, sin: a * sin + b * cos, *operands)
    return layout.concatenate([reshape(layout.stack([first, second], axis), turned.shape), rest], 3)


@lowers("RotaryEmbedding", domain=MICROSOFT)
def _rotary_embedding(node: Node) -> Results:
    node.only("is_packed_batching", 0)
    if node.real("scale", 1) != 1:
        raise UnsupportedError("its attribute scale is not supported")
    x, positions, cosines, sines = node.tensors()
    if width := node.integer("rotary_embedding_dim", 0):
        cosines, sines = (layout.narrow(table, 1, 0, width // 2) for table in (cosines, sines))
    heads = node.integer("num_heads", 0)
    if x.rank == 3 and not heads:
        heads = fixed(x.shape[2] // (2 * cosines.shape[1]), "the count of heads")
    y = _split_heads(x, heads)
    if positions.count == 1:
        start = reshape(positions, ())
        positions = generate((1, y.shape[2]), lambda at: read(start, []) + at[1])
    y = _rotate(y, positions, cosines, sines, node.flag("interleaved"))
    return _merge_heads(y) if x.rank == 3 else y


@lowers("GroupQueryAttention", domain=MICROSOFT)
def _group_query_attention(node: Node) -> Results:
    for name in ("qk_output", "sliding_window_cache"):
        node.only(name, 0)
    node.only("causal", 1)
    if node.integer("smooth_softmax", 0) > 0:
        raise UnsupportedError("its attribute smooth_softmax is not supported")
    heads, shared = node.integer("num_heads"), node.integer("kv_num_heads")
    if node.optional(1):
        query, key, value = (
            _split_heads(node[0], heads),
            _split_heads(node[1], shared),
            _split_heads(node[2], shared),
        )
    else:
        query, key, value = layout.split(
            _split_heads(node[0], heads + 2 * shared), 1, [heads, shared, shared]
        )
    batch, _, length, _ = query.shape
    total, past_key, past_value = tensors.integer(node[6]), node.optional(3), node.optional(4)
    require_at_most(length, total, "its total length is less than its input's")
    room = symbolic.maximum(total, past_key.shape[2] if past_key else 0)
    lasts = convert(reshape(node[5], [batch]), INT64)
    # A prompt is padded on the right, and starts at 0. Later tokens end where their sequence does.
    starts = combine(
        lambda last: where(constant(total).equals(length), 0, last + (1 - length)), lasts
    )
    steps = generate((batch, length), lambda at: read(starts, at[:1]) + at[1])

    is_interleaved, positions = node.flag("rotary_interleaved"), node.optional(9) or steps
    node.ignore(7, 8)
    if node.flag("do_rotary"):
        query, key = (_rotate(x, positions, node[7], node[8], is_interleaved) for x in (query, key))

    def cached(past: Tensor | None, x: Tensor) -> Tensor:
        shape, none = replaced(x.shape, 2, room), [0] * 4
        if past is None:
            cache = tensors.full(shape, 0, x.dtype)
        else:
            past = with_shape(past, replaced(x.shape, 2, past.shape[2]), "the cache")
            cache = layout.pad(past, none, replaced(none, 2, room - past.shape[2]))
        return scatter(cache, x, 3, 3, lambda at: [*at[:2], read(steps, [at[0], at[2]])])

    key, value, window = (
        cached(past_key, key),
        cached(past_value, value),
        node.integer("local_window_size", -1),
    )

    def is_seen(at: list[Element]) -> Element:
        age = read(steps, [at[0], at[2]]) - at[3]
        return elements.is_between(age, window) if window > 0 else age >= 0

    biases = [_bias((batch, 1, length, room), is_seen, types.widened(query.dtype))]
    if extra := node.optional(10):
        require_at_most(extra.shape[3], room, "its bias is longer than its cache")
        biases.append(layout.pad(extra, [0] * 4, [0, 0, 0, room - extra.shape[3]]))
    return [
        _merge_heads(_attend(node, query, key, value, biases, node.real("softcap", 0))),
        key,
        value,
    ]
