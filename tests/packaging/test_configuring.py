"""Configuring the build: without the CUDA toolkit, and over the cache of an earlier run."""

import os
import sys

from harness import SOURCE, run, succeeded

CMAKE = os.environ["HALYARD_TEST_CMAKE"]


def configure(*flags):
    parts = [f"-DHALYARD_BUILD_{part}=ON" for part in ("TESTS", "EXAMPLES", "BENCHMARKS")]
    hidden = "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON"
    python = f"-DPython3_EXECUTABLE={sys.executable}"
    return run(CMAKE, "-S", SOURCE, "-B", "build", "-G", "Ninja", *parts, hidden, python, *flags)


def test_cuda_is_turned_off_with_one_line_unless_everything_is_required():
    (line,) = (line for line in succeeded(configure()).splitlines() if "CUDA" in line)
    assert "CUDA is off, because it needs the CUDA toolkit" in line
    # A dry run fails if anything still needs a file that nothing makes.
    succeeded(run(CMAKE, "--build", "build", "--", "-n"))

    process = configure("-DHALYARD_REQUIRE_ALL=ON")
    assert process.returncode == 1
    assert "CUDA needs the CUDA toolkit" in process.stderr


def test_the_tests_get_every_target_after_a_build_without_them():
    def targets(folder, *settings):
        for setting in settings:
            flags = f"-DHALYARD_BUILD_TESTS={setting}", f"-DPython3_EXECUTABLE={sys.executable}"
            succeeded(
                run(CMAKE, "-S", SOURCE, "-B", folder, "-GNinja", "--no-warn-unused-cli", *flags)
            )
        listed = succeeded(run(CMAKE, "--build", folder, "--target", "help")).splitlines()
        return {line.removesuffix(": phony") for line in listed if "/" not in line}

    fresh = targets("fresh", "ON")
    assert "halyard_demo" in fresh and "halyard_bench" not in fresh
    assert targets("used", "OFF", "ON") == fresh
