"""Numbers as constants, patterns and inputs."""

import halyard
import ml_dtypes
import numpy as np
import pytest
from harness import KERNELS, PATIENCE, kernel_file, over_the_cuda_double, succeeded
from support import child, opened, tour, values


def constants_seen(constants, source=KERNELS / "python_constants.spv", **options):
    device = opened("vulkan")
    kernel = device.load_executable(source, **options).kernel()
    assert kernel.constant_types == "ffiiifif"
    result = device.tensor(np.zeros(10, np.float32))
    device.queue().dispatch(kernel, 1, [result], constants).wait(PATIENCE)
    return values(result)


def test_a_constant_takes_the_type_that_spirv_gives():
    given = [1, np.int64(-2), 3, np.True_, np.int8(-5), 2**40, np.array(7), np.array(0.5)]
    wanted = [1, -2, 3, 1, -5, 2**40, 7, 0.5]
    assert constants_seen(given) == [*wanted, 1, 0]
    for source in KERNELS / "python_constants.spv", (KERNELS / "python_constants.spv").read_bytes():
        assert constants_seen(given, source, specializations={3: 2, 4: -6}) == [*wanted, 2, -6]


def test_a_constant_that_cannot_take_its_type_is_refused():
    with pytest.raises(ValueError, match="constant 2 of the kernel 'main': it is an integer"):
        constants_seen([0, 0, 3.0, 0, 0, 0, 0, 0])
    with pytest.raises(ValueError, match=r"constant 0 .* does not fit in 32 bits"):
        constants_seen([1e39, 0, 0, 0, 0, 0, 0, 0])
    with pytest.raises(ValueError, match="specialisation constant 4: it is an integer"):
        constants_seen([0] * 8, specializations={4: 1.5})


def test_a_constant_takes_the_type_that_ptx_gives_on_the_cuda_double():
    script = """
        device = halyard.open_device("cuda")
        launch = halyard.Launch(workgroup_size=(256, 1, 1))
        kernel = device.load_executable(KERNELS + "/saxpy.ptx", launches=[launch]).kernel()
        x, out = device.tensor(FOUR), device.tensor(FOUR)
        commands = device.record().dispatch(kernel, 1, [x, x, out], [2, 4]).finish()
        device.queue().execute(commands).wait(PATIENCE)
        print(kernel.constant_types, out.tolist())
    """
    assert succeeded(child(script, env=over_the_cuda_double())) == "fi [3.0, 6.0, 9.0, 12.0]\n"


def test_a_constant_of_unknown_type_keeps_its_own():
    device = halyard.open_device()
    kernel = device.load_executable(kernel_file("local-task", "command_test")).kernel("arguments")
    words = device.tensor(np.zeros(6, np.uint32))
    given = [np.True_, np.array(1.0), ml_dtypes.bfloat16(1)]
    device.queue().dispatch(kernel, 1, [words], given).wait(PATIENCE)
    assert words[3:].tolist() == [1, 0x3F800000, 0x3F800000]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("f4", 1),
        ("f4", np.int32(-3)),
        ("f4", float("inf")),
        ("f2", 0.5),
        ("f8", 0),
        ("i4", 2.0),
        ("i8", -1),
        ("i8", 2**40 + 3),
        ("f8", 0.1),
        ("c8", 1 + 2j),
        ("u1", 7),
        ("i2", np.float64(3)),
        ("?", True),
        ("c8", 1 + 1j),
        (ml_dtypes.bfloat16, 3),
        (ml_dtypes.float8_e4m3fn, np.float32(0.5)),
    ],
)
def test_a_fill_sets_each_element_of_a_tensor(dtype, value):
    device = halyard.open_device()
    tensor = device.tensor(np.full(8, value == 0, dtype))
    device.queue().fill(tensor, value).wait(PATIENCE)
    assert tensor.tolist() == [value] * 8


@pytest.mark.parametrize(
    ("dtype", "value", "phrase"),
    [
        ("i4", 0.5, "cannot hold"),
        ("u1", 256, "cannot hold"),
        ("?", 2, "cannot hold"),
        ("f2", 1e6, "cannot hold"),
        ("f4", 1j, "cannot hold"),
        ("c16", 1, "at most 8 bytes"),
    ],
)
def test_a_fill_that_would_set_another_value_is_refused(dtype, value, phrase):
    device = halyard.open_device()
    with pytest.raises(ValueError, match=phrase):
        device.queue().fill(device.tensor(np.zeros(8, dtype)), value)


def test_numpys_scalars_are_patterns():
    device = halyard.open_device()
    buffer = device.allocate(4)
    for pattern, wanted in [
        (np.float64(1), b"\0\0\x80\x3f"),
        (np.int64(-2), b"\xfe\xff\xff\xff"),
        (np.True_, b"\1" * 4),
        (ml_dtypes.bfloat16(1), b"\x80\x3f" * 2),
        (ml_dtypes.float8_e5m2(1), b"\x3c" * 4),
    ]:
        device.queue().fill(buffer, pattern).wait(PATIENCE)
        assert buffer.read() == wanted


def test_eight_bytes_are_a_pattern():
    device = halyard.open_device()
    buffer = device.allocate(24)
    device.queue().fill(buffer, b"12345678").wait(PATIENCE)
    assert buffer.read() == b"12345678" * 3


def test_numpys_scalars_are_inputs():
    program = tour()
    wanted, two = program.numbers(1, 2, 3.0), program.double_until(np.int32(1), 2)
    assert program.numbers(np.int8(1), np.uint64(2), np.float16(3)) == wanted
    assert program.numbers(np.True_, two, ml_dtypes.bfloat16(3)) == wanted
    assert program.numbers(np.array(1), np.array(2), np.array(3)) == wanted
    for fraction in np.float32(1.5), np.float64(1.5), np.array(1.5), ml_dtypes.bfloat16(1.5):
        with pytest.raises(ValueError, match="must be an integer"):
            program.numbers(fraction, 2, 3)
    with pytest.raises(ValueError, match="must be a real number"):
        program.numbers(1, 2, np.complex64(3 + 1j))
