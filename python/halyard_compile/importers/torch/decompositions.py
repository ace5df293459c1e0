"""The table that breaks operators into those that have a lowering.

PyTorch's own decompositions do most of it. Those here bring an operator into the one form that the
compiler's lowering gets right, or that the routing stage looks for. Each gives NotImplemented when
the operator has that form already.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.nn import functional

from halyard_compile.importers.torch import fourier, lowering, whole_operators

aten = torch.ops.aten
_Decomposition: TypeAlias = Callable[..., Any]
_OWN: dict[Any, _Decomposition] = {}

_HALF_TYPES = (torch.float16, torch.bfloat16)


def _decomposes(*operators: Any) -> Callable[[_Decomposition], _Decomposition]:
    def register(function: _Decomposition) -> _Decomposition:
        _OWN.update(dict.fromkeys(operators, function))
        return function

    return register


def _each_axis(values: int | Sequence[int], count: int) -> list[int]:
    values = [values] if isinstance(values, int) else list(values)
    return values * count if len(values) == 1 else values


def _pad(x: Tensor, margins: Sequence[tuple[Any, Any]], value: float = 0) -> Tensor:
    """Pads the last axes. A negative margin crops."""
    return aten.constant_pad_nd(x, [n for pair in reversed(margins) for n in pair], value)


def _spread(x: Tensor, axis: int, step: int) -> Tensor:
    """Puts step - 1 zeros after each element."""
    if step == 1:
        return x
    margins = [(0, step - 1)] + [(0, 0)] * (x.dim() - axis - 1)
    return _pad(x.unsqueeze(axis + 1), margins).flatten(axis, axis + 1)


@_decomposes(aten.as_strided_scatter.default)
def _strided_scatter(x: Tensor, source: Tensor, *view: Any) -> Any:
    """torch.compile gives this for a write to one of several inputs that share their memory."""
    if not x.is_contiguous() or x.storage_offset() != 0:
        return NotImplemented
    places = torch.arange(x.numel()).as_strided(*view)
    return x.flatten().index_put([places.flatten()], source.flatten()).view(x.shape)


@_decomposes(aten.convolution.default)
def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Any:
    rank = weight.dim() - 2
    transposed, groups = options[3], options[5]
    stride, padding, dilation, extra = (_each_axis(options[i], rank) for i in (0, 1, 2, 4))
    result_type = x.dtype
    if x.dtype in _HALF_TYPES:  # The compiler would round every partial sum.
        wide = (x.float(), weight.float(), bias if bias is None else bias.float())
        return aten.convolution(*wide, *options).to(result_type)
    if transposed:
        margins = []
        for axis in range(rank):
            x = _spread(x, axis + 2, stride[axis])
            reach = dilation[axis] * (weight.shape[axis + 2] - 1) - padding[axis]
            margins.append((reach, reach + extra[axis] - (stride[axis] - 1)))
        weight = weight.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
        weight = weight.flip(list(range(2, rank + 2)))
        plain = ([1] * rank, [0] * rank, dilation, False, [0] * rank, groups)
        return aten.convolution(_pad(x, margins), weight, bias, *plain)
    if rank == 1:
        flat = ([1, *stride], [0, *padding], [1, *dilation], False, [0, 0], groups)
        return aten.convolution(x.unsqueeze(2), weight.unsqueeze(2), bias, *flat).squeeze(2)
    if rank == 3 and groups > 1:
        biases = [None] * groups if bias is None else bias.chunk(groups)
        parts = zip(x.chunk(groups, 1), weight.chunk(groups), biases, strict=True)
        return torch.cat([aten.convolution(*part, *options[:5], 1) for part in parts], 1)
    full = (stride, padding, dilation, False, [0] * rank, groups)
    return NotImplemented if full == options else aten.convolution(x, weight, bias, *full)


def _window_counts(extents: Any, size: Any, stride: Any, padding: Any, ceil: bool) -> list[Any]:
    shape = torch._meta_registrations.pooling_output_shape
    return [shape(*each, 1, ceil) for each in zip(extents, size, padding, stride, strict=True)]


def _average_pool(
    rank: int,
    x: Tensor,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    size = _each_axis(kernel_size, rank)
    stride, padding = _each_axis(stride or size, rank), _each_axis(padding, rank)
    extents = x.shape[-rank:]
    counts = _window_counts(extents, size, stride, padding, ceil_mode)
    margins, divisor = [], torch.ones((), dtype=torch.int64)
    for n, count, width, step, margin in zip(extents, counts, size, stride, padding, strict=True):
        margins.append((margin, (count - 1) * step + width - n - margin))
        starts = torch.arange(count) * step - margin
        outside = margin if count_include_pad else 0
        covered = (starts + width).clamp(max=n + outside) - starts.clamp(min=-outside)
        divisor = divisor.unsqueeze(-1) * covered
    windows = _pad(x, margins)
    for axis, (width, step) in enumerate(zip(size, stride, strict=True)):
        windows = windows.unfold(x.dim() - rank + axis, width, step)
    total = windows.sum(list(range(-rank, 0)), dtype=torch.promote_types(x.dtype, torch.float32))
    if not ceil_mode and (count_include_pad or not any(padding)):
        divisor = math.prod(size)
    return (total / (divisor_override or divisor)).to(x.dtype)


_OWN[aten.avg_pool2d.default] = functools.partial(_average_pool, 2)
_OWN[aten.avg_pool3d.default] = functools.partial(_average_pool, 3)


@_decomposes(aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool3d.default)
def _adaptive_average_pool(x: Tensor, output_size: Sequence[int]) -> Tensor:
    result = x.to(torch.promote_types(x.dtype, torch.float32))
    for axis, count in enumerate(output_size, x.dim() - len(output_size)):
        n = x.shape[axis]
        if statically_known_true(n % count == 0):
            result = result.unflatten(axis, (count, n // count)).mean(axis + 1)
            continue
        places, window = torch.arange(n), torch.arange(count).unsqueeze(1)
        inside = (places >= window * n // count) & (places * count < (window + 1) * n)
        spread = result.movedim(axis, -1).unsqueeze(-2)
        result = (torch.where(inside, spread, 0).sum(-1) / inside.sum(-1)).movedim(-1, axis)
    return result.to(x.dtype)


def _max_pool(
    rank: int,
    x: Tensor,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Any:
    """The indices are computed apart, so that they are dropped if nothing uses them."""
    size, dilation = _each_axis(kernel_size, rank), _each_axis(dilation, rank)
    stride, padding = _each_axis(stride or size, rank), _each_axis(padding, rank)
    spans = [(width - 1) * gap + 1 for width, gap in zip(size, dilation, strict=True)]
    extents = x.shape[-rank:]
    counts = _window_counts(extents, spans, stride, padding, ceil_mode)
    each = zip(extents, counts, spans, stride, padding, strict=True)
    margins = [(pad, (count - 1) * step + span - n - pad) for n, count, span, step, pad in each]
    batched = x if x.dim() == rank + 2 else x.unsqueeze(0)
    wide = batched if x.is_floating_point() else batched.double()
    pool = torch.ops.halyard.max_pool
    if ceil_mode:
        values = pool(_pad(wide, margins, -math.inf), size, stride, [0] * rank, dilation)
    else:
        values = pool(wide, size, stride, padding, dilation)
    values = values.to(x.dtype).reshape(*x.shape[:-rank], *counts)

    def windows(source: Tensor, outside: float) -> Tensor:
        source = _pad(source, margins, outside)
        for span, step, gap in zip(spans, stride, dilation, strict=True):
            source = source.unfold(-rank, span, step)[..., ::gap]
        return source

    total = math.prod(extents)
    seen = windows(x, 0)
    is_largest = (seen == values[(..., *[None] * rank)]) | seen.isnan()
    places = windows(torch.arange(total).reshape(extents), total)
    return values, torch.where(is_largest, places, total).amin(list(range(-rank, 0)))


_OWN[aten.max_pool2d_with_indices.default] = functools.partial(_max_pool, 2)
_OWN[aten.max_pool3d_with_indices.default] = functools.partial(_max_pool, 3)


@_decomposes(aten._scaled_dot_product_flash_attention_for_cpu.default)
def _flash_attention(
    query: Tensor, key: Tensor, value: Tensor, *rest: Any, attn_mask: Any = None, **named: Any
) -> Any:
    result = whole_operators.attention(
        query, key, value, attn_mask, *rest, **named, enable_gqa=True
    )
    # Only a backward pass reads the second result.
    return result, query.new_empty(query.shape[:-1], dtype=torch.float32)


def _sort_keys(x: Tensor) -> Tensor:
    """Integers in the order of the elements, with NaN above all."""
    if not x.is_floating_point():
        return x if x.dtype in (torch.int32, torch.int64) else x.to(torch.int32)
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    integer = torch.int32 if x.dtype == torch.float32 else torch.int64
    size = x.view(integer) & torch.iinfo(integer).max
    return torch.where(x.isnan(), torch.iinfo(integer).max, torch.where(x < 0, -size, size))


@_decomposes(aten.sort.default)
def _sort(x: Tensor, dim: int = -1, descending: bool = False, *, stable: Any = None) -> Any:
    if x.dim() == 0:
        return x.clone(), torch.zeros((), dtype=torch.int64)
    order = torch.ops.halyard.sort_order(_sort_keys(x), dim % x.dim(), descending)
    return x.gather(dim, order), order


_OWN[aten.sort.stable] = _sort

# Each step of a selection is one pass over the elements, and a sort takes n passes.
_MOST_SELECTIONS = 16


@_decomposes(aten.topk.default)
def _top(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    if x.dim() == 0 or not isinstance(k, int) or not 0 < k <= _MOST_SELECTIONS:
        values, order = _sort(x, dim, largest)
        return (values.narrow(dim, 0, k), order.narrow(dim, 0, k)) if x.dim() else (values, order)
    keys = (_sort_keys(x) if largest else ~_sort_keys(x)).movedim(dim, -1)
    places = torch.arange(keys.shape[-1])
    left, chosen = torch.ones_like(keys, dtype=torch.bool), []
    for _ in range(k):
        best = torch.where(left, keys, torch.iinfo(keys.dtype).min).amax(-1, keepdim=True)
        chosen.append(torch.where(left & (keys == best), places, keys.shape[-1] - 1).amin(-1, True))
        left = left & (places != chosen[-1])
    order = torch.cat(chosen, -1).movedim(-1, dim)
    return x.gather(dim, order), order


@_decomposes(aten.nonzero.default)
def _nonzero(x: Tensor) -> Tensor:
    chosen = (x != 0).reshape(-1)
    count = chosen.sum().item()
    torch._check(count >= 0)
    # Every other element is written to one more place at the end.
    targets = torch.where(chosen, chosen.cumsum(0) - 1, chosen.sum())
    places = torch.zeros(count + 1, dtype=torch.int64)
    places = places.index_put((targets,), torch.arange(chosen.shape[0])).narrow(0, 0, count)
    columns = [places // math.prod(x.shape[axis + 1 :]) % n for axis, n in enumerate(x.shape)]
    return torch.stack(columns, 1) if columns else places.new_empty((count, 0))


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _without_masks(indices: Sequence[Tensor | None]) -> list[Tensor | None]:
    groups = [_nonzero(each).unbind(1) if _is_mask(each) else [each] for each in indices]
    return [index for group in groups for index in group]


@_decomposes(aten.index.Tensor)
def _index(x: Tensor, indices: Sequence[Tensor | None]) -> Any:
    return aten.index(x, _without_masks(indices)) if any(map(_is_mask, indices)) else NotImplemented


@_decomposes(aten.masked_select.default)
def _masked_select(x: Tensor, mask: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return aten.index(x.reshape(-1), _without_masks([mask.reshape(-1)]))


@_decomposes(aten.index_put.default)
def _index_put(x: Tensor, indices: Any, values: Tensor, accumulate: bool = False) -> Any:
    if not any(map(_is_mask, indices)):
        return NotImplemented
    *before, mask = indices
    after = x.dim() - len(before) - (mask.dim() if _is_mask(mask) else 0)
    if _is_mask(mask) and all(each is None for each in before) and values.dim() <= after:
        changed = x + values if accumulate else values
        return torch.where(mask.bool()[(..., *[None] * after)], changed.to(x.dtype), x)
    return aten.index_put(x, _without_masks(indices), values, accumulate)


@_decomposes(aten.masked_scatter.default)
def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    places = (mask.reshape(-1).cumsum(0) - 1).clamp(min=0)
    return torch.where(mask, source.reshape(-1)[places].reshape(x.shape), x)


@_decomposes(aten.scatter.value)
def _scatter_value(x: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    return x.scatter(dim, index, torch.full(index.shape, value, dtype=x.dtype))


@_decomposes(aten.scatter_reduce.two)
def _scatter_reduce(
    x: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Any:
    if reduce != "mean":
        return NotImplemented
    total = x.scatter_reduce(dim, index, src, "sum", include_self=include_self)
    ones = torch.ones_like(src)
    count = torch.ones_like(x).scatter_reduce(dim, index, ones, "sum", include_self=include_self)
    return torch.div(total, count, rounding_mode=None if x.is_floating_point() else "floor")


@_decomposes(aten.repeat_interleave.Tensor)
def _repeat_interleave(repeats: Tensor, *, output_size: Any = None) -> Tensor:
    if output_size is None:
        output_size = repeats.sum().item()
        torch._check(output_size >= 0)
    return (torch.arange(output_size).unsqueeze(1) >= repeats.cumsum(0)).sum(1).to(repeats.dtype)


@_decomposes(aten.searchsorted.Tensor)
def _searchsorted(
    edges: Tensor, x: Tensor, *, out_int32: bool = False, right: bool = False, **named: Any
) -> Tensor:
    if named.get("sorter") is not None:
        edges = edges.gather(-1, named["sorter"])
    edges, x = edges if edges.dim() == 1 else edges.unsqueeze(-2), x.unsqueeze(-1)
    after = edges > x if right or named.get("side") == "right" else edges >= x
    return (~after).sum(-1).to(torch.int32 if out_int32 else torch.int64)


@_decomposes(aten.diagonal_scatter.default)
def _diagonal_scatter(x: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Any:
    steps = torch.arange(src.shape[-1])
    indices = [None] * (x.dim() - 2) + [steps + max(-offset, 0), steps + max(offset, 0)]
    changed = aten.index_put(x.movedim((dim1, dim2), (-2, -1)), indices, src)
    return changed.movedim((-2, -1), (dim1, dim2))


@_decomposes(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def _embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> Any:
    count = offsets.shape[0] - include_last_offset
    rows = functional.embedding(indices, weight)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.unsqueeze(1)
    bags = (torch.arange(indices.shape[0]).unsqueeze(1) >= offsets).sum(1) - 1
    # One more bag takes the padding.
    bags = torch.where(indices == padding_idx, count, bags).unsqueeze(1).expand_as(rows)
    start = weight.new_zeros((count + 1, weight.shape[1]))
    result = start.scatter_reduce(0, bags, rows, ("sum", "mean", "amax")[mode], include_self=False)
    # Only a backward pass reads the other results.
    return result.narrow(0, 0, count), *(indices.new_empty(0) for _ in range(3))


@_decomposes(aten._cdist_forward.default)
def _distances(x1: Tensor, x2: Tensor, p: float, compute_mode: Any) -> Tensor:
    return torch.linalg.vector_norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p, -1)


@_decomposes(aten._pdist_forward.default)
def _pair_distances(x: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1)
    return torch.linalg.vector_norm(x[first] - x[second], p, -1)


@_decomposes(aten.col2im.default)
def _fold(x: Tensor, output_size: Any, size: Any, dilation: Any, padding: Any, stride: Any) -> Any:
    padded = [n + 2 * margin for n, margin in zip(output_size, padding, strict=True)]
    places = torch.arange(math.prod(padded)).reshape(padded)
    for width, gap, step in zip(size, dilation, stride, strict=True):
        places = places.unfold(-2, (width - 1) * gap + 1, step)[..., ::gap]
    places = places.permute(2, 3, 0, 1).reshape(-1)
    parts = x.reshape(*x.shape[:-2], -1, places.shape[0])
    total = x.new_zeros((*parts.shape[:-1], math.prod(padded))).index_add(-1, places, parts)
    return _pad(total.unflatten(-1, padded), [(-margin, -margin) for margin in padding])


@functools.cache
def table() -> dict[Any, _Decomposition]:
    theirs = {
        operator: function
        for operator, function in torch._decomp.decomposition_table.items()
        if isinstance(operator, torch._ops.OpOverload)
        and not operator._schema.is_mutable
        and torch.Tag.nondeterministic_seeded not in operator.tags
        and not lowering.covers(operator)
        and all("Tensor" in str(each.type) for each in operator._schema.returns)
    }
    return {**theirs, **fourier.DECOMPOSITIONS, **_OWN}
