"""The compiler takes the flags of each target, and makes the code that the target describes."""

import platform
import re
import struct
from pathlib import Path

import pytest
from describing import TEST_DRIVERS, compile_text, described, pretend
from harness import (
    BUILD,
    HALYARD,
    SOURCE,
    SUCCESS,
    need_vulkan,
    over_the_cuda_double,
    run,
    succeeded,
)

DOUBLE = """func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = arith.addf %x, %x : tensor<8xf32>
  return %y : tensor<8xf32>
}"""
HALF_MATMUL = """!half = tensor<128x128xf16>
!full = tensor<128x128xf32>
func.func @main(%a: !half, %b: !half) -> !full {
  %zeros = arith.constant dense<0.0> : !full
  %c = linalg.matmul ins(%a, %b : !half, !half) outs(%zeros : !full) -> !full
  return %c : !full
}"""
GPU = {
    "apiVersion": 1 << 22 | 3 << 12,
    "shaderFloat16": 1,
    "storageBuffer16BitAccess": 1,
    "subgroupSize": 32,
    "subgroupSupportedOperations": 255,
    "maxComputeSharedMemorySize": 49152,
    "maxComputeWorkGroupInvocations": 1024,
    "maxComputeWorkGroupSize[0]": 1024,
    "maxComputeWorkGroupSize[1]": 1024,
}


def spirv_capabilities(program):
    start = program.index(struct.pack("<I", 0x07230203)) + 20
    words = struct.iter_unpack("<II", program[start : start + 160])
    return {operand for head, operand in words if head == 2 << 16 | 17}


def elf_machine(program):
    return struct.unpack_from("<H", program, program.index(b"\x7fELF") + 18)[0]


@pytest.mark.parametrize("uri", ["template", "simulated", "vulkan?min_limits=1"])
def test_a_model_runs_with_no_flags(uri):
    """The simulated device has no target extension, like a driver for Halyard 0.1."""
    if uri.startswith("vulkan"):
        need_vulkan()
    Path("double.mlir").write_text(DOUBLE)
    template = next(BUILD.glob("plugins/**/libhalyard_driver_template.so"))
    flags = [f"--device={uri}", TEST_DRIVERS, f"--driver_path={template}", "--module=double.mlir"]
    values = ["--input=8xf32=3", "--expected_output=8xf32=6"]
    assert succeeded(run(HALYARD, "run", *flags, *values, "--no_cache")).endswith(SUCCESS)


def test_the_cpus_features_are_those_that_linux_lists():
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 host")
    listed = re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.M)[1].split()
    features = described("local-task").target.settings["features"].split(",")
    for name in ("ssse3", "avx", "avx2", "fma", "f16c", "bmi2", "avx512f", "avx512bw", "gfni"):
        assert (f"+{name}" in features) == (name in listed), name


@pytest.mark.parametrize(("architecture", "machine"), [("x86_64", 62), ("aarch64", 183)])
def test_llvm_knows_each_feature_and_processor_that_a_host_can_name(architecture, machine):
    tables = (SOURCE / "support/cpu_features.cpp").read_text().split("#elif defined(__aarch64__)")
    names = re.findall(r'^ +\{"([\w.-]+)",', tables[architecture == "aarch64"], re.M)
    features = [f"+{name}" for name in names if not re.match(r"amx-|.*-(256|512)$", name)]
    assert len(features) > 10
    cpus = re.findall(
        r'^    \{"([\w-]+)",', (SOURCE / "core/backend/targets.cpp").read_text(), re.M
    )
    assert "haswell" in cpus

    def flags(**settings):
        uri = pretend(
            {"triple": f"{architecture}-unknown-linux-gnu", **settings}, backend="llvm-cpu"
        )
        return described(uri).target.flags

    program = compile_text(DOUBLE, flags(cpu="generic", features=",".join(features)))
    assert elf_machine(program) == machine
    for cpu in cpus if architecture == "x86_64" else []:
        compile_text("module {}", [*flags(cpu=cpu), "--compile-to=preprocessing"])


def test_a_vendor_may_name_another_triple():
    settings = {"triple": "riscv64-unknown-elf", "features": "+m,+a,+f,+d,+v", "abi": "lp64d"}
    device = described(pretend(settings, backend="llvm-cpu", format="embedded-elf-riscv_64"))
    program = compile_text(DOUBLE, device.target.flags)
    assert elf_machine(program) == 243 and "local" in device.ids
    # The program chooses the device and gives the library to its driver, which only refuses.
    uri = pretend(settings, backend="llvm-cpu", format="embedded-elf-riscv_64")
    process = run(HALYARD, "run", f"--device={uri}", TEST_DRIVERS, "--module=program.vmfb")
    assert "embedded-elf-riscv_64: the device only opens" in process.stderr


@pytest.mark.parametrize(
    ("architecture", "shapes", "uses_matrices"),
    [
        ("ampere", "16x8x16:f16,f16,f32,f32 16x16x16:f16,f16,f32,f32", True),
        ("rdna3", "16x16x16:f16,f16,f32,f32", True),
        ("rdna3", "16x16x16:f16,f16,f16,f16", False),
        ("", "8x8x16:f16,f16,f32,f32", False),
    ],
)
def test_a_gpu_gets_only_the_matrix_shapes_that_it_lists(architecture, shapes, uses_matrices):
    settings = {**GPU, "architecture": architecture, "cooperativeMatrixShapes": shapes}
    program = compile_text(
        HALF_MATMUL, described(pretend(settings, backend="vulkan-spirv")).target.flags
    )
    float16, cooperative_matrix = 9, 6022
    assert float16 in spirv_capabilities(program)
    assert (cooperative_matrix in spirv_capabilities(program)) == uses_matrices
    assert b"max_workgroup_memory_bytes = 49152" in program


def test_a_driver_with_no_target_gets_the_one_that_its_properties_imply():
    declared = described(pretend(GPU, backend="vulkan-spirv")).target
    assert described(pretend(GPU, format="spirv")).target == declared
    [weakest] = described("described?format=spirv").target.flags
    assert "compute = fp32|int32, storage = b32, subgroup = none" in weakest


@pytest.mark.parametrize(
    ("card", "driver", "architecture", "ptx"),
    [
        (61, 12000, "sm_60", "7.6"),
        (86, 12000, "sm_86", "7.6"),
        (89, 12000, "sm_89", "7.8"),
        (90, 12040, "sm_80", "7.6"),
        (120, 12060, "sm_80", "7.6"),
        (150, 14000, "sm_120", "8.7"),
    ],
)
def test_a_card_gets_ptx_that_it_and_its_driver_load(card, driver, architecture, ptx):
    environment = {
        **over_the_cuda_double(),
        "CUDA_DOUBLE_ARCHITECTURE": str(card),
        "CUDA_DOUBLE_VERSION": str(driver),
    }
    program = compile_text(DOUBLE, described("cuda", env=environment).target.flags)
    assert f".version {ptx}\n.target {architecture}\n".encode() in program
    # The double refuses PTX that is too new for the card or the driver, and only notes the launch.
    flags = ["--device=cuda", "--module=program.vmfb", "--input=8xf32=3"]
    succeeded(run(HALYARD, "run", *flags, env={**environment, "CUDA_DOUBLE_RECORD": "launches"}))
    assert "main_dispatch_0" in Path("launches").read_text()
