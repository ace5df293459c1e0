"""Rules for the arithmetic that the backend has no instruction for."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def _bits(x: Array) -> Array:
    return lax.bitcast_convert_type(x, np.dtype(f"int{8 * x.dtype.itemsize}"))


def _exact_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _halves(x: Array) -> tuple[Array, Array]:
    """Two parts with so few digits that products of such parts are exact."""
    dropped = 27 if x.dtype == np.float64 else 12
    high = lax.bitcast_convert_type((_bits(x) + (1 << dropped - 1)) & -(1 << dropped), x.dtype)
    return high, x - high


def _sum_rounded_to_odd(a: Array, b: Array) -> Array:
    """The last bit records an inexact sum, so that a later rounding acts as the only one."""
    total, error = _exact_sum(a, b)
    bits = _bits(total)
    truncated = jnp.where((bits ^ _bits(error)) < 0, bits - 1, bits)
    odd = lax.bitcast_convert_type(truncated | 1, total.dtype)
    return jnp.where(jnp.abs(error) > 0, odd, total)


def fma(a: Array, b: Array, c: Array) -> Array:
    """Rounds once without a wider type, unless the product overflows or its error underflows."""
    dtype = a.dtype
    if dtype.itemsize < 4:
        a, b, c = (each.astype(np.float32) for each in (a, b, c))
        return _sum_rounded_to_odd(a * b, c).astype(dtype)
    rough = a * b
    # The selection keeps a compiler from fusing the product into the sums below.
    product = jnp.where(jnp.isfinite(rough), rough, np.nan)
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    lost = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total, error = _exact_sum(product, c)
    rest = _sum_rounded_to_odd(error, lost)
    # The plain sum has the right infinities and the right sign of zero.
    plain = jnp.where(jnp.isnan(total), rough + c, total)
    return jnp.where(jnp.isfinite(rest) & (rest != 0), total + rest, plain)


def fmuladd(a: Array, b: Array, c: Array) -> Array:
    """JAX allows two roundings here, but narrow types must compute in float32."""
    wide = np.float32 if a.dtype.itemsize < 4 else a.dtype
    return (a.astype(wide) * b.astype(wide) + c.astype(wide)).astype(a.dtype)


def mulhi(x: Array, y: Array) -> Array:
    """Multiplies half words, since a device may have no type of twice the width."""
    width = jax.dtypes.itemsize_bits(x.dtype)
    signed = jnp.issubdtype(x.dtype, np.signedinteger)
    if width < 32:
        wide = np.int32 if signed else np.uint32
        return (x.astype(wide) * y.astype(wide) >> width).astype(x.dtype)
    half = width // 2
    mask = (1 << half) - 1
    a, b = (lax.bitcast_convert_type(each, np.dtype(f"uint{width}")) for each in (x, y))
    a_high, a_low, b_high, b_low = a >> half, a & mask, b >> half, b & mask
    first = a_high * b_low + (a_low * b_low >> half)
    second = a_low * b_high + (first & mask)
    high = lax.bitcast_convert_type(a_high * b_high + (first >> half) + (second >> half), x.dtype)
    return high - jnp.where(x < 0, y, 0) - jnp.where(y < 0, x, 0) if signed else high


def rng_bit_generator(state: Array, *, shape: tuple[int, ...], dtype: Any, **_: Any) -> list[Array]:
    """Threefry, whatever the algorithm: half of the state is its key, and half a counter."""
    # Importing this at the top would slow the start of every JAX process.
    from jax.extend.core.primitives import threefry2x32_p

    words = lax.bitcast_convert_type(state, np.uint32).reshape(4)

    def counter(offset: Any) -> tuple[Array, Array]:
        low = words[2] + offset
        return low, words[3] + (low < words[2]).astype(np.uint32)

    count = math.prod(shape)
    low, high = counter(lax.iota(np.uint32, count))
    key = (jnp.broadcast_to(words[each], (count,)) for each in (0, 1))
    first, second = threefry2x32_p.bind(*key, low, high)  # type: ignore[no-untyped-call]
    if dtype == np.uint64:
        bits = first.astype(dtype) << 32 | second.astype(dtype)
    else:
        bits = (first ^ second).astype(dtype)
    after = jnp.stack([words[0], words[1], *counter(np.uint32(count))])
    if state.dtype == np.uint64:
        after = lax.bitcast_convert_type(after.reshape(2, 2), np.uint64)
    return [after, bits.reshape(shape)]
