"""Runs kernels and compiled programs on any of Halyard's devices, with NumPy and asyncio.

device = halyard.open_device("vulkan")
program = halyard.load("model.onnx", device=device)  # or a compiled .vmfb file
result = program.main(array)  # it behaves as a NumPy array
result = await program.main.call_async(array)
"""

import sys

from halyard import _native, _tensor
from halyard._arrays import aligned_empty
from halyard._bridge import LoopBridge
from halyard._compile import CompileOptions
from halyard._errors import (
    AbortedError,
    CancelledError,
    DeadlineExceededError,
    DeviceLostError,
    Error,
    FailedPreconditionError,
    InternalError,
    InvalidArgumentError,
    IoError,
    NotFoundError,
    OutOfMemoryError,
    OutOfRangeError,
    UnavailableError,
    UnsupportedError,
)
from halyard._info import (
    Counter,
    DeviceInfo,
    DriverInfo,
    HeapInfo,
    Launch,
    Limits,
    MemoryStatistics,
    QueueInfo,
    QueueStatistics,
)
from halyard._native import (
    Buffer,
    Channel,
    Collective,
    CommandBuffer,
    CommandRecorder,
    Device,
    Donation,
    Executable,
    Fence,
    FenceDescriptor,
    File,
    Kernel,
    Layer,
    List,
    Mapping,
    Module,
    Opaque,
    Parameter,
    Queue,
    Range,
    Scope,
    Semaphore,
    Tensor,
    list_drivers,
    load_layer,
    open_channel,
    open_device,
    open_devices,
    set_log_level,
)
from halyard._parameters import Parameters
from halyard._program import Call, Function, Program, load
from halyard._signature import ValueInfo
from halyard._sinks import NpySink, print_trace
from halyard._torch_entry import compile

# Loading the compiled half turns the GIL on, unless that was forbidden.
if not getattr(sys, "_is_gil_enabled", lambda: True)():
    raise ImportError("halyard needs the GIL, so run Python without PYTHON_GIL=0 and -X gil=0")

_tensor.install()

__version__ = _native.version()

__all__ = [
    "AbortedError",
    "Buffer",
    "Call",
    "CancelledError",
    "Channel",
    "Collective",
    "CommandBuffer",
    "CommandRecorder",
    "CompileOptions",
    "Counter",
    "DeadlineExceededError",
    "Device",
    "DeviceInfo",
    "DeviceLostError",
    "Donation",
    "DriverInfo",
    "Error",
    "Executable",
    "FailedPreconditionError",
    "Fence",
    "FenceDescriptor",
    "File",
    "Function",
    "HeapInfo",
    "InternalError",
    "InvalidArgumentError",
    "IoError",
    "Kernel",
    "Launch",
    "Layer",
    "Limits",
    "List",
    "LoopBridge",
    "Mapping",
    "MemoryStatistics",
    "Module",
    "NotFoundError",
    "NpySink",
    "Opaque",
    "OutOfMemoryError",
    "OutOfRangeError",
    "Parameter",
    "Parameters",
    "Program",
    "Queue",
    "QueueInfo",
    "QueueStatistics",
    "Range",
    "Scope",
    "Semaphore",
    "Tensor",
    "UnavailableError",
    "UnsupportedError",
    "ValueInfo",
    "aligned_empty",
    "compile",
    "list_drivers",
    "load",
    "load_layer",
    "open_channel",
    "open_device",
    "open_devices",
    "print_trace",
    "set_log_level",
]
