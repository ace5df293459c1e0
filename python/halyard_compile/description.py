"""What the compile step knows about a device. The runtime writes it as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Target:
    """How to compile kernels for a device, as its driver's target extension says."""

    backend: str  # "llvm-cpu", "vulkan-spirv" or "cuda"
    settings: Mapping[str, str]
    flags: Sequence[str] = ()  # those that name this target to the compiler


@dataclass(frozen=True)
class DeviceDescription:
    name: str
    kind: str  # "cpu", "discrete", "integrated" or "other"
    target: Target | None  # None for a device that runs no compiled kernels
    host: Target  # the CPU of the machine that has the device
    ids: Sequence[str] = ()
    formats: Sequence[str] = ()
    limits: Mapping[str, Any] = field(default_factory=dict)
    operations: Sequence[Mapping[str, Any]] = ()  # the offers of its operations extension
