"""The flags of `halyard run`, and what it says about bad input."""

import re
import socket
from pathlib import Path

import numpy as np
import pytest
from harness import SUCCESS, assert_refused, files_here, need_vulkan, succeeded
from programs import PROGRAMS, call, module, ours

LIBRARY = PROGRAMS / "library.vmfb"
DOUBLED = "EXEC @twice\nresult[0]: hal.buffer_view\n4xf32=2 4 6 8\n"
ROW = "--input=4xf32=1,2,3,4"


@pytest.mark.parametrize("mode", ["preload", "mmap"])
def test_modules_come_from_files_and_from_standard_input(mode):
    flags = [f"--module_mode={mode}", ROW]
    assert succeeded(ours(module("library"), *flags)) == DOUBLED
    with LIBRARY.open("rb") as file:
        assert succeeded(ours("--module=-", *flags, stdin=file)) == DOUBLED
    # The padding makes the pipe outgrow the first block that is read.
    piped = ours("--module=-", *flags, input=LIBRARY.read_bytes() + bytes(300_000), text=False)
    assert succeeded(piped).decode() == DOUBLED


@pytest.mark.parametrize("mode", ["preload", "mmap"])
def test_standard_input_is_read_from_where_it_stands(mode):
    flags = ["--module=-", f"--module_mode={mode}", ROW]
    Path("prefixed").write_bytes(b"junk" + LIBRARY.read_bytes())
    with Path("prefixed").open("rb") as file:
        file.seek(4)
        assert succeeded(ours(*flags, stdin=file)) == DOUBLED
    near, far = socket.socketpair()
    with near, far:
        near.sendall(LIBRARY.read_bytes())
        near.shutdown(socket.SHUT_WR)
        assert succeeded(ours(*flags, stdin=far)) == DOUBLED


@pytest.mark.parametrize(
    ("given", "wanted", "phrase"),
    [("(null)", "0xi8=", "it is null, not 0xi8"), ("&2xi8", "(null)", "it is 2xi8, not null")],
)
def test_null_matches_only_null(given, wanted, phrase):
    process = ours(module("tour"), *call("same_buffer", given), f"--expected_output={wanted}")
    assert process.returncode == 1 and f"[FAILED] result[0]: {phrase}" in process.stdout


def test_every_instruction_can_be_traced():
    process = ours(module("library"), ROW, "--trace_execution")
    assert (process.returncode, process.stdout) == (0, DOUBLED)
    assert re.search(r"(?m)^\[library\.__init.*hal\.executable\.create", process.stderr)
    assert re.search(r"(?m)^\[library\.twice.*hal\.fence\.await", process.stderr)


def test_numbers_take_the_types_of_the_signature():
    np.save("a", np.int32(-7))
    flags = [module("tour"), *call("numbers", "*a.npy", "5000000000", "f32=2")]
    wanted = [f"--expected_output={value}" for value in ("2", "10000000000", "i32=-7")]
    assert succeeded(ours(*flags, *wanted)) == "EXEC @numbers\n" + SUCCESS
    process = ours(*flags, *wanted[:2], "--expected_output=8")
    assert process.returncode == 1
    assert "[FAILED] result[2]" in process.stdout


def test_results_are_compared_where_they_lie_in_their_buffer():
    flags = [module("tour"), *call("several", "4xf32=1,2,3,4")]
    wanted = ["4xf32=2,4,6,8", "2xf32=4,6", "3xi32=7,-8,9"]
    assert SUCCESS in succeeded(ours(*flags, *(f"--expected_output={each}" for each in wanted)))


