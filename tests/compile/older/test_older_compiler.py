"""Runs the tests that cross every stage of the step, with the compiler of another folder."""

import os
import sys

import pytest
from harness import SOURCE, run, succeeded

TESTS = ["routing/test_onnx.py", "guards/test_calls.py"]


def test_the_step_works_with_it():
    if not (folder := os.environ.get("HALYARD_TEST_COMPILER")):
        pytest.skip("needs an older compiler, which ./dev check compilers installs")
    environment = {**os.environ, "PYTHONPATH": f"{folder}:{os.environ['PYTHONPATH']}"}
    script = "from iree.compiler import version; print(version.__file__)"
    assert succeeded(run(sys.executable, "-c", script, env=environment)).startswith(folder)
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--noconftest"]
    tests = [SOURCE / "tests/compile" / name for name in TESTS]
    process = run(*command, "-p", "conftest", *tests, env=environment)
    assert process.returncode == 0, process.stdout
