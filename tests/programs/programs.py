"""The compiled programs of this folder, and how to run them with Halyard and with its peer."""

import os
import sys
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from harness import BUILD, HALYARD, need_vulkan, run

PROGRAMS = BUILD / "programs"
IREE_RUN_MODULE = Path(sys.executable).parent / "iree-run-module"
DEVICES = ["local-task", "template", "vulkan"]
ON_SWIFTSHADER = os.environ.get("HALYARD_TEST_VULKAN") == "swiftshader"


def module(name: str) -> str:
    return f"--module={PROGRAMS / name}.vmfb"


def tour_on(device: str) -> list[str]:
    """The flags that load tour.mlir on a device."""
    if device == "vulkan":
        need_vulkan()
        return [
            "--device=vulkan",
            module("tour_vulkan_32_bits" if ON_SWIFTSHADER else "tour_vulkan"),
        ]
    return [f"--device={device}", f"--driver_path={BUILD / 'plugins/template'}", module("tour")]


def call(function: str, *inputs: str) -> list[str]:
    return [f"--function={function}", *(f"--input={value}" for value in inputs)]


def ours(*flags: str, **options: Any) -> CompletedProcess:
    return run(HALYARD, "run", *flags, **options)


def peer(*flags: str) -> CompletedProcess:
    """iree-run-module, on the CPU."""
    process = run(IREE_RUN_MODULE, "--device=local-task", *flags)
    assert process.returncode == 0, process.stderr
    return process
