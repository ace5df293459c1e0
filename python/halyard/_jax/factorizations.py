"""Cholesky, QR and LU factorizations and triangular solves, each as one masked loop."""

import jax.numpy as jnp
from jax import Array

from .matrices import (
    Arrays,
    batched,
    divide,
    first_largest,
    indices,
    matmul,
    norms,
    pick,
    repeat,
    swap,
)


def cholesky(a: Array, **_: object) -> Array:
    """Factor the lower triangle, which becomes all NaN unless it is positive definite."""
    at = indices(a.shape[-1])

    def step(k: Array, state: Arrays) -> Arrays:
        a, definite = state
        column = pick(a, k, 1)
        pivot = pick(column, k).real
        root = jnp.sqrt(pivot)
        column = jnp.where(at == k, root, divide(column, root))
        rest = jnp.where(at > k, a - jnp.outer(column, column.conj()), a)
        return jnp.where(at == k, column[:, None], rest), definite & (pivot > 0)

    def one(a: Array) -> Arrays:
        a, definite = repeat(len(a), step, a, jnp.array(True))
        nan = complex(jnp.nan, jnp.nan) if jnp.iscomplexobj(a) else jnp.nan
        return (jnp.tril(jnp.where(definite, a, nan)),)

    return batched(one, a)[0]


def triangular_solve(
    a: Array,
    b: Array,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
    **_: object,
) -> Array:
    """Solve by substitution. The other triangle is masked by selection, so it may hold NaNs."""
    n = a.shape[-1]
    at = indices(n)[:, None]
    # A solve from the right is the transpose of a solve from the left.
    transpose = transpose_a == left_side
    forward = lower != transpose

    def one(a: Array, b: Array) -> Arrays:
        def step(i: Array, state: Arrays) -> Arrays:
            (x,) = state
            k = i if forward else n - 1 - i
            column = pick(a, k, 0 if transpose else 1)
            column = column.conj() if conjugate_a else column
            row = pick(x, k) if unit_diagonal else pick(x, k) / pick(column, k)
            rest = jnp.where(at > k if forward else at < k, x - jnp.outer(column, row), x)
            return (jnp.where(at == k, row, rest),)

        (x,) = repeat(n, step, b if left_side else b.T)
        return (x if left_side else x.T,)

    return batched(one, a, b)[0] if b.size else b


def _reflect(k: Array, state: Arrays) -> Arrays:
    """Clear column `k` below the diagonal, and store the reflector there as LAPACK does."""
    a, taus = state
    rows, columns = indices(a.shape[0]), indices(a.shape[1])
    column = pick(a, k, 1)
    alpha = pick(column, k)
    norm = norms(jnp.where(rows >= k, column, 0))
    cleared = jnp.all((rows <= k) | (column == 0)) & (alpha.imag == 0)
    beta = jnp.where(cleared, alpha.real, jnp.where(jnp.signbit(alpha.real), norm, -norm))
    tau = jnp.where(cleared, 0, 1 - divide(alpha, beta))
    # This is column / (alpha - beta), in a form that cannot overflow.
    tail = jnp.where((rows > k) & ~cleared, divide(column, beta) / -tau, 0)
    v = jnp.where(rows == k, 1, tail)
    rest = jnp.where(columns > k, a - jnp.outer(v, tau.conj() * matmul(v.conj(), a)), a)
    column = jnp.where(rows < k, column, jnp.where(rows == k, beta, tail))
    taus = jnp.where(indices(len(taus)) == k, tau, taus)
    return jnp.where(columns == k, column[:, None], rest), taus


def geqrf(a: Array, **_: object) -> Arrays:
    """Give R with the Householder vectors below it, and the reflectors' factors."""
    count = min(a.shape[-2:])
    return batched(lambda a: repeat(count, _reflect, a, jnp.zeros(count, a.dtype)), a)


def geqp3(a: Array, jpvt: Array, **_: object) -> Arrays:
    """Factor with column pivots, counted from one. Columns with a nonzero `jpvt` go first."""
    m, n = a.shape[-2:]

    def one(a: Array, jpvt: Array) -> Arrays:
        def step(k: Array, state: Arrays) -> Arrays:
            a, order, taus, fixed = state
            remaining = norms(jnp.where(indices(m)[:, None] >= k, a, 0))
            j = first_largest(jnp.where(fixed, jnp.inf, remaining), k)
            a, taus = _reflect(k, (swap(a, k, j, 1), taus))
            return a, swap(order, k, j), taus, swap(fixed, k, j)

        order = (indices(n) + 1).astype(jpvt.dtype)
        return repeat(min(m, n), step, a, order, jnp.zeros(min(m, n), a.dtype), jpvt != 0)[:3]

    return batched(one, a, jpvt)


def householder_product(a: Array, taus: Array, **_: object) -> Array:
    """Form the leading columns of Q. Applying the last reflector first keeps Q that narrow."""
    m, n = a.shape[-2:]
    rows = indices(m)

    def one(a: Array, taus: Array) -> Arrays:
        def step(i: Array, state: Arrays) -> Arrays:
            (q,) = state
            k = len(taus) - 1 - i
            v = jnp.where(rows > k, pick(a, k, 1), rows == k)
            return (q - jnp.outer(v, pick(taus, k) * matmul(v.conj(), q)),)

        return repeat(len(taus), step, jnp.eye(m, n, dtype=a.dtype))

    return batched(one, a, taus)[0]


def lu(a: Array, **_: object) -> Arrays:
    """Give the packed factors, the pivots and the permutation, with partial pivoting."""
    m, n = a.shape[-2:]
    count = min(m, n)
    rows, columns = indices(m), indices(n)

    def step(k: Array, state: Arrays) -> Arrays:
        a, pivots, permutation = state
        column = pick(a, k, 1)
        # LAPACK compares complex entries by this sum, not by their moduli.
        sizes = abs(column.real) + abs(column.imag) if jnp.iscomplexobj(a) else abs(column)
        j = first_largest(sizes, k)
        a, column = swap(a, k, j), swap(column, k, j)
        pivot = pick(column, k)
        # A zero pivot has only zeros below it, which stay as they are.
        factors = (column / jnp.where(pivot == 0, 1, pivot))[:, None]
        below = jnp.where(columns == k, factors, a - factors * pick(a, k))
        a = jnp.where((rows[:, None] > k) & (columns >= k), below, a)
        return a, jnp.where(indices(count) == k, j, pivots), swap(permutation, k, j)

    return batched(lambda a: repeat(count, step, a, indices(count), rows), a)
