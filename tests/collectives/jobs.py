"""Starts jobs of several ranks."""

import sys
import textwrap

from harness import BUILD, HALYARD, run

PRELUDE = """
import os, sys
import numpy as np
import halyard
from halyard import Collective
rank = int(os.environ.get("OMPI_COMM_WORLD_RANK", 0))
device = halyard.open_device(os.environ.get("DEVICE", "local-task"))
queue = device.queue()
word = device.upload(np.array([rank + 1], np.int32))
def add_up(channel):
    return queue.collective(channel, Collective.all_reduce("sum", "i32", word, word))
def load(name):
    return halyard.load(f"{os.environ['HALYARD_TEST_BUILD']}/programs/{name}.vmfb")
def value_of(buffer):
    return np.frombuffer(buffer.read(), np.int32)[0]
"""


def mpirun(ranks, *command, **options):
    return run("mpirun", "-n", str(ranks), *command, **options)


def python_job(ranks, script, **options):
    return mpirun(ranks, sys.executable, "-c", PRELUDE + textwrap.dedent(script), **options)


def run_flags(function, device="local-task"):
    name = "collectives_vulkan" if device.startswith("vulkan") else "collectives"
    module = BUILD / f"programs/{name}.vmfb"
    return [HALYARD, "run", f"--module={module}", f"--function={function}", f"--device={device}"]


def ended_well(job):
    assert job.returncode == 0, (job.stdout, job.stderr)
    return job.stdout
