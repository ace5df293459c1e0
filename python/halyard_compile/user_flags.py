"""The user's own flags for the compiler, which override Halyard's."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from iree.compiler import ir

from halyard_compile import compiler
from halyard_compile.errors import CompileError

# With one of these, the compiler would not write a program where the compile step expects one.
_RESERVED = frozenset(
    {
        "o",
        "compile-from",
        "compile-mode",
        "compile-to",
        "emit-mlir-bytecode",
        "iree-input-type",
        "iree-vm-bytecode-module-output-format",
        "output-format",
        "split-input-file",
        "version",
    }
)
_RESERVED_STARTS = ("help", "iree-list-", "iree-hal-list-", "iree-llvmcpu-list-")
# A flag with one of these words in its name gives a file that the compiler writes.
_OUTPUT_WORDS = ("dump", "export", "listing", "output", "splat")


def name_of(flag: str) -> str:
    return flag.lstrip("-").partition("=")[0]


def parse(arguments: Sequence[str]) -> list[str]:
    """Gives each flag as one string, whether it was typed as NAME=VALUE or as NAME VALUE."""
    flags: list[str] = []
    for argument in arguments:
        name = name_of(argument)
        if argument.startswith("-") and name:
            if name in _RESERVED or name.startswith(_RESERVED_STARTS):
                raise CompileError(
                    f"the compiler flag {argument} would not give a program; leave it out"
                )
            flags.append(argument)
        elif flags and "=" not in flags[-1]:
            flags[-1] += f"={argument}"
        else:
            raise CompileError(f'"{argument}" is not a compiler flag; write one as --NAME=VALUE')
    return flags


def override(flags: Sequence[str], overrides: Sequence[str]) -> list[str]:
    """Joins two lists of flags, leaving out those of the first that the second gives again."""
    names = {name_of(flag) for flag in overrides}
    return [*(flag for flag in flags if name_of(flag) not in names), *overrides]


def files_read(flags: Sequence[str]) -> list[Path]:
    """The files that the flags tell the compiler to read, such as a tuning specification."""
    files = []
    for flag in flags:
        value = flag.partition("=")[2]
        if not any(word in name_of(flag) for word in _OUTPUT_WORDS):
            # A scope or another key may come before the path.
            paths = {Path(text) for text in (value, value.partition("=")[2]) if len(text) < 256}
            files += [path.absolute() for path in paths if path.is_file()]
    return files


def _refusal(flags: Sequence[str], folder: Path) -> str | None:
    """What the compiler says against the flags, when it is given a module that holds nothing."""
    try:
        compiler.run_until("preprocessing", ir.Module.create(), flags, folder)
    except compiler.CompilerFailedError as error:
        lines = [line for line in error.log.splitlines()[:2] if ": note: " not in line]
        words = (re.sub(r"^iree-compile: |^.*: error: |  Try: .*", "", line) for line in lines)
        return textwrap.shorten(" ".join(words), 300, placeholder=" ...") or error.summary
    return None


def validate(flags: Sequence[str], target_flags: Sequence[str], folder: Path) -> None:
    """Names a bad flag before any time is spent on the model."""
    if not flags or _refusal(override(target_flags, flags), folder) is None:
        return
    if _refusal(target_flags, folder) is not None:
        return  # The device's own flags are at fault, which compiling the model will report.
    for count, flag in enumerate(flags, 1):
        if (reason := _refusal(override(target_flags, flags[:count]), folder)) is not None:
            raise CompileError(f"the compiler refuses the flag {flag}: {reason}")
