# Written by scripts/make_stub.py, from the compiled module.
"""The compiled half of the package. Import its names from halyard."""

from collections.abc import (
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Mapping as _Mapping,
    Sequence
)
import os
from typing import Any, SupportsFloat

import numpy
import numpy.typing

import halyard._info
import halyard._tensor
import halyard._types


def report_leaks(on: bool = True) -> None:
    """Lists, at exit, the objects that were never destroyed."""

def version() -> str: ...

def set_log_level(level: str) -> None:
    """
    Sets what goes to standard error: 'error', 'warning', 'info' or 'debug'.
    """

def finish_at_sigterm() -> None:
    """
    Makes SIGTERM finish file writes and layers before it ends the process.
    """

def finish_process() -> bool:
    """
    Finishes file writes and layers, as an exit does. False if anything was lost.
    """

class FenceDescriptor:
    """
    Turns readable, for select or poll, once its fence is reached or has failed.
    """

    def fileno(self) -> int:
        """It closes with this object. Do not read or close it."""

class Fence:
    """Values that semaphores are to reach. It can be awaited."""

    def __init__(self, fences: halyard._types.FenceLike | None = None) -> None:
        """Joins fences. With none, it is reached already."""

    def query(self) -> bool:
        """Whether it is reached. Raises its failure, if it has one."""

    def signal(self) -> None:
        """Signals each semaphore to its value."""

    def fail(self, cause: str | BaseException) -> None:
        """Fails each semaphore."""

    def wait(self, timeout: float | None = None) -> None:
        """
        Blocks until it is reached. Raises its failure, or DeadlineExceededError.
        """

    def explain(self) -> str:
        """
        Why it is not reached: a verdict, and the chain of waits that leads to the cause.
        """

    def export_descriptor(self) -> FenceDescriptor:
        """A descriptor for an event loop other than asyncio."""

    def __await__(self) -> Generator[Any, None, None]: ...

class Semaphore:
    """A rising 64-bit value. It works with any device."""

    def __init__(self, initial: int = 0) -> None: ...

    def set_name(self, name: str) -> None:
        """Names it in traces, captures and hang reports."""

    def at(self, value: int) -> Fence:
        """
        The fence that is reached once the semaphore is at this value or above.
        """

    def query(self) -> int:
        """Its value. Raises its failure, if it has one."""

    def signal(self, value: int) -> None:
        """Sets the value, which must rise."""

    def fail(self, cause: str | BaseException) -> None:
        """
        Fails every wait for a higher value, for good. An Error keeps its class, and any other
        cause becomes an AbortedError.
        """

    def wait(self, value: int, timeout: float | None = None) -> None:
        """
        Blocks until it reaches the value. Raises its failure, or DeadlineExceededError.
        """

    def reached(self, value: int) -> Coroutine[Any, Any, None]:
        """
        A coroutine that ends when it reaches the value, or raises its failure.
        """

class Notifier:
    """Turns readable when a fence that it watches ends."""

    def __init__(self) -> None: ...

    def fileno(self) -> int: ...

    def watch(self, fence: Fence, token: int) -> None: ...

    def cancel(self, token: int) -> None: ...

    def take(self) -> list[tuple[int, BaseException | None]]:
        """The tokens of the fences that ended, with their failures."""

class Mapping:
    """
    A buffer's bytes, for memoryview or numpy.frombuffer. It keeps them alive.
    """

    def flush(self) -> None:
        """Shows the host's writes to the device, as dropping the mapping does."""

    def invalidate(self) -> None:
        """Shows the device's writes to the host, as making the mapping does."""

class Range:
    """Part of a buffer, or of a slot of a binding table."""

    @staticmethod
    def of_slot(slot: int, offset: int = 0, length: int | None = None) -> Range:
        """
        Stands, in a command buffer, for an entry of the table that Queue.execute is given.
        """

    @property
    def buffer(self) -> Buffer | None:
        """None for a slot."""

    @property
    def offset(self) -> int:
        """In bytes."""

    @property
    def length(self) -> int | None:
        """In bytes. None means all from the offset on."""

