"""Tries an installed package: a program on local-task, a kernel on vulkan, and an ONNX model."""

import argparse
import asyncio
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import halyard
import numpy as np

# The manylinux policy counts zlib as part of the system, so a repair does not bundle it.
RUNTIMES = re.compile(r"(ld-linux|lib(c|m|z|dl|pthread|rt|gcc_s|stdc\+\+)\.so)")


def run_program(path):
    scale = halyard.load(path, device=halyard.open_device("local-task")).scale
    rows = np.float32([[1, 2, 3]])
    assert np.asarray(asyncio.run(scale.call_async(scale(rows)))).tolist() == [[1, 200, 30000]]


def run_kernel(path):
    device = halyard.open_device("vulkan")
    x, out = device.tensor(np.float32([1, 2])), device.tensor(np.zeros(2, np.float32))
    device.queue().dispatch(device.load_executable(path).kernel(), 1, [x, x, out], [2.5, 2]).wait()
    assert np.asarray(out).tolist() == [3.5, 7]


def install_compiler():
    """A plain install cannot compile, and its error gives the command that mends that."""
    Path("empty.onnx").touch()
    try:
        halyard.load("empty.onnx")
    except halyard.UnavailableError as error:
        command = str(error).rpartition(" with: ")[2]
    assert command.endswith("-m pip install 'halyard-hal[compile]'"), command
    subprocess.run(f"{command} --quiet", shell=True, check=True)
    importlib.invalidate_caches()


def run_model():
    import onnx

    graph = "twice (float[N] x) => (float[N] y) { y = Add(x, x) }"
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), "m.onnx"
    )
    for device in "local-task", "vulkan":
        assert halyard.load("m.onnx", device)["main"](np.float32([1, 2])).tolist() == [2, 4]
    # The command finds what the package compiled, with no Python on PATH.
    call = "run", "--device=vulkan", "--module=m.onnx", "--input=2xf32=1,2", "--explain"
    ran = subprocess.run(
        [sys.executable, "-m", "halyard", *call],
        env={**os.environ, "PATH": ""},
        capture_output=True,
        text=True,
    )
    assert "2xf32=2 4" in ran.stdout and "checked against the CPU, from the cache" in ran.stderr, (
        ran
    )


def check_libraries(package):
    """All that is not a C or C++ runtime, or zlib, must come from the wheel."""
    patterns = "_native*.so", "lib/*.so*", "lib/halyard/trial", "bin/*"
    for file in (file for pattern in patterns for file in package.glob(pattern)):
        listing = subprocess.run(["ldd", file], capture_output=True, text=True, check=True).stdout
        for name, place in re.findall(r"(\S+) => (.*?)(?: \(0x.*)?$", listing, re.MULTILINE):
            bundled = Path(place).resolve().is_relative_to(package.parent)
            assert bundled or RUNTIMES.match(name), f"{file.name} needs {name} from {place}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="examples/programs/scale.mlir, compiled")
    parser.add_argument("shader", help="examples/kernels/saxpy.comp, compiled")
    parser.add_argument("--repaired", action="store_true", help="also checks what it links")
    parser.add_argument("--install", action="store_true", help="first installs the compiler")
    options = parser.parse_args()
    os.environ["HALYARD_CACHE_DIR"] = str(Path("cache").absolute())
    os.environ.pop("HALYARD_PYTHON", None)
    package = Path(halyard.__file__).resolve().parent
    assert all(driver.path.parent == package / "lib" for driver in halyard.list_drivers())
    run_program(options.program)
    run_kernel(options.shader)
    if options.install:
        install_compiler()
    run_model()
    if options.repaired:
        check_libraries(package)
    print("the package ran a program on local-task, a kernel on vulkan, and a model on both")
