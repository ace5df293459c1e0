"""The flags of `halyard dispatch`, and its answers to bad input."""

from pathlib import Path

import numpy as np
import pytest
from harness import (
    HALYARD,
    SUCCESS,
    assert_refused,
    dispatch,
    kernel_file,
    need_examples,
    run,
    succeeded,
)

BOTH_DEVICES = pytest.mark.parametrize("device", ["local-task", "vulkan"])


def test_help_and_version():
    assert succeeded(run(HALYARD, "--version")).startswith("halyard 0.")
    assert "dispatch" in succeeded(run(HALYARD, "--help"))
    assert "--expected_output" in succeeded(run(HALYARD, "dispatch", "--help"))


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], "a subcommand is required"),
        (["rnu", "--device=local-task"], "there is no subcommand 'rnu'"),
        (["dispatch"], "--executable is required"),
        (["devices", "--colour"], "--colour"),
    ],
)
def test_wrong_calls_point_to_help(arguments, phrase):
    assert_refused(run(HALYARD, *arguments), 2, phrase, "--help")


def test_a_compiled_program_is_sent_to_the_right_subcommand():
    Path("model.vmfb").write_bytes(b"PK\3\4")
    process = run(HALYARD, "dispatch", "--executable=model.vmfb")
    assert_refused(process, 1, "`halyard run --module=model.vmfb`")


@BOTH_DEVICES
def test_results_start_as_zeros_and_are_printed(device):
    printed = succeeded(dispatch("--input=3xf32=1,2.5,3", "--result=2x2xf32", device=device))
    assert printed == "result[0]: hal.buffer_view\n2x2xf32=[1 2.5][3 0]\n"


@BOTH_DEVICES
def test_a_result_may_have_starting_values(device):
    printed = succeeded(dispatch("--input=2xi32=1,2", "--result=4xi32=5,6,7,8", device=device))
    assert printed.endswith("\n4xi32=1 2 7 8\n")


@BOTH_DEVICES
def test_a_result_that_starts_from_a_file_leaves_the_file_alone(device):
    np.save("a:b.npy", np.array([5, 6, 7], np.int32))
    before = Path("a:b.npy").read_bytes()
    succeeded(dispatch("--input=i32=1", "--result=@a:b.npy", "--output=@out.npy", device=device))
    assert np.load("out.npy").tolist() == [1, 6, 7]
    assert Path("a:b.npy").read_bytes() == before


def test_no_debugging_tool_writes_over_the_start_of_a_result():
    np.save("x.npy", np.array([5], np.int32))
    assert_refused(dispatch("--input=7", "--result=1:@x.npy", "--trace=x.npy"), 2, "--result")
    assert np.load("x.npy").tolist() == [5]


def test_results_take_the_positions_that_they_name():
    """The kernel copies each of its first three bindings to one of the last three."""
    flags = ["--result=5:i32", "--input=1", "--result=1:i32=2", "--input=3", *["--result=i32"] * 2]
    printed = succeeded(dispatch(*flags, entry="copy_three"))
    assert printed.splitlines()[1::2] == ["i32=3", "i32=2", "i32=1", "i32=2"]


def test_a_position_must_exist_and_be_free():
    assert_refused(dispatch("--input=7", "--result=2:i32"), 1, "no position 2 among 2 bindings")
    assert_refused(dispatch("--result=0:i32", "--result=0:i32"), 1, "two results")


@BOTH_DEVICES
@pytest.mark.parametrize("nothing", ["0xf32", "(null)"])
def test_bindings_may_be_empty(device, nothing):
    printed = succeeded(dispatch(f"--input={nothing}", "--result=2x0xf32", device=device))
    assert printed.endswith("\n2x0xf32=[][]\n")


def test_the_grid_and_constants_arrive_however_they_are_typed():
    flags = ["--workgroups", " 2, +3\r\n", "--constant=f32=1E+0", "--constant", "i32 = -1\n"]
    flags += ["--constant=ui32=0xff", "--result=6xi32\r"]
    assert succeeded(dispatch(*flags, entry="arguments")).endswith("=2 3 1 1065353216 -1 255\n")


def test_a_constant_of_64_bits_is_two_words():
    flags = ["--constant=i64=0x200000001", "--constant=i32=7", "--result=6xi32"]
    assert succeeded(dispatch(*flags, entry="arguments")).endswith("=1 1 1 1 2 7\n")


def test_specialization_reaches_the_shader():
    flags = ["--specialization=7=i32=10", "--input=2xi32=1,2", "--result=2xi32"]
    assert succeeded(dispatch(*flags, device="vulkan")).endswith("2xi32=11 12\n")


def test_an_empty_output_drops_a_result_and_dashes_spell_flags_too():
    flags = ["--input=3xi8=-1", "--input=3xi8=-2", "--input=3xi8=-3", *["--result=3xi8"] * 3]
    flags += ["--output=", "--output", "-", "--output", "", "--output-max-element-count=2"]
    printed = succeeded(dispatch(*flags, entry="copy_three"))
    assert printed == "result[1]: hal.buffer_view\n3xi8=-2 -2...\n"


