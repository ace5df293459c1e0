"""No capture, trace or report costs the user an input, another output or an earlier run's file."""

import os
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import (
    HALYARD,
    KERNELS,
    SANITIZED,
    assert_refused,
    dispatch,
    files_here,
    run,
    succeeded,
)
from perfetto_trace import Timeline

JOB = "--input=2xi32=1,2", "--result=2xi32"
FLAGS = "--device_replay_output=c", "--trace=t"
LAYERS = "record?file=c;trace?file=t"


def everything():
    return {name: Path(name).read_bytes() for name in files_here()}


def debugged(way, *flags):
    if way == "flags":
        return dispatch(*flags, *FLAGS)
    return dispatch(*flags, env={**os.environ, "HALYARD_LAYERS": LAYERS})


def test_a_command_that_fails_before_any_work_changes_nothing():
    succeeded(dispatch(*JOB, *FLAGS))
    before = everything()
    assert run(HALYARD, "run", "--module=typo.vmfb", *FLAGS).returncode == 1
    assert run(HALYARD, "run", "--module=typo.vmfb", *FLAGS, "--layer=typo").returncode == 1
    assert everything() == before


@pytest.mark.parametrize("way", ["flags", "environment"])
def test_a_failed_run_leaves_its_files_beside_the_earlier_ones(way):
    succeeded(debugged(way, *JOB))
    for number in (1, 2):
        before = everything()
        failed = debugged(way, *JOB, "--expected_output=2xi32=9")
        assert failed.returncode == 1
        assert f"the earlier capture is kept, and this one is {Path.cwd()}/c.{number}" in (
            failed.stderr
        )
        assert before.items() < everything().items()
        assert "matches the capture" in succeeded(run(HALYARD, "replay", f"c.{number}"))
        assert Timeline(f"t.{number}").named("copy")
    os.utime("c", (0, 0))
    assert "/c.2" in run(HALYARD, "replay", "c").stderr


@pytest.mark.parametrize("way", ["flags", "environment"])
def test_a_run_that_succeeds_replaces_the_earlier_files(way):
    Path("c").symlink_to("real")
    succeeded(debugged(way, *JOB))
    before = everything()
    succeeded(debugged(way, "--input=3xi32=1", "--result=3xi32"))
    assert files_here() == ["c", "real", "t"] and Path("c").is_symlink()
    assert "12 bytes in 1 read" in succeeded(run(HALYARD, "replay", "c"))
    assert Path("t").read_bytes() != before["t"]


@pytest.mark.parametrize("way", ["flags", "environment"])
def test_a_file_of_another_kind_is_left_alone(way):
    for name in "ct":
        Path(name).write_text("\nprecious notes")
    before = everything()
    process = debugged(way, *JOB)
    assert process.returncode == 1 and everything() == before
    assert "is not a capture" in process.stderr and "is not a trace" in process.stderr


@pytest.mark.parametrize(
    "writer", ["--trace=", "--device_replay_output=", "--layer=record?file=", "--output=+"]
)
@pytest.mark.parametrize("name", ["kernel.so", "flags", "want.npy", "hard", "soft"])
def test_nothing_is_written_over_what_the_command_reads(writer, name):
    shutil.copy(KERNELS / "command_test.so", "kernel.so")
    np.save("want.npy", np.int32([1, 2]))
    Path("flags").write_text("--executable=kernel.so\n--expected_output=@want.npy\n")
    os.link("want.npy", "hard")
    Path("soft").symlink_to("flags")
    before = everything()
    process = run(HALYARD, "dispatch", "--flagfile=flags", "--entry=copy", *JOB, writer + name)
    assert_refused(process, 2, f"would write over {name}, which --", "different files")
    assert everything() == before


def test_a_replay_does_not_write_over_its_capture():
    succeeded(dispatch(*JOB, FLAGS[0]))
    assert_refused(run(HALYARD, "replay", "c", "--device_replay_output=./c"), 2, "different files")


@pytest.mark.parametrize("other", ["--trace=./new", "--output=@new", "--input=i32=@new"])
def test_two_uses_of_one_new_file_are_refused(other):
    assert_refused(dispatch(*JOB, "--device_replay_output=new", other), 2, "different files")
    assert files_here() == []


@pytest.mark.parametrize("flag", ["--trace=-", "--device_replay_output=-", "--output=@-"])
def test_a_dash_makes_no_file(flag):
    assert_refused(dispatch(*JOB, flag), 2, "/dev/stdout")
    assert files_here() == []


@pytest.mark.skipif(SANITIZED, reason="a sanitizer lays out memory by the limit on the stack")
def test_a_trace_whose_thread_cannot_start_fails_with_the_cause():
    def make_stacks_too_large():
        resource.setrlimit(resource.RLIMIT_STACK, (8 << 30, resource.RLIM_INFINITY))
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    if resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY:
        pytest.skip("the limit on the stack cannot be raised")
    process = dispatch(*JOB, "--trace=t", preexec_fn=make_stacks_too_large)
    assert_refused(process, 1, "cannot start a thread for the trace")
    assert files_here() == []


def test_a_trace_that_cannot_be_written_leaves_the_earlier_capture():
    succeeded(dispatch(*JOB, "--device_replay_output=c"))
    earlier = Path("c").read_bytes()
    process = dispatch("--input=7", "--result=i32", "--device_replay_output=c", "--trace=absent/t")
    assert process.returncode == 1
    assert Path("c").read_bytes() == earlier and files_here() == ["c", "c.1"]
