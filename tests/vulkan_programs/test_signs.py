"""Multiplications of narrow integers, whose sign the compiler drops."""

import numpy as np
import pytest
from programs import has, integers, load, refusal_of

A, B = (integers((16, 16), np.int8, seed, 128) for seed in (1, 2))
LEFT, RIGHT = (integers((32, 32), np.int8, seed, 128) for seed in (3, 4))
UNKNOWN = "does not show which they are"


@pytest.fixture(scope="module")
def program(device):
    return load("signs", device)


@pytest.fixture(scope="module")
def packed(device):
    return load("packed", device)


@pytest.mark.parametrize("name, dtype", [("signed_bytes", np.int8), ("signed_shorts", np.int16)])
def test_signed_operands_get_their_signs_back(program, name, dtype):
    a, b = (integers((16, 16), dtype, seed, min(np.iinfo(dtype).max, 9000)) for seed in (1, 2))
    np.testing.assert_array_equal(program[name](a, b), a.astype(int) @ b.astype(int))


def test_operands_that_are_declared_unsigned_stay_so(program):
    a, b = A.view(np.uint8), B.view(np.uint8)
    np.testing.assert_array_equal(program.unsigned_bytes(a, b), a.astype(int) @ b.astype(int))


def test_a_sign_that_the_program_does_not_show_is_not_guessed(program, device):
    assert UNKNOWN in refusal_of(program.mixed, A, B)
    if has(device, "shaderInt8"):
        expected = A.view(np.uint8).astype(int) @ B.astype(int)
        np.testing.assert_array_equal(program.mixed_and_widened(A, B), expected)


def test_shorts_get_no_sign_from_a_default_or_from_arguments_that_were_changed(program, device):
    shorts = integers((16, 16), np.int16)
    assert UNKNOWN in refusal_of(program.undeclared_shorts, shorts, shorts)
    if has(device, "storageBuffer16BitAccess"):
        wide, tall = np.ones((16, 32), np.uint16), np.ones((32, 16), np.uint16)
        assert UNKNOWN in refusal_of(program.centred_shorts, wide, tall)


def test_packed_bytes_are_multiplied_on_a_target_without_bytes(packed):
    np.testing.assert_array_equal(packed.plain(LEFT, RIGHT), LEFT.astype(int) @ RIGHT.astype(int))
    a, b = A.view(np.uint8), B.view(np.uint8)
    np.testing.assert_array_equal(packed.declared(a, b), a.astype(int) @ b.astype(int))
    assert "uses i8" in refusal_of(packed.half_packed, LEFT[:, :4].copy(), RIGHT[:4])


def test_unsigned_inputs_are_refused_where_the_sign_is_only_a_default(packed):
    message = refusal_of(packed.undeclared, LEFT.view(np.uint8), RIGHT.view(np.uint8))
    assert "is ui8, but 'undeclared' has a multiply that would read i8 as signed" in message


def test_a_fused_operation_has_its_own_sign(packed):
    words = LEFT.astype(np.int32)
    np.testing.assert_array_equal(packed.signed_bias(words, RIGHT), words @ words + RIGHT)
    assert UNKNOWN in refusal_of(packed.undeclared_bias, words, RIGHT)
    assert UNKNOWN in refusal_of(packed.unsigned_bias, LEFT, RIGHT, RIGHT)
