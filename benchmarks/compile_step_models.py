"""compile_step_models.py NAME FOLDER: puts a model of compile_step.cpp in a folder.

It writes model.onnx, inputs.npy with each input in turn, and ONNX Runtime's results as
expected.npy. Exit status 77 says that this machine cannot get the model.
"""

import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.append(str(Path(__file__).resolve().parents[1] / "examples/models"))

import hub_models
import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray


def make_model(name: str, file: Path) -> list[NDArray[np.generic]]:
    """Returns its inputs."""
    random = np.random.default_rng(1)
    if name == "MiniLM":
        file.symlink_to(hub_models.download(hub_models.MINILM, "onnx/model.onnx"))
        tokens = random.integers(1000, 30000, (1, 32))
        return [tokens, np.ones_like(tokens), np.zeros_like(tokens)]
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        layer (float[1, 64] x) => (float[1, 64] y) { product = MatMul(x, w) y = Relu(product) }""")
    weight = random.standard_normal((64, 64), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, file)
    return [random.standard_normal((1, 64), np.float32)]


def save_arrays(path: Path, arrays: list[NDArray[np.generic]]) -> None:
    with path.open("wb") as file:
        for array in arrays:
            np.save(file, array)


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    try:
        inputs = make_model(sys.argv[1], folder / "model.onnx")
    except hub_models.ModelError as reason:
        print(reason, end="", file=sys.stderr)
        sys.exit(77)
    session = onnxruntime.InferenceSession(str(folder / "model.onnx"))
    names = [each.name for each in session.get_inputs()]
    save_arrays(folder / "inputs.npy", inputs)
    save_arrays(folder / "expected.npy", session.run(None, dict(zip(names, inputs, strict=True))))
