"""Runs candidate programs through Halyard's runtime.

A trial is one call, or a timing, of a program in a throwaway instance. It runs in the runtime's
program `trial`, so a candidate that crashes, hangs or loses the device harms nothing else. If that
program cannot open the device, the trial goes to the process that asked for the compilation.

The answer is {"results": [TENSOR]}, {"seconds": NUMBER} or {"failure": FAILURE}. A TENSOR is
{"file": PATH, "element": NUMBER, "shape": [NUMBER]}, where the file holds only the elements.
"""

import json
import resource
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.protocol import Channel, decode_path, encode_path
from halyard_compile.request import NO_FILES, Array

DEFAULT_SECONDS = 600.0

# The numbers of halyard::Element. Where two share a type, arrays are sent as the later one.
_DTYPES: dict[int, np.dtype[Any]] = {
    **{
        kind << 24 | bits: np.dtype(f"{letter}{bits // 8}")
        for kind, letter in ((0x11, "i"), (0x10, "i"), (0x12, "u"))
        for bits in (8, 16, 32, 64)
    },
    **{0x21000000 | bits: np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
    0x13000008: np.dtype(np.bool_),
    0x22000010: np.dtype(ml_dtypes.bfloat16),
    0x23000040: np.dtype(np.complex64),
    0x23000080: np.dtype(np.complex128),
    0x24000008: np.dtype(ml_dtypes.float8_e5m2),
    0x25000008: np.dtype(ml_dtypes.float8_e4m3fn),
    0x26000008: np.dtype(ml_dtypes.float8_e5m2fnuz),
    0x27000008: np.dtype(ml_dtypes.float8_e4m3fnuz),
    0x28000008: np.dtype(ml_dtypes.float8_e8m0fnu),
}
_ELEMENTS = {dtype: element for element, dtype in _DTYPES.items()}


def has_dtype(tensor: Mapping[str, Any]) -> bool:
    return tensor["element"] in _DTYPES


def read_tensor(tensor: Mapping[str, Any]) -> Array:
    """A tensor whose elements NumPy lacks, such as packed integers, comes as its bytes."""
    data = np.fromfile(decode_path(tensor["file"]), np.uint8)
    if not has_dtype(tensor):
        return data
    return data.view(_DTYPES[tensor["element"]]).reshape(tensor["shape"])


def _write_tensor(array: Array, file: Path) -> dict[str, Any]:
    if array.dtype not in _ELEMENTS:
        raise UnsupportedError(f"a program cannot be tried on an input of {array.dtype}")
    file.write_bytes(array.tobytes())
    return {"file": encode_path(file), "element": _ELEMENTS[array.dtype], "shape": array.shape}


def _run_process(command: Sequence[str | Path], seconds: float) -> None:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        with suppress(OSError):
            resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
        try:
            printed = process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            process.kill()
            raise CompileError(
                f"the program did not finish within {seconds:.0f} s", "deadline_exceeded"
            ) from None
    if status := process.returncode:
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        last_line = printed.decode(errors="replace").strip().rpartition("\n")[2][:300]
        cause = f": {last_line}" if last_line else ""
        raise CompileError(f"the program crashed ({how}){cause}", "aborted")


class RuntimeRunner:
    def __init__(self, channel: Channel, facts: Mapping[str, str], folder: Path) -> None:
        """`facts` has the path of `trial` and the device's origin, if a trial may run there."""
        self._channel = channel
        self._facts = facts
        self._folder = folder
        self._is_reachable = True

    def run(
        self,
        program: Path,
        function: str,
        inputs: Sequence[Array],
        *,
        on_cpu: bool = False,
        parameters: Mapping[str, Path] = NO_FILES,
        seconds: float | None = None,
    ) -> list[Array]:
        how = {"function": function, "on_cpu": on_cpu, "timed": False}
        results: list[Array] = self._try(how, program, inputs, parameters, seconds)["results"]
        return results

    def time(
        self,
        program: Path,
        function: str,
        inputs: Sequence[Array],
        *,
        parameters: Mapping[str, Path] = NO_FILES,
        seconds: float | None = None,
    ) -> float:
        how = {"function": function, "on_cpu": False, "timed": True}
        return float(self._try(how, program, inputs, parameters, seconds)["seconds"])

    def _try(
        self,
        how: Mapping[str, Any],
        program: Path,
        inputs: Sequence[Array],
        parameters: Mapping[str, Path],
        seconds: float | None,
    ) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            folder = Path(name)
            trial = {
                **how,
                "program": encode_path(program),
                "folder": encode_path(folder),
                "device": self._facts,
                "parameters": {scope: encode_path(file) for scope, file in parameters.items()},
                "inputs": [
                    _write_tensor(np.asarray(array), folder / f"input{index}")
                    for index, array in enumerate(inputs)
                ],
            }
            answer = self._try_apart(trial, folder, seconds or DEFAULT_SECONDS)
            if answer is None:
                self._channel.send({"trial": trial})
                answer = self._channel.receive()
            if failure := answer.get("failure"):
                raise CompileError(failure["message"], failure["code"])
            return {**answer, "results": [read_tensor(each) for each in answer.get("results", ())]}

    def _try_apart(
        self, trial: Mapping[str, Any], folder: Path, seconds: float
    ) -> dict[str, Any] | None:
        """The answer from a process of its own, or None if the trial cannot run in one."""
        if "program" not in self._facts or not (self._is_reachable or trial["on_cpu"]):
            return None
        trial_file, answer_file = folder / "trial.json", folder / "answer.json"
        trial_file.write_text(json.dumps(trial))
        try:
            _run_process([decode_path(self._facts["program"]), trial_file, answer_file], seconds)
        except OSError:
            return None  # as under an emulator, where the program is for another processor
        answer: dict[str, Any] = json.loads(answer_file.read_bytes())
        if answer.get("unreachable"):
            self._is_reachable = False
            return None
        return answer
