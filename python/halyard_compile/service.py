"""Turns the runtime's request into a call of the compile step, and its end into an answer."""

import errno
import json
import os
import sys
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from halyard_compile import packages, protocol
from halyard_compile.errors import CompileError
from halyard_compile.protocol import Channel, decode_name, decode_path, encode_path, readable


def _place_dependencies(
    files: Iterable[Path], source: Path, folder: Path, fixed: Iterable[Path]
) -> tuple[list[Path], bool]:
    """Gives the paths to record, and whether they hold only for a source in this very place.

    A file beside the source, such as its weights, gets a relative path, so that a copy of the model
    is known by its own weights. The `fixed` files, and those of packages, stay where they are.
    """
    libraries = [each for each in map(Path, sys.path) if not source.is_relative_to(each)]
    placed = set(fixed)
    is_tied = False
    for file in {each.absolute() for each in files} - placed:
        if file == source or file.is_relative_to(folder):
            continue
        if any(map(file.is_relative_to, libraries)):
            placed.add(file)
        elif file.is_relative_to(source.parent):
            placed.add(file.relative_to(source.parent))
        else:
            placed.add(file)
            is_tied = True
    return sorted(placed), is_tied


def _compile(message: Mapping[str, Any], channel: Channel, folder: Path) -> dict[str, Any]:
    # These need packages that may be missing.
    from halyard_compile import compiler

    # The rest might not even import with another version of the compiler.
    compiler.require_supported()
    from halyard_compile import description, runner, step, user_flags
    from halyard_compile.request import Request

    examples = message["examples"] if all(map(runner.has_dtype, message["examples"])) else []
    request = Request(
        source=Path(decode_path(message["source"])),
        output=Path(decode_path(message["output"])),
        device=description.from_json(json.dumps(message["device"])),
        folder=folder / "step",
        sizes={decode_name(name): size for name, size in message["sizes"].items()},
        shapes={
            decode_name(name): [None if extent < 0 else extent for extent in shape]
            for name, shape in message["shapes"].items()
        },
        flags=[decode_path(flag) for flag in message["flags"]],
        examples=[runner.read_tensor(each) for each in examples],
        tune=message["tune"],
        check=message["check"],
        portable=message["portable"],
        allow_tf32=message["allow_tf32"],
        weights_file=Path(decode_path(message["weights"])) if message["separate_weights"] else None,
        progress=lambda stage: channel.send({"stage": readable(stage)}),
    )
    request.folder.mkdir()
    facts = message["runner"]
    outcome = step.compile_model(
        request, None if facts is None else runner.RuntimeRunner(channel, facts, folder)
    )
    fixed = [
        *packages.files_in_use(),
        *compiler.installed_files(),
        *user_flags.files_read(user_flags.parse(request.flags)),
    ]
    files, is_tied = _place_dependencies(outcome.dependencies, request.source, folder, fixed)
    return {
        "recipe": readable(outcome.recipe),
        "checked": outcome.checked,
        "explanation": [readable(line) for line in outcome.explanation],
        "notes": [readable(note) for note in outcome.notes],
        "dependencies": [encode_path(file) for file in files],
        "tied": is_tied,
    }


def _explain(error: Exception, source: Path) -> CompileError:
    if isinstance(error, CompileError):
        return error
    if isinstance(error, ModuleNotFoundError) and (told := packages.explain_missing(error, source)):
        return told
    if isinstance(error, MemoryError):
        return CompileError("the host is out of memory", "out_of_memory")
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = "; HALYARD_CACHE_DIR can name a folder with more room" if is_full else ""
        return CompileError(where + error.strerror + remedy, "io_error")
    if os.environ.get("HALYARD_LOG") == "debug":
        whole = "".join(traceback.format_exception(error)).strip()
        return CompileError(f"the compile step failed:\n{whole}", "internal")
    frame = traceback.extract_tb(error.__traceback__)[-1]
    summary = "".join(traceback.format_exception_only(error)).strip()[:1500]
    place = f"{frame.name} ({Path(frame.filename).name}:{frame.lineno})"
    return CompileError(f"the compile step failed in {place}:\n{summary}", "internal")


def serve(channel: Channel, folder: Path) -> None:
    message = channel.receive()
    if message.get("version") != protocol.VERSION:
        channel.fail(
            f"{Path(__file__).parent} is from another version of Halyard; install Halyard again",
            "unavailable",
        )
        return
    source = Path(decode_path(message["source"]))
    try:
        channel.send({"outcome": _compile(message, channel, folder)})
    except Exception as error:
        failure = _explain(error, source)
        # The runtime says which model it was compiling.
        text = str(failure).replace(str(source), source.name).removeprefix(f"{source.name}: ")
        channel.fail(text, failure.code)
