"""Runs the compile step in this process, where a test can watch it and interfere."""

import functools
import tempfile
from dataclasses import replace
from pathlib import Path

import halyard
import numpy as np
from halyard_compile import description, step
from halyard_compile.errors import CompileError
from halyard_compile.request import Request
from harness import HALYARD, device_uris, missing, run, succeeded


def need_vulkan():
    if "vulkan://0" not in device_uris():
        missing("the Vulkan driver and a Vulkan device")


@functools.cache
def described(uri, **changes):
    text = succeeded(run(HALYARD, "devices", f"--describe={uri}"))
    return replace(description.from_json(text), **changes)


class Runner:
    """Runs programs on a real device, and counts the runs."""

    def __init__(self, uri="local-task"):
        self.uri = uri
        self.inputs = []  # of each run on the device

    def run(self, program, function, inputs, *, on_cpu=False, parameters=None, seconds=None):
        self.inputs += [] if on_cpu else [inputs]
        try:
            device = "local-task" if on_cpu else self.uri
            results = halyard.load(program, device=device, parameters=parameters or {})[function](
                *inputs
            )
        except halyard.Error as error:
            raise CompileError(str(error)) from error
        return [np.array(each) for each in (results if isinstance(results, tuple) else [results])]


def compile_text(folder, text, device, runner=None, **options):
    """Gives the outcome and the program's path."""
    source, output = folder / "model.mlir", folder / "model.vmfb"
    source.write_text(text)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        request = Request(source, output, device, Path(scratch), **{"portable": True, **options})
        return step.compile_model(request, runner), output


def assert_close(got, expected):
    np.testing.assert_allclose(
        np.asarray(got), expected, rtol=0, atol=2e-5 * np.abs(expected).max()
    )
