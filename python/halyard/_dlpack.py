"""DLPack in both directions, for the host's memory and for a CUDA device's."""

import math
from typing import Any

import numpy as np

from halyard import _arrays, _native
from halyard._errors import InvalidArgumentError, UnsupportedError

_CPU, _CUDA, _CUDA_HOST = 1, 2, 3
_VERSION = (1, 1)
# The stream numbers that stand for no stream of the consumer's own. CUDA's legacy stream, 1, waits
# for each thread's default stream, 2, and the thread that releases an array may be any.
_DEFAULT_STREAMS, _LEGACY_STREAM = (-1, 0, 2), 1
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_ML_CODES = {
    "bfloat16": 4,
    "complex32": 5,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
}
# DLPack's code, bits and lanes for each element.
_TYPES = {
    element: (_CODES[dtype.kind], dtype.itemsize * 8, 1)
    for element, dtype in _arrays.DTYPES.items()
} | {element: (_ML_CODES[name], element & 0xFF, 1) for element, name in _arrays.ML_DTYPES.items()}
_ELEMENTS = {kind: element for element, kind in reversed(_TYPES.items())}


def _with_signs_applied(given: Any, in_place: bool) -> Any:
    """PyTorch can put off a negation or a conjugation, which DLPack has no way to say."""
    for flag in ("neg", "conj"):
        if hasattr(given, f"resolve_{flag}") and getattr(given, f"is_{flag}")():
            if in_place:
                raise InvalidArgumentError(
                    f"the array's memory does not hold its values, so call resolve_{flag}() first"
                )
            given = getattr(given, f"resolve_{flag}")()
    return given


def _take(given: Any, **options: Any) -> tuple[_native.ForeignArray, int]:
    """What a producer gives, and the number of its element."""
    try:
        capsule = given.__dlpack__(max_version=_VERSION, **options)
    except TypeError:
        # One from before 2023 knows only the stream.
        known = {name: value for name, value in options.items() if name == "stream"}
        capsule = given.__dlpack__(**known)
    foreign = _native.ForeignArray(capsule)
    if foreign.dtype not in _ELEMENTS:
        raise InvalidArgumentError(f"no tensor has DLPack's code, bits and lanes {foreign.dtype}")
    return foreign, _ELEMENTS[foreign.dtype]


class _HostView:
    """Shows NumPy the elements as unsigned integers, where it lacks their type."""

    def __init__(self, foreign: _native.ForeignArray, element: int) -> None:
        dtype = np.dtype(_arrays.DTYPES.get(element, f"u{_arrays.bytes_of(element)}"))
        self.foreign = foreign
        self.__array_interface__ = {
            "version": 3,
            "typestr": dtype.str,
            "shape": tuple(foreign.shape),
            "strides": tuple(stride * dtype.itemsize for stride in foreign.strides),
            # An empty array may have no address, which NumPy refuses.
            "data": (foreign.address or _arrays.ALIGNMENT, not foreign.writable),
        }


def view_on_host(given: Any, in_place: bool) -> tuple[_arrays.Array, int]:
    given = _with_signs_applied(given, in_place)
    on_host = given.__dlpack_device__()[0] in (_CPU, _CUDA_HOST)
    if in_place and not on_host:
        raise InvalidArgumentError("the array is in a GPU's memory, and cannot be used in place")
    if not in_place:
        foreign, element = _take(given) if on_host else _take(given, dl_device=(_CPU, 0))
    else:
        try:
            foreign, element = _take(given, copy=False)
        except BufferError as error:
            raise InvalidArgumentError(f"the array cannot be used in place: {error}") from None
    if foreign.device_type not in (_CPU, _CUDA_HOST):
        raise UnsupportedError("the array is in a GPU's memory, so copy it to the host first")
    return np.asarray(_HostView(foreign, element)), element


