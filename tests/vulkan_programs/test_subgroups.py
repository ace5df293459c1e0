"""A kernel runs with the subgroups that it was compiled for, or is refused."""

import halyard
import numpy as np
import pytest
from programs import (
    check_runs_or_is_refused_with_cause,
    has,
    integers,
    kernels_of,
    load,
    path_of,
    refusal_of,
    runs_subgroups_of,
)

X = integers((4, 64), np.float32, limit=100)


@pytest.mark.parametrize(
    "name, size", [("two_choices", 4), ("four_then_eight", 4), ("eight_then_four", 8)]
)
def test_the_size_is_the_smallest_of_the_first_variant(device, name, size):
    program = load(name, device)
    if runs_subgroups_of(device, size):
        np.testing.assert_array_equal(program.sum(X), X.sum(1))
    else:
        assert f"subgroups of {size} " in refusal_of(program.sum, X)
    np.testing.assert_array_equal(program.twice(X), 2 * X)


def test_a_size_that_cannot_be_known_is_not_guessed(device):
    program = load("two_devices", [device, halyard.open_device("vulkan")])
    assert "the size that it was compiled for is not known" in refusal_of(program.sum, X)
    np.testing.assert_array_equal(program.twice(X), 2 * X)


@pytest.mark.parametrize("name", ["matrices", "matrices_by_address"])
def test_cooperative_matrices_run_where_the_device_has_their_shape(device, name):
    if name == "matrices_by_address" and not has(device, "shaderInt64"):
        assert "lacks shaderInt64" in refusal_of(load, name, device)
        return
    path, program = path_of(name), load(name, device)
    assert [kernel.matrix_sides for kernel in kernels_of(path)] == [{8}, {8}]
    for function, side in ("matmul_f16", 32), ("matmul_i8", 24):
        ran = check_runs_or_is_refused_with_cause(device, path, program, function, side)
        assert ran == ("8x8x8:" in device.info.properties["cooperativeMatrixShapes"])
