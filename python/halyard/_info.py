"""Plain descriptions. The compiled half fills them by position."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from halyard._errors import Error


@dataclass(frozen=True)
class QueueInfo:
    """What a queue runs. Without `dispatch_indirect`, such a dispatch goes through the host."""

    dispatch: bool
    dispatch_indirect: bool


@dataclass(frozen=True)
class HeapInfo:
    """One kind of a device's memory. Sizes are in bytes."""

    device_local: bool
    mappable: bool
    cached: bool
    coherent: bool
    capacity: int
    max_allocation: int


@dataclass(frozen=True)
class Limits:
    """What one dispatch may have."""

    max_workgroups: tuple[int, int, int]
    max_bindings: int
    max_constants: int
    binding_alignment: int
    max_binding_length: int


@dataclass(frozen=True)
class DeviceInfo:
    """A device. Its `uri` opens it, and its `formats` are those of the executables it loads."""

    uri: str
    driver: str
    name: str
    uuid: str
    kind: Literal["other", "cpu", "discrete", "integrated"]
    ids: tuple[str, ...]
    formats: tuple[str, ...]
    queues: tuple[QueueInfo, ...]
    heaps: tuple[HeapInfo, ...]
    limits: Limits
    numa_node: int  # -1 if unknown
    concurrency: int  # 0 if unknown
    abilities: tuple[str, ...]
    shared_types: tuple[str, ...]
    # Further facts, whose names and values the driver's manual gives.
    properties: Mapping[str, str] = field(default_factory=dict, hash=False)
    # Whether a thread that waits with no timeout runs the device's work.
    waiters_run_work: bool = False
    one_client: bool = False  # whether only one instance can be open at a time
    driver_version: str = ""
    firmware_version: str = ""


@dataclass(frozen=True)
class Counter:
    """One thing that a device measures, such as its "temperature" in "celsius"."""

    name: str
    unit: str
    value: float


@dataclass(frozen=True)
class DriverInfo:
    """A driver. `error` says why it was passed over, or why it has no devices."""

    name: str
    path: Path
    error: Error | None
    summary: str
    options: tuple[str, ...]
    devices: tuple[DeviceInfo, ...]


@dataclass(frozen=True)
class MemoryStatistics:
    """A pool, in bytes: `reserved` is taken from the driver, and `used` is in live buffers."""

    limit: int
    reserved: int
    used: int
    peak_used: int
    blocks: int
    staging: int


@dataclass(frozen=True)
class QueueStatistics:
    """A queue's latest serials, and how many dependencies it left to the device or dropped."""

    submitted: int
    retired: int
    native_waits: int
    implied_waits: int


@dataclass(frozen=True)
class Launch:
    """How to launch kernels whose format leaves that open. With no name, it is for all of them."""

    workgroup_size: tuple[int, int, int] = (0, 0, 0)
    shared_memory: int = 0
    kernel: str = ""
    subgroup_size: int = 0  # that the kernels were written for; a device that lacks it refuses them
