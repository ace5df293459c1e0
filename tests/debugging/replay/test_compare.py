"""--compare, against drivers that are wrong on purpose and kernels that differ a little."""

import pytest
from captures import CAPTURE, EXACT, record, replay
from harness import HALYARD, KERNELS, missing, need_vulkan, run, succeeded

SECOND = "the devices first differ at operation 2 (7 commands)"


def difference(*flags):
    process = replay(*flags)
    assert process.returncode == 1 and process.stderr == "halyard: the two devices differ\n"
    return process.stdout.splitlines()


@pytest.mark.parametrize("other", ["simulated", "simulated-timeline?dma=1&non_coherent=1"])
@pytest.mark.parametrize("scenario", ["mixed", "transfers", "threads"])
def test_right_drivers_agree(scenario, other):
    record(scenario)
    printed = succeeded(replay(f"--compare={other}"))
    assert f"{other} agrees with local-task" in printed and EXACT in printed


@pytest.mark.parametrize(
    ("bug", "command", "place"),
    [
        ("rounds_fills_up", "command 2 (fill)", 'buffer 2 "other" at offset 13'),
        ("drops_source_offsets", "command 4 (copy)", 'buffer 2 "other" at offset 128'),
        ("reverses_bindings", 'command 6 (dispatch "add")', "buffer 1 at offset 0"),
    ],
)
def test_the_very_command_is_named(bug, command, place):
    record("mixed")
    lines = difference(f"--compare=simulated?bug={bug}")
    assert lines[:2] == [f"{SECOND}, {command}", f"  in {place}"]
    assert lines[2].startswith("  on local-task") and lines[3].startswith("  on simulated")


def test_a_capture_of_the_wrong_driver_shows_it_too():
    record("mixed", device="simulated?bug=rounds_fills_up")
    assert EXACT in succeeded(replay())
    assert difference("--compare=local-task")[0] == f"{SECOND}, command 2 (fill)"


def test_a_missing_barrier_is_told_from_a_wrong_command():
    record("mixed")
    lines = difference("--compare=simulated?bug=ignores_barriers")
    assert lines[0] == SECOND and "suspect a barrier" in lines[-1]


def test_a_wrong_write_by_the_host_is_not_blamed_on_a_command():
    record("mapping")
    lines = difference("--compare=simulated?non_coherent=1&bug=skips_flush")
    assert "first differ before operation 1" in lines[0]


def test_a_failure_on_one_device_is_a_difference():
    record("failure")
    lines = difference("--compare=simulated?bug=loses_errors")
    assert lines[0].endswith('operation 1 (dispatch "fail")')
    assert ": it fails: " in lines[1] and lines[2].endswith(": it succeeds")


def record_saxpy(a, x):
    if not (KERNELS / "saxpy.so").exists():
        missing("the examples")
    kernel = [f"--executable={KERNELS / 'saxpy.so'}", f"--constant={a}", "--constant=i32=1"]
    tensors = [f"--input={x}", "--input=1xf32=0", "--result=1xf32"]
    succeeded(run(HALYARD, "dispatch", *kernel, *tensors, f"--device_replay_output={CAPTURE}"))


def test_two_formats_are_compared_through_a_substitute():
    need_vulkan()
    record_saxpy("f32=2", "1xf32=3")
    assert "--compare_substitute=1=FILE" in replay("--compare=vulkan").stderr
    flags = ["--compare=vulkan", f"--compare_substitute=1={KERNELS / 'saxpy.spv'}"]
    assert "vulkan agrees with local-task" in succeeded(replay(*flags))


def rough_flags():
    return ["--compare=local-task", f"--compare_substitute=1={KERNELS / 'rough_saxpy.so'}"]


def test_a_tolerance_lets_floats_differ_by_so_much_and_no_more():
    record_saxpy("f32=2", "1xf32=500")
    assert difference(*rough_flags())[2].endswith("00 00 7a 44 (f32 1000)")
    difference(*rough_flags(), "--tolerance=5e-8")
    assert "within the tolerance" in succeeded(replay(*rough_flags(), "--tolerance=7e-8"))
    alone = f"--substitute=1={KERNELS / 'rough_saxpy.so'}"
    assert replay(alone).returncode == 1
    assert "within the tolerance" in succeeded(replay(alone, "--tolerance=7e-8"))


def test_a_tolerance_does_not_hide_what_looks_like_integers():
    record_saxpy("f32=0", "1xf32=1")
    assert difference(*rough_flags(), "--tolerance=1")[3].startswith("  on local-task: 01 00 00 00")
