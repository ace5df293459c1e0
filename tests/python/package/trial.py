"""Tries an installed package: a program on local-task, and a kernel on vulkan."""

import argparse
import asyncio
import re
import subprocess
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


def check_libraries(package):
    """All that is not a C or C++ runtime, or zlib, must come from the wheel."""
    for file in [*package.glob("_native*.so"), *package.glob("lib/*.so*"), *package.glob("bin/*")]:
        listing = subprocess.run(["ldd", file], capture_output=True, text=True, check=True).stdout
        for name, place in re.findall(r"(\S+) => (.*?)(?: \(0x.*)?$", listing, re.MULTILINE):
            bundled = Path(place).resolve().is_relative_to(package.parent)
            assert bundled or RUNTIMES.match(name), f"{file.name} needs {name} from {place}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="examples/programs/scale.mlir, compiled")
    parser.add_argument("shader", help="examples/kernels/saxpy.comp, compiled")
    parser.add_argument("--repaired", action="store_true", help="also checks what it links")
    options = parser.parse_args()
    package = Path(halyard.__file__).resolve().parent
    assert all(driver.path.parent == package / "lib" for driver in halyard.list_drivers())
    run_program(options.program)
    run_kernel(options.shader)
    if options.repaired:
        check_libraries(package)
    print("the package ran a program on local-task and a kernel on vulkan")
