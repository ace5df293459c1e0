"""Hermitian eigenvalues and singular values by parallel Jacobi rotations.

A round rotates column i of the left half against column i of the right half, then moves the
columns on as in a round-robin tournament. A sweep meets every pair and restores the order. An odd
size gets a column of zeros, which never rotates.
"""

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .factorizations import geqp3, geqrf, householder_product
from .matrices import Arrays, batched, divide, indices, magnitude, matmul, norms, repeat, squares

# Convergence is quadratic and takes about ten sweeps, so this is only a backstop.
_MAX_SWEEPS = 40


def _rotation(left: Array, right: Array, cross: Array, wanted: Array) -> Arrays:
    """Give the cosines and sines that diagonalise [[left, cross], [conj(cross), right]]."""
    gap = (right - left) / 2
    # Dividing by the larger of the two keeps their squares in range.
    size = jnp.maximum(abs(gap), abs(cross))
    gap, cross = gap / size, divide(cross, size)
    root = jnp.sqrt(gap * gap + squares(cross))
    tangent = jnp.where(wanted, divide(cross, gap + jnp.where(gap < 0, -root, root)), 0)
    cosine = 1 / jnp.sqrt(1 + squares(tangent))
    return cosine, tangent * cosine


def _advance(left: Array, right: Array, axis: int) -> Array:
    """Join the halves in the next round's order. The first stays and the others circle."""
    half = left.shape[axis]
    if half == 1:
        return lax.concatenate([left, right], axis)
    runs = (left, 0, 1), (right, 0, 1), (left, 1, half - 1), (right, 1, half), (left, -1, half)
    return lax.concatenate(
        [lax.slice_in_dim(x, i, j, axis=axis) for x, i, j in runs if i != j], axis
    )


def _rotate(x: Array, cosine: Array, sine: Array, axis: int) -> Array:
    """Rotate the pairs of columns, or of rows by the adjoint, and advance them."""
    left, right = jnp.split(x, 2, axis)
    if axis == 0:
        cosine, sine = cosine[:, None], sine.conj()[:, None]
    return _advance(cosine * left - sine.conj() * right, sine * left + cosine * right, axis)


def _converge(step: Callable[[Array, Arrays], Arrays], *matrices: Array) -> Arrays:
    """Sweep until no round sets the flag that leads its state."""

    def sweep(state: Arrays) -> Arrays:
        rounds = matrices[0].shape[1] - 1
        return state[0] + 1, *repeat(rounds, step, jnp.array(False), *state[2:])

    start: Arrays = (jnp.int32(0), jnp.array(True), *matrices)
    return lax.while_loop(lambda state: state[1] & (state[0] < _MAX_SWEEPS), sweep, start)[2:]


def _diagonal(a: Array, offset: int = 0) -> Array:
    n = len(a)
    return lax.slice(a.reshape(-1), [offset], [n * (n - offset)], [n + 1])


def _normalize(a: Array) -> Arrays:
    """Scale entries to about one. Non-finite input becomes zeros with a scale of NaN."""
    finite = jnp.isfinite(a).all()
    scale = magnitude(a)
    return jnp.where(finite, divide(a, scale), 0), jnp.where(finite, scale, jnp.nan)


def _polish(v: Array) -> Array:
    """Take a Newton-Schulz step, because the product of many rotations drifts from unitary."""
    return v + matmul(v, jnp.eye(len(v), dtype=v.dtype) - matmul(v.conj().T, v)) / 2


def _argsort(keys: Array) -> Array:
    """Order finite keys stably by counting, which needs no sort operation."""
    at = indices(len(keys))
    before = (keys < keys[:, None]) | ((keys == keys[:, None]) & (at < at[:, None]))
    ranks = before.sum(1, dtype=jnp.int32)
    return jnp.where(ranks == at[:, None], at, 0).max(1)


def _take(x: Array, order: Array, axis: int = -1) -> Array:
    return jnp.take(x, order, axis, mode="clip")


