"""Fourier transforms on (real, imaginary) pairs, so that the products are real matrix products."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

_Pair = tuple[Array, Array]

# The longest transform that is one matrix product.
_DIRECT = 64


def _roots(rows: int, columns: int, n: int) -> NDArray[np.complex128]:
    """Tabulate exp(-2 pi i j k / n). Reducing j k as an integer keeps the angles accurate."""
    steps = np.outer(np.arange(rows), np.arange(columns)) % n
    roots = np.exp(-2j * np.pi * steps / n)
    # Exact quarter turns give exact results for short transforms of integers.
    return np.where(4 * steps % n == 0, roots.round(), roots)


def _constant(values: NDArray[np.complex128], like: Array) -> _Pair:
    return jnp.asarray(values.real.astype(like.dtype)), jnp.asarray(values.imag.astype(like.dtype))


def _times(x: _Pair, factors: NDArray[np.complex128]) -> _Pair:
    re, im = x
    c, s = _constant(factors, re)
    return re * c - im * s, re * s + im * c


def _reshape(x: _Pair, *shape: int) -> _Pair:
    return x[0].reshape(shape), x[1].reshape(shape)


def _move(x: _Pair, source: int, destination: int) -> _Pair:
    return jnp.moveaxis(x[0], source, destination), jnp.moveaxis(x[1], source, destination)


def _resize(x: _Pair, n: int) -> _Pair:
    """Cut the last axis to length `n`, or pad it with zeros."""
    widths = [(0, 0)] * (x[0].ndim - 1) + [(0, max(n - x[0].shape[-1], 0))]
    return jnp.pad(x[0][..., :n], widths), jnp.pad(x[1][..., :n], widths)


def _forward(x: _Pair) -> _Pair:
    """Transform the last axis."""
    *batch, n = x[0].shape
    if n == 1:
        return x
    if n <= _DIRECT:
        c, s = _constant(_roots(n, n, n), x[0])
        rc, rs, ic, is_ = (jnp.matmul(p, w, precision="highest") for p in x for w in (c, s))
        return rc - is_, rs + ic
    radix = max(d for d in range(1, _DIRECT + 1) if n % d == 0)
    if radix == 1:
        return _bluestein(x)
    x = _forward(_move(_reshape(x, -1, radix, n // radix), 1, 2))
    x = _forward(_move(_times(x, _roots(n // radix, radix, n)), 1, 2))
    return _reshape(_move(x, 1, 2), *batch, n)


def _backward(x: _Pair) -> _Pair:
    """Invert without scaling. Exchanging the parts on both sides conjugates the roots."""
    im, re = _forward((x[1], x[0]))
    return re, im


def _bluestein(x: _Pair) -> _Pair:
    """Transform a length with no small divisor, as a convolution whose length is a power of two."""
    n = x[0].shape[-1]
    size = 1 << (2 * n - 2).bit_length()
    chirp = np.exp(-1j * np.pi * (np.arange(n) ** 2 % (2 * n)) / n)
    kernel = np.concatenate([chirp, np.zeros(size - 2 * n + 1), chirp[:0:-1]]).conj()
    x = _forward(_resize(_times(x, chirp), size))
    x = _backward(_times(x, np.fft.fft(kernel) / size))
    return _times(_resize(x, n), chirp)


def _mirror(x: _Pair, n: int) -> _Pair:
    """Extend half a spectrum to length `n` by conjugate symmetry."""
    re, im = _resize(x, n // 2 + 1)
    # The constant and Nyquist terms of a real signal have no imaginary part.
    im = jnp.where(2 * np.arange(n // 2 + 1) % n == 0, 0, im)
    tail_re, tail_im = (jnp.flip(part[..., 1 : (n + 1) // 2], -1) for part in (re, im))
    return jnp.concatenate([re, tail_re], -1), jnp.concatenate([im, -tail_im], -1)


def fft(x: Array, *, fft_type: lax.FftType, fft_lengths: Sequence[int], **_: object) -> Array:
    """Transform the last `len(fft_lengths)` axes."""
    if not fft_lengths:
        return x
    from_real, to_real = fft_type == lax.FftType.RFFT, fft_type == lax.FftType.IRFFT
    inverse = to_real or fft_type == lax.FftType.IFFT
    n = fft_lengths[-1]
    length = n // 2 + 1 if from_real else n
    if x.size == 0 or n == 0:
        zeros = jnp.zeros((*x.shape[:-1], length), x.real.dtype)
        return zeros if to_real else lax.complex(zeros, zeros)

    pair = (x, jnp.zeros_like(x)) if from_real else (lax.real(x), lax.imag(x))
    # The last axis goes first or last, so that the others see only half of a real spectrum.
    if not inverse:
        pair = _resize(_forward(pair), length)
    for axis in range(-len(fft_lengths), -1):
        pair = _move((_backward if inverse else _forward)(_move(pair, axis, -1)), -1, axis)
    if not inverse:
        return lax.complex(*pair)
    re, im = _backward(_mirror(pair, n) if to_real else pair)
    count = float(math.prod(fft_lengths))
    return re / count if to_real else lax.complex(re / count, im / count)
