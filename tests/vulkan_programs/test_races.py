"""Invocations that the compiler leaves with nothing of their own to do must not race."""

import numpy as np
import pytest
from programs import integers, load

WEIGHTS = integers((64, 2, 3, 3), np.float32, 1)


def convolve(x):
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    return np.einsum("nchwij,fcij->nfhw", windows, WEIGHTS)


@pytest.fixture(scope="module")
def program(device):
    return load("convolutions", device)


@pytest.mark.parametrize(
    "name, height, power", [("odd", 9, 1), ("odd_squared", 9, 2), ("even_height", 6, 1)]
)
def test_a_convolution_of_odd_width_is_right(program, name, height, power):
    x = integers((1, 2, height, 9), np.float32)
    np.testing.assert_array_equal(program[name](x, WEIGHTS), convolve(x) ** power)


def test_each_product_is_added_once(program):
    x, start = integers((1, 2, 9, 9), np.float32), integers((1, 64, 7, 7), np.float32, 2)
    np.testing.assert_array_equal(program.odd_onto(x, WEIGHTS, start), start + convolve(x))
