"""Compiles a model through the runtime's compile step and its cache."""

import operator
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypedDict, Unpack

from halyard import _native
from halyard._errors import AbortedError, InvalidArgumentError
from halyard._native import Device, Module, Tensor

# The dependencies, executable plugins and parameters that a model needs in order to run.
_Needs: TypeAlias = tuple[
    Sequence[Module], Sequence[str | os.PathLike[str]], Sequence[tuple[str, _native.ParameterSet]]
]


class CompileOptions(TypedDict, total=False):
    """The keywords that say how a model is compiled.

    sizes: fixes each dynamic size that has that name, such as {"batch_size": 1}.
    shapes: fixes the extents of an input, by its name or position. None leaves one as it is.
    flags: for iree-compile. They override Halyard's own.
    tune: times the ways to compile the model on the device, and keeps the fastest.
    check: compares a new program's results with the CPU's. It is on by default.
    portable: uses none of the device's own operations.
    allow_tf32: lets the device multiply f32 as TF32.
    cache: if false, the cache of compiled models is neither read nor written.
    explain: gets a text that says where each part runs, and why. True prints it.
    """

    sizes: Mapping[str, int]
    shapes: Mapping[str, Sequence[int | None]] | Mapping[int, Sequence[int | None]]
    flags: Sequence[str]
    tune: bool
    check: bool
    portable: bool
    allow_tf32: bool
    cache: bool
    explain: Callable[[str], object] | bool


def _check_names(options: CompileOptions) -> None:
    for name in options:
        if name not in CompileOptions.__annotations__:
            raise TypeError(f"got an unexpected keyword argument {name!r}")


def check_none_given(options: CompileOptions) -> None:
    """For a program that is compiled already."""
    _check_names(options)
    for name in options:
        raise InvalidArgumentError(
            f"{name} says how to compile a model, and cannot change a compiled program"
        )


def _own_python() -> str:
    """In an application that embeds Python, sys.executable may be the application."""
    return sys.executable if Path(sys.executable or "").name.startswith("python") else ""


def compile_source(
    source: str | os.PathLike[str],
    device: Device,
    *,
    key: str | None = None,
    write: Callable[[Path], object] | None = None,
    examples: Sequence[Any] = (),
    needs: _Needs = ((), (), ()),
    **options: Unpack[CompileOptions],
) -> Module:
    """Compiles a model's file, or finds it in the cache.

    For a model that is in no file, `source` is only a name, `key` must change whenever the model
    does, and `write` saves it at the path that it is given, if it is not in the cache.
    """
    _check_names(options)
    if not isinstance(examples, list | tuple):
        raise TypeError(f"examples must be a list or a tuple, not {type(examples).__name__}")
    raised: list[BaseException] = []

    def write_and_keep_exception(path: Path) -> None:
        assert write is not None
        try:
            write(path)
        except BaseException as exception:
            raised.append(exception)
            raise AbortedError("the model could not be saved") from None

    flags = options.get("flags", ())
    try:
        module, explanation = _native.compile_model(
            source,
            key or "",
            write and write_and_keep_exception,
            device,
            [each if isinstance(each, Tensor) else device.tensor(each) for each in examples],
            {name: operator.index(size) for name, size in options.get("sizes", {}).items()},
            {
                str(name): [-1 if extent is None else operator.index(extent) for extent in shape]
                for name, shape in options.get("shapes", {}).items()
            },
            [flags] if isinstance(flags, str) else list(flags),
            bool(options.get("tune")),
            bool(options.get("check", True)),
            bool(options.get("portable")),
            bool(options.get("allow_tf32")),
            bool(options.get("cache", True)),
            _own_python(),
            *needs,
        )
    except AbortedError:
        if not raised:
            raise
    if raised:
        raise raised.pop()
    if explain := options.get("explain"):
        (explain if callable(explain) else print)("\n".join(explanation))
    return module