@pytest.mark.parametrize(
    ("start", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")], ids=["plain", "BOM", "CR"]
)
def test_flag_files(start, newline):
    Path("inner").write_text('--input = "4xf32=1 2 3 4"')
    lines = [module("library"), "# a comment", "", "  // another", "--flagfile=inner"]
    Path("flags").write_bytes((start + newline.join(lines)).encode())
    assert succeeded(ours("--flagfile=flags")) == DOUBLED
    assert succeeded(ours("--flagfile", "flags", "--output=")) == "EXEC @twice\n"


@pytest.mark.parametrize(
    ("contents", "phrase"),
    [
        (b"--function=f\nmodel.vmfb\n", "line 2 is"),
        ("--function=f\n".encode("utf-16"), "UTF-16"),
        (b"--output=@a.npy --expected_output=f32=9\n", "line 1 seems to go on with a flag"),
        (b"\n--output=@a.npy # result\n", "line 2 seems to go on with a flag or a comment"),
        (b'--output="@a.npy" # result\n', "after its closing quote"),
        (b"--input='2xf32=1 2'\n", "single quotes"),
        (b"--flagfile=flags\n", "include itself"),
        (b"--flagfile=absent\n", "absent: No such file"),
    ],
)
def test_bad_flag_files(contents, phrase):
    Path("flags").write_bytes(contents)
    assert_refused(ours("--flagfile=flags"), 2, phrase)


def test_a_bare_file_name_is_shown_its_flag():
    assert_refused(ours("model.vmfb"), 2, "--module=model.vmfb")


def test_a_flag_is_not_taken_for_the_value_of_another():
    process = ours(module("library"), "--output", "--input=4xf32")
    assert_refused(process, 2, "--output: it needs a value, but is followed by --input=4xf32")


def first_line(process):
    """An error from inside a program is followed by its call stack."""
    assert process.returncode == 1 and not process.stdout
    return process.stderr.splitlines()[0]


@pytest.mark.parametrize(
    ("function", "inputs", "phrase"),
    [
        ("matmul", [], "takes 1 input, but was given 0"),
        ("matmul", ["2x3xf32", "1"], "takes 1 input, but was given 2"),
        ("matmul", ["3x2xf32"], "input0 is 3x2xf32, but must be 2x3xf32"),
        ("matmul", ["2x3xi32"], "input0 is 2x3xi32, but must be 2x3xf32"),
        ("matmul", ["6xf32"], "input0 is 6xf32, but must be 2x3xf32"),
        ("matmul", ["(null)"], "null"),
        ("matmul", ["&2x3xf32"], "input0 is a hal.buffer, but must be 2x3xf32"),
        ("dynamic", ["2x4xf32", "f32=1"], "input1 is f32, but must be ?x4xf32"),
        ("dynamic", ["2x4xf32", "2x5xf32"], "input1 is 2x5xf32, but must be ?x4xf32"),
        ("loop", ["4xf32", "2xi32"], "input1: the value is 2xi32, not a single i32"),
        ("into", ["4xf32", "&3xf32"], "for input1 has 12 bytes, but needs 16"),
    ],
)
@pytest.mark.parametrize("program", ["tour", "tour_fences"])
def test_a_wrong_input_shows_the_signature(program, function, inputs, phrase):
    line = first_line(ours(module(program), *call(function, *inputs), "--output=@out.npy"))
    assert f"@{function}(%input0: tensor<" in line and phrase in line
    assert files_here() == []


def test_an_error_has_its_call_stack_on_further_lines():
    lines = ours(module("tour"), *call("matmul", "3xf32")).stderr.splitlines()
    assert lines[1] == "  in hal.buffer_view.assert"
    assert lines[2].startswith("  in module.matmul")


def test_a_real_number_is_not_taken_for_an_integer():
    assert_refused(ours(module("tour"), *call("loop", "4xf32", "1.5")), 2, "%input1: i32", "1.5")


def test_functions_are_listed_when_the_choice_is_missing_or_wrong():
    assert_refused(ours(module("tour")), 1, "--function", "name one of dynamic, matmul")
    assert_refused(ours(module("library"), "--function=thrice"), 1, "thrice", "only twice")


def test_a_program_for_another_device_says_what_to_do():
    assert_refused(
        ours(module("tour_vulkan"), *call("i8", "5xi8")),
        1,
        "needs a vulkan device that takes vulkan-spirv-fb",
        "local-task://0 takes",
        "embedded-elf-",
        "--iree-hal-target-device=local",
    )
    assert_refused(ours(module("two_cpus"), ROW), 1, "needs another local device")
    need_vulkan()
    assert_refused(
        ours(module("library"), "--device=vulkan", ROW),
        1,
        "needs a local device that takes embedded-elf-",
        "vulkan://0 takes vulkan-spirv-fb",
        "--iree-hal-target-device=vulkan",
    )


def test_a_program_for_another_processor_says_what_to_do():
    renamed = LIBRARY.read_bytes().replace(b"embedded-elf-", b"imbedded-elf-")
    Path("other.vmfb").write_bytes(renamed)
    assert_refused(
        ours("--module=other.vmfb", ROW),
        1,
        "needs a local device that takes imbedded-elf-",
        "local-task://0 takes",
    )


@pytest.mark.parametrize("version", [6, 8])
def test_a_program_from_another_release_names_both_versions(version):
    process = ours(module(f"hal_{version}"))
    assert_refused(process, 1, f"version {version} of the hal module", "version 7", "IREE 3.14")


@pytest.mark.parametrize(
    ("flags", "status", "phrase"),
    [
        ([], 2, "--module is required"),
        (["--module=absent.vmfb"], 1, "absent.vmfb: No such file"),
        (["--module=."], 1, "Is a directory"),
        (["--module=/dev/zero"], 1, "loading /dev/zero"),
        (["--module=/dev/urandom"], 1, "not a compiled program"),
        (["--module=-"], 1, "loading standard input"),
        (["--module=-", "--module=-"], 2, "only one"),
        ([f"--module={__file__}"], 1, "not a compiled program"),
        (["--module=absent.onnx"], 1, "compiling absent.onnx: No such file"),
        ([module("library"), "--tune"], 2, "cannot change a compiled file"),
        ([module("library"), "--module_mode=lazy"], 2, "neither preload nor mmap"),
        ([module("library"), "--device=absent"], 1, "absent"),
        ([module("library"), ROW, "--output=-", "--output=-"], 2, "2 values for 1 result"),
        ([module("importer"), ROW], 1, "library"),
    ],
)
def test_other_mistakes(flags, status, phrase):
    assert_refused(ours(*flags), status, phrase)


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (call("channel"), "this rank is in none of the collective's groups"),
        (call("failed_fence", "15", "-1"), "the program failed a fence with code 15"),
        (call("failed_fence", "4", "1000"), "the program failed a fence with code 4"),
        (
            [*call("nested", "2xf32", "1"), "--output=@a.npy", "--output="],
            "vm.list cannot be saved",
        ),
        (call("poke", "3xi32", "3", "7"), "2 bytes at offset 3 reach outside a buffer of 4 bytes"),
    ],
)
def test_failures_inside_the_hal_module(flags, phrase):
    assert phrase in first_line(ours(module("direct"), *flags))


def test_a_parameter_file_is_checked_even_if_the_program_needs_no_device():
    flags = [module("vm_numbers"), "--parameters=absent.irpa"]
    assert_refused(ours(*flags), 1, "absent.irpa")
