"""Lists the primitives whose default rules emit operations that the backend lacks."""

from collections.abc import Callable
from functools import partial
from typing import Any

from halyard._jax import (
    arithmetic,
    factorizations,
    fft,
    indexing,
    internals,
    ordering,
    spectra,
    windows,
)

_SCANS = ("cumsum", "cumprod", "cummax", "cummin", "cumlogsumexp")

# These go by name, since not every release of JAX has them all.
_RULES: dict[str, Callable[..., Any]] = {
    "approx_top_k": ordering.approx_top_k,
    "cholesky": factorizations.cholesky,
    "conv_general_dilated": windows.convolution,
    "eigh": spectra.eigh,
    "fft": fft.fft,
    "fma": arithmetic.fma,
    "fmuladd": arithmetic.fmuladd,
    "geqp3": factorizations.geqp3,
    "geqrf": factorizations.geqrf,
    "householder_product": factorizations.householder_product,
    "lu": factorizations.lu,
    "mulhi": arithmetic.mulhi,
    "ragged_dot_general": internals.ragged_dot_general,
    "rng_bit_generator": arithmetic.rng_bit_generator,
    "select_and_gather_add": windows.select_and_gather_add,
    "select_and_scatter_add": windows.select_and_scatter_add,
    "sort": ordering.sort,
    "svd": spectra.svd,
    "top_k": ordering.top_k,
    "triangular_solve": factorizations.triangular_solve,
    **{name: partial(windows.cumulative, name) for name in _SCANS},
}


def install() -> None:
    for scatter in indexing.SCATTERS:
        internals.register(scatter, partial(indexing.scatter, scatter))
    for name, function in _RULES.items():
        if (primitive := internals.find_primitive(name)) is not None:
            internals.register(primitive, function)
