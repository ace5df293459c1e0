"""Functions that are compared with JAX's CPU backend. Each gives several results, so that one
compilation tries them all."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

RANDOM = np.random.default_rng(1)
CASES = {}

EDGES = np.array(
    [
        *(0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 2, 3, -3, 1e-8, -1e-8, 1e-20, 0.999, 7, -10),
        *(50, 87, 89, -104, 1000.5, -1e5, 1e7, 3e9, -3e9, 5e9, -1e30, 3e38),
        *(np.inf, -np.inf, np.nan),
    ],
    np.float32,
)


def normal(*shape, dtype=np.float32):
    values = RANDOM.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * RANDOM.standard_normal(shape)
    return np.asarray(values).astype(dtype)


def pairs(values):
    return [each.ravel() for each in np.meshgrid(values, values)]


def case(*inputs, rtol=2e-5, atol=2e-5, name=None):
    def add(function):
        CASES[name or function.__name__] = function, inputs, {"rtol": rtol, "atol": atol}
        return function

    return add


@case(EDGES, atol=1e-36)
def functions_of_one_number(x):
    names = "exp expm1 log log1p tanh sin cos tan sqrt rsqrt cbrt logistic erf erf_inv floor ceil"
    names += " round sign abs is_finite asin atan sinh asinh"
    types = ["int32", "uint32", "int8", "uint8", "bool", "float16", "bfloat16"]
    return {
        **{name: getattr(lax, name)(x) for name in names.split()},
        **{name: x.astype(name) for name in types},
        "rint": jnp.rint(x),
        "reduce_precision": lax.reduce_precision(x, 5, 10),
    }


@case(*pairs(EDGES), atol=1e-36)
def functions_of_two_numbers(x, y):
    names = ["pow", "atan2", "rem", "max", "min", "nextafter", "ne", "lt", "ge"]
    return {name: getattr(lax, name)(x, y) for name in names}


def integers(x, y):
    names = "div rem max lt mul shift_left shift_right_logical shift_right_arithmetic"
    results = {name: getattr(lax, name)(x, y) for name in names.split()}
    wide = x.astype("int32")
    return results, lax.clz(wide), lax.population_count(wide), lax.sign(x), x.astype("float32")


for kind in ("int32", "uint32", "int8"):
    values = np.array([0, 1, -1, 2, -2, 7, 8, 31, 32, 33, 100, 2**31 - 1, -(2**31)]).astype(kind)
    case(*pairs(values), name=kind)(integers)


@case(normal(40, dtype=np.complex64), normal(40, dtype=np.complex64))
def complex_numbers(x, y):
    return x * y, x / y, jnp.exp(x), jnp.log(x), jnp.sqrt(x), abs(x), x.conj() @ y, jnp.pad(x, 1)


@case(normal(8, 16, dtype=jnp.bfloat16), normal(16, 8, dtype=np.float16), rtol=0.02, atol=0.02)
def narrow_floats(x, y):
    return x * x + x, jnp.tanh(y), x @ x.T, y.T @ y, x.sum(1), y.max(0), jnp.sin(x)


@case(normal(4, 5, 6))
def moves(x):
    return (
        x.transpose(2, 0, 1),
        x[1:3, ::-2, 1::3],
        lax.pad(x, 7.0, [(1, -1, 2), (-2, 3, 0), (0, 0, 1)]),
        jnp.concatenate([x, x[:, :0], x[:, :2]], 1),
        jnp.tile(x[0], (2, 3)),
        lax.bitcast_convert_type(x, np.uint8),
        jnp.tril(x),
        x[:, :0].sum(1),
        x[:, :0, 0] @ x[0, :0],
    )


@case(normal(7, 5), np.array([0, 6, 6, 9, -9, 3], np.int32), np.int32(30))
def indexing(x, rows, far):
    update = jax.vmap(lambda row, at: lax.dynamic_update_slice(row, jnp.ones(2), (at,)))
    return (
        x[rows],
        x.at[rows, 1].get(mode="fill"),
        x.at[rows].add(1),
        x.at[rows, 2].max(0.5),
        x.at[rows[2:], 1:3].set(4),
        x.at[far].set(1),
        x.at[rows].multiply(2, mode="clip"),
        lax.dynamic_slice(x, (far, -far), (2, 3)),
        lax.dynamic_update_slice(x, jnp.ones((2, 2)), (far, 1)),
        update(x[:6], rows),
        jnp.take_along_axis(x[:6], rows[:, None] % 5, 1),
        jax.grad(lambda x: (x[rows] ** 2).sum())(x),
        jax.vmap(lambda each: lax.dynamic_slice(each, (), ()))(x[0]),
        jnp.bincount(abs(rows), length=8),
    )


@case(np.where(normal(3, 70) > 1.8, np.nan, normal(3, 70).round(1)).astype(np.float32))
def ordering(x):
    y = jnp.nan_to_num(x)
    return (
        jnp.sort(x),
        jnp.argsort(x, 0),
        lax.top_k(y + 1, 5),
        x.argmax(1),
        y.argmin(0),
        x.max(0),
        y.cumsum(1),
        lax.cummax(y, 1, reverse=True),
        (y > 0).any(0),
        (y > 0).sum(),
    )


@case(np.full(250_000, 0.964, np.float32), np.full(10_007, 0.1, np.float32), rtol=1e-5)
def long_sums(x, y):
    return x.sum(), x.reshape(500, 500).mean(), y.sum(), y @ jnp.full_like(y, 3)


@case(normal(2, 4, 9, 8), normal(6, 4, 3, 3), atol=2e-4)
def windows(x, w):
    def convolve(x, w):
        return (lax.conv_general_dilated(x, w, (2, 1), "SAME", rhs_dilation=(1, 2)) ** 2).mean()

    def pool(x):
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), "SAME")

    return (
        jax.value_and_grad(convolve, (0, 1))(x, w),
        lax.conv_general_dilated(x, w[:, :2], (1, 1), "VALID", feature_group_count=2),
        lax.conv_general_dilated(x, w[:4, :1], (1, 1), "SAME", feature_group_count=4),
        pool(x),
        jax.grad(lambda x: (pool(x) ** 2).sum())(x),
        lax.reduce_window(x, 0.0, lax.add, (1, 2, 2, 1), (1, 1, 2, 1), [(0, 1)] * 4, (1, 1, 2, 1)),
    )


@case(normal(2, 5, 7), normal(7, 3))
def products(x, w):
    slopes = jax.grad(lambda x, w: jnp.tanh(x @ w).sum(), (0, 1))(x, w)
    return slopes, (x[0] @ w).T, jnp.einsum("bik,bjk->bji", x, x), x.astype(int) @ w.astype(int)


@case(normal(6, 3), np.int32(2))
def control_flow(x, which):
    def recur(x):
        return lax.scan(lambda state, row: (jnp.tanh(state + row), state), x[0], x)[1].sum()

    return (
        jax.value_and_grad(recur)(x),
        lax.while_loop(lambda y: abs(y).sum() < 1000, lambda y: y * 2, x),
        lax.switch(which, [jnp.sin, jnp.negative, jnp.square], x),
        jax.vmap(lambda row: lax.cond(row[0] > 0, jnp.exp, jnp.abs, row))(x),
    )


@case(np.uint32(7))
def random_numbers(seed):
    keys = jax.random.split(jax.random.key(seed), 4)
    return (
        jax.random.bits(keys[0], (9,)),
        jax.random.normal(keys[1], (3, 11)),
        jax.random.randint(keys[2], (9,), -5, 1000),
        jax.random.permutation(keys[3], 9),
    )


@case(normal(2, 6, 6), normal(2, 6, 2), atol=2e-3, rtol=2e-3)
def solving(a, b):
    positive = a @ a.mT + jnp.eye(6)
    lower = jnp.linalg.cholesky(positive)
    solved = jax.scipy.linalg.solve_triangular(lower, b, lower=True)
    return lower, solved, jnp.linalg.solve(a, b), jnp.linalg.qr(a), jnp.linalg.slogdet(a)


@case(normal(7, 5), atol=1e-4)
def spectra(a):
    u, s, vt = jnp.linalg.svd(a, full_matrices=False)
    values, vectors = jnp.linalg.eigh(a.T @ a)
    return s, (u * s) @ vt, values, (vectors * values) @ vectors.T


@case(normal(3, 12), normal(134, dtype=np.complex64), atol=1e-4)
def fourier(x, z):
    return jnp.fft.rfft2(x), jnp.fft.irfft(jnp.fft.rfft(x)), jnp.fft.fft(z), jnp.fft.ifft(z[:128])


@case(normal(2, 24, 4, 16), normal(2, 24, 4, 16))
def attention(q, k):
    def attend(q):
        return jax.nn.dot_product_attention(q, k, k, is_causal=True)

    return attend(q), jax.grad(lambda q: jax.nn.gelu(attend(q), approximate=False).sum())(q)
