"""The trace layer and its profile."""

import itertools
import os
import re
import resource
import subprocess
import time
from pathlib import Path

import pytest
from google.protobuf.message import DecodeError
from harness import (
    BUILD,
    KERNELS,
    PATIENCE,
    SANITIZED,
    assert_refused,
    dispatch,
    files_here,
    need_vulkan,
    run,
    succeeded,
)
from perfetto_trace import Timeline

JOB = "--input=2xi32=1,2", "--result=2xi32"


def invocation(scenario, device="local-task", options="file=t"):
    kernels = "conformance_portable.so"
    if device == "vulkan":
        need_vulkan()
        kernels = "conformance_add.spv"
    drivers = f"{BUILD / 'plugins/template'}"
    environment = {
        **os.environ,
        "HALYARD_LAYERS": f"trace?{options}",
        "HALYARD_DRIVER_PATH": drivers,
    }
    return [BUILD / "bin/halyard_traced", device, KERNELS / kernels, scenario], environment


def traced(*arguments, **choices):
    command, environment = invocation(*arguments, **choices)
    return run(*command, env=environment)


def timeline(*arguments, **choices):
    succeeded(traced(*arguments, **choices))
    return Timeline("t")


def profile_rows(process):
    """The count of runs and the total, least and most microseconds of each kernel, in order."""
    assert process.returncode == 0, process.stderr
    rows = re.findall(r"^ *\S+% +(\S+) +(\d+) +\S+ +(\S+) +(\S+)  (.*)$", process.stderr, re.M)
    return {
        name: (int(runs), float(total) * 1e3, float(least), float(most))
        for total, runs, least, most, name in rows
    }


@pytest.mark.parametrize("device", ["local-task", "vulkan", "template"])
def test_operations_lie_on_their_queue_with_an_arrow_from_each_signal(device):
    trace = timeline("diamond", device)
    [scope], [read], [wait] = map(trace.named, ["diamond", "file read", "wait"])
    [sums] = trace.named('command buffer "sums"')
    [copy] = [each for each in trace.named("copy") if "made_by" not in each.notes]
    for operation in (read, sums, copy):
        assert re.fullmatch(rf"{device}://0 \(device \d+\)(, driver .*)?/queue 0", operation.track)
    assert scope.begin < read.begin < read.end <= min(sums.begin, copy.begin)
    assert max(sums.end, copy.end) <= wait.end <= scope.end
    assert sums.notes["signals"] == 'semaphore "left" = 1'

    arrows = {(start.name, start.root().name, end.root().name) for start, end in trace.arrows}
    assert arrows == {
        ('semaphore "step" = 1', 'semaphore "step" = 1', "file read"),
        ('semaphore "step" = 2', "file read", sums.name),
        ('semaphore "step" = 2', "file read", "copy"),
        ('semaphore "left" = 1', sums.name, "wait"),
        ('semaphore "right" = 1', "copy", "wait"),
    }
    assert all(each.end is not None for each in trace.slices)


@pytest.mark.parametrize(
    ("device", "timing", "names"),
    [
        ("local-task", "", ["add + add", "add"]),
        ("local-task", "&timing=commands", ["add", "add", "add"]),
        ("local-task", "&timing=operations", ["add + add + add"]),
        ("local-task", "&timing=none", []),
        ("vulkan", "", ["main + main", "main"]),
    ],
)
def test_commands_have_the_times_of_the_device(device, timing, names):
    trace = timeline("diamond", device, f"file=t{timing}")
    [sums] = trace.named('command buffer "sums"')
    assert sums.notes["clock"] == ("device" if names else "host")
    commands = trace.inside(sums)
    assert [each.name for each in commands] == names
    assert all(sums.begin <= each.begin < each.end <= sums.end for each in commands)
    assert all(one.end <= other.begin for one, other in itertools.pairwise(commands))


def test_workers_proactors_and_memory_have_tracks():
    trace = timeline("diamond")
    [sums], [read], [request] = map(trace.named, ['command buffer "sums"', "file read", "read"])
    jobs = [each for each in trace.named("add") if each.track.startswith("worker ")]
    assert sum(job.notes["items"] for job in jobs) == 3 * 4096
    assert all(sums.begin <= job.begin and job.end <= sums.end for job in jobs)
    assert (request.track, request.notes["bytes"]) == ("proactor 0", 4096)
    assert read.begin <= request.begin and request.end <= read.end
    counters = {name.split("/")[-1]: values for name, values in trace.counters.items()}
    assert {4 << 20, 8 << 20} <= set(counters["memory used"]) and counters["memory used"][-1] == 0
    assert max(counters["memory reserved"]) >= 8 << 20


def test_a_kernel_keeps_its_name_when_another_copy_is_unloaded():
    jobs = [each for each in timeline("reloaded").named("add") if each.track.startswith("worker ")]
    assert sum(job.notes["items"] for job in jobs) == 3 * 4096


def test_a_failure_is_shown_and_names_stay_text():
    trace = timeline("failure")
    for name in ("host call", "barrier", "wait"):
        [failed] = trace.named(name)
        assert r"no\xfe\tluck" in failed.notes["problem"]
    assert trace.named("barrier")[0].notes["unmet_waits"] == r'semaphore "a\"\n\x1b\xff" = 1'
    assert trace.named(r'"b\xc0\r\xf0\x9f"')


def test_work_that_never_ended_is_drawn():
    [held] = timeline("exit").named("barrier")
    assert held.notes["problem"] == "still held"
    assert held.notes["unmet_waits"] == 'semaphore "never" = 1'


