"""Programs whose target has instructions that this processor lacks."""

import platform
import sys
from pathlib import Path

import pytest
from harness import HALYARD, SOURCE, assert_refused, run, succeeded


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the features are those of x86-64")
def test_a_program_for_another_processor_is_refused():
    # No processor has both features.
    has_avx512 = "avx512f" in Path("/proc/cpuinfo").read_text().split()
    cpu, lacking = ("bdver2", "xop") if has_avx512 else ("znver4", "avx512f")
    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    flags += [f"--iree-llvmcpu-target-cpu={cpu}", SOURCE / "examples/programs/scale.mlir"]
    succeeded(run(Path(sys.executable).parent / "iree-compile", *flags, "-o", "a.vmfb"))
    process = run(HALYARD, "run", "--module=a.vmfb", "--input=1x3xf32=1")
    assert_refused(process, 1, "a processor with", lacking, "--iree-llvmcpu-target-cpu=generic")
    named = process.stderr.split("a processor with ")[1].split(", which")[0].split(", ")
    assert len(named) == len(set(named))
