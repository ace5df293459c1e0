"""The microkernels of the vmvx module, and executables in bytecode."""

import re

import numpy as np
import pytest
from harness import succeeded
from programs import PROGRAMS, call, module, ours, peer

TRANSPOSE_INNER = ACCUMULATE = 0x100
TRANSPOSE_OUTER = 0x200
KERNELS = (PROGRAMS / "vmvx_kernels.vmfb").read_bytes()


def as_flags(program, function, arguments):
    inputs = []
    for index, argument in enumerate(arguments):
        if isinstance(argument, np.ndarray):
            np.save(f"in{index}", argument)
        inputs.append(f"@in{index}.npy" if isinstance(argument, np.ndarray) else str(argument))
    return [module(program), *call(function, *inputs)]


def results(tool, flags, count=1):
    succeeded(tool(*flags, *(f"--output=@out{index}.npy" for index in range(count))))
    return [np.load(f"out{index}.npy") for index in range(count)]


def microkernel(name, *arguments):
    return results(ours, as_flags("vmvx_callers", name, arguments))[0]


def numbers(dtype, *shape):
    return np.random.default_rng(shape).integers(-100, 100, shape).astype(dtype)


def test_the_programs_here_import_all_32_microkernels():
    files = [PROGRAMS / f"{name}.vmfb" for name in ("microkernels", "vmvx_callers")]
    pattern = rb"vmvx\.([a-z0-9_]+(?:\.2d(?:\.[fix]\d+)?)?)\0"
    names = {name for file in files for name in re.findall(pattern, file.read_bytes())}
    assert len(names) == 32, sorted(names)


@pytest.mark.parametrize(
    ("function", "count", "arguments"),
    [
        ("reals", 11, [numbers("f4", 3, 4) / 8, np.arange(1, 13, dtype="f4").reshape(3, 4)]),
        ("integers", 12, [numbers("i4", 3, 4) << 20, np.arange(1, 13, dtype="i4").reshape(3, 4)]),
        ("matmul_i8", 1, [numbers("i1", 19, 11), numbers("i1", 11, 70), numbers("i4", 19, 70)]),
    ],
)
def test_compiled_microkernels_agree_with_the_peer(function, count, arguments):
    flags = as_flags("microkernels", function, arguments)
    for got, expected in zip(results(ours, flags, count), results(peer, flags, count), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-6 if function == "reals" else 0)


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_copies_follow_both_strides(bits):
    source = numbers(f"i{bits // 8}", 4, 5)
    expected = np.zeros((5, 3), source.dtype)
    copied = microkernel(f"copy_2d_x{bits}", source, 5, 5, 1, expected, 3, 1, 3, 3, 4)
    expected[1:] = source[1:, :4].T
    np.testing.assert_array_equal(copied, expected)


def test_one_row_of_counts_shifts_every_row():
    values, counts = numbers("i4", 2, 3), np.array([1, 31, 36], "i4")
    got = microkernel("shru_2d_i32", values, 0, 3, 1, counts, 0, 0, 1, "2x3xi32", 0, 3, 1, 2, 3)
    np.testing.assert_array_equal(got.view("u4"), values.view("u4") >> counts.view("u4") % 32)


def test_a_fill_leaves_the_rest_of_each_row():
    expected = numbers("i4", 3, 5)
    filled = microkernel("fill_2d_x32", -7, expected, 6, 5, 2, 3)
    expected[1:, 1:4] = -7
    np.testing.assert_array_equal(filled, expected)


@pytest.mark.parametrize(
    ("dtype", "flags"),
    [
        ("f4", 1),
        ("i1", 2 | TRANSPOSE_INNER),
        ("i4", 3 | TRANSPOSE_OUTER),
        ("i2", 4 | TRANSPOSE_INNER | TRANSPOSE_OUTER),
    ],
)
def test_packing_pads_and_unpacking_undoes_it(dtype, flags):
    matrix = numbers(dtype, 7, 5)
    padded = np.pad(matrix, [(0, 1), (0, 1)], constant_values=9)
    outer = (2, 0) if flags & TRANSPOSE_OUTER else (0, 2)
    inner = (3, 1) if flags & TRANSPOSE_INNER else (1, 3)
    tiles = padded.reshape(2, 4, 3, 2).transpose(*outer, *inner).copy()
    strides = [tiles[0].size, tiles[0, 0].size]
    nine = int.from_bytes(padded[-1, -1].tobytes(), "little")
    packed = microkernel(
        "pack", matrix, 0, 5, 1, tiles * 0, 0, *strides, 7, 5, *tiles.shape, nine, flags
    )
    np.testing.assert_array_equal(packed, tiles)
    unpacked = microkernel(
        "unpack", tiles, 0, *strides, matrix * 0, 0, 5, 1, *tiles.shape, 7, 5, flags
    )
    np.testing.assert_array_equal(unpacked, matrix)


