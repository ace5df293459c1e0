"""model_sample.py halyard|onnxruntime calls|prefill|tokens FOLDER CORES: one sample of a model.

The folder is one of onnx_models.py. It prints the median wall seconds and the mean CPU seconds of
the work, and by how many MiB the process's peak passed its size before the runtime was imported.
"""

import itertools
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Model = Callable[..., Sequence[Array]]

SECONDS = 0.5
PROMPT = np.random.default_rng(1).integers(1000, 30000, 128)
REPLY_LENGTH = 64


def mebibytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def read_arrays(path: Path) -> list[Array]:
    arrays = []
    with path.open("rb") as file:
        while file.peek(1):
            arrays.append(np.load(file))
    return arrays


def open_halyard(source: Path, cores: int) -> Model:
    import halyard

    main = halyard.load(source, f"local-task?workers={cores}")["main"]

    def call(*inputs: Any) -> list[Array]:
        results = main(*inputs)
        return [np.asarray(each) for each in (results if isinstance(results, tuple) else [results])]

    return call


def open_onnxruntime(source: Path, cores: int) -> tuple[Model, list[Any]]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores
    session = onnxruntime.InferenceSession(str(source), options)
    names = [each.name for each in session.get_inputs()]
    shapes = [each.shape for each in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True))), shapes


def open_chat(runtime: str, folder: Path, cores: int) -> Callable[[Array, int], int]:
    """The function reads tokens at a position, and gives the likeliest next one."""
    if runtime == "halyard":
        stateful = open_halyard(folder / "model.pt2", cores)
        return lambda tokens, start: int(stateful(tokens, start)[0].argmax())
    stateless, shapes = open_onnxruntime(folder / "model.onnx", cores)
    past = [np.zeros((0, *shape[1:]), np.float32) for shape in shapes[1:]]

    def read(tokens: Array, start: int) -> int:
        scores, *past[:] = stateless(tokens, *(each[:start] for each in past))
        return int(scores.argmax())

    return read


def measure(work: Callable[[], object], fewest: int, seconds: float) -> tuple[float, float]:
    times: list[float] = []
    cpu, end = time.process_time(), time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < fewest:
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), (time.process_time() - cpu) / len(times)


def measure_calls(runtime: str, folder: Path, cores: int) -> tuple[float, float]:
    source, inputs = folder / "model.onnx", read_arrays(folder / "inputs.npy")
    is_ours = runtime == "halyard"
    model = open_halyard(source, cores) if is_ours else open_onnxruntime(source, cores)[0]
    for result, expected in zip(model(*inputs), read_arrays(folder / "expected.npy"), strict=True):
        if not np.abs(result - expected).max() <= 1e-4 * np.abs(expected).max():
            sys.exit(f"{runtime} gave a wrong result")
    measure(lambda: model(*inputs), 1, SECONDS / 5)
    return measure(lambda: model(*inputs), 3, SECONDS)


def measure_chat(runtime: str, work: str, folder: Path, cores: int) -> tuple[float, float]:
    read = open_chat(runtime, folder, cores)
    reply = [read(PROMPT, 0)]
    positions = itertools.count(len(PROMPT))
    if work == "prefill":
        cost = measure(lambda: read(PROMPT, 0), 3, SECONDS)
    else:
        cost = measure(
            lambda: reply.append(read(np.array(reply[-1:]), next(positions))), REPLY_LENGTH, 0
        )
    # The first sample leaves its reply, which those of both runtimes then have to match.
    if not (first := folder / f"{work}.txt").exists():
        first.write_text(str(reply))
    if first.read_text() != str(reply):
        sys.exit("the runtimes gave different tokens")
    return cost


if __name__ == "__main__":
    runtime, work, folder, cores = sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4])
    before = mebibytes("VmRSS")
    if work == "calls":
        wall, cpu = measure_calls(runtime, folder, cores)
    else:
        wall, cpu = measure_chat(runtime, work, folder, cores)
    print(wall, cpu, mebibytes("VmHWM") - before)
