"""`halyard run` prints and saves what iree-run-module does.

The peer always runs on the CPU. Every result here is exact, so all devices must give the same.
"""

import functools
from pathlib import Path

import numpy as np
import pytest
from harness import succeeded
from programs import DEVICES, ON_SWIFTSHADER, call, module, ours, peer, tour_on

# A function, its count of results, and its inputs.
CASES = [
    ("dynamic", 1, "3x4xf32=1,2,3,4,5,6,7,8,9,10,11,12", "3x4xf32=0.5"),
    ("dynamic", 1, "300x4xf32=1.5", "300x4xf32=-2"),
    ("dynamic", 1, "0x4xf32=", "0x4xf32="),
    ("matmul", 1, "2x3xf32=[[1 2 3][4 5 6]]"),
    ("several", 3, "4xf32=1,2.25,3,4"),
    ("loop", 1, "4xf32=1,2,3,4", "50"),
    ("loop", 1, "4xf32=1,2,3,4", "0"),
    ("double_until", 1, "i32=3", "1000"),
    ("accumulate_twice", 1, "2xi32=5,-6"),
    ("cube", 1, "4x4xf32=1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16"),
    ("splice", 1, "3xi32=1,2,3", "-9"),
    ("into", 1, "4xf32=1,2,3,4", "&4xf32"),
    ("numbers", 3, "-7", "5000000000", "0.1"),
    ("i8", 1, "5xi8=1,-2,-128,100,3"),
    ("i64", 1, "3xi64=1,-5000000000,4000000000000000000"),
    ("f16", 1, "3xf16=1.5,-0.25,100"),
    ("bf16", 1, "3xbf16=1.5,-0.25,96"),
    ("complex", 1, "2xcf64=0000803F00000040 000040C00000003F"),
    ("bool", 1, "3xi1=01 00 01", "3xf32=1,2,3", "3xf32=2.5"),
]


def outputs(count, suffix):
    return [f"--output=@{index}{suffix}" for index in range(count)]


def take_files(count, suffix):
    files = [Path(f"{index}{suffix}") for index in range(count)]
    contents = [file.read_bytes() for file in files]
    for file in files:
        file.unlink()
    return contents


def observe(tool, flags, function, count):
    """What a call prints, and what it saves. NumPy has no bf16, so that is saved raw."""
    suffix = ".bin" if function == "bf16" else ".npy"
    printed = succeeded(tool(*flags))
    succeeded(tool(*flags, *outputs(count, suffix)))
    return printed, take_files(count, suffix)


@functools.cache
def expected(function, count, *inputs):
    return observe(peer, [module("tour"), *call(function, *inputs)], function, count)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
@pytest.mark.parametrize("device", [*DEVICES, "fences"])
def test_results_agree_in_print_and_in_files(device, case):
    function, count, *inputs = case
    program = [module("tour_fences")] if device == "fences" else tour_on(device)
    flags = [*program, *call(function, *inputs)]
    if ON_SWIFTSHADER and (device, function) == ("vulkan", "f16"):
        refused = ours(*flags)
        assert refused.returncode == 1 and "lacks shaderFloat16" in refused.stderr
    else:
        assert observe(ours, flags, function, count) == expected(*case)


@pytest.mark.parametrize(
    "flags",
    [
        [*call("several", "4xf32=1,2,3,4"), "--output=-", "--output=", "--output=-"],
        [*call("matmul", "2x3xf32=1"), "--output_max_element_count=3"],
        [*call("matmul", "2x3xf32=1"), "--expected_output=2x2xf32=9,12.5,9,12.5"],
        call("same_buffer", "&4xf32"),
        call("same_buffer", "(null)"),
        [*call("same_buffer", "(null)"), "--expected_output=(null)"],
        call("numbers", "1", "2", "1e-7"),
        call("traced", "4xf32=1,2,3,4"),
    ],
    ids=["chosen", "cut short", "checked", "buffer", "null", "null checked", "small", "traced"],
)
def test_both_streams_agree(flags):
    mine, theirs = ours(module("tour"), *flags), peer(module("tour"), *flags)
    assert (mine.returncode, mine.stdout, mine.stderr) == (0, theirs.stdout, theirs.stderr)


@pytest.mark.parametrize(
    "flags",
    [
        call("describe", "2x3xf16=1"),
        call("poke", "3xi32=1,2,3", "2", "7"),
        call("owners", "&4xf32"),
        call("fences"),
        call("transfers", "16xi8=0"),
        call("queries"),
        call("nested", "2xf32=1,2", "1e300"),
        call("nested", "(null)", "-inf"),
    ],
    ids=lambda flags: flags[0].partition("=")[2],
)
def test_direct_uses_of_the_hal_module_agree(flags):
    assert succeeded(ours(module("direct"), *flags)) == peer(module("direct"), *flags).stdout


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        (call("indirect", "4xi32=0,3,1,1", "4xi32=1"), "4xi32=9 9 9 1"),
        (call("through_a_file", "4xi32=1,2,3,4"), f"4xi32=1 {0x4D4D4D4D} 3 1"),
    ],
    ids=["indirect", "through a file"],
)
def test_uses_of_the_hal_module_that_the_peer_refuses(flags, wanted):
    assert succeeded(ours(module("direct"), *flags)).splitlines()[-1] == wanted


def test_a_program_fills_with_patterns_of_eight_bytes():
    printed = succeeded(ours(module("wide_fills"), *call("fill", "8xi32=0")))
    assert printed.splitlines()[-1] == "8xi32=1 2 1 2 3 4 3 4"


def test_one_module_imports_another():
    flags = [module("library"), module("importer"), "--input=4xf32=1,2,3,4"]
    assert succeeded(ours(*flags)) == peer(*flags, "--function=main").stdout


@pytest.mark.parametrize("device", DEVICES)
def test_large_inputs_from_files(device):
    a, b = np.random.default_rng(1).standard_normal((2, 50_001, 4), dtype=np.float32)
    with Path("in.npy").open("wb") as file:
        np.save(file, a)
        np.save(file, b)
    succeeded(ours(*tour_on(device), *call("dynamic", "*in.npy"), "--output=@out.npy"))
    np.testing.assert_array_equal(np.load("out.npy"), a * b)
