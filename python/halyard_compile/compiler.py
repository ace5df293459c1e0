"""The one interface to the stock IREE compiler. It can crash, so it runs in a child process."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from iree.compiler import ir
from iree.compiler.tools.binaries import find_tool

from halyard_compile.errors import UnsupportedError


class CompilerFailedError(UnsupportedError):
    """The compiler refused a module, or crashed. `log` is all that it printed."""

    def __init__(self, log: str, status: int) -> None:
        super().__init__(f"the compiler failed with status {status}:\n{log[:2000]}")
        self.log = log
        self.status = status


def run(module: ir.Module, flags: Sequence[str], output: Path) -> None:
    source = output.with_name(output.name + ".source")
    with source.open("wb") as file:
        module.operation.write_bytecode(file)
    command = [find_tool("iree-compile"), str(source), "-o", str(output), *flags]
    process = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    source.unlink()
    if process.returncode != 0:
        raise CompilerFailedError(process.stderr, process.returncode)


def lower(module: ir.Module, input_type: str, folder: Path) -> ir.Module:
    """Lowers a module of an input type, such as "onnx", "torch" or "stablehlo", to linalg."""
    output = folder / "lowered.mlirbc"
    flags = [f"--iree-input-type={input_type}", "--compile-to=input", "--emit-mlir-bytecode"]
    # By default the compiler would compute with f32 in place of f64.
    run(module, [*flags, "--iree-input-demote-f64-to-f32=false"], output)
    return ir.Module.parse(output.read_bytes(), module.context)
