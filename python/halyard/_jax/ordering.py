"""Sorts by turning keys into integers, finding their permutation, and gathering by it."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from halyard._jax import internals

# Up to this length, comparing all pairs at once is cheaper than a loop of launches.
_MOST_FOR_ALL_PAIRS = 32


def _as_integers(x: Array, *, total: bool) -> list[Array]:
    """Integers in x's order. Unless it is total, -0 equals 0 and all NaNs are equal and last."""
    if jnp.iscomplexobj(x):
        return _as_integers(x.real, total=total) + _as_integers(x.imag, total=total)
    if not jnp.issubdtype(x.dtype, np.floating):
        return [x.astype(np.int32) if x.dtype.itemsize < 4 else x]
    real, integer = (np.float64, np.int64) if x.dtype.itemsize == 8 else (np.float32, np.int32)
    bits = lax.bitcast_convert_type(x.astype(real), integer)
    largest = integer(np.iinfo(integer).max)
    if total:
        return [jnp.where(bits < 0, bits ^ largest, bits)]
    magnitude = bits & largest
    is_nan = magnitude > np.array(np.inf, real).view(integer)
    return [jnp.where(is_nan, largest, jnp.where(bits < 0, -magnitude, magnitude))]


def _precedes(left: Sequence[Array], right: Sequence[Array]) -> Array:
    result = left[-1] < right[-1]
    for a, b in zip(left[-2::-1], right[-2::-1], strict=True):
        result = (a < b) | ((a == b) & result)
    return result


def _permutation(keys: Sequence[Array], axis: int) -> Array:
    """The indices that sort the axis. The index is the last key, which makes the order stable."""
    keys = [*keys, lax.broadcasted_iota(np.int32, keys[0].shape, axis)]
    if keys[0].shape[axis] > _MOST_FOR_ALL_PAIRS:
        return _bitonic(keys, axis)
    others = [jnp.expand_dims(key, axis) for key in keys]
    selves = [jnp.expand_dims(key, axis + 1) for key in keys]
    ranks = _precedes(others, selves).sum(axis + 1, np.int32)
    found = jnp.expand_dims(ranks, axis) == selves[-1]
    return jnp.where(found, others[-1], 0).sum(axis + 1, np.int32)


def _bitonic(keys: list[Array], axis: int) -> Array:
    # Each merge starts by mirroring, so every exchange ascends. Elements past the end would then
    # never move, and the length need not be a power of two.
    shape = keys[0].shape
    masks = []
    for level in range((shape[axis] - 1).bit_length()):
        masks += [(2 << level) - 1, *(1 << bit for bit in reversed(range(level)))]

    def exchange(step: Array, mine: list[Array]) -> list[Array]:
        position = lax.iota(np.int32, shape[axis])
        partner = position ^ lax.dynamic_index_in_dim(
            np.array(masks, np.int32), step, keepdims=False, allow_negative_indices=False
        )
        partner = lax.select(partner < shape[axis], partner, position)
        theirs = [jnp.take(key, partner, axis, mode="clip") for key in mine]
        swap = _precedes(theirs, mine) == lax.broadcast_in_dim(position < partner, shape, (axis,))
        return [lax.select(swap, a, b) for a, b in zip(theirs, mine, strict=True)]

    result: Array = lax.fori_loop(np.int32(0), np.int32(len(masks)), exchange, keys)[-1]
    return result


def _gather(x: Array, indices: Array, axis: int) -> Array:
    return jnp.take_along_axis(x, indices, axis, mode="promise_in_bounds")


def sort(*operands: Array, dimension: int, num_keys: int, **_: Any) -> list[Array]:
    if operands[0].shape[dimension] == 1:
        return list(operands)
    keys = [key for each in operands[:num_keys] for key in _as_integers(each, total=False)]
    order = _permutation(keys, dimension)
    return [_gather(each, order, dimension) for each in operands]


def _first(x: Array, count: int, axis: int, *, largest: bool) -> list[Array]:
    axis %= x.ndim
    (key,) = _as_integers(x, total=True)
    # Unlike negation, the complement reverses the order of every integer.
    key = ~key if largest else key
    if count == 1:
        indices = jnp.expand_dims(lax.argmin(key, axis, np.int32), axis)
    else:
        indices = lax.slice_in_dim(_permutation([key], axis), 0, count, axis=axis)
    return [_gather(x, indices, axis), indices]


def top_k(x: Array, *, k: int, axis: int, **_: Any) -> list[Array]:
    return _first(x, k, axis, largest=True)


def approx_top_k(x: Array, **params: Any) -> list[Array]:
    """The exact answer meets any recall target."""
    axis = params["reduction_dimension"]
    # Without aggregation, JAX chooses a length other than k.
    values, _ = jax.eval_shape(lambda y: internals.native(lax.approx_top_k_p).bind(y, **params), x)
    return _first(x, values.shape[axis], axis, largest=params["is_max_k"])