@pytest.mark.parametrize("accumulate", [0, ACCUMULATE])
def test_a_product_of_tiles(accumulate):
    a, b, c = numbers("f4", 2, 3, 4, 5), numbers("f4", 6, 3, 7, 5), numbers("f4", 2, 6, 4, 7)
    got = microkernel("mmt4d", a, 0, 60, b, 0, 105, c, 0, 168, 2, 6, 3, 4, 7, 5, 1 | accumulate)
    np.testing.assert_array_equal(got, np.einsum("ikax,jkbx->ijab", a, b) + c * bool(accumulate))


EIGHT = "8xi32"


@pytest.mark.parametrize(
    ("name", "arguments", "phrase"),
    [
        ("fill_2d_x32", [0, EIGHT, 1, 4, 2, 4], "outside a buffer of 32 bytes"),
        ("fill_2d_x32", [0, EIGHT, -1, 4, 1, 1], "outside a buffer of 32 bytes"),
        ("fill_2d_x32", [0, EIGHT, 4, -4, 2, 4], "size 2 and stride -4"),
        ("fill_2d_x32", [0, EIGHT, 0, 2**62, 5, 1], "past 2^63 elements"),
        ("copy_2d_x64", [EIGHT, 0, 0, 1, "8xi64", 0, 0, 1, 1, 5], "outside a buffer of 32 bytes"),
        ("pack", [EIGHT, 0, 4, 1, EIGHT, 0, 4, 4, 2, 4, 1, 1, 2, 2, 0, 3], "cannot hold"),
        ("pack", [EIGHT, 0, 4, 1, EIGHT, 0, 8, 5, 2, 4, 1, 2, 2, 2, 0, 3], "outside a buffer"),
        ("unpack", [EIGHT, 0, 8, 4, EIGHT, 0, 4, 1, 1, 2, 2, 2, 2, 4, 77], "type 77 is unknown"),
        ("mmt4d", [*[EIGHT, 0, 0] * 3, 1, 1, 3, 2, 2, 2, 1], "outside a buffer of 32 bytes"),
        ("mmt4d", [*[EIGHT, 0, 0] * 3, 1, 1, 1, 2, 2, 2, 3], "only f32 or i8"),
    ],
)
def test_a_microkernel_checks_its_arguments(name, arguments, phrase):
    process = ours(*as_flags("vmvx_callers", name, arguments))
    assert process.returncode == 1 and phrase in process.stderr and "vmvx." in process.stderr


def dispatch_flags(executable=KERNELS, kernel=0, length=96):
    file = np.frombuffer(executable, np.int8)
    return as_flags(
        "inline_direct", "dispatch", [file, "1xi32=3", kernel, 4, 3, 2, length, "24xi32"]
    )


def test_a_kernel_gets_its_workgroup_local_memory_and_constants():
    np.testing.assert_array_equal(results(ours, dispatch_flags())[0], 3 * np.arange(24))


@pytest.mark.parametrize(
    ("change", "phrases"),
    [
        ({"length": 92}, ["'number'", "workgroup 3,2,1", "outside a buffer of 92 bytes"]),
        ({"length": 97}, ["hal_loader.executable.dispatch", "outside a buffer of 96 bytes"]),
        ({"kernel": 1}, ["'keep'", "kept one of its arguments"]),
        ({"kernel": 2}, ["no kernel 2"]),
        ({"executable": KERNELS[: len(KERNELS) // 2]}, ["in the format vmvx-bytecode-fb"]),
        ({"executable": (PROGRAMS / "ping.vmfb").read_bytes()}, ["but a kernel is"]),
    ],
)
def test_a_bad_kernel_or_dispatch_gives_an_error(change, phrases):
    process = ours(*dispatch_flags(**change))
    assert process.returncode == 1
    assert all(phrase in process.stderr for phrase in phrases), process.stderr
