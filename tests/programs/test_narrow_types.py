"""Tensors of 8-bit floats, and of integers that share bytes, beside iree-run-module."""

from pathlib import Path

import pytest
from harness import SUCCESS, assert_refused, files_here, succeeded
from programs import call, module, ours, peer

FLOATS = ["f8E5M2", "f8E4M3FN", "f8E5M2FNUZ", "f8E4M3FNUZ", "f8E8M0FNU"]


def same(value):
    return [module("direct"), *call("same", value)]


def saved(tool, value):
    succeeded(tool(*same(value), "--output=@out.bin"))
    return Path("out.bin").read_bytes()


@pytest.mark.parametrize("element", FLOATS)
def test_every_8_bit_float_prints_as_in_iree_and_reads_back(element):
    Path("all.bin").write_bytes(bytes(range(256)))
    flags = same(f"256x{element}=@all.bin")
    printed = succeeded(ours(*flags))
    assert printed == peer(*flags).stdout
    checked = ours(*flags, f"--expected_output={printed.splitlines()[-1]}")
    assert succeeded(checked).endswith(SUCCESS)


@pytest.mark.parametrize("element", FLOATS)
def test_8_bit_floats_round_as_in_iree(element):
    numbers = [n / 16 for n in range(1, 256)] + [0.03, 100, 200]
    if element != "f8E8M0FNU":
        numbers += [0, -0.0, -1.1, -1e-9]
    value = f"{len(numbers)}x{element}={','.join(map(str, numbers))}"
    assert saved(ours, value) == saved(peer, value)


def test_8_bit_floats_are_saved_as_void_and_compared_by_value():
    succeeded(ours(*same("2xf8E5M2=0,3"), "--output=@out.npy"))
    flags = same("2xf8E5M2=@out.npy")
    succeeded(ours(*flags, "--expected_output=2xf8E5M2=-0,3"))
    assert "index 1 (3)" in ours(*flags, "--expected_output=2xf8E5M2=0,3.5").stdout


@pytest.mark.parametrize("value", ["2x3xi4=21,43,f5", "5xui4=21,43,05", "8xsi2=1B"])
def test_packed_integers_are_read_and_saved_as_in_iree(value):
    assert saved(ours, value) == saved(peer, value)


def test_packed_integers_print_and_compare_as_bytes():
    Path("in.bin").write_bytes(b"\x21\x43\xf5")
    flags = same("2x3xi4=@in.bin")
    assert succeeded(ours(*flags)).endswith("\n2x3xi4=21 43 F5\n")
    assert "byte at index 2 (F5)" in ours(*flags, "--expected_output=2x3xi4=21 43 65").stdout
    assert "2x3xi8 was expected" in ours(*flags, "--expected_output=2x3xi8=0").stdout


def test_packed_integers_are_not_saved_for_numpy():
    process = ours(*same("2xi4=21"), "--output=@out.npy")
    assert process.returncode == 1 and "NumPy has no form for 2xi4" in process.stderr
    assert files_here() == []


@pytest.mark.parametrize(
    ("value", "phrase"),
    [
        ("f8E4M3FN=500", "outside the range"),
        ("f8E4M3FN=inf", "outside the range"),
        ("f8E5M2=1e9", "outside the range"),
        ("f8E8M0FNU=-1", "outside the range"),
        ("4xi4=1,2,3,4", "packed bytes"),
        ("4xi4=01,02,03,04", "takes 2 values"),
    ],
)
def test_what_does_not_fit_is_refused(value, phrase):
    assert_refused(ours(*same(value)), 2, phrase)
