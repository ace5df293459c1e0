"""What the tests of the package share: programs, devices, and scripts in child processes."""

import sys
import textwrap

import halyard
import numpy as np
import pytest
from harness import BUILD, KERNELS, PATIENCE, need_vulkan, run

PROGRAMS = BUILD / "programs"
FOUR = np.array([1, 2, 3, 4], np.float32)

each_device = pytest.mark.parametrize("uri", ["local-task", "local-sync", "vulkan"])

# With report_leaks, an object that outlives the interpreter is a line on standard error.
PREAMBLE = f"""
import asyncio, gc, os, signal, sys, threading
import numpy as np
import halyard
halyard._native.report_leaks()
PATIENCE = {PATIENCE}
TOUR, CALLS = {str(PROGRAMS / "tour.vmfb")!r}, {str(PROGRAMS / "python_calls.vmfb")!r}
PROGRAMS, KERNELS = {str(PROGRAMS)!r}, {str(KERNELS)!r}
FOUR = np.array([1, 2, 3, 4], np.float32)
"""


def opened(uri):
    if uri == "vulkan":
        need_vulkan()
    return halyard.open_device(uri)


def tour(uri="local-task", **options):
    name = "tour_vulkan.vmfb" if uri == "vulkan" else "tour.vmfb"
    return halyard.load(PROGRAMS / name, opened(uri), **options)


def calls(**options):
    return halyard.load(PROGRAMS / "python_calls.vmfb", **options)


def values(tensor):
    return np.asarray(tensor).tolist()


def child(*scripts, **options):
    text = "".join(map(textwrap.dedent, [PREAMBLE, *scripts]))
    return run(sys.executable, "-B", "-c", text, **options)
