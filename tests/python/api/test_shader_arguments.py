"""A shader's 64-bit constants, binding numbers and subgroup size."""

import struct

import halyard
import numpy as np
import pytest
from harness import KERNELS, PATIENCE, kernel_file, missing
from support import opened, values


def load(device, name, **options):
    path = KERNELS / f"vulkan_{name}.spv"
    if not path.exists():
        missing("spirv-as, for the Vulkan driver's test shaders")
    return device.load_executable(path, **options).kernel()


def wide_results(constants, **options):
    device = opened("vulkan")
    kernel = load(device, "wide_constants", **options)
    assert kernel.constant_types == "f-F-I-"
    result = device.tensor(np.zeros(2))
    device.queue().dispatch(kernel, 1, [result], constants).wait(PATIENCE)
    return values(result)


def test_numbers_take_64_bits_where_the_shader_has_them():
    assert wide_results([0, 0.1, -(2**40)]) == [0.1, -(2**40)]
    assert wide_results(iter([1, 2**30 + 1, 2**64 - 1])) == [2**30 + 2, -1]
    given = {0: 0.1, 1: 2**40, 2: -2, 3: 7}
    assert wide_results([0, 1, 0], specializations=given) == [0.1, 2**40 + 5]


def test_a_constant_may_be_its_bytes_or_its_words():
    assert wide_results([0, struct.pack("d", 0.1), struct.pack("q", -3)]) == [0.1, -3]
    assert wide_results([0.25, 0, 0, 0x3FF80000, 3, 0]) == [1.75, 3]


def test_eight_bytes_reach_a_kernel_of_unknown_types():
    device = halyard.open_device()
    kernel = device.load_executable(kernel_file("local-task", "command_test")).kernel("arguments")
    words = device.tensor(np.zeros(6, np.uint32))
    device.queue().dispatch(kernel, 1, [words], [struct.pack("II", 5, 6), 7]).wait(PATIENCE)
    assert words[3:].tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("constants", "phrase"),
    [
        ([0, 0, 1.5], "constant 2 of the kernel 'main': it is an integer"),
        ([0, 0, 2**64], "does not fit in 64 bits"),
        ([0, b"1234", 0], "it takes 8 bytes, not 4"),
        ([b"12345678", 0, 0], "it takes 4 bytes, not 8"),
        ([0.5] * 6, "constant 2 of the kernel 'main': it is an integer"),
    ],
)
def test_a_constant_that_does_not_suit_is_refused(constants, phrase):
    with pytest.raises(ValueError, match=phrase):
        wide_results(constants)


def test_a_half_precision_specialisation_is_converted():
    device = opened("vulkan")
    result = device.tensor(np.zeros(1, np.float32))
    kernel = load(device, "half_constant", specializations={0: 2.5})
    device.queue().dispatch(kernel, 1, [result]).wait(PATIENCE)
    assert values(result) == [2.5]
    with pytest.raises(ValueError, match="does not fit in 16 bits"):
        load(device, "half_constant", specializations={0: 1e6})


def test_a_kernel_lists_the_bindings_that_it_uses():
    kernel = load(opened("vulkan"), "sparse")
    assert (kernel.binding_numbers, kernel.binding_count) == ([0, 2], 4)


def test_a_launch_asks_for_a_subgroup_size():
    device = opened("vulkan")
    size = load(device, "subgroups").subgroup_size
    kernel = load(device, "subgroups", launches=[halyard.Launch(subgroup_size=size)])
    result = device.tensor(np.zeros(2, np.uint32))
    device.queue().dispatch(kernel, 1, [result]).wait(PATIENCE)
    assert values(result) == [size, size]
    with pytest.raises(halyard.UnsupportedError, match="needs subgroups of 256"):
        load(device, "subgroups", launches=[halyard.Launch(subgroup_size=256)])