class Buffer:
    """
    Bytes on a device. The host's reads and writes act at once, so first wait for its work.
    """

    def set_name(self, name: str) -> None:
        """Names it in traces, captures and hang reports."""

    @property
    def device(self) -> Device:
        """The device that allocated or imported it."""

    @property
    def size(self) -> int:
        """In bytes."""

    @property
    def mappable(self) -> bool:
        """Whether map() works."""

    @property
    def fast_to_read(self) -> bool:
        """
        Whether it is mappable, and cached by the host. If not, read() is far quicker.
        """

    def range(self, offset: int = 0, length: int | None = None) -> Range:
        """Part of it, in bytes."""

    def map(self, offset: int = 0, length: int | None = None, *, writable: bool = True) -> Mapping:
        """The host's view of it, with no copy."""

    def read(self, offset: int = 0, length: int | None = None) -> bytes:
        """A copy of its bytes."""

    def read_into(self, target: halyard._types.ArrayLike, offset: int = 0) -> None:
        """Fills a dense array with its bytes from the offset on."""

    def write(self, source: halyard._types.ArrayLike, offset: int = 0) -> None:
        """Stores an array's elements, in row-major order."""

    def export_memory(self, type: str) -> tuple[int, int]:
        """
        A handle for another library or process, and the buffer's offset in it.
        """

class File:
    """What a queue reads or writes. Work in flight keeps it open."""

    @staticmethod
    def open(path: str | os.PathLike[str], mode: str = 'read', *, direct: bool = False) -> File:
        """
        The mode is 'read', 'update', 'create' or 'write'. The last two make or empty the file.
        `direct` bypasses the page cache where it can.
        """

    @staticmethod
    def from_descriptor(fd: int) -> File:
        """It duplicates the descriptor, so yours can be closed at once."""

    @staticmethod
    def from_memory(array: halyard._types.ArrayLike) -> File:
        """A file over a dense array, with no copy."""

    @property
    def name(self) -> str:
        """As errors call it."""

    def size(self) -> int:
        """How many bytes it has now."""

class Donation:
    """What Tensor.donate gives."""

