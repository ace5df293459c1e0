"""What is recorded replays, and the flags that choose how."""

import os
import re
import sys

import pytest
from captures import (
    CAPTURE,
    EXACT,
    HOST_KERNELS,
    SPIRV_AFFINE,
    of_type,
    program,
    record,
    records,
    replay,
)
from harness import HALYARD, assert_refused, need_vulkan, run, succeeded

AWKWARD = "simulated-timeline?dma=1&indirect=0&out_of_order=1&non_coherent=1&prepared=1"


@pytest.mark.parametrize("device", ["local-task", AWKWARD, "vulkan"])
@pytest.mark.parametrize("scenario", ["transfers", "mapping", "indirect", "threads"])
def test_a_capture_replays_and_leaves_the_results_alone(scenario, device):
    assert record(scenario, device=device) == succeeded(program(scenario, device=device))
    assert EXACT in succeeded(replay())


@pytest.mark.parametrize(
    ("scenario", "device"),
    [
        (["mapping"], "simulated?non_coherent=1"),
        (["mapping", "unflushed"], "local-task"),
        (["imported"], "local-task"),
    ],
)
def test_writes_in_place_are_told_from_the_devices(scenario, device):
    record(*scenario, device=device)
    first, *later = of_type("write")
    assert first["data"]["length"] >= 256
    assert [each["offset"] for each in later] == [4, 8]
    assert all(each["data"]["length"] <= 4 for each in later)
    assert len(of_type("read")) == 3
    assert EXACT in succeeded(replay())
    assert EXACT in succeeded(replay("--device=simulated?dma=1"))


@pytest.mark.parametrize("device", ["local-task", "simulated?non_coherent=1"])
def test_a_mapping_for_writing_does_not_hide_the_devices_results(device):
    record("patched", device=device)
    _, patch = of_type("write")
    assert (patch["offset"], patch["data"]["length"]) == (128, 4)
    assert EXACT in succeeded(replay())
    wrong = replay("--device=simulated?bug=rounds_fills_up")
    assert wrong.returncode == 1 and "differs in buffer 1 at offset 13" in wrong.stdout


def test_polls_are_recorded_once_until_something_else_happens():
    record("polling")
    waited = [each["timepoints"][0]["semaphore"] for each in of_type("wait")]
    # The first use of semaphore 2 adds a record, and 3 and 4 belong to the dispatches.
    assert waited == [1, 2, 1, 3, 1, 2, 4]


def test_a_longer_replay_takes_no_more_memory():
    if os.environ.get("HALYARD_TEST_SANITIZE"):
        pytest.skip("a sanitizer holds on to memory")
    # A child's peak starts at its parent's size, so the parent must be smaller than pytest.
    measure = (
        "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
        "print(os.wait4(child, 0)[2].ru_maxrss)"
    )

    def peak_kibibytes(calls: int) -> int:
        record("calls", str(calls))
        printed = succeeded(run(sys.executable, "-Sc", measure, HALYARD, "replay", CAPTURE))
        assert f"replayed {calls} operations" in printed
        return int(printed.split()[-1])

    assert peak_kibibytes(2000) < peak_kibibytes(200) + 1024


def test_timestamps_and_unwritten_memory_are_not_checked():
    record("unrepeatable")
    assert [(each["offset"], each["data"]["length"]) for each in of_type("read")] == [
        (0, 8),
        (16, 240),
    ]
    # New memory holds junk there.
    assert EXACT in succeeded(replay("--device=simulated"))
    assert EXACT in succeeded(replay("--compare=simulated"))


def test_a_difference_from_the_capture_is_named():
    record("mixed")
    process = replay("--device=simulated?bug=rounds_fills_up")
    assert process.returncode == 1
    assert "differs in buffer 3 at offset 13, after operation 3\n" in process.stdout
    assert "differs from the capture in 1 of 1 read" in process.stderr


def test_a_failure_is_reproduced_and_the_rest_still_runs():
    record("failure")
    process = replay()
    assert process.returncode == 1
    assert process.stdout.startswith(
        'operation 1 (dispatch "fail") fails, as it did when it was recorded: '
    )
    assert process.stdout.count("\n") == 1


