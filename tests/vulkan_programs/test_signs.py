"""Multiplications of narrow integers, whose sign the compiler drops."""

import numpy as np
import pytest
from programs import has, integers, load, refusal_of

A, B = (integers((16, 16), np.int8, seed, 128) for seed in (1, 2))


@pytest.fixture(scope="module")
def program(device):
    return load("signs", device)


@pytest.mark.parametrize("name, dtype", [("signed_bytes", np.int8), ("signed_shorts", np.int16)])
def test_signed_operands_get_their_signs_back(program, name, dtype):
    a, b = (integers((16, 16), dtype, seed, min(np.iinfo(dtype).max, 9000)) for seed in (1, 2))
    np.testing.assert_array_equal(program[name](a, b), a.astype(int) @ b.astype(int))


def test_operands_that_are_declared_unsigned_stay_so(program):
    a, b = A.view(np.uint8), B.view(np.uint8)
    np.testing.assert_array_equal(program.unsigned_bytes(a, b), a.astype(int) @ b.astype(int))


def test_a_sign_that_the_program_does_not_show_is_not_guessed(program, device):
    assert "does not show which they are" in refusal_of(program.mixed, A, B)
    if has(device, "shaderInt8"):
        expected = A.view(np.uint8).astype(int) @ B.astype(int)
        np.testing.assert_array_equal(program.mixed_and_widened(A, B), expected)
