"""What a call does to the arrays and tensors that it is given."""

import platform

import halyard
import numpy as np
import pytest
from harness import over_the_cuda_double, succeeded
from support import PROGRAMS, child, opened, values

PAIR = np.float32([5, 6])

each_way = pytest.mark.parametrize(
    "call",
    [lambda function, *inputs: function(*inputs), lambda f, *x: f.call_async(*x).result()],
    ids=["blocking", "async"],
)


def load(name, uri="local-task"):
    return halyard.load(PROGRAMS / f"{name}.vmfb", opened(uri))


def aligned(count, value):
    array = halyard.aligned_empty(count, np.float32)
    array[:] = value
    return array


def arrays_of_ones():
    """Those that a blocking call shares, and those that it copies."""
    np.save("ones.npy", np.ones(16384, np.float32))
    mapped = [np.load("ones.npy", mmap_mode=mode) for mode in ("r", "r+")]
    return [aligned(16384, 1), aligned(16385, 1)[1:], aligned(4, 1), *mapped]


@each_way
@pytest.mark.parametrize("name, uri", [("inputs", "local-task"), ("inputs_vulkan", "vulkan")])
def test_an_input_that_is_not_declared_as_written_never_changes(call, name, uri):
    program = load(name, uri)
    for given in [*arrays_of_ones(), program.devices[0].tensor(np.ones(4, np.float32))]:
        assert values(call(program.stamp, given, PAIR))[:3] == [5, 6, 1]
        assert (np.asarray(given) == 1).all()
    square = program.devices[0].tensor(np.float32([[1, 2], [3, 4]]))
    for _ in range(2):
        assert values(call(program.accumulate, square, square)) == [[44, 64], [96, 140]]


@pytest.mark.parametrize("name, uri", [("inputs", "local-task"), ("inputs_vulkan", "vulkan")])
def test_a_tensor_that_is_only_read_is_not_copied(name, uri):
    if uri == "local-task" and platform.machine() != "x86_64":
        pytest.skip("nothing says which bindings this processor's kernels write")
    program = load(name, uri)
    device, ones = program.devices[0], np.ones(1 << 16, np.float32)
    assert values(program.twice(device.tensor(ones)))[-1] == 2
    assert device.memory_statistics().peak_used < 3 * ones.nbytes


@each_way
def test_an_array_is_refused_where_the_function_is_meant_to_write(call):
    scale = load("torch").scale
    for cache in arrays_of_ones():
        with pytest.raises(halyard.InvalidArgumentError, match=r"writes to input0.*pass a Tensor"):
            call(scale, cache, 2 * np.array(cache))
        assert (cache == 1).all()
    square = np.ones((2, 2), np.float32)
    with pytest.raises(halyard.InvalidArgumentError, match=r"writes to input1.*pass a Tensor"):
        call(load("inputs").square_into, square, square)


@each_way
def test_a_tensor_receives_the_writes_of_a_program_from_pytorch(call):
    program = load("torch")
    factors = aligned(16384, 3)
    cache = program.devices[0].tensor(aligned(16384, 1))
    for expected in (3, 9):
        call(program.scale, cache, factors)
        assert (np.asarray(cache) == expected).all()


def test_the_flags_of_a_cuda_kernel_say_which_input_it_writes():
    script = """
        program = halyard.load(PROGRAMS + "/torch_cuda.vmfb", "cuda")
        cache = program.devices[0].tensor(FOUR)
        gate = halyard.Semaphore()  # the double cannot run this kernel
        program.scale.call_async(cache, FOUR, wait=gate.at(1))
        gate.fail("not to run")
        try:
            program.scale.call_async(FOUR, cache)
        except halyard.InvalidArgumentError as error:
            print(error)
    """
    assert "writes to input0" in succeeded(child(script, env=over_the_cuda_double()))
