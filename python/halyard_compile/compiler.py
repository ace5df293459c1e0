"""The one interface to the stock IREE compiler, which runs in a child process since it can crash.

Starting that process takes 15 ms, and compiling the smallest program takes ten times as long, so a
child that is forked or kept alive would gain little. The compiler verifies its IR after each pass.
That takes a sixth of its time, and stays on: a faulty pass then gives an error, and not a program
with wrong results.
"""

import os
import resource
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from iree.compiler import ir, version
from iree.compiler.tools.binaries import find_tool

from halyard_compile.errors import CompileError, UnsupportedError

OLDEST, NEWEST = (3, 12), (3, 14)
VERSION = tuple(int(part) for part in version.VERSION.split(".")[:2])

# The compiler takes about 1 ms for each operation, and a few seconds for each GiB of weights. One
# that passes these limits, which leave room for a slow machine, is taken to be in an endless loop.
BASE_SECONDS = 60.0
SECONDS_PER_OPERATION = 0.05
SECONDS_PER_GIB = 120.0
# A compiler that sleeps for this long, and uses no CPU time meanwhile, is taken to be deadlocked.
IDLE_SECONDS = 300.0

_LONGEST_LOG = 1 << 20


class CompilerFailedError(UnsupportedError):
    """The compiler refused a module, crashed or hung. `log` is the start of what it printed."""

    def __init__(self, log: str, status: int) -> None:
        self.log = log
        self.status = status  # the exit status, or minus the signal
        super().__init__(f"{self.summary}:\n{log[:2000]}" if log else self.summary)

    @property
    def hung(self) -> bool:
        return self.status == -signal.SIGXCPU

    @property
    def summary(self) -> str:
        if self.hung:
            return "the compiler did not finish within its time limit"
        if self.status < 0:
            return f"the compiler crashed ({signal.strsignal(-self.status)})"
        return "the compiler failed"


def require_supported() -> None:
    if not OLDEST <= VERSION <= NEWEST:
        oldest, newest = ("{}.{}".format(*each) for each in (OLDEST, NEWEST))
        raise CompileError(
            f"the installed IREE compiler is {version.VERSION}, but Halyard needs {oldest} to"
            f" {newest}; install one with: pip install 'iree-base-compiler=={newest}.*'",
            "unavailable",
        )


def installed_files() -> list[Path]:
    """The files that change when another compiler is installed."""
    source = Path(version.__file__)
    metadata = sorted(source.parents[2].glob("iree_base_compiler-*.dist-info/METADATA"))
    return [source, Path(find_tool("iree-compile")), *metadata]


def _count_operations(module: ir.Module) -> int:
    count = 0

    def visit(_: ir.Operation) -> ir.WalkResult:
        nonlocal count
        count += 1
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return count


def _ticks_while_asleep(process: subprocess.Popen[bytes]) -> list[str] | None:
    """The CPU time of a process and its finished children, or None unless it is sleeping."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return fields[11:15] if fields[0] == "S" else None


def _run_tool(command: Sequence[str], cpu_seconds: int) -> None:
    # After a crash, LLVM would otherwise spend seconds on finding the names for a backtrace.
    environment = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
    ) as process:
        try:
            # The process may have ended already, or have inherited a lower limit, which then holds.
            with suppress(ProcessLookupError, PermissionError, ValueError):
                resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
                resource.prlimit(process.pid, resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds + 5))
            earlier_ticks = None
            while True:
                with suppress(subprocess.TimeoutExpired):
                    log = process.communicate(timeout=IDLE_SECONDS)[0]
                    break
                ticks = _ticks_while_asleep(process)
                if ticks is not None and ticks == earlier_ticks:
                    raise CompilerFailedError("", -signal.SIGXCPU)
                earlier_ticks = ticks
        finally:
            process.kill()
    if process.returncode != 0:
        raise CompilerFailedError(log[:_LONGEST_LOG].decode(errors="replace"), process.returncode)


def run(
    module: ir.Module,
    flags: Sequence[str],
    output: Path,
    write: Callable[[BinaryIO], None] | None = None,
    command: Sequence[str] | None = None,
) -> None:
    """Compiles a module with exactly those flags.

    `write` replaces the writing of the module's bytecode, and `command` replaces iree-compile.
    """
    source = output.with_name(output.name + ".source")
    try:
        with source.open("wb") as file:
            (write or module.operation.write_bytecode)(file)
        seconds = (
            BASE_SECONDS
            + SECONDS_PER_OPERATION * _count_operations(module)
            + SECONDS_PER_GIB * source.stat().st_size / 2**30
        )
        arguments = [str(source.absolute()), "-o", str(output.absolute()), *flags]
        _run_tool([*(command or [find_tool("iree-compile")]), *arguments], round(seconds))
    finally:
        source.unlink(missing_ok=True)


def run_until(phase: str, module: ir.Module, flags: Sequence[str], folder: Path) -> ir.Module:
    """The module as it is after one of the compiler's phases, such as "input" or "hal"."""
    output = folder / f"{phase}.mlirbc"
    try:
        run(module, [*flags, f"--compile-to={phase}", "--emit-mlir-bytecode"], output)
        # This maps the file, so the weights in it are not copied.
        return ir.Module.parseFile(str(output), module.context)
    finally:
        output.unlink(missing_ok=True)


def lower(module: ir.Module, input_type: str, folder: Path, flags: Sequence[str] = ()) -> ir.Module:
    """Lowers a module of an input type, such as "onnx", "torch" or "stablehlo", to linalg."""
    # By default the compiler would compute with f32 in place of f64.
    fixed = [f"--iree-input-type={input_type}", "--iree-input-demote-f64-to-f32=false"]
    return run_until("input", module, [*fixed, *flags], folder)
