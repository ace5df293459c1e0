"""Programs of several modules, the built-in ones, and the inline execution models."""

import functools
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, assert_refused, succeeded
from programs import call, module, ours, peer

ROW = "4xf32=1,2,3,4"
NO_DEVICE = "--device=absent"
BUILDS = {
    "inline-static": [module("models_static"), NO_DEVICE],
    "inline-dynamic": [module("models_dynamic"), NO_DEVICE],
    "inline-dynamic-vmvx": [module("models_dynamic_vmvx"), NO_DEVICE],
    "vmvx-local-task": [module("models_vmvx"), "--device=local-task?workers=4"],
    "vmvx-local-sync": [module("models_vmvx"), "--device=local-sync"],
    "vmvx-template": [
        module("models_vmvx"),
        "--device=template",
        f"--driver_path={BUILD / 'plugins/template'}",
    ],
}
each_build = pytest.mark.parametrize("flags", BUILDS.values(), ids=BUILDS)


@functools.cache
def printed_by_the_peer(*flags):
    return peer(*flags).stdout


@each_build
@pytest.mark.parametrize(
    "case",
    [
        ("dynamic", "3x4xf32=1,2,3,4,5,6,7,8,9,10,11,12", "3x4xf32=0.5"),
        ("weighted", "2x3xf32=[[1 2 3][4 5 6]]"),
        ("dynamic", "0x4xf32=", "0x4xf32="),
        ("several", ROW),
        ("accumulate", "2xi32=5,-6"),
        ("into", ROW, "&4xf32"),
    ],
    ids=lambda case: case[0],
)
def test_every_execution_model_agrees_with_the_peer(flags, case):
    assert succeeded(ours(*flags, *call(*case))) == printed_by_the_peer(flags[0], *call(*case))


@each_build
def test_a_product_of_many_workgroups(flags):
    random = np.random.default_rng(1)
    shapes = {"a": (131, 9), "b": (9, 70), "c": (131, 70)}
    a, b, c = (random.integers(-9, 9, shape).astype(np.float32) for shape in shapes.values())
    for name, array in zip(shapes, (a, b, c), strict=True):
        np.save(name, array)
    succeeded(ours(*flags, *call("matmul", "@a.npy", "@b.npy", "@c.npy"), "--output=@out.npy"))
    np.testing.assert_array_equal(np.load("out.npy"), a @ b + c)


def test_an_inline_program_traces_and_checks_its_inputs():
    flags = BUILDS["inline-static"]
    traced = ours(*flags, *call("traced", "2xi32=8,-9", "2xi32=2"))
    assert (traced.returncode, traced.stderr) == (0, "=== divided ===\n2xi32=4 -4\n\n")
    refused = ours(*flags, *call("weighted", ROW))
    assert refused.returncode == 1 and "input0 is 4xf32, but must be 2x3xf32" in refused.stderr


@pytest.mark.parametrize("build", [name for name in BUILDS if name != "inline-dynamic"])
def test_a_failure_in_bytecode_ends_the_call(build):
    process = ours(*BUILDS[build], *call("traced", "2xi32=8,-9", "2xi32=1,0"))
    assert process.returncode == 1 and "an integer was divided by zero" in process.stderr


def test_an_inline_program_describes_a_tensor():
    printed = succeeded(ours(module("inline_direct"), *call("describe", "2x1x3xf32")))
    values = [int(line.split("=")[1]) for line in printed.splitlines()[1:]]
    assert values == [0x21000020, 1, 3, 0]


@pytest.mark.parametrize("alignment", ["0", "4096"])
def test_an_inline_program_copies_slices_and_wraps_bytes(alignment):
    np.save("bytes", np.arange(100, dtype=np.int8))
    outputs = [f"--output=@{index}.bin" for index in range(3)]
    flags = call("slice", "@bytes.npy", alignment, "64", "5")
    assert "i64=5" in succeeded(ours(module("inline_direct"), *flags, *outputs, "--output=-"))
    assert [Path(f"{i}.bin").read_bytes() for i in range(3)] == [bytes(range(64, 69))] * 3


@pytest.mark.parametrize(
    ("numbers", "phrase"),
    [
        (["0", "64", "37"], "outside a buffer of 100 bytes"),
        (["0", "-1", "1"], "outside a buffer of 100 bytes"),
        (["100", "0", "1"], "must be a power of two"),
        (["0", "4", "1"], "not aligned to 64"),
    ],
)
def test_an_inline_program_keeps_to_its_bytes(numbers, phrase):
    process = ours(module("inline_direct"), *call("slice", "100xi8", *numbers))
    assert process.returncode == 1 and phrase in process.stderr


@pytest.mark.parametrize(
    ("library", "importer"), [("library", "importer"), ("fenced_library", "fenced_importer")]
)
def test_one_module_imports_another_in_either_order(library, importer):
    flags = call("main", ROW)
    expected = peer(module(library), module(importer), *flags).stdout
    assert succeeded(ours(module(library), module(importer), *flags)) == expected
    assert succeeded(ours(module(importer), module(library), *flags)) == expected


@pytest.mark.parametrize(
    ("modules", "phrase"),
    [
        (["ping"], "module ping needs module pong, which is not loaded"),
        (["pong_optional", "ping_thrice"], "imports pong.thrice, but module pong lacks it"),
        (["pong_optional", "ping", "ping"], "two modules are named ping"),
        (["pong", "ping"], "in a cycle: pong -> ping -> pong"),
    ],
)
def test_what_stops_modules_from_linking_is_named(modules, phrase):
    assert_refused(ours(*map(module, modules), *call("forward", "4")), 1, phrase)


def test_an_optional_import_that_would_close_a_cycle_stays_unresolved():
    flags = [module("pong_optional"), module("ping"), *call("forward", "4")]
    assert succeeded(ours(*flags, NO_DEVICE)) == peer(*flags).stdout
    process = ours(module("ping"), module("pong_optional"), *call("forward", "4"))
    assert process.returncode == 1 and "optional import ping.twice" in process.stderr


def test_run_makes_a_program_s_assertions():
    succeeded(ours(module("check_passing"), "--function=tensors"))
    process = ours(module("check_failing"), "--function=not_equal")
    assert process.returncode == 1 and "check.expect_eq" in process.stderr


def test_an_error_as_a_module_ends_is_logged():
    process = ours(module("bad_end"))
    assert (process.returncode, process.stdout) == (0, "EXEC @main\n")
    assert "error: runtime: ending module bad_end: it would not stop" in process.stderr