def test_a_run_that_hangs_and_is_killed_leaves_its_trace():
    def open_waits():
        try:
            return [each for each in Timeline("t").named("wait") if "never" in each.notes["for"]]
        except (FileNotFoundError, DecodeError):
            return []

    command, environment = invocation("hang")
    with subprocess.Popen(command, env=environment) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not open_waits():
                assert time.monotonic() < deadline
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.05)
            second = dispatch(*JOB, "--trace=t")
            assert (second.returncode, second.stdout) == (1, succeeded(dispatch(*JOB)))
            assert "a trace or a replay is using it" in second.stderr
        finally:
            process.kill()
    assert open_waits()[0].end is None and Timeline("t").named("file read")


@pytest.mark.parametrize(
    "flags", [["--trace=a&b%"], ["--device_profiling_mode=queue", "--device_profiling_output=a&b%"]]
)
def test_the_flags_fill_an_empty_file_with_the_trace(flags):
    Path("a&b%").touch()
    assert succeeded(dispatch(*JOB, *flags)) == succeeded(dispatch(*JOB))
    assert any("queue" in each.track for each in Timeline("a&b%").named("copy"))


def test_each_process_can_have_a_file():
    succeeded(traced("diamond", options="file=t{pid}"))
    [name] = files_here()
    assert re.fullmatch(r"t\d+", name) and Timeline(name).named("diamond")


def test_a_trace_that_cannot_be_opened_fails_but_spares_the_program():
    flagged = dispatch(*JOB, "--trace=absent/t")
    assert flagged.stdout == succeeded(dispatch(*JOB))
    inherited = traced("diamond", options="file=absent/t&profile=true")
    assert "  add\n" in inherited.stderr
    for process in (flagged, inherited):
        assert process.returncode == 1
        assert "cannot write the trace absent/t: No such file" in process.stderr


def test_a_trace_that_cannot_be_finished_fails_but_spares_the_results():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 18, 1 << 18))

    full = dispatch(*JOB, "--trace=/dev/full")
    assert (full.returncode, full.stdout) == (1, succeeded(dispatch(*JOB)))
    assert "cannot write the trace /dev/full: No space left on device" in full.stderr

    command, environment = invocation("long")
    cut = run(*command, env=environment, preexec_fn=limit_files)
    assert cut.returncode == 1 and "File too large" in cut.stderr
    assert len(cut.stdout.split()) == 2 and Timeline("t").named("round")


@pytest.mark.parametrize(
    ("flag", "phrase"),
    [
        ("--layer=trace", "give file=PATH or profile=true"),
        ("--layer=trace?file=t&timing=all", "none, operations, stages or commands"),
        ("--layer=trace?profile=1&timing=stages", "a profile needs timing=commands"),
    ],
)
def test_a_mistake_stops_the_job_before_it_starts(flag, phrase):
    assert_refused(dispatch(*JOB, flag), 2, phrase)
    assert files_here() == []


@pytest.mark.parametrize(("device", "kernel"), [("template", "add"), ("vulkan", "main")])
def test_the_profile_sums_what_the_trace_shows(device, kernel):
    rows = profile_rows(traced("diamond", device, "file=t&profile=true"))
    trace = Timeline("t")
    [sums] = trace.named('command buffer "sums"')
    times = [(each.end - each.begin) / 1e3 for each in trace.inside(sums)]
    assert rows[kernel] == pytest.approx((3, sum(times), min(times), max(times)), abs=0.6)
    assert set(rows) == {kernel, "(copy) *" if device == "template" else "(copy)"}
    totals = [total for _, total, _, _ in rows.values()]
    assert totals == sorted(totals, reverse=True)


@pytest.mark.parametrize(("scenario", "runs"), [("diamond", 3), ("crowded", 8)])
def test_the_profile_of_a_cpu_has_only_the_time_that_threads_worked(scenario, runs):
    rows = profile_rows(traced(scenario, options="file=t&profile=true"))
    jobs = [each for each in Timeline("t").named("add") if "items" in each.notes]
    worked = sum(job.end - job.begin for job in jobs) / 1e3
    assert rows["add"][:2] == pytest.approx((runs, worked), abs=0.6)


def test_start_up_has_a_profile_of_its_own():
    process = traced("start-up", options="profile=true")
    calls, start_up = process.stderr.split("profile of start-up on local-task://0: ")
    runs = r"% +\S+ +(\d+) .*  add\n"
    assert (re.findall(runs, calls), re.findall(runs, start_up)) == (["3"], ["8"])


def test_devices_of_one_name_have_a_profile_each():
    process = traced("namesakes", options="profile=true")
    assert process.returncode == 0, process.stderr
    table = r"profile of local-task://0 \(device \d+\): .*\n.*\n *\S+% +\S+ +(\d+) .*\(fill\)"
    assert re.findall(table, process.stderr) == ["1", "2"]


def test_the_profile_goes_beside_the_results():
    process = dispatch(*JOB, "--profile")
    assert process.stdout == succeeded(dispatch(*JOB)) and files_here() == []
    assert profile_rows(process)["copy"][0] == 1


@pytest.mark.skipif(SANITIZED, reason="a sanitizer has its own heap")
def test_memory_does_not_grow_with_the_run():
    early, late = map(int, succeeded(traced("long", options="file=/dev/null")).split())
    assert late < early + (1 << 20)
