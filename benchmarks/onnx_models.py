"""onnx_models.py NAME FOLDER [EXTENT...]: puts a model of the benchmarks in a folder.

It writes model.onnx, inputs.npy with each input in turn, and ONNX Runtime's results as
expected.npy. The extents are the input's dynamic ones. Exit status 77 says that this machine cannot
get the model.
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

EXPORTER = Path(__file__).with_name("export_onnx.py")
# The kind that export_onnx.py takes, and the hub's name for a model whose weights are not seeded.
EXPORTS = {
    "ResNet-18": ("image", hub_models.RESNET),
    "ResNet-50": ("resnet50", ""),
    "MobileNetV2": ("mobilenetv2_100", ""),
    "EfficientNet-B0": ("efficientnet_b0", ""),
    "ConvNeXt-Atto": ("convnext_atto", ""),
    "ViT-Small": ("vit_small_patch16_224", ""),
    "DistilGPT-2": ("text", hub_models.DISTILGPT2),
    "an encoder": ("encoder", ""),
    "SmolLM2": ("chat", hub_models.SMOLLM2),
}


def one_layer(output: Path) -> None:
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        layer (float[1, 64] x) => (float[1, 64] y) { product = MatMul(x, w) y = Relu(product) }""")
    weight = np.random.default_rng(1).standard_normal((64, 64), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, output)


def onnx_file(name: str) -> Path:
    if name == "MiniLM":
        return hub_models.source(hub_models.MINILM)
    if name == "one layer":
        return hub_models.cached("layer.onnx", Path(__file__).read_bytes(), one_layer)
    kind, model = EXPORTS[name]
    folder = hub_models.download_weights(model) if model else Path()
    return hub_models.cached(
        "model.onnx",
        (kind, folder, EXPORTER.read_bytes(), hub_models.EXPORTER.read_bytes()),
        lambda output: hub_models.run_with_pytorch(EXPORTER, kind, folder, output),
    )


def seeded_inputs(
    session: onnxruntime.InferenceSession, extents: list[int]
) -> dict[str, NDArray[np.generic]]:
    random = np.random.default_rng(1)
    inputs: dict[str, NDArray[np.generic]] = {}
    for each in session.get_inputs():
        given = iter(extents)
        shape = [extent if isinstance(extent, int) else next(given) for extent in each.shape]
        if each.type == "tensor(float)":
            inputs[each.name] = random.standard_normal(shape, np.float32)
        elif each.name in ("attention_mask", "token_type_ids"):
            inputs[each.name] = np.full(shape, each.name == "attention_mask", np.int64)
        else:
            inputs[each.name] = random.integers(1000, 30000, shape)
    return inputs


def save_arrays(path: Path, arrays: list[NDArray[np.generic]]) -> None:
    with path.open("wb") as file:
        for array in arrays:
            np.save(file, array)


def main(name: str, folder: Path, extents: list[int]) -> None:
    (folder / "model.onnx").symlink_to(onnx_file(name))
    if name == "SmolLM2":
        (folder / "model.pt2").symlink_to(hub_models.source(hub_models.SMOLLM2))
        return
    session = onnxruntime.InferenceSession(str(folder / "model.onnx"))
    inputs = seeded_inputs(session, extents)
    save_arrays(folder / "inputs.npy", list(inputs.values()))
    save_arrays(folder / "expected.npy", session.run(None, inputs))


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]), [int(each) for each in sys.argv[3:]])
    except hub_models.Unavailable as reason:
        print(reason, end="", file=sys.stderr)
        sys.exit(77)
