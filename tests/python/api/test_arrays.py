"""Arrays in and out, through the buffer protocol and DLPack."""

import array
import ctypes
import gc
import weakref

import halyard
import ml_dtypes
import numpy as np
import pytest
from harness import BUILD, PATIENCE, over_the_cuda_double, succeeded
from support import FOUR, PROGRAMS, calls, child, each_device, opened, tour, values

GRID = np.arange(24, dtype=np.float32).reshape(6, 4)


class OnlyDLPack:
    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()


class OldDLPack(OnlyDLPack):
    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__()


def read_only(given):
    view = given.view()
    view.flags.writeable = False
    return view


def aligned(given):
    copy = halyard.aligned_empty(given.shape, given.dtype)
    copy[...] = given
    return copy


LAYOUTS = {
    "plain": GRID,
    "strided": GRID[::2],
    "reversed": GRID[::-1, ::-1],
    "column-major": np.asfortranarray(GRID),
    "broadcast": np.broadcast_to(FOUR, (3, 4)),
    "read-only": read_only(aligned(GRID)),
    "big-endian": GRID.astype(">f4"),
    "big-endian and strided": GRID.astype(">f4")[::2],
    "misaligned": np.frombuffer(b"x" + GRID.tobytes(), np.float32, offset=1).reshape(6, 4),
    "empty": GRID[:0],
    "large": aligned(np.tile(GRID, (1000, 1))),
}


@each_device
def test_every_layout_gives_the_right_answer(uri):
    square = tour(uri).dynamic
    for name, given in LAYOUTS.items():
        forms = [given, memoryview(given)]
        if given.dtype.isnative:
            forms.append(OnlyDLPack(given))
        for form in forms:
            assert values(square(form, form)) == (given * given).tolist(), (name, form)


FLOAT8 = [f"float8_{name}" for name in ("e5m2", "e4m3fn", "e5m2fnuz", "e4m3fnuz", "e8m0fnu")]


@pytest.mark.parametrize("dtype", [*"bhilqBHILQ?efdFD", ">i2", ">c8", ml_dtypes.bfloat16, *FLOAT8])
def test_each_type_goes_in_and_out(dtype):
    device = halyard.open_device()
    grid = (GRID + 1).astype(dtype)
    for given in grid, grid.T, np.array(1, dtype), grid[0, 0]:
        tensor = device.tensor(given)
        again = device.tensor(OnlyDLPack(tensor))
        for each in tensor, again:
            assert (each.shape, each.dtype) == (given.shape, given.dtype.newbyteorder("="))
            assert np.array_equal(np.asarray(each), given)


def test_a_tensor_of_one_element_is_a_number():
    tensor = halyard.open_device().tensor
    assert not tensor(False) and tensor([True])
    assert (int(tensor(np.int8(55))), float(tensor(np.float32([[0.5]])))) == (55, 0.5)
    with pytest.raises(ValueError, match=r"one element, not \(4,\)"):
        bool(tensor(FOUR))


def test_other_exporters_are_read():
    device = halyard.open_device()
    big = (ctypes.c_int16.__ctype_be__ * 2)(1, 2)
    for given in array.array("i", [1, 2]), b"\1\2", big, [1, 2], OldDLPack(FOUR[:2]):
        assert values(device.tensor(given)) == [1, 2]
    record = np.array([(1, 2)], [("a", ">u2"), ("b", "u1")])
    assert device.upload(record).read() == b"\1\0\2"
    with pytest.raises(halyard.InvalidArgumentError, match="no tensor has"):
        device.tensor(record)


@pytest.mark.parametrize("wrap", [lambda given: given, OnlyDLPack])
def test_aligned_memory_is_shared_both_ways(wrap):
    device, given = halyard.open_device(), aligned(GRID)
    tensor = device.tensor(wrap(given), copy=False)
    for view in (
        np.asarray(tensor),
        np.from_dlpack(tensor),
        np.asarray(device.tensor(wrap(given), copy=None)),
    ):
        assert np.shares_memory(view, given) and view.flags.writeable
    assert not np.shares_memory(np.asarray(device.tensor(wrap(given))), given)
    assert not np.shares_memory(np.from_dlpack(tensor, copy=True), given)
    for bad, phrase in (given.ravel()[1:], "64"), (read_only(given), "read-only"), (given.T, "C-"):
        with pytest.raises(halyard.InvalidArgumentError, match=phrase):
            device.tensor(wrap(bad), copy=False)


def test_a_call_borrows_a_large_array():
    program, given = halyard.load(PROGRAMS / "python_scale.vmfb"), aligned(np.ones((2**16, 3), "f"))
    assert values(program.scale(given))[-1] == [1, 10, 100]
    assert given.nbytes <= program.devices[0].memory_statistics().peak_used < 2 * given.nbytes


