"""Compiles the benchmarks' own small programs with fixed flags, to time the runtime alone."""

import os
import re
import sys
from importlib.metadata import version
from pathlib import Path

import hub_models

_CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
TARGET_FLAGS = {
    "cpu": _CPU,
    "cuda": ["--iree-hal-target-device=cuda", "--iree-cuda-target=sm_80"],  # or any later card
    "system-library": [*_CPU, "--iree-llvmcpu-link-embedded=false"],
    "vulkan": ["--iree-hal-target-device=vulkan"],
}
if vulkan_target := os.environ.get("HALYARD_VULKAN_TARGET"):
    TARGET_FLAGS["vulkan"].append(f"--iree-vulkan-target={vulkan_target}")


def compile_mlir(source: Path, target: str) -> Path:
    flags, compiler = TARGET_FLAGS[target], Path(sys.executable).with_name("iree-compile")
    # Code for the host may not run on another processor.
    features = re.findall(r"^(?:flags|Features)\b.*", Path("/proc/cpuinfo").read_text(), re.M)[:1]
    return hub_models.cached(
        f"{source.stem}-{target}.vmfb",
        (source.resolve(), source.stat().st_mtime, flags, features, version("iree-base-compiler")),
        lambda output: hub_models.run_tool(compiler, source, *flags, "-o", output),
    )
