"""Each case beside JAX's CPU backend. The environment picks the device, and whether it compiles."""

import jax
import numpy as np
import pytest
from cases import CASES, normal


def assert_same_as_cpu(function, inputs, tolerances):
    expected = jax.jit(function)(*jax.device_put(inputs, jax.devices("cpu")[0]))
    results = jax.jit(function)(*inputs)
    paths = jax.tree.leaves_with_path(results)
    for (path, result), wanted in zip(paths, jax.tree.leaves(expected), strict=True):
        assert result.device.platform == "halyard" and result.dtype == wanted.dtype
        seen, wanted, name = np.asarray(result), np.asarray(wanted), jax.tree_util.keystr(path)
        if seen.dtype.kind in "biu":
            np.testing.assert_array_equal(seen, wanted, name)
        else:
            wide = np.complex128 if seen.dtype.kind == "c" else np.float64
            np.testing.assert_allclose(
                seen.astype(wide), wanted.astype(wide), err_msg=name, **tolerances
            )


@pytest.mark.parametrize("name", CASES)
def test_it_matches_the_cpu_backend(name):
    assert_same_as_cpu(*CASES[name])


def test_64_bit_types_keep_their_bits():
    def function(x, count):
        return x @ x.T, x / 3, jax.numpy.sqrt(abs(x)), count * count, (count << 3).astype("float64")

    with jax.enable_x64():
        inputs = normal(5, 4, dtype=np.float64), np.array([3_000_000_000, -7])
        assert_same_as_cpu(function, inputs, {"rtol": 1e-14, "atol": 1e-14})
