"""Operators that stay whole in a trace, where PyTorch would split them before any table is asked.

The parts of a linear layer and of attention would hide their sizes from the routing stage. Pooling
and sorting leave out a result that PyTorch's own operators always have.
"""

from typing import Any

import torch

aten = torch.ops.aten

_LIBRARY = torch.library.Library("halyard", "DEF")
_LIBRARY.define("linear(Tensor input, Tensor weight, Tensor? bias) -> Tensor")
_LIBRARY.define(
    "attention(Tensor query, Tensor key, Tensor value, Tensor? mask, bool causal, Scalar? scale)"
    " -> Tensor"
)
_LIBRARY.define(
    "max_pool(Tensor input, int[] size, int[] stride, int[] padding, int[] dilation) -> Tensor"
)
_LIBRARY.define("sort_order(Tensor keys, int axis, bool descending) -> Tensor")


def _linear_result(input: torch.Tensor, weight: torch.Tensor, bias: Any) -> torch.Tensor:
    torch._check(input.shape[-1] == weight.shape[1])
    return input.new_empty((*input.shape[:-1], weight.shape[0]))


def _attention_result(query: torch.Tensor, key: Any, value: torch.Tensor, *_: Any) -> torch.Tensor:
    # PyTorch's kernels lay the result out as the query is, which decides what later is a view.
    order = torch._prims_common.compute_elementwise_output_logical_to_physical_perm(query)[0]
    shape = (*query.shape[:-1], value.shape[-1])
    return torch.empty_permuted(shape, order, dtype=query.dtype, device=query.device)


def _max_pool_result(input: torch.Tensor, *window: Any) -> torch.Tensor:
    counts = [
        (n + 2 * margin - (width - 1) * gap - 1) // step + 1
        for n, width, step, margin, gap in zip(input.shape[2:], *window, strict=True)
    ]
    return input.new_empty((*input.shape[:2], *counts))


def _sort_order_result(keys: torch.Tensor, *_: Any) -> torch.Tensor:
    return keys.new_empty(keys.shape, dtype=torch.int64)


torch.library.register_fake("halyard::max_pool", _max_pool_result, lib=_LIBRARY)
torch.library.register_fake("halyard::sort_order", _sort_order_result, lib=_LIBRARY)
torch.library.register_fake("halyard::linear", _linear_result, lib=_LIBRARY)
torch.library.register_fake("halyard::attention", _attention_result, lib=_LIBRARY)


def _linear(input: torch.Tensor, weight: torch.Tensor, bias: Any = None) -> torch.Tensor:
    if weight.dim() != 2 or input.is_complex() or (bias is not None and bias.dim() != 1):
        return aten.linear(input, weight, bias)
    return torch.ops.halyard.linear(input, weight, bias)


def attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    if dropout_p > 0:
        raise NotImplementedError("it has dropout; call eval() on the model")
    if not enable_gqa:
        batch = torch.broadcast_shapes(query.shape[:-2], key.shape[:-2], value.shape[:-2])
        query = query.expand(*batch, -1, -1)
    return torch.ops.halyard.attention(query, key, value, attn_mask, is_causal, scale)


def _view(self: torch.Tensor, size: Any) -> torch.Tensor:
    """Another device's kernels may have given strides that allowed a view where these do not."""
    return self.reshape(size)


_WHOLE = {
    aten.linear.default: _linear,
    aten.scaled_dot_product_attention.default: attention,
}


def keeping_whole(operator: Any) -> Any:
    if operator in (aten.view.default, aten._unsafe_view.default):
        return _view
    # Autocast knows only PyTorch's own operators.
    return operator if torch.is_autocast_enabled("cpu") else _WHOLE.get(operator, operator)