@pytest.mark.parametrize(
    ("element", "flag"),
    [(name, f"--expected_{name}_threshold=0.6") for name in ("f16", "bf16", "f32", "f64")]
    + [("f32", "--expected-rtol=4e-1")],
)
def test_tolerance_flags(element, flag):
    job = [f"--input={element}=1", f"--result={element}", f"--expected_output={element}=1.5"]
    assert succeeded(dispatch(*job, flag)) == SUCCESS
    for failed in (dispatch(*job), dispatch(*job, flag, "--equality_mode=exact")):
        assert failed.returncode == 1
        assert failed.stdout == (
            "[FAILED] result[0]: element at index 0 (1) does not match the expected (1.5); "
            "1 of 1 differs\n"
        )


def test_an_ignored_result_matches():
    assert (
        succeeded(dispatch("--input=7", "--result=i32", "--expected_output=(ignored)")) == SUCCESS
    )


@pytest.mark.parametrize(
    ("flag", "phrase"),
    [
        ("--workgroups=1,2,3,4", "more than three"),
        ("--workgroups=1,,1", "not an integer"),
        ("--workgroups=-1", "outside the range"),
        ("--workgroups=4294967296", "outside the range"),
        ("--workgroups=", "not an integer"),
        ("--constant=2.5", "TYPE=VALUE"),
        ("--constant=f32=2,5", "not a number"),
        ("--constant=i32=2.5", "not an integer"),
        ("--constant=f16=1", "32 or 64 bits"),
        ("--constant=cf64=1", "32 or 64 bits"),
        ("--constant=i64=18446744073709551616", "range"),
        ("--subgroup_size=24", "not a power of two"),
        ("--result=(null)", "a result is one tensor"),
        ("--result=*x.npy", "a result is one tensor"),
        ("--result=first:4xf32", "the position before the colon"),
        ("--specialization=i32=1", "ID=TYPE=VALUE"),
        ("--input=4xf32=1,2", "takes 4 values, not 2"),
        ("--input=x.npy", "put @ before"),
        ("--input=(ignored)", "only an expected output"),
        ("--input=f32=\N{MINUS SIGN}1", "not a number"),
        ("--result=4xfloat", "not an element type"),
        ("--result=99999999999x99999999999xf32", "2^63"),
        ("--output=out.npy", "@FILE"),
        ("--expected_output=(null)", "(ignored)"),
        ("--expected_rtol=-1", "at least 0"),
        ("--expected_f32_threshold=nan", "finite"),
        ("--equality_mode=close", "neither approximate nor exact"),
        ("--output_max_element_count=-1", "outside the range"),
        ("--entry=again", "only once"),
    ],
)
def test_a_malformed_value_is_a_wrong_call(flag, phrase):
    assert_refused(dispatch(flag), 2, flag.split("=")[0], phrase)


@pytest.mark.parametrize("flag", ["--output=-", "--expected_output=i32"])
def test_outputs_must_pair_with_results(flag):
    assert_refused(dispatch("--input=7", "--result=i32", flag, flag), 2, "2 values for 1 result")


@pytest.mark.parametrize(
    "uri", ["://0", "../local-task", "local-task://?workers=many", "local-task://?colour=red"]
)
def test_a_malformed_uri_is_a_wrong_call(uri):
    assert_refused(dispatch(device=uri), 2)


def test_an_unknown_device_lists_the_known_ones():
    assert_refused(dispatch(device="abacus"), 1, "abacus", "local-task", "local-sync")
    assert_refused(dispatch(device="local-task://9"), 1, "local-task://0")


def test_an_unknown_or_unnamed_entry_lists_the_kernels():
    assert_refused(dispatch(entry="nothing"), 1, "nothing", "copy_three")
    assert_refused(dispatch(entry=""), 1, "copy_three")


@BOTH_DEVICES
@pytest.mark.parametrize("kept", [None, 0, 3, 200])
def test_a_missing_or_damaged_executable_is_named(device, kept, tmp_path):
    whole = kernel_file(device, "command_test").read_bytes()
    if kept is not None:
        (tmp_path / "damaged").write_bytes(whole[:kept])
    process = run(HALYARD, "dispatch", f"--device={device}", "--executable=damaged")
    assert_refused(process, 1, "damaged")


@BOTH_DEVICES
def test_wrong_counts_are_refused(device):
    assert_refused(dispatch("--result=i32", device=device), 1, "2 bindings")
    flags = ["--input=7", "--result=i32", "--constant=i32=1"]
    assert_refused(dispatch(*flags, device=device), 1, "0 constants")


def test_the_limits_of_the_device_are_enforced():
    device = "vulkan://?min_limits=1"
    grid = dispatch("--input=7", "--result=i32", "--workgroups=1,65536", device=device)
    assert_refused(grid, 1, "65536", "65535")
    binding = dispatch("--input=7", "--result=134217732xi8", device=device)
    assert_refused(binding, 1, "134217732", "134217728")


@BOTH_DEVICES
def test_a_tensor_too_large_for_the_device_is_refused(device):
    process = dispatch("--input=7", "--result=1000000000000000xf32", device=device)
    assert_refused(process, 1, "allocating 1000000000000000xf32")


def test_a_failing_kernel_leaves_the_output_alone(tmp_path):
    need_examples()
    (tmp_path / "out.npy").write_text("old")
    past_the_end = ["--constant=f32=1", "--constant=i32=5", "--input=4xf32", "--input=4xf32"]
    flags = [f"--executable={kernel_file('local-task', 'saxpy')}", *past_the_end, "--result=4xf32"]
    assert_refused(run(HALYARD, "dispatch", *flags, "--output=@out.npy"), 1, "main")
    assert (tmp_path / "out.npy").read_text() == "old"
