"""Programs whose target has instructions that the processor lacks."""

import platform
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness import (
    BUILD,
    HALYARD,
    SANITIZED,
    SOURCE,
    assert_refused,
    missing,
    run,
    succeeded,
)

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the features are x86-64's")

HOST_FLAGS = Path("/proc/cpuinfo").read_text().split()
# No processor has both features.
OTHER_CPU, LACKING = ("bdver2", "fma4") if "avx512f" in HOST_FLAGS else ("znver4", "avx512f")
FOR_CPU = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
ARITHMETIC = (SOURCE / "tests/extending/arithmetic.mlir").read_text()
CALL = [HALYARD, "run", "--module=a.vmfb", "--function=fused", "--input=64xf32=2"]
ADVICE = "--iree-llvmcpu-target-cpu=generic"


def compile_text(text, *flags):
    compiler = Path(sys.executable).parent / "iree-compile"
    succeeded(run(compiler, "-", *flags, "-o", "a.vmfb", input=text))


def compile_variants(*features, more=""):
    targets = ", ".join(
        '#hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {cpu = "generic", '
        f'cpu_features = "{each}", native_vector_size = 64 : i64, '
        'target_triple = "x86_64-unknown-unknown-eabi-elf"}>'
        for each in features
    )
    attributes = f'hal.device.targets = [#hal.device.target<"local", [{targets}]> : !hal.device]'
    compile_text(f"module attributes {{{attributes}}} {{\n{ARITHMETIC}{more}\n}}")


def named_in(process):
    return process.stderr.split("a processor with ")[1].split(", which")[0].split(", ")


def emulated(cpu):
    if SANITIZED:
        pytest.skip("QEMU cannot map a sanitizer's shadow memory")
    if not shutil.which("qemu-x86_64"):
        missing("qemu-x86_64 (qemu-user)")
    return run("qemu-x86_64", "-cpu", cpu, *CALL)


def test_a_program_for_another_processor_is_refused():
    compile_text(ARITHMETIC, *FOR_CPU, f"--iree-llvmcpu-target-cpu={OTHER_CPU}")
    process = run(*CALL)
    assert_refused(process, 1, "a processor with", LACKING, ADVICE)
    assert len(named_in(process)) == len(set(named_in(process)))


def test_the_variant_that_the_program_takes_is_judged():
    compile_variants(f"+{LACKING}", "")
    assert_refused(run(*CALL), 1, LACKING, "the program takes the first")
    compile_variants("", f"+{LACKING}")
    assert "64xf32=6 6" in succeeded(run(*CALL))


def test_a_program_that_asks_about_the_processor_is_answered_and_trusted():
    asking = f"""
        func.func @ask() -> (i1, i1, i1, i1) {{
          %device = stream.context.resolve : !hal.device
          %known, %sse3 = hal.device.query<%device : !hal.device> key("hal.cpu" :: "sse3") : i1, i1
          %k, %other = hal.device.query<%device : !hal.device>
              key("hal.cpu" :: "{LACKING}") : i1, i1
          return %known, %sse3, %k, %other : i1, i1, i1, i1
        }}"""
    compile_variants(f"+{LACKING}", "", more=asking)
    printed = succeeded(run(*CALL[:3], "--function=ask"))
    assert [line[-1] for line in printed.splitlines()[1:]] == ["1", "1", "1", "0"]
    # It asks, and then takes the first variant all the same.
    process = run(*CALL)
    assert process.returncode == 1 and "an instruction that this processor lacks" in process.stderr


def test_an_inline_program_for_another_processor_fails_with_the_cause():
    flags = [f"--iree-llvmcpu-target-cpu={OTHER_CPU}", "--iree-execution-model=inline-dynamic"]
    compile_text(ARITHMETIC, *FOR_CPU, *flags)
    process = run(*CALL)
    assert process.returncode == 1
    assert "the kernel 'fused_dispatch_0" in process.stderr and ADVICE in process.stderr


@pytest.mark.skipif(SANITIZED, reason="this folder's Python does not load a sanitizer's library")
def test_a_signal_from_outside_a_kernel_is_passed_on():
    script = f"""
import signal, sys
sys.path.insert(0, "{BUILD}/python")
import halyard
program = halyard.load("{BUILD}/programs/arithmetic_inline.vmfb")
signal.raise_signal(signal.SIGILL)
"""
    assert run(sys.executable, "-c", script).returncode == -signal.SIGILL
    reported = run(sys.executable, "-X", "faulthandler", "-c", script)
    assert reported.returncode == -signal.SIGILL and "Illegal instruction" in reported.stderr


def test_every_feature_of_ordinary_code_is_checked_and_no_other():
    compile_text(ARITHMETIC, *FOR_CPU, "--iree-llvmcpu-target-cpu=diamondrapids")
    named = set(named_in(emulated("core2duo")))
    wanted = (
        "gfni avxvnni avxvnniint8 avxvnniint16 avxifma avxneconvert bmi bmi2 lzcnt movbe popcnt"
    )
    assert named >= {*wanted.split(), "avx10.2", "egpr", "ndd", "avx512fp16", "amx-tile"}
    assert not named & {"sgx", "pconfig", "rdseed", "sse3", "ssse3", "cx16"}


def test_features_count_on_any_vendor_but_only_if_the_system_saves_their_registers():
    compile_text(ARITHMETIC, *FOR_CPU, "--iree-llvmcpu-target-cpu=x86-64-v3")
    for vendor in ("HygonGenuine", "CentaurHauls"):
        assert "64xf32=6 6" in emulated(f"max,vendor={vendor}").stdout
    assert set(named_in(emulated("max,-xsave"))) == {"avx", "avx2", "f16c", "fma"}