def test_results_do_not_change_with_their_input():
    weights = {"model": halyard.Parameters.from_arrays({"scale": FOUR})}
    same = halyard.load(PROGRAMS / "python_weights.vmfb", parameters=weights).same
    given, gate = aligned(np.zeros(16384, np.float32)), halyard.Semaphore()
    result, call = same(given), same.call_async(given, wait=gate.at(1))
    given[:] = 1
    gate.signal(1)
    assert not np.asarray(result).any() and not np.asarray(call.result(PATIENCE)).any()


def test_a_buffer_that_is_a_result_does_not_change_with_its_input():
    weights = {"model": halyard.Parameters.from_arrays({"scale": FOUR})}
    program = halyard.load(PROGRAMS / "python_weights.vmfb", parameters=weights)
    given = aligned(np.zeros(16384, np.float32))
    result = program.buffer_of(given)
    given[:] = 1
    assert not any(result.buffer.read())


def test_a_global_does_not_change_with_the_array_that_set_it():
    program, given = calls(), aligned(np.ones(16384, np.float32))
    program.keep(given)
    given[:] = 2
    assert np.asarray(program.kept_value()).max() == 1


def test_a_result_is_read_in_place_and_cannot_be_written():
    constant = tour().several(FOUR)[2]
    view = np.asarray(constant)
    assert np.shares_memory(view, np.from_dlpack(constant)) and not view.flags.writeable
    assert not np.from_dlpack(constant).flags.writeable
    assert memoryview(constant).readonly and bytes(constant) == view.tobytes()
    # An old capsule cannot say so, and gets a copy.
    assert not np.shares_memory(view, np.from_dlpack(OldDLPack(constant)))
    with pytest.raises(BufferError, match="without a copy"):
        constant.__dlpack__(copy=False)
    assert repr(constant) == "Tensor([ 7, -8,  9], shape=(3,), dtype=int32)"


@pytest.mark.parametrize("wrap", [lambda given: given, OnlyDLPack])
def test_a_shared_array_lives_as_long_as_its_tensor(wrap):
    device, given = halyard.open_device(), aligned(GRID)
    alive = weakref.ref(given)
    capsule = device.tensor(wrap(given), copy=False).__dlpack__()
    del given
    gc.collect()
    assert alive() is not None
    del capsule
    device.close()
    assert alive() is None


@each_device
def test_a_tensor_lies_over_a_buffer(uri):
    buffer = opened(uri).upload(GRID)
    assert values(halyard.Tensor(buffer.range(64), np.float32, (2, 4))) == GRID[4:].tolist()
    with pytest.raises(halyard.InvalidArgumentError, match="takes 100 bytes"):
        halyard.Tensor(buffer, np.float32, (25,))


@pytest.mark.parametrize("reader", ["asarray", "from_dlpack", "another device"])
def test_uncached_memory_is_fetched_by_its_own_device(reader):
    device = halyard.open_device("simulated?uncached=1", driver_path=[BUILD / "tests/drivers"])
    given = np.arange(10_000, dtype=np.float32)
    tensor = device.tensor(given, copy=True)
    assert tensor.range.buffer.mappable and not tensor.range.buffer.fast_to_read
    assert device.queue_statistics()[0].submitted == 0
    if reader == "another device":
        cpu = halyard.open_device()
        target = cpu.tensor(np.zeros_like(given), copy=True)
        cpu.queue().copy(tensor, target).wait(PATIENCE)
        seen = np.asarray(target)
    else:
        seen = getattr(np, reader)(tensor)
    np.testing.assert_array_equal(seen, given)
    assert device.queue_statistics()[0].submitted == 1


def test_memory_that_cannot_be_mapped_and_dlpack_on_the_cuda_double():
    script = """
        import mmap

        # Like CuPy's arrays, a closed map has the buffer protocol, and refuses it.
        class Spy(mmap.mmap):
            def __new__(cls):
                spy = super().__new__(cls, -1, 1)
                spy.close()
                return spy
            def __dlpack__(self, **options):
                asked.append(options.get("stream"))
                return tensor.__dlpack__(**options)
            def __dlpack_device__(self):
                return tensor.__dlpack_device__()

        device, asked = halyard.open_device("cuda"), []
        tensor = device.tensor(FOUR, copy=True)
        assert tensor.__dlpack_device__() == (2, 0) and not tensor.range.buffer.mappable
        shared, copied = device.tensor(Spy(), copy=False), device.tensor(Spy())
        assert asked == [device.native_handle("CUstream")] * 2
        device.queue().fill(tensor, 9.0).wait()
        on_cpu = halyard.open_device().tensor(Spy())
        del device, tensor
        print(np.asarray(shared), np.from_dlpack(copied, device="cpu"), np.asarray(on_cpu))
    """
    printed = succeeded(child(script, env=over_the_cuda_double()))
    assert printed == "[9. 9. 9. 9.] [1. 2. 3. 4.] [9. 9. 9. 9.]\n"
