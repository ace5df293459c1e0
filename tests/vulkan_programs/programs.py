"""The compiled programs, what they should give, and what their kernels need of a device."""

import os
import re
import shlex
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import halyard
import numpy as np
import pytest

BUILD = Path(os.environ["HALYARD_TEST_BUILD"])
COMPILER = os.environ["HALYARD_TEST_IREE_COMPILE"]
HERE = Path(__file__).parent
OPERATIONS = ["sum", "softmax", "matmul_f32", "matmul_f16", "matmul_i8"]

# SPIR-V's numbers for capabilities, and the Vulkan feature that each needs.
FEATURES = {
    9: "shaderFloat16",
    11: "shaderInt64",
    22: "shaderInt16",
    39: "shaderInt8",
    4433: "storageBuffer16BitAccess",
    4448: "storageBuffer8BitAccess",
    5347: "bufferDeviceAddress",
    6019: "shaderIntegerDotProduct",
    6022: "cooperativeMatrix",
}
SUBGROUP_CAPABILITIES = {*range(61, 69), 6022}


def path_of(name):
    return BUILD / "programs" / f"vulkan_{name}.vmfb"


def load(name, device):
    return halyard.load(path_of(name), device)


def integers(shape, dtype, seed=0, limit=4):
    """Small enough that every sum of products here is exact, even in f16."""
    return np.random.default_rng(seed).integers(-limit, limit, shape).astype(dtype)


def refusal_of(function, *inputs):
    with pytest.raises(halyard.UnsupportedError) as raised:
        function(*inputs)
    return raised.value.cause


def advised_flags(message):
    return shlex.split(message.partition("compile with ")[2].splitlines()[0])


def compile_program(source, flags, output):
    command = [COMPILER, source, *flags, "-o", output]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return output


def has(device, feature):
    return device.info.properties.get(feature) == "1"


def runs_subgroups_of(device, size):
    properties = device.info.properties
    return int(properties["minSubgroupSize"]) <= size <= int(properties["maxSubgroupSize"])


def check_operation(program, name, side=32):
    """Calls a function of operations.mlir.in or matrices.mlir.in, and compares it with NumPy."""
    if name == "sum":
        x = integers((4, 512), np.float32, limit=100)
        np.testing.assert_array_equal(program[name](x), x.sum(1))
    elif name == "softmax":
        x = integers((4, 256), np.float32)
        powers = np.exp(x)
        np.testing.assert_allclose(program[name](x), powers / powers.sum(1, keepdims=True), 1e-4)
    else:
        dtype = {"f32": np.float32, "f16": np.float16, "i8": np.int8}[name.split("_")[1]]
        shape = (32, 32) if dtype == np.float32 else (side, side)
        a, b = (integers(shape, dtype, seed, 128 if dtype == np.int8 else 4) for seed in (1, 2))
        np.testing.assert_array_equal(program[name](a, b), a.astype(int) @ b.astype(int))


@dataclass(frozen=True)
class Kernel:
    """Read from the file by the test itself, so that it does not depend on Halyard's reading."""

    code: bytes
    name: str
    capabilities: frozenset[int]
    invocations: int
    matrix_sides: frozenset[int]


def read_kernel(code):
    words = np.frombuffer(code, np.uint32).tolist()
    instructions = {}
    at = 5
    while at < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        instructions.setdefault(opcode, []).append(words[at + 1 : at + length])
        at += length
    capability, entry_point, execution_mode, constant, matrix_type = 17, 15, 16, 43, 4456
    constants = {operands[1]: operands[2] for operands in instructions[constant]}
    return Kernel(
        code,
        np.uint32(instructions[entry_point][0][2:]).tobytes().partition(b"\0")[0].decode(),
        frozenset(operands[0] for operands in instructions[capability]),
        int(np.prod(instructions[execution_mode][0][2:])),
        frozenset(constants[id] for each in instructions.get(matrix_type, []) for id in each[3:5]),
    )


def kernels_of(path):
    """Each SPIR-V module is a vector in a FlatBuffer, so its length in words precedes it."""
    data = path.read_bytes()
    starts = [found.start() for found in re.finditer(struct.pack("<I", 0x07230203), data)]
    return tuple(
        read_kernel(data[at : at + 4 * struct.unpack_from("<I", data, at - 4)[0]]) for at in starts
    )


def target_setting(path, name):
    return re.search(rf"\b{name} = (\[.*?\]|[^,]*)".encode(), path.read_bytes())[1].decode()


def lacks(device, path, function):
    """A phrase for each thing that the function's kernels need and the device does not have."""
    properties = device.info.properties
    size = min(map(int, re.findall(r"\d+", target_setting(path, "subgroup_size_choices"))))
    kernels = [each for each in kernels_of(path) if each.name.startswith(f"{function}_dispatch_")]
    assert kernels
    lacking = []
    for kernel in kernels:
        needed = [FEATURES[each] for each in kernel.capabilities if each in FEATURES]
        lacking += [feature for feature in needed if not has(device, feature)]
        if kernel.capabilities & SUBGROUP_CAPABILITIES and not runs_subgroups_of(device, size):
            lacking.append(f"subgroups of {size} ")
        sides = set(map(int, re.findall(r"(\d+)[x:]", properties["cooperativeMatrixShapes"])))
        lacking += [f"{side}x" for side in kernel.matrix_sides - sides]
        if kernel.invocations > int(properties["maxComputeWorkGroupInvocations"]):
            lacking.append(f"{kernel.invocations}")
    return lacking


def check_runs_or_is_refused_with_cause(device, path, program, function, side=32):
    """Returns whether it ran."""
    lacking = lacks(device, path, function)
    if not lacking:
        check_operation(program, function, side)
        return True
    message = refusal_of(check_operation, program, function, side)
    cause = message.partition("cannot run: ")[2].partition("compile with ")[0]
    assert any(phrase in cause for phrase in lacking), (lacking, message)
    return False
