"""What an exported capsule says, and how long its memory stays out of use."""

import ctypes

import halyard
import ml_dtypes
import numpy as np
import pytest
from harness import BUILD, over_the_cuda_double, succeeded
from support import FOUR, child

READ_ONLY, IS_COPIED = 1, 2


def header_of(tensor, **options):
    """The flags, and the code and bits of the type, from a DLManagedTensorVersioned."""
    capsule = tensor.__dlpack__(max_version=(1, 1), **options)
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    data = ctypes.string_at(address, 56)
    return data[24], data[52], data[53]


@pytest.mark.parametrize(
    ("name", "code"),
    [("e4m3fn", 10), ("e4m3fnuz", 11), ("e5m2", 12), ("e5m2fnuz", 13), ("e8m0fnu", 14)],
)
def test_8_bit_floats_have_dlpacks_codes(name, code):
    tensor = halyard.open_device().tensor(FOUR.astype(getattr(ml_dtypes, f"float8_{name}")))
    assert header_of(tensor) == (0, code, 8)


def test_a_copy_is_flagged():
    assert header_of(halyard.open_device().tensor(FOUR), copy=True)[0] == IS_COPIED
    device = halyard.open_device("simulated?uncached=1", driver_path=[BUILD / "tests/drivers"])
    tensor = device.tensor(FOUR)
    assert header_of(tensor)[0] == IS_COPIED | READ_ONLY
    assert header_of(tensor, copy=True)[0] == IS_COPIED
    np.from_dlpack(tensor, copy=True)[0] = 9
    assert tensor[0] == 1


@pytest.mark.parametrize("stream", ["own", "None", "2"])
def test_memory_waits_for_the_consumers_stream_on_the_cuda_double(stream):
    script = f"""
        import ctypes, time
        device, consumer = halyard.open_device("cuda"), halyard.open_device("cuda")
        own = consumer.native_handle("CUstream")
        double = ctypes.CDLL("libcuda.so.1")
        hold = double._ZN11cuda_double4holdEP11CUstream_st
        release = double._ZN11cuda_double7releaseEP11CUstream_st
        held = ctypes.c_void_p(own if {stream} == own else None)

        def address(buffer):
            return sum(buffer.export_memory("CUdeviceptr"))

        tensor = halyard.Tensor(device.allocate(4096), np.float32, (1024,))
        first = address(tensor.range.buffer)
        hold(held)
        capsule = tensor.__dlpack__(stream={stream})
        del tensor, capsule
        print(address(device.allocate(4096)) == first, device.memory_statistics().used)
        release(held)
        while device.memory_statistics().used:
            time.sleep(0.001)
        print(address(device.allocate(4096)) == first)
    """
    assert succeeded(child(script, env=over_the_cuda_double())) == "False 4096\nTrue\n"


def test_a_tensor_on_the_cuda_double_is_written_and_copied():
    script = """
        class Copying:
            def __dlpack__(self, **options):
                return tensor.__dlpack__(copy=True, **options)
            def __dlpack_device__(self):
                return tensor.__dlpack_device__()

        device = halyard.open_device("cuda")
        tensor = device.tensor(FOUR)
        copied = device.tensor(Copying(), copy=False)
        tensor[1] = 7
        tensor *= 2
        print(tensor.tolist(), copied.tolist())
        del copied
    """
    printed = succeeded(child(script, env=over_the_cuda_double()))
    assert printed == "[2.0, 14.0, 6.0, 8.0] [1.0, 2.0, 3.0, 4.0]\n"


class LazilySigned:
    """A double of a PyTorch tensor whose negative or conjugate bit is set."""

    def __init__(self, stored, *bits):
        self.stored, self.bits = stored, set(bits)
        self.__dlpack__, self.__dlpack_device__ = stored.__dlpack__, stored.__dlpack_device__

    def is_neg(self):
        return "neg" in self.bits

    def is_conj(self):
        return "conj" in self.bits

    def resolve_neg(self):
        return LazilySigned(-self.stored, *self.bits - {"neg"})

    def resolve_conj(self):
        return LazilySigned(self.stored.conj(), *self.bits - {"conj"})


@pytest.mark.parametrize(
    ("bits", "wanted"), [(["neg"], -1 - 2j), (["conj"], 1 - 2j), (["neg", "conj"], -1 + 2j)]
)
def test_a_sign_that_the_producer_has_put_off_is_applied(bits, wanted):
    device, given = halyard.open_device(), LazilySigned(np.complex64([1 + 2j]), *bits)
    assert device.tensor(given).tolist() == [wanted]
    with pytest.raises(halyard.InvalidArgumentError, match=f"resolve_{bits[0]}"):
        device.tensor(given, copy=False)
