"""A capture of MiniLM replays bit for bit."""

import os
import re
import sys

import numpy as np
import pytest
from harness import BUILD, HALYARD, run, succeeded
from hub_models import MINILM
from models import call, need, source

TOKENS = [np.array([[101, 7852, 102]]), np.ones((1, 3), np.int64), np.zeros((1, 3), np.int64)]
EXACT = "matches the capture bit for bit"


def replay(*flags):
    return run(HALYARD, "replay", "run.hycap", f"--driver_path={BUILD / 'tests/drivers'}", *flags)


@pytest.mark.parametrize(
    "device", ["local-task", pytest.param("vulkan", marks=pytest.mark.all_models)]
)
def test_it_replays(device):
    states = call(MINILM, device, TOKENS, "--device_replay_output=run.hycap")
    compared = re.search(rf"{EXACT}: (\d+) bytes", succeeded(replay()))
    assert int(compared[1]) >= states.nbytes


@pytest.mark.all_models
def test_one_capture_spans_both_drivers():
    script = """
import sys, halyard, numpy as np
tokens = [np.array([[101, 7852, 102]]), np.ones((1, 3), np.int64), np.zeros((1, 3), np.int64)]
for path, device in zip(sys.argv[1:], ["local-task", "vulkan"]):
    np.asarray(halyard.load(path, device=device).main(*tokens))
"""
    environment = {"PYTHONPATH": str(BUILD / "python"), "HALYARD_LAYERS": "record?file=run.hycap"}
    need("vulkan")
    programs = [source(MINILM)] * 2
    succeeded(run(sys.executable, "-B", "-c", script, *programs, env={**os.environ, **environment}))
    printed = succeeded(replay())
    assert "on local-task and vulkan" in printed and EXACT in printed


def test_a_driver_that_ignores_barriers_is_caught_in_the_first_commands():
    call(MINILM, "local-task", TOKENS, "--portable", "--device_replay_output=run.hycap")
    process = replay("--compare=simulated?bug=ignores_barriers")
    assert process.returncode == 1
    assert re.search(r"first differ at operation \d ", process.stdout), process.stdout
    assert "suspect a barrier" in process.stdout