class Tensor(halyard._tensor.ArrayMethods):
    """
    A dense array in a device's memory, with the operators and methods of a NumPy array. Those
    run on the host and give NumPy's arrays. numpy.asarray and from_dlpack read it, with no copy
    where the memory allows.
    """

    def __init__(self, memory: halyard._types.RangeLike, dtype: numpy.typing.DTypeLike, shape: Sequence[int]) -> None:
        """
        A tensor over the start of the memory, whose offset is a multiple of 64.
        """

    @property
    def shape(self) -> tuple[int, ...]:
        """Its extents, outermost first."""

    @property
    def dtype(self) -> numpy.dtype[Any]:
        """
        NumPy's type for its elements. An integer with no sign of its own is signed.
        """

    @property
    def device(self) -> Device:
        """The device whose memory holds it."""

    @property
    def range(self) -> Range:
        """Exactly its bytes. Work that you queue on them must wait for `fence`."""

    @property
    def fence(self) -> Fence:
        """
        Reached once its bytes are complete. Calls, reads and `to` wait for that themselves.
        """

    def to(self, device: Device) -> Tensor:
        """
        Starts a copy to any device, and gives the copy without waiting for it.
        """

    def donate(self) -> Donation:
        """
        An input whose memory the call may reuse. Do not use the tensor after that call.
        """

    @property
    def _range(self) -> Range: ...

    @property
    def _has_shape(self) -> bool: ...

    @property
    def _element(self) -> int: ...

    @property
    def _gpu(self) -> int | None: ...

    @property
    def _writable(self) -> bool: ...

    def _host_bytes(self, offset: int = 0, length: int | None = None) -> Mapping: ...

    def _wait_until_ready(self) -> None: ...

    def _copy(self) -> Tensor: ...

    def _make_writable(self) -> None: ...

    def __array__(self, dtype: numpy.typing.DTypeLike | None = None, copy: bool | None = None) -> numpy.typing.NDArray[Any]: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...

    def __dlpack__(self, *, stream: object | None = None, max_version: tuple[int, int] | None = None, dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> Any: ...

    def __repr__(self) -> str: ...

class ForeignArray:
    """What a DLPack capsule held."""

    def __init__(self, capsule: object) -> None: ...

    @property
    def writable(self) -> bool: ...

    @property
    def device_type(self) -> int: ...

    @property
    def address(self) -> int: ...

    @property
    def shape(self) -> list[int]: ...

    @property
    def strides(self) -> list[int]: ...

    @property
    def dtype(self) -> tuple[int, int, int]: ...

def dlpack_producer(address: int, shape: Sequence[int], code: int, bits: int, gpu: int | None, writable: bool, owner: object) -> Any:
    """An object whose __dlpack__ gives this memory, and keeps its owner."""

def mark_copied(capsule: object) -> None:
    """
    Sets DLPack's flag for a copy, if the capsule is of a version that has flags.
    """

class StreamExport:
    """Keeps a buffer until a CUDA stream has passed this object's death."""

    def __init__(self, buffer: Buffer, stream: int) -> None: ...

class Kernel:
    """One entry point. It keeps its executable loaded."""

    @property
    def name(self) -> str:
        """As it is exported."""

    @property
    def binding_count(self) -> int | None:
        """
        Where bindings have numbers, this counts every number up to the last. None if
        the format does not say.
        """

    @property
    def binding_numbers(self) -> list[int]:
        """
        The numbers of the bindings that it uses. A dispatch may give a range for only these.
        """

    @property
    def constant_count(self) -> int | None:
        """In 32-bit words. None if the format does not say."""

    @property
    def constant_types(self) -> str:
        """
        A letter for each word: 'f' or 'i', 'F' or 'I' with 64 bits, '-' for the second word of
        those or for padding, and '?' if the format does not say.
        """

    @property
    def subgroup_size(self) -> int:
        """The size that its subgroups are sure to have, or 0 if it may vary."""

    @property
    def workgroup_size(self) -> tuple[int, int, int]:
        """The invocations in one workgroup."""

class Executable:
    """Kernels that are loaded on a device."""

    def set_name(self, name: str) -> None:
        """Names it in traces, captures and hang reports."""

    @property
    def kernels(self) -> list[Kernel]:
        """All that it exports."""

    def kernel(self, name: str = '') -> Kernel:
        """With no name, the only one there is."""

class Collective:
    """One rank's part in an exchange, from the range `send` to `receive`."""

    @staticmethod
    def all_gather(send: halyard._types.RangeLike, receive: halyard._types.RangeLike) -> Collective:
        """Receives what every rank sends, in order."""

    @staticmethod
    def all_reduce(reduction: str, type: str, send: halyard._types.RangeLike, receive: halyard._types.RangeLike) -> Collective:
        """Every rank receives the result."""

    @staticmethod
    def all_to_all(send: halyard._types.RangeLike, receive: halyard._types.RangeLike) -> Collective:
        """Part j of rank i becomes part i of rank j."""

    @staticmethod
    def broadcast(source: int, send: halyard._types.RangeLike | None | None, receive: halyard._types.RangeLike | None | None) -> Collective:
        """Only the source sends."""

    @staticmethod
    def reduce(target: int, reduction: str, type: str, send: halyard._types.RangeLike, receive: halyard._types.RangeLike | None | None) -> Collective:
        """Only the target receives the result."""

    @staticmethod
    def reduce_scatter(reduction: str, type: str, send: halyard._types.RangeLike, receive: halyard._types.RangeLike) -> Collective:
        """Rank i receives part i of the result."""

    @staticmethod
    def send(target: int, send: halyard._types.RangeLike) -> Collective:
        """It may last until it is received."""

    @staticmethod
    def receive(source: int, receive: halyard._types.RangeLike) -> Collective:
        """Matches that rank's sends in order."""

    @staticmethod
    def send_receive(target: int | None, send: halyard._types.RangeLike | None | None, source: int | None, receive: halyard._types.RangeLike | None | None) -> Collective:
        """Both at once. With no source, it receives zeros."""

class Channel:
    """One rank's end of a group of ranks, on one device."""

    @property
    def rank(self) -> int:
        """This one's, from 0."""

    @property
    def count(self) -> int:
        """How many ranks it has."""

    def split(self, color: int | None, key: int = 0, timeout: float | None = None) -> Channel | None:
        """
        A channel of the ranks with this color, ordered by key. It waits for all ranks.
        """

def open_channel(device: Device, name: str = '', timeout: float | None = None) -> Channel:
    """
    A new channel of all the job's ranks. It waits until each has called this with that name.
    """

class CommandBuffer:
    """Finished commands, which may be in flight many times at once."""

    def set_name(self, name: str) -> None:
        """Names it in traces, captures and hang reports."""

    @property
    def slot_count(self) -> int:
        """How many entries its binding table needs."""

class CommandRecorder:
    """
    Records commands in chained calls. They run in any order, except across a barrier. The
    arguments are those of Queue, and finish() raises the first mistake.
    """

    def fill(self, target: halyard._types.RangeLike, pattern: halyard._types.PatternLike) -> CommandRecorder:
        """Repeats a pattern."""

    def update(self, target: halyard._types.RangeLike, data: halyard._types.ArrayLike) -> CommandRecorder:
        """Stores what the array holds now."""

    def copy(self, source: halyard._types.RangeLike, target: halyard._types.RangeLike) -> CommandRecorder:
        """Copies all of the source."""

    def dispatch(self, kernel: Kernel, grid: int | Sequence[int], bindings: Iterable[halyard._types.RangeLike], constants: Iterable[SupportsFloat | bytes] = ()) -> CommandRecorder:
        """Runs a kernel."""

    def dispatch_indirect(self, kernel: Kernel, grid: halyard._types.RangeLike, bindings: Iterable[halyard._types.RangeLike], constants: Iterable[SupportsFloat | bytes] = ()) -> CommandRecorder:
        """Runs a kernel on a grid that is in memory."""

    def timestamp(self, target: halyard._types.RangeLike) -> CommandRecorder:
        """Stores the device's time, as a uint64 of nanoseconds."""

    def collective(self, channel: Channel, collective: Collective) -> CommandRecorder:
        """Takes this rank's part in a collective."""

    def barrier(self) -> CommandRecorder:
        """Orders what follows after what came before."""

    def finish(self) -> CommandBuffer:
        """Ends the recording, for good."""

class Queue:
    """
    Each operation starts once `wait` is reached, and then signals `signal`, which it returns.
    With no `signal` it makes a new fence. Nothing else orders operations. A call pauses only
    while thousands of earlier ones are unfinished and the device is working through them.
    """

    @property
    def device(self) -> Device:
        """The device that it belongs to."""

    @property
    def index(self) -> int:
        """Its place in device.info.queues."""

    def execute(self, commands: CommandBuffer, binding_table: Iterable[halyard._types.RangeLike] = (), *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> Fence:
        """Runs a command buffer. The table's entries stand for its slots."""

    def dispatch(self, kernel: Kernel, grid: int | Sequence[int], bindings: Iterable[halyard._types.RangeLike], constants: Iterable[SupportsFloat | bytes] = (), *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> Fence:
        """
        Runs a kernel on a grid of workgroups. Each constant is an int or a float, and takes the
        type that Kernel.constant_types gives, or else 32 bits. A bytes object gives its own bits.
        """

    def dispatch_indirect(self, kernel: Kernel, grid: halyard._types.RangeLike, bindings: Iterable[halyard._types.RangeLike], constants: Iterable[SupportsFloat | bytes] = (), *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> Fence:
        """As dispatch, with the grid as three uint32 that are read when it runs."""

    def fill(self, target: halyard._types.RangeLike, pattern: halyard._types.PatternLike, *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> Fence:
        """
        Sets each element of a tensor to a number. In other memory it repeats an int or a float as
        32 bits, a narrower NumPy number, or 1, 2, 4 or 8 bytes.
        """

    def update(self, target: halyard._types.RangeLike, data: halyard._types.ArrayLike, *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> Fence:
        """Stores what the array holds now."""

    def copy(self, source: halyard._types.RangeLike, target: halyard._types.RangeLike, *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> Fence:
        """Copies all of the source. The buffers may belong to any devices."""

    def collective(self, channel: Channel, collective: Collective, *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> Fence:
        """
        Takes this rank's part, once the channel's earlier collectives have started.
        """

    def barrier(self, *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> Fence:
        """Only waits and signals."""

    def read(self, source: File, offset: int, target: halyard._types.RangeLike, *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> Fence:
        """Fills the target from the file, at the offset."""

    def write(self, source: halyard._types.RangeLike, target: File, offset: int, *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> Fence:
        """
        Writes the source to the file, at the offset. Python's exit waits for it.
        """

    def host_call(self, function: Callable[[], object], *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> Fence:
        """
        Calls the function on one of Halyard's threads. An exception fails the signal.
        """

    def free(self, buffer: Buffer, *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> Fence:
        """
        Returns the buffer's storage to the pool. Later uses of the buffer fail.
        """

    def allocate(self, size: int, mappable: bool = False, *, wait: halyard._types.FenceLike | None = None, signal: halyard._types.FenceLike | None = None) -> tuple[Buffer, Fence]:
        """
        A buffer and a fence. The buffer can be used at once, in work that waits for the fence.
        """

class Device:
    """
    An open device. It closes with close(), at the end of a `with` block, or once neither it nor
    its queues, buffers, tensors and programs are in use.
    """

    def set_name(self, name: str) -> None:
        """Names it in traces, captures and hang reports."""

    @property
    def info(self) -> halyard._info.DeviceInfo:
        """What it is and can do."""

    @property
    def _gpu(self) -> int | None: ...

    def queue(self, index: int = 0) -> Queue:
        """One of info.queues."""

    def create_semaphore(self, initial: int = 0) -> Semaphore:
        """A new semaphore, which works with other devices too."""

    def record(self) -> CommandRecorder:
        """Starts a command buffer."""

    def allocate(self, size: int, mappable: bool = False) -> Buffer:
        """
        A buffer that is not cleared. Unless it is `mappable`, the host may be unable to map it.
        """

    def upload(self, array: halyard._types.ArrayLike, mappable: bool = False) -> Buffer:
        """A buffer with a copy of the elements, in row-major order."""

    def import_host_memory(self, array: halyard._types.ArrayLike) -> Buffer:
        """A buffer over a dense, writable and aligned array, with no copy."""

    def can_bind(self, memory: halyard._types.RangeLike) -> bool:
        """
        Whether this device's commands can use a buffer, range or tensor where it is. If not,
        Queue.copy brings the bytes here.
        """

    def tensor(self, array: halyard._types.ArrayLike, *, copy: bool | None = True) -> Tensor:
        """
        The array as a tensor. As for numpy.array, copy=None shares its memory where it can,
        and copy=False raises where it cannot.
        """

    def load_executable(self, source: str | os.PathLike[str] | bytes | bytearray | memoryview, *, format: str = '', specializations: _Mapping[int, SupportsFloat] | None = None, launches: Iterable[halyard._info.Launch] = ()) -> Executable:
        """
        Loads kernels from a file or from bytes. The default format is the first of info.formats.
        """

    def memory_statistics(self) -> halyard._info.MemoryStatistics:
        """The state of its pool."""

    def queue_statistics(self) -> list[halyard._info.QueueStatistics]:
        """The counters of each queue."""

    def counters(self) -> list[halyard._info.Counter]:
        """What the device measures now, such as its temperature."""

    def trim(self) -> None:
        """Gives unused memory back to the driver."""

    def close(self, timeout: float | None = 60.0) -> None:
        """
        Cancels work whose wait nothing submitted will signal, and waits for the rest. It
        raises the failure of a file write, unless that has been raised before.
        """

    def __enter__(self) -> Device: ...

    def __exit__(self, *args: object) -> None: ...

    def __eq__(self, other: object, /) -> bool: ...

    def __hash__(self) -> int: ...

    def __repr__(self) -> str: ...

    def native_handle(self, type: str, queue: int = 0) -> int:
        """The backend's own object, such as a 'CUstream'."""

    def allocate_shared(self, type: str, size: int) -> Buffer:
        """A buffer that can be exported as one of info.shared_types."""

    def import_memory(self, type: str, handle: int, size: int, owner: object | None = None) -> Buffer:
        """
        A buffer over another library's memory. `owner` is kept while the bytes are needed.
        """

    def import_sync(self, type: str, handle: int, queue: int = 0) -> Fence:
        """A fence for the work that the handle stands for now."""

    def export_sync(self, fence: Fence, type: str, handle: int = 0, timeout: float | None = None) -> int:
        """
        Orders the handle's later work after the fence, or gives a descriptor for the fence.
        """

def open_device(uri: str = 'local-task', *, driver_path: Sequence[str | os.PathLike[str]] = ()) -> Device:
    """
    Opens driver[://index-or-uuid][?key=value&...]. Drivers are sought in `driver_path`, then in
    HALYARD_DRIVER_PATH, in the package, and then among those that pip has installed.
    """

def open_devices(uris: Sequence[str], *, driver_path: Sequence[str | os.PathLike[str]] = ()) -> list[Device]:
    """
    Opens devices as one group, which tracks the order of their work together.
    """

def list_drivers(*, driver_path: Sequence[str | os.PathLike[str]] = ()) -> list[halyard._info.DriverInfo]:
    """
    Loads every driver that it finds, and lists it with its devices. It opens none of them.
    """

def tell_layers_of_failure() -> None:
    """Makes captures and traces keep the files that they would replace."""

class Layer:
    """
    An attached layer. It ends with detach(), with a `with` block, or when deleted.
    """

    def detach(self) -> None:
        """Ends it, and raises if it could not finish its job."""

    def __enter__(self) -> Layer: ...

    def __exit__(self, *args: object) -> None: ...

def load_layer(uri: str, *, driver_path: Sequence[str | os.PathLike[str]] = ()) -> Layer:
    """
    Puts a layer, such as 'trace?file=run.trace', over every device in the process.
    """

class Scope:
    """Names a `with` block in traces and captures."""

    def __init__(self, name: str) -> None: ...

    def __enter__(self) -> None: ...

    def __exit__(self, *args: object) -> None: ...

class Parameter:
    """Named bytes, which numpy.asarray reads. It keeps its file open."""

    @property
    def name(self) -> str:
        """As a program asks for it."""

    @property
    def size(self) -> int:
        """In bytes."""

    @property
    def type(self) -> str:
        """
        As its format spells it, such as 'BF16'. Empty if the format has no types.
        """

    @property
    def shape(self) -> tuple[int, ...]:
        """In elements, outermost first."""

    @property
    def _element(self) -> int | None: ...

    def read_into(self, target: halyard._types.ArrayLike, offset: int = 0) -> None:
        """Fills a dense array with its bytes from the offset on."""

    def __array__(self, dtype: numpy.typing.DTypeLike | None = None, copy: bool | None = None) -> numpy.typing.NDArray[Any]: ...

class ParameterSet:
    @staticmethod
    def open(path: str | os.PathLike[str], mode: str, progress: Callable[[int, int], object] | None) -> ParameterSet: ...

    @staticmethod
    def from_arrays(names: Sequence[str], arrays: Sequence[halyard._types.ArrayLike], writable: bool) -> ParameterSet: ...

    @property
    def format(self) -> str: ...

    def unchecked(self) -> ParameterSet: ...

    def entries(self) -> list[Parameter]: ...

    def find(self, name: str) -> Parameter: ...

class Module:
    """
    A compiled file that has been read and verified. Any number of programs can share it.
    """

    @staticmethod
    def open(path: str | os.PathLike[str], mode: str = 'preload') -> Module:
        """
        The mode 'preload' reads the file. With 'mmap', it must not change while it is in use.
        """

    @staticmethod
    def from_bytes(data: halyard._types.ArrayLike) -> Module:
        """The bytes are copied."""

    @staticmethod
    def open_native(path: str | os.PathLike[str], entry: str = '', options: _Mapping[str, str] | None = None) -> Module:
        """
        A library that was written against halyard/module.h, for the dependencies of load().
        """

class Opaque:
    """A result that can only be passed back."""

class List:
    """A program's own kind of list, as an input or a result."""

    def __init__(self, items: Iterable[object]) -> None: ...

    def items(self) -> list[Any]:
        """What it holds now. No call that has the list may be running."""

class StartedCall:
    @property
    def fence(self) -> Fence: ...

    def tensors(self) -> Any: ...

    def results(self, timeout: float | None) -> Any: ...

    def pending_results(self, timeout: float | None) -> Any: ...

class LoadedProgram:
    def __init__(self, module: Module, devices: Sequence[Device], lead: int | None, dependencies: Sequence[Module], plugins: Sequence[str | os.PathLike[str]], scopes: Sequence[str], parameters: Sequence[ParameterSet], trace: object | None, instruction: object | None, progress: Callable[[int, int], object] | None) -> None: ...

    def names(self) -> list[str]: ...

    def is_stateless(self) -> bool: ...

    def fork(self) -> LoadedProgram: ...

    def describe(self, index: int) -> tuple[list[Any], list[Any]]: ...

    def find(self, name: str) -> tuple[int, str, str, bool]: ...

    def call(self, index: int, inputs: tuple[object, ...], /) -> Any: ...

    def call_async(self, index: int, inputs: tuple[object, ...], wait: halyard._types.FenceLike | None) -> StartedCall: ...

def is_model_source(path: str | os.PathLike[str]) -> bool: ...

def compile_model(path: str | os.PathLike[str], key: str, write: object | None, device: Device, examples: Sequence[Tensor], sizes: _Mapping[str, int], shapes: _Mapping[str, Sequence[int]], flags: Sequence[str], tune: bool, check: bool, portable: bool, allow_tf32: bool, cache: bool, python: str | os.PathLike[str], dependencies: Sequence[Module], plugins: Sequence[str | os.PathLike[str]], parameters: Sequence[tuple[str, ParameterSet]]) -> tuple[Module, list[str]]: ...