def eigh(
    a: Array, *, lower: bool, subset_by_index: tuple[int, int] | None = None, **_: object
) -> Arrays:
    """Give eigenvectors and eigenvalues. They always ascend, as on JAX's CPU backend."""
    n = a.shape[-1]
    size = n + n % 2
    half = size // 2

    def one(a: Array) -> Arrays:
        if n == 0:
            return a, jnp.zeros(0, a.real.dtype)
        a = a if lower else a.conj().T
        at = indices(n)
        a = jnp.where(at[:, None] > at, a, jnp.where(at[:, None] < at, a.conj().T, a.real))
        a, scale = _normalize(a)
        negligible = float(np.finfo(a.dtype).eps) / n

        def step(_: Array, state: Arrays) -> Arrays:
            moved, a, v = state
            diagonal, cross = _diagonal(a).real, _diagonal(a, half)
            wanted = abs(cross) > negligible
            cosine, sine = _rotation(diagonal[:half], diagonal[half:], cross, wanted)
            a = _rotate(_rotate(a, cosine, sine, 1), cosine, sine, 0)
            # Rounding would otherwise leave entries that keep equal eigenvalues rotating.
            origin = _advance(indices(half), indices(half) + half, 0)
            a = jnp.where(abs(origin[:, None] - origin) == half, 0, a)
            return moved | wanted.any(), a, _rotate(v, cosine, sine, 1)

        v = _converge(step, jnp.pad(a, (0, size - n)), jnp.eye(n, size, dtype=a.dtype))[1]
        v = _polish(v[:, :n])
        w = (v.conj() * matmul(a, v)).real.sum(0) / squares(v).sum(0)
        order = _argsort(w)[slice(*subset_by_index or (0, n))]
        return jnp.where(jnp.isnan(scale), jnp.nan, _take(v, order)), _take(w, order) * scale

    return batched(one, a)


def _orthogonalize(x: Array) -> Arrays:
    """Give x @ v and v, for a unitary v that makes the columns of the square x orthogonal."""
    n = len(x)
    eps, tiny = float(np.finfo(x.dtype).eps), float(np.finfo(x.dtype).tiny)

    def step(_: Array, state: Arrays) -> Arrays:
        moved, both = state
        left, right = jnp.split(squares(both[:n]).sum(0), 2)
        p, q = jnp.split(both[:n], 2, 1)
        cross = (p.conj() * q).sum(0)
        overlap = abs(cross) / (jnp.sqrt(left) * jnp.sqrt(right))
        # Columns whose squares underflow have no angle that can be measured.
        overlap = jnp.where(jnp.minimum(left, right) > tiny / eps, overlap, 0)
        cosine, sine = _rotation(left, right, cross, overlap > eps)
        # An overlap within the sum's own rounding error does not earn another sweep.
        return moved | (overlap > 2 * math.sqrt(n) * eps).any(), _rotate(both, cosine, sine, 1)

    both = jnp.concatenate([x, jnp.eye(n, dtype=x.dtype)])
    (both,) = _converge(step, jnp.pad(both, ((0, 0), (0, n % 2))))
    return both[:n, :n], both[n:, :n]


def svd(
    a: Array,
    *,
    full_matrices: bool,
    compute_uv: bool,
    subset_by_index: tuple[int, int] | None = None,
    **_: object,
) -> Arrays:
    """Give the descending singular values, then U and the adjoint of V if they are wanted."""
    wide = a.shape[-2] < a.shape[-1]
    n, m = sorted(a.shape[-2:])
    width = m if full_matrices else n
    subset = slice(*subset_by_index or (0, n))

    def tall(a: Array) -> Arrays:
        if n == 0:
            return jnp.zeros(0, a.real.dtype), jnp.eye(m, width, dtype=a.dtype), a[:0]
        a, scale = _normalize(a)
        # Jacobi needs the fewest sweeps on the rows of a pivoted R.
        packed, pivots, taus = geqp3(a, jnp.zeros(n, jnp.int32))
        columns, turns = _orthogonalize(jnp.triu(packed[:n]).conj().T)
        # Both drift in length together, so the quotient is the more accurate.
        s = norms(columns) / jnp.sqrt(squares(turns).sum(0))
        order = _argsort(-s)
        s = _take(s, order[subset]) * scale
        if not compute_uv:
            return (s,)
        q = householder_product(jnp.pad(packed, ((0, 0), (0, width - n))), taus)
        u = matmul(q[:, :n], _take(_polish(turns), order[subset]))
        u = jnp.concatenate([u, q[:, n:]], 1) if width > n else u
        # A second QR normalises the columns and completes the basis where they vanish.
        packed, taus = geqrf(_take(columns, order))
        v = householder_product(packed, taus) * jnp.where(_diagonal(packed).real < 0, -1, 1)
        v = _take(v[:, subset], _argsort(pivots), 0)
        return s, *(jnp.where(jnp.isnan(scale), jnp.nan, x) for x in (u, v))

    def one(a: Array) -> Arrays:
        s, *vectors = tall(a.conj().T if wide else a)
        if not compute_uv:
            return (s,)
        u, v = vectors[::-1] if wide else vectors
        return s, u, v.conj().T

    return batched(one, a)
