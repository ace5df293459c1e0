"""Where the build is, and how the tests run its programs. CTest sets the environment."""

import functools
import json
import os
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["HALYARD_TEST_BUILD"])
CMAKE = Path(os.environ.get("HALYARD_TEST_CMAKE", "cmake"))
SANITIZED = bool(os.environ.get("HALYARD_TEST_SANITIZE"))
HALYARD = BUILD / "bin/halyard"
KERNELS = BUILD / "kernels"
FLAWED_DRIVERS = BUILD / "tests/end_to_end/flawed"
SUCCESS = "[SUCCESS] all function outputs matched their expected values.\n"

# Only a failing test waits this many seconds.
PATIENCE = 240


def run(*command, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(command, timeout=PATIENCE, check=False, **options)


def succeeded(process):
    """The output of a process that must have ended well, with nothing to complain of."""
    assert process.returncode == 0 and not process.stderr, (process.stdout, process.stderr)
    return process.stdout


def assert_refused(process, status, *phrases):
    """The process must have ended with this status and one line that holds the phrases."""
    assert process.returncode == status, process.stderr
    assert not process.stdout
    assert process.stderr.startswith("halyard: ") and process.stderr.count("\n") == 1
    for phrase in phrases:
        assert phrase in process.stderr


def files_here():
    return sorted(file.name for file in Path().iterdir())


def missing(what):
    if os.environ.get("HALYARD_TEST_REQUIRE_ALL") == "1":
        pytest.fail(f"this build requires {what}")
    pytest.skip(f"needs {what}")


@functools.cache
def device_uris():
    drivers = json.loads(succeeded(run(HALYARD, "devices", "--json")))["drivers"]
    return [device["uri"] for driver in drivers for device in driver["devices"]]


def need_vulkan():
    if "vulkan://0" not in device_uris() or not (KERNELS / "command_test.spv").exists():
        missing("the Vulkan driver, a Vulkan device and glslangValidator")


def cuda_double_folder():
    folder = BUILD / "cuda-double"
    if not (folder / "libcuda.so.1").exists():
        missing("the CUDA toolkit and the libcuda double")
    return folder


def over_the_cuda_double():
    """An environment in which the double is libcuda. It aborts a program that breaks a rule."""
    return {**os.environ, "LD_LIBRARY_PATH": str(cuda_double_folder())}


def for_mpirun():
    """An environment in which Open MPI starts quickly, as root too, with more ranks than cores."""
    if not (BUILD / "lib/libhalyard_provider_mpi.so").exists():
        missing("MPI")
    settings = {"rmaps_base_oversubscribe": "1", "pml": "ob1", "btl": "self,vader"}
    return {
        **os.environ,
        **{f"OMPI_MCA_{key}": value for key, value in settings.items()},
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "ASAN_OPTIONS": "detect_leaks=0",
    }


def need_examples():
    if not (BUILD / "bin/halyard_demo").exists():
        missing("the examples")


def kernel_file(device, name):
    if device.startswith("vulkan"):
        need_vulkan()
        return KERNELS / f"{name}.spv"
    return KERNELS / f"{name}.so"


def dispatch_command(*flags, device="local-task", entry="copy"):
    """The command for a test kernel. Vulkan has only one, which copies 256 words a workgroup."""
    kernel = [f"--device={device}", f"--executable={kernel_file(device, 'command_test')}"]
    if not device.startswith("vulkan"):
        kernel.append(f"--entry={entry}")
    return [HALYARD, "dispatch", *kernel, *flags]


def dispatch(*flags, device="local-task", entry="copy", **options):
    return run(*dispatch_command(*flags, device=device, entry=entry), **options)


def type_of(array):
    """A NumPy array's type as --result takes it."""
    prefix = {"i": "i", "u": "ui", "f": "f", "c": "cf", "V": "bf"}.get(array.dtype.kind)
    element = f"{prefix}{array.itemsize * 8}" if prefix else "i1"
    return "x".join([*map(str, array.shape), element])
