"""Outputs are complete or absent, and no failed write goes unreported."""

import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import (
    HALYARD,
    PATIENCE,
    assert_refused,
    dispatch,
    dispatch_command,
    files_here,
    run,
    succeeded,
)


@pytest.mark.parametrize("prefix", "@+")
def test_a_write_that_fails_halfway_changes_nothing(prefix):
    np.save("out.npy", [1, 2])
    old = Path("out.npy").read_bytes()
    process = dispatch(
        "--input=7",
        "--result=4000000xi32",
        f"--output={prefix}out.npy",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 20, 8 << 20)),
    )
    assert_refused(process, 1, "writing out.npy: File too large")
    assert files_here() == ["out.npy"]
    assert Path("out.npy").read_bytes() == old


def test_a_killed_command_changes_nothing():
    Path("out.npy").write_text("old")
    flags = ["--input=7"] * 3 + ["--result=1000000xi32"] * 3
    flags += ["--output=+out.npy", "--output=@new.npy", "--output=@/dev/stdout"]
    command = dispatch_command(*flags, entry="copy_three")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        # The first two results are written by now, and the third cannot fit in the pipe.
        assert process.stdout.read(4) == b"\7\0\0\0"
        process.kill()
        process.wait(PATIENCE)
    assert files_here() == ["out.npy"]
    assert Path("out.npy").read_text() == "old"


def test_an_input_may_be_its_own_output():
    np.save("both.npy", np.arange(6, dtype="i4"))
    succeeded(dispatch("--input=@both.npy", "--result=2x3xi32", "--output=@both.npy"))
    assert np.load("both.npy").tolist() == [[0, 1, 2], [3, 4, 5]]


def test_redirected_standard_output_is_written_in_place():
    Path("log").write_text("old")
    with Path("log").open("a") as log:
        succeeded(dispatch("--input=i8=33", "--result=i8", "--output=@/dev/stdout", stdout=log))
    assert Path("log").read_text() == "old!"


def test_a_full_standard_output_is_an_error():
    with Path("/dev/full").open("w") as full:
        for process in (
            run(HALYARD, "--help", stdout=full),
            run(HALYARD, "devices", stdout=full),
            dispatch("--input=7", "--result=i32", stdout=full),
            dispatch("--input=7", "--result=i32", "--expected_output=7", stdout=full),
        ):
            assert_refused(process, 1, "standard output: No space left")


def test_a_broken_pipe_is_an_error():
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "w") as pipe:
        assert_refused(dispatch("--input=7", "--result=i32", stdout=pipe), 1, "Broken pipe")


def test_printing_to_a_closed_standard_output_reaches_no_file():
    flags = ["--input=7", "--result=i32"] * 3 + ["--output=@out.npy", "--output=-", "--output="]
    process = dispatch(*flags, entry="copy_three", preexec_fn=lambda: os.close(1))
    assert_refused(process, 1, "standard output")
    assert files_here() == []


@pytest.mark.parametrize("name", ["log.bin", "log.npy"])
def test_appends_at_the_same_time_all_arrive_whole(name):
    count = 1_100_000  # more than one write's worth
    commands = [
        dispatch_command(
            f"--input={count}xi32={each}", f"--result={count}xi32", f"--output=+{name}"
        )
        for each in range(8)
    ]
    processes = [subprocess.Popen(command) for command in commands]
    assert [process.wait(PATIENCE) for process in processes] == [0] * 8
    with Path(name).open("rb") as file:
        read = np.load if name.endswith("npy") else lambda file: np.fromfile(file, "i4", count)
        found = [np.unique(read(file)).tolist() for _ in commands]
        assert not file.read()
    assert sorted(found) == [[each] for each in range(8)]


@pytest.mark.parametrize(
    ("length", "cause"), [(-4, "truncated"), (-20, "truncated"), (None, "no .npy header at byte")]
)
def test_nothing_is_appended_to_a_damaged_npy_file(length, cause):
    flags = "--input=4xi32=1", "--result=4xi32", "--output=+log.npy"
    for _ in range(2):
        succeeded(dispatch(*flags))
    whole = Path("log.npy").read_bytes()
    damaged = whole[:length] if length else whole + b"some text"
    Path("log.npy").write_bytes(damaged)
    assert_refused(dispatch(*flags), 1, "log.npy", "whole arrays", cause)
    assert Path("log.npy").read_bytes() == damaged


def test_an_append_goes_to_the_file_itself():
    Path("log").write_text("old")
    os.link("log", "other")
    succeeded(dispatch("--input=i8=33", "--result=i8", "--output=+log"))
    assert Path("other").read_text() == "old!"


def test_an_append_that_fails_takes_back_those_before_it():
    Path("first").write_text("old")
    flags = ["--input=7"] * 3 + ["--result=i32", "--result=i32", "--result=1000000xi32"]
    flags += ["--output=+first", "--output=+second", "--output=+third"]
    process = dispatch(
        *flags,
        entry="copy_three",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )
    assert_refused(process, 1, "writing third: File too large")
    assert files_here() == ["first"] and Path("first").read_text() == "old"


def test_the_ending_decides_the_format_in_either_case():
    succeeded(dispatch("--input=i32=7", "--result=i32", "--output=@O.NPY"))
    assert np.load("O.NPY") == 7
    assert_refused(dispatch("--input=7", "--result=i32", "--output=@o.npz"), 1, "says .npz")
    assert files_here() == ["O.NPY"]
    for name in ("raw.npz", "raw.NPY"):
        Path(name).write_bytes(bytes(4))
        assert_refused(dispatch(f"--input=i32=@{name}", "--result=i32"), 1, "the name says")