def _is_dense(foreign: _native.ForeignArray) -> bool:
    shape = foreign.shape
    return all(
        extent == 1 or stride == math.prod(shape[axis + 1 :])
        for axis, (extent, stride) in enumerate(zip(shape, foreign.strides, strict=True))
    )


def adopt_gpu_array(
    device: _native.Device, given: Any, copy: bool, in_place: bool
) -> _native.Tensor | None:
    """A tensor for an array that is on this GPU. None if it has to go through the host."""
    if not hasattr(given, "__dlpack__") or tuple(given.__dlpack_device__()) != (_CUDA, device._gpu):
        return None
    stream = device.native_handle("CUstream")
    foreign, element = _take(_with_signs_applied(given, in_place), stream=stream)
    size = math.prod(foreign.shape) * foreign.dtype[1] // 8
    if size == 0 or foreign.address % _arrays.ALIGNMENT or not _is_dense(foreign):
        return None
    if in_place and not foreign.writable:
        raise InvalidArgumentError("sharing the array's memory: it is read-only")
    memory = device.import_memory("CUdeviceptr", foreign.address, size, foreign)
    # The producer has put its work before that stream's, but a program may use any queue.
    ready = device.import_sync("CUstream", stream)
    if copy or not foreign.writable:
        source, memory = memory, device.allocate(size)
        ready = device.queue().copy(source, memory, wait=ready)
    ready.wait()
    return _native.Tensor(memory, _arrays.dtype_of(element), foreign.shape)


def _gpu_address(tensor: _native.Tensor) -> int | None:
    place = tensor._range
    if tensor._gpu is None or place.buffer is None or place.buffer.mappable or not place.length:
        return None
    try:
        return sum(place.buffer.export_memory("CUdeviceptr")) + place.offset
    except UnsupportedError:
        # The driver cannot export this memory, so DLPack gets a copy on the host.
        return None


def device_of(tensor: _native.Tensor) -> tuple[int, int]:
    return (_CPU, 0) if _gpu_address(tensor) is None else (_CUDA, tensor._gpu or 0)


def to_capsule(
    tensor: _native.Tensor,
    stream: int | None,
    max_version: tuple[int, int] | None,
    device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    """It waits until the tensor is complete, so the consumer's stream has nothing to wait for."""
    if tensor._element not in _TYPES:
        raise BufferError(f"DLPack has no type for the element {tensor._element:#010x}")
    own = device_of(tensor)
    wanted = own if device is None else tuple(device)
    if wanted not in (own, (_CPU, 0)):
        raise BufferError(f"the tensor is on DLPack's device {own}, and cannot go to {wanted}")
    owner: Any
    if wanted[0] == _CUDA:
        copied = bool(copy)
        tensor._wait_until_ready()
        tensor = tensor._copy() if copied else tensor
        buffer = tensor._range.buffer
        assert buffer is not None
        gpu, address, writable = tensor._gpu, _gpu_address(tensor) or 0, tensor._writable
        followed = _LEGACY_STREAM if stream is None or stream in _DEFAULT_STREAMS else stream
        owner = _native.StreamExport(buffer, followed)
    else:
        # An old capsule cannot say that it is read-only.
        versioned = max_version is not None and max_version[0] >= _VERSION[0]
        in_place = _arrays.is_read_in_place(tensor) and (versioned or tensor._writable)
        if copy is False and not in_place:
            raise BufferError("the tensor cannot be exported without a copy")
        copied = bool(copy) or not in_place
        # A copy that nobody asked for stays read-only, as a write to it would not reach the tensor.
        owner = np.frombuffer(_arrays.memory_of(tensor), np.uint8)
        if copy or (copied and not versioned):
            owner = owner.copy()
        gpu, address, writable = None, owner.ctypes.data, owner.flags.writeable
    code, bits, _ = _TYPES[tensor._element]
    producer = _native.dlpack_producer(address, tensor.shape, code, bits, gpu, writable, owner)
    capsule = producer.__dlpack__(max_version=max_version)
    if copied:
        _native.mark_copied(capsule)
    return capsule
