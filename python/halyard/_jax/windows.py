"""Rules for operations over sliding windows: convolutions, pooling's derivatives and scans."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from halyard._jax import internals

_NHWC = lax.ConvDimensionNumbers((0, 3, 1, 2), (3, 2, 0, 1), (0, 3, 1, 2))
_NATIVE_TYPES = (jnp.float32, jnp.float16, jnp.bfloat16)
# Each element of a window costs one slice, so longer windows use one gather.
_MOST_SLICES = 8
_BLOCK = 32


def _extreme(dtype: Any, *, highest: bool) -> Any:
    if dtype == np.bool_:
        return highest
    integer = jnp.issubdtype(dtype, np.integer)
    # Some 8-bit floats have no infinity.
    if not integer and np.isinf(np.array(np.inf).astype(dtype)):
        return np.inf if highest else -np.inf
    limits: Any = jnp.iinfo if integer else jnp.finfo
    return limits(dtype).max if highest else limits(dtype).min


def _pad(x: Array, value: Any, widths: Sequence[tuple[int, int, int]]) -> Array:
    return lax.pad(x, np.array(value, x.dtype), widths) if any(map(any, widths)) else x


def _widths(
    padding: Sequence[tuple[int, int]], dilations: Sequence[int]
) -> list[tuple[int, int, int]]:
    return [(low, high, each - 1) for (low, high), each in zip(padding, dilations, strict=True)]


def _patches(
    x: Array, window: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> Array:
    """Leading axes come to count windows, and a new last axis holds each window's elements."""
    rank = x.ndim
    for axis, (size, stride, dilation) in enumerate(zip(window, strides, dilations, strict=True)):
        reach = x.shape[axis] - (size - 1) * dilation
        if size == 1:
            x = x if stride == 1 else lax.slice_in_dim(x, 0, reach, stride, axis)
        elif size <= _MOST_SLICES:
            firsts = range(0, size * dilation, dilation)
            x = jnp.stack([lax.slice_in_dim(x, at, at + reach, stride, axis) for at in firsts], -1)
        else:
            starts = lax.iota(np.int32, -(-reach // stride)) * stride
            index = starts[:, None] + lax.iota(np.int32, size) * dilation
            x = jnp.moveaxis(jnp.take(x, index, axis, mode="clip"), axis + 1, -1)
    return x.reshape(*x.shape[:rank], math.prod(window))


def convolution(lhs: Array, rhs: Array, **params: Any) -> Array:
    params = internals.without_sharding(params)
    native = internals.native(lax.conv_general_dilated_p)
    result = jax.eval_shape(lambda x, w: native.bind(x, w, **params), lhs, rhs)
    if lhs.size == 0 or rhs.size == 0:
        return jnp.zeros(result.shape, result.dtype)

    lhs_axes, rhs_axes, result_axes = params["dimension_numbers"]
    x = lhs.astype(result.dtype).transpose(lhs_axes[0], *lhs_axes[2:], lhs_axes[1])
    w = rhs.astype(result.dtype).transpose(*rhs_axes[2:], rhs_axes[1], rhs_axes[0])
    groups = params["feature_group_count"]
    if params["batch_group_count"] > 1:
        groups = params["batch_group_count"]
        x = jnp.moveaxis(x.reshape(groups, -1, *x.shape[1:]), 0, -2)
        x = x.reshape(*x.shape[:-2], -1)
    x = _pad(x, 0, [(0, 0, 0), *_widths(params["padding"], params["lhs_dilation"]), (0, 0, 0)])

    strides, dilations = params["window_strides"], params["rhs_dilation"]
    depthwise = groups == x.shape[-1] == w.shape[-1]
    if len(strides) in (1, 2) and x.dtype in _NATIVE_TYPES and (groups == 1 or depthwise):
        y = _convolve_natively(x, w, groups, params)
    else:
        patches = _patches(x, (1, *w.shape[:-2]), (1, *strides), (1, *dilations))
        kernels = jnp.moveaxis(w, -2, 0).reshape(-1, groups, w.shape[-1] // groups)
        y = lax.dot_general(
            patches.reshape(-1, groups, kernels.shape[0]),
            kernels,
            (((2,), (0,)), ((1,), (1,))),
            precision=params["precision"],
        )
        y = y.transpose(1, 0, 2).reshape(*patches.shape[:-2], -1)
    order = [result_axes[0], *result_axes[2:], result_axes[1]]
    return y.transpose([order.index(axis) for axis in range(y.ndim)])


def _convolve_natively(x: Array, w: Array, groups: int, params: dict[str, Any]) -> Array:
    added = (1,) * (4 - x.ndim)
    form = {
        "window_strides": (*added, *params["window_strides"]),
        "padding": ((0, 0), (0, 0)),
        "lhs_dilation": (1, 1),
        "rhs_dilation": (*added, *params["rhs_dilation"]),
        "dimension_numbers": _NHWC,
        "feature_group_count": groups,
        "batch_group_count": 1,
        "preferred_element_type": None,
    }
    y: Array = internals.native(lax.conv_general_dilated_p).bind(
        x.reshape(x.shape[0], *added, *x.shape[1:]), w.reshape(*added, *w.shape), **(params | form)
    )
    return y.squeeze(1) if added else y


def _pooling(operand: Array, params: dict[str, Any]) -> tuple[Callable[[Array], Array], Array]:
    """A linear map from an array to its windows, and a mask of each window's first best element."""
    ones = (1,) * operand.ndim
    widths = _widths(params["padding"], params.get("base_dilation", ones))
    steps = params["window_strides"], params.get("window_dilation", ones)

    def windows(x: Array, fill: Any = 0) -> Array:
        return _patches(_pad(x, fill, widths), params["window_dimensions"], *steps)

    lowest = params["select_prim"] is lax.le_p
    candidates = windows(operand, _extreme(operand.dtype, highest=lowest))
    best = (lax.argmin if lowest else lax.argmax)(candidates, operand.ndim, np.int32)
    position = lax.broadcasted_iota(np.int32, candidates.shape, operand.ndim)
    return windows, position == best[..., None]


def select_and_scatter_add(source: Array, operand: Array, **params: Any) -> Array:
    if source.size == 0:
        return jnp.zeros_like(operand)
    windows, chosen = _pooling(operand, params)
    spread = jnp.where(chosen, source[..., None], np.zeros((), source.dtype))
    result: Array = jax.linear_transpose(windows, operand)(spread)[0]
    return result


def select_and_gather_add(tangents: Array, operand: Array, **params: Any) -> Array:
    windows, chosen = _pooling(operand, params)
    picked = jnp.where(chosen, windows(tangents), np.zeros((), tangents.dtype))
    return lax.reduce_sum(picked, (operand.ndim,))


def cumulative(name: str, x: Array, *, axis: int, reverse: bool) -> Array:
    """JAX's default is one window as long as the axis, which takes quadratic time."""
    table: dict[str, tuple[Callable[[Array, Array], Array], Any]] = {
        "cumsum": (lax.add, 0),
        "cumprod": (lax.mul, 1),
        "cummax": (lax.max, _extreme(x.dtype, highest=False)),
        "cummin": (lax.min, _extreme(x.dtype, highest=True)),
        "cumlogsumexp": (jnp.logaddexp, _extreme(x.dtype, highest=False)),
    }
    if reverse:
        return lax.rev(_scan(lax.rev(x, (axis,)), axis, *table[name]), (axis,))
    return _scan(x, axis, *table[name])


def _scan(x: Array, axis: int, combine: Callable[[Array, Array], Array], identity: Any) -> Array:
    def pad(y: Array, low: int, high: int) -> Array:
        widths = [(low, high, 0) if each == axis else (0, 0, 0) for each in range(y.ndim)]
        return _pad(y, identity, widths)

    length = x.shape[axis]
    if length <= _BLOCK:
        for step in range((length - 1).bit_length()):
            x = combine(pad(x, 1 << step, -(1 << step)), x)
        return x

    x = pad(x, 0, -length % _BLOCK)
    blocks = x.reshape(*x.shape[:axis], -1, _BLOCK, *x.shape[axis + 1 :])
    blocks = _scan(blocks, axis + 1, combine, identity)
    totals = _scan(
        lax.slice_in_dim(blocks, _BLOCK - 1, _BLOCK, 1, axis + 1), axis, combine, identity
    )
    blocks = combine(pad(totals, 1, -1), blocks)
    return lax.slice_in_dim(blocks.reshape(x.shape), 0, length, axis=axis)
