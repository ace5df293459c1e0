"""--hang_timeout and HALYARD_HANG_TIMEOUT, and how the debugging flags refuse a wrong call."""

import os
import select
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, HALYARD, KERNELS, PATIENCE, assert_refused, run, succeeded

STUCK = [HALYARD, "dispatch", f"--executable={KERNELS / 'stuck.so'}", "--result=1xi8"]
KERNEL = r'a dispatch of "stuck \"\x1b[2J\n"'


def hang(*flags):
    source, sink = os.pipe()
    with os.fdopen(source, "rb") as silent, os.fdopen(sink, "wb"):
        return run(*STUCK, "--hang_timeout=0.3", *flags, stdin=silent)


@pytest.mark.parametrize("device", ["local-task", "local-sync"])
def test_a_stuck_kernel_is_named_and_ends_the_command(device):
    process = hang(f"--device={device}", "--output=@out.npy")
    assert process.returncode == 1
    assert process.stderr.startswith("halyard: after 0.3 s, ")
    assert f"work is stuck or still running on {device}://0" in process.stderr
    assert KERNEL in process.stderr
    assert not process.stdout and not list(Path().iterdir())


def test_layers_finish_their_files_after_a_hang():
    process = hang(f"--driver_path={BUILD / 'tests/layers'}", "--layer=tally?file=count")
    assert process.returncode == 1
    assert int(Path("count").read_text()) > 0


def test_work_that_ends_in_time_is_left_alone():
    assert "1xi8=65" in succeeded(run(*STUCK, f"--hang_timeout={PATIENCE}", input="A"))


def test_the_variable_reports_and_lets_the_program_go_on():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = {**os.environ, "HALYARD_HANG_TIMEOUT": "0.05"}
    with subprocess.Popen(STUCK, env=environment, text=True, **pipes) as process:
        assert select.select([process.stderr], [], [], PATIENCE)[0]
        output, errors = process.communicate("A", timeout=PATIENCE)
    assert process.returncode == 0 and "1xi8=65" in output
    assert errors.startswith("halyard: error: core: after 0.05 s, ")


@pytest.mark.parametrize("value", ["soon", "1s", "0", "-1", "nan", "inf"])
def test_a_bad_timeout_is_refused(value):
    assert_refused(run(*STUCK, f"--hang_timeout={value}"), 2, "--hang_timeout")
    environment = {**os.environ, "HALYARD_HANG_TIMEOUT": value}
    assert_refused(run(*STUCK, env=environment), 2, "HALYARD_HANG_TIMEOUT")


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--device_replay_file_policy=fail"], "needs --device_replay_output"),
        (["--device_replay_file_validation=digest"], "needs --device_replay_output"),
        (["--device_replay_output=a", "--device_replay_file_policy=all"], "capture-all"),
        (["--device_profiling_mode=counters"], "needs --device_profiling_output"),
        (["--trace=a", "--device_profiling_output=b"], "so give one"),
        (["--trace="], "the path is empty"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(flags, phrase):
    assert_refused(run(*STUCK, *flags), 2, phrase)
    assert not list(Path().iterdir())
