"""Every target that the compiler names: no result is wrong, and every refusal has a true cause."""

import re
import subprocess

import halyard
import pytest
from programs import (
    BUILD,
    COMPILER,
    HERE,
    OPERATIONS,
    advised_flags,
    check_operation,
    check_runs_or_is_refused_with_cause,
    compile_program,
    has,
    kernels_of,
    load,
    path_of,
    refusal_of,
    target_setting,
)

TARGETS = re.sub("#.*", "", (HERE / "targets.txt").read_text()).split()


def distinct_targets():
    """The first of each set of targets that give the same kernels, byte for byte, and the same
    settings for the runtime to read."""
    firsts = {}
    for target in TARGETS:
        path = path_of(f"target_{target}")
        settings = "compute", "storage", "subgroup", "subgroup_size_choices"
        key = kernels_of(path), *(target_setting(path, name) for name in settings)
        firsts.setdefault(key, target)
    return list(firsts.values())


def check_operations(device, path):
    program = halyard.load(path, device)
    side = int(re.search(rb"@matmul_i8\(%input0: tensor<(\d+)x", path.read_bytes())[1])
    ran = []
    for name in OPERATIONS:
        if name == "matmul_f16" and "fp16" not in target_setting(path, "compute"):
            message = refusal_of(check_operation, program, name, side)
            assert "uses f16 but was compiled for a target without it" in message
        elif check_runs_or_is_refused_with_cause(device, path, program, name, side):
            ran.append(name)
    return ran


def test_the_list_is_that_of_the_installed_compiler():
    # The build has compiled a program for each name, so the compiler knows them all.
    def output_of(flag):
        return subprocess.run([COMPILER, flag], capture_output=True, text=True, check=True).stdout

    assert "compiler version 3.14." in output_of("--version"), "update targets.txt for this release"
    examples = re.findall(r"'(\w+)'", re.search("--iree-vulkan-target=.*", output_of("--help"))[0])
    assert examples and set(examples) <= set(TARGETS)


def test_the_programs_reach_subgroups_and_cooperative_matrices():
    kernels = {
        each.name.partition("_dispatch")[0]: each for each in kernels_of(path_of("target_rdna3"))
    }
    subgroup_arithmetic = 63
    assert subgroup_arithmetic in kernels["sum"].capabilities & kernels["softmax"].capabilities
    assert kernels["matmul_f16"].matrix_sides == kernels["matmul_i8"].matrix_sides == {16}


@pytest.mark.parametrize("target", distinct_targets())
def test_each_operation_is_right_or_is_refused_for_what_the_device_lacks(device, target):
    check_operations(device, path_of(f"target_{target}"))


# With min_limits the driver names no architecture, so the advice describes the device.
@pytest.mark.parametrize("options", ["", "&min_limits=1"])
def test_the_advised_target_runs_all_that_the_device_has_types_for(options, tmp_path):
    device = halyard.open_device(f"vulkan://?validation=1{options}")
    flags = advised_flags(refusal_of(check_operation, load("target_adreno", device), "sum"))
    if architecture := device.info.properties.get("architecture"):
        assert f"--iree-vulkan-target={architecture}" in flags
    else:
        invocations = device.info.properties["maxComputeWorkGroupInvocations"]
        assert f"max_thread_count_per_workgroup = {invocations}," in flags[0]
    aligning = "--iree-stream-resource-min-offset-alignment=256"
    assert (aligning in flags) == (device.info.limits.binding_alignment == 256)
    has_narrow_types = has(device, "shaderFloat16") and has(device, "shaderInt8")
    source = BUILD / f"tests/vulkan_programs/operations_{32 if has_narrow_types else 7}.mlir"
    path = compile_program(source, flags, tmp_path / "advised.vmfb")
    expected = [name for name in OPERATIONS if has_narrow_types or name != "matmul_f16"]
    assert check_operations(device, path) == expected
