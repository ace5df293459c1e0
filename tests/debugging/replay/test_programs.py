"""Captures of compiled programs, through the flags of `halyard run` and `halyard bench`."""

import pytest
from captures import CAPTURE, EXACT, of_type, replay
from harness import BUILD, HALYARD, files_here, missing, need_vulkan, run, succeeded

OUTPUT = f"--device_replay_output={CAPTURE}"
ROUND_TRIP = ["--function=round_trip", "--input=4xi32=1,2,3,4"]


def module(name):
    path = BUILD / f"programs/{name}.vmfb"
    if not path.exists():
        missing("the IREE compiler")
    return f"--module={path}"


@pytest.mark.parametrize(
    ("name", "second"), [("two_cpus", "local-task"), ("cpu_and_vulkan", "vulkan")]
)
def test_one_capture_spans_two_devices(name, second):
    if second == "vulkan":
        need_vulkan()
    devices = ["--device=local-task", f"--device={second}"]
    assert "4 16 36 64" in succeeded(
        run(HALYARD, "run", module(name), *devices, *ROUND_TRIP, OUTPUT)
    )
    assert [(each["uri"], each["group"]) for each in of_type("device")] == [
        ("local-task", 1),
        (second, 1),
    ]
    assert {each["device"] for each in of_type("submit")} == {1, 2}
    assert [each["name"] for each in of_type("scope_begin")][-1] == "call module.round_trip"
    assert EXACT in succeeded(replay())
    assert EXACT in succeeded(replay("--scope=call", *devices))
    assert "agrees" in succeeded(replay("--compare=local-sync", f"--compare={second}"))


def test_a_full_disk_fails_the_command_after_its_results():
    devices = ["--device=local-task"] * 2
    command = [HALYARD, "run", module("two_cpus"), *devices, *ROUND_TRIP]
    process = run(*command, "--device_replay_output=/dev/full")
    assert process.returncode == 1 and "No space left" in process.stderr
    assert process.stdout == succeeded(run(*command))


def test_a_program_with_no_device_leaves_no_capture():
    command = [HALYARD, "run", module("pong_optional"), "--function=twice", "--input=3"]
    process = run(*command, OUTPUT)
    assert process.returncode == 1 and "no work to a device" in process.stderr
    assert process.stdout == succeeded(run(*command)) and not files_here()
