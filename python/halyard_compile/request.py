"""What the compile step is asked to do, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from halyard_compile.description import DeviceDescription

Array: TypeAlias = NDArray[Any]
NO_FILES: Mapping[str, Path] = MappingProxyType({})


@dataclass(frozen=True)
class Request:
    source: Path
    output: Path
    device: DeviceDescription
    folder: Path  # for temporary files; the caller removes it
    # Fixes each dynamic size that the model gives that name, such as {"batch_size": 1}.
    sizes: Mapping[str, int] = field(default_factory=dict)
    # Fixes the extents of an input, by name or position. None leaves an extent as it is.
    shapes: Mapping[str, Sequence[int | None]] = field(default_factory=dict)
    flags: Sequence[str] = ()  # the user's own, which override Halyard's
    examples: Sequence[Array] = ()  # inputs for the check and for tuning
    tune: bool = False
    check: bool = True
    portable: bool = False  # routes nothing, so that IREE's runtime can run the file
    allow_tf32: bool = False
    weights_file: Path | None = None  # receives the weights, in place of the program
    progress: Callable[[str], None] = lambda stage: None


@dataclass
class Outcome:
    recipe: str
    checked: bool  # whether its results were compared with the CPU's
    # Besides the source, each file whose change makes the output stale.
    dependencies: list[Path]
    explanation: list[str]  # the lines that --explain prints
    notes: list[str]  # what the user is always told


class Runner(Protocol):
    """Runs a program in a throwaway instance. A failure, a crash or a hang is a CompileError.

    `parameters` gives the file of each scope, where "" is the unnamed one. `seconds` limits the
    whole run, and is ten minutes by default. An argument that is a number is an array of rank 0.
    """

    def run(
        self,
        program: Path,
        function: str,
        inputs: Sequence[Array],
        *,
        on_cpu: bool = False,
        parameters: Mapping[str, Path] = NO_FILES,
        seconds: float | None = None,
    ) -> list[Array]: ...

    def time(
        self,
        program: Path,
        function: str,
        inputs: Sequence[Array],
        *,
        parameters: Mapping[str, Path] = NO_FILES,
        seconds: float | None = None,
    ) -> float:
        """The median seconds of a call on the device."""
