"""Helpers that the linear algebra rules share."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Arrays = tuple[Array, ...]


def batched(rule: Callable[..., Arrays], a: Array, *others: Array) -> Arrays:
    """Apply a rule for one matrix over the leading axes of `a`, with 16-bit floats in f32."""
    batch = a.shape[:-2]
    narrow = a.dtype.itemsize < 4

    def flatten(x: Array) -> Array:
        x = x.reshape(math.prod(batch), *x.shape[len(batch) :]) if batch else x
        return x.astype(jnp.float32) if narrow and x.dtype == a.dtype else x

    def restore(x: Array) -> Array:
        x = x.reshape(*batch, *x.shape[1:]) if batch else x
        return x.astype(a.dtype) if narrow and x.dtype == jnp.float32 else x

    mapped = jax.vmap(rule) if batch else rule
    operands = [flatten(x) for x in (a, *others)]
    if math.prod(batch) == 0:
        results = [jnp.zeros(x.shape, x.dtype) for x in jax.eval_shape(mapped, *operands)]
        return tuple(map(restore, results))
    return tuple(map(restore, mapped(*operands)))


def indices(n: int) -> Array:
    return lax.iota(jnp.int32, n)


def repeat(count: int, step: Callable[[Array, Arrays], Arrays], *state: Array) -> Arrays:
    """Run a counted loop. An empty loop is not traced, because its slices would not fit."""
    if count == 0:
        return state
    result: Arrays = lax.fori_loop(jnp.int32(0), jnp.int32(count), step, state)
    return result


def pick(x: Array, k: Array, axis: int = 0) -> Array:
    part: Array = lax.dynamic_index_in_dim(x, k, axis, keepdims=False, allow_negative_indices=False)
    return part


def swap(x: Array, i: Array, j: Array, axis: int = 0) -> Array:
    """Exchange two slices by selection, because a batched update would become a scatter."""
    at = lax.broadcasted_iota(jnp.int32, x.shape, axis)
    first, second = (jnp.expand_dims(pick(x, k, axis), axis) for k in (i, j))
    return jnp.where(at == i, second, jnp.where(at == j, first, x))


def first_largest(scores: Array, start: Array) -> Array:
    """Find the first largest score from `start` on. Scores are not negative, and NaN loses."""
    at = indices(len(scores))
    scores = jnp.where((at >= start) & (scores >= 0), scores, -1)
    return jnp.min(jnp.where((at >= start) & (scores == scores.max()), at, len(scores)))


def matmul(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def divide(x: Array, real: Array) -> Array:
    """Divide by a real number part by part, because complex division can overflow."""
    return lax.complex(x.real / real, x.imag / real) if jnp.iscomplexobj(x) else x / real


def squares(x: Array) -> Array:
    return x.real * x.real + x.imag * x.imag if jnp.iscomplexobj(x) else x * x


def magnitude(x: Array, axis: int | None = None) -> Array:
    """Give a power of two near the largest entry, so that scaling by it rounds nothing."""
    parts = jnp.maximum(abs(x.real), abs(x.imag)) if jnp.iscomplexobj(x) else abs(x)
    largest = parts.max(axis)
    bits = lax.bitcast_convert_type(largest, jnp.dtype(f"int{8 * largest.dtype.itemsize}"))
    mantissa = (1 << int(np.finfo(largest.dtype).nmant)) - 1
    power = lax.bitcast_convert_type(bits & ~mantissa, largest.dtype)
    # The reciprocal stays normal, in case a compiler multiplies by it instead.
    return jnp.where(power > 0, jnp.minimum(power, 1 / float(np.finfo(power.dtype).tiny)), 1)


def norms(x: Array) -> Array:
    """Take 2-norms along the first axis without overflow or underflow."""
    scale = magnitude(x, 0)
    return scale * jnp.sqrt(squares(divide(x, scale)).sum(0))