def test_a_failure_that_goes_away_is_mentioned():
    assert program("indirect", layer=f"record?file={CAPTURE};faults?hand_over=1").returncode == 1
    assert "succeeds, but failed when it was recorded: " in succeeded(replay())


def test_an_executable_can_be_substituted_for_another_device():
    need_vulkan()
    record("indirect", device="vulkan")
    assert_refused(replay("--device=local-task"), 1, "does not take the format", "--substitute=1=")
    assert_refused(
        replay("--device=local-task", f"--substitute=1={HOST_KERNELS}"), 1, 'no kernel "main"'
    )
    assert EXACT in succeeded(replay(f"--substitute=1={SPIRV_AFFINE}"))


def test_a_scope_selects_operations_and_what_is_read_of_them():
    record("calls", "5")
    assert "replayed 5 operations" in succeeded(replay("--scope=call"))
    printed = succeeded(replay("--scope=call affine#2"))
    assert "replayed 1 operation " in printed and "256 bytes in 1 read\n" in printed
    chosen = records("--scope=call#2")
    assert [each["id"] for each in chosen if each["record"] == "submit"] == [2]
    assert {each["scope"] for each in chosen if "scope" in each} == {2}
    assert_refused(replay("--scope=cal"), 1, 'no scope "cal", but has "call affine"')
    assert_refused(replay("--scope=call#6"), 1, "only 5 scopes")


def test_a_scope_is_run_after_what_precedes_it_and_stops_there():
    record("transfers")
    assert EXACT in succeeded(replay("--scope=call#2"))
    # The first call alone takes three submissions or fewer of the replay's.
    assert "not reached" in replay("--scope=call#1", "--layer=faults?submit=4").stderr
    assert replay("--scope=call#2", "--layer=faults?submit=4").returncode == 1


def test_repeats_are_timed():
    record("calls", "3")
    printed = succeeded(replay("--repeat=4"))
    assert "4 repeats\n" in printed
    busy, whole = map(float, re.findall(r"median (\S+) ms", printed))
    assert 0 < busy <= whole
    assert "in repeat 2" in replay("--repeat=4", "--layer=faults?hand_over=7").stderr


def test_a_program_can_attach_the_layer_itself():
    succeeded(program("by_api", f"record?file={CAPTURE}"))
    assert EXACT in succeeded(replay())
    late = program("too_late", f"record?file={CAPTURE}")
    assert late.returncode == 1 and "a buffer from before the recording began" in late.stderr


def test_names_stay_text():
    record("transfers")
    (name,) = of_type("name")
    assert name["name"] == 'a "quoted"\nname \x1b[31m\ufffd'
    assert r'name buffer 1: "a \"quoted\"\nname \x1b[31m\xff"' in succeeded(replay("--dump"))
    for flags in (["--dump"], ["--dump=json"], ["--compare=simulated?bug=rounds_fills_up"]):
        printed = replay(*flags).stdout
        assert "twice" in printed and all(line.isprintable() for line in printed.split("\n"))


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--dump=xml"], "neither text nor json"),
        (["--dump", "--repeat=2"], "--dump runs nothing"),
        (["--compare=local-task", "--repeat=2"], "cannot time"),
        (["--check_hazards"], "to the program itself"),
        (["--repeat=0"], "not a count from 1"),
        (["--tolerance=-1"], "not a finite number of at least 0"),
        (["--float_type=i32"], "not a type of floats"),
        (["--scope=call#0"], "count from 1"),
        (["--relocate=a"], "not OLD=NEW"),
        (["--substitute=a.so"], "not N[:FORMAT]=FILE"),
        (["--substitute=2=a.so"], "no executable 2"),
        (["--compare_substitute=1=a.so"], "needs --compare"),
        (["--device=local-task", "--device=local-task"], "the capture has 1 device"),
    ],
)
def test_a_wrong_call(flags, phrase):
    record("indirect")
    assert_refused(replay(*flags), 2, phrase)
