"""make_parameters.py JOB FOLDER: writes the files of parameters.cpp, each with its own package."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT / "examples/models"), str(ROOT / "tests/parameters")]

import hub_models  # noqa: E402
import numpy as np  # noqa: E402
from hand_compiled import compile_mlir  # noqa: E402
from parameter_files import save  # noqa: E402

LAYERS = 128
WIDTH = 2048  # so a layer has 16 MiB


def chain_source() -> str:
    vector, matrix = f"tensor<{WIDTH}xf32>", f"tensor<{WIDTH}x{WIDTH}xf32>"
    lines = [
        f'util.global private @w{i} = #flow.parameter.named<"model"::"w{i}"> : {matrix}'
        for i in range(LAYERS)
    ]
    lines.append(f"func.func @main(%x0: {vector}) -> {vector} {{")
    lines.append(f"%zero = arith.constant dense<0.0> : {vector}")
    for i in range(LAYERS):
        lines.append(f"%w{i} = util.global.load @w{i} : {matrix}")
        lines.append(
            f"%x{i + 1} = linalg.matvec ins(%w{i}, %x{i} : {matrix}, {vector})"
            f" outs(%zero : {vector}) -> {vector}"
        )
    return "\n".join([*lines, f"return %x{LAYERS} : {vector}", "}"])


def chain(folder: Path) -> None:
    """A vector goes through every matrix once, as in a language model's step."""
    source = hub_models.cached("chain.mlir", chain_source(), lambda f: f.write_text(chain_source()))
    (folder / "chain.vmfb").symlink_to(compile_mlir(source, "cpu"))
    noise = np.random.default_rng(1).standard_normal(WIDTH * (WIDTH + LAYERS), np.float32)
    noise /= WIDTH**0.5
    layers = {f"w{i}": noise[i * (WIDTH - 1) :][: WIDTH * WIDTH] for i in range(LAYERS)}
    save(folder / "chain.irpa", layers)
    vector = np.ones(WIDTH, np.float32)
    np.save(folder / "input.npy", vector)
    for layer in layers.values():
        vector = layer.reshape(WIDTH, WIDTH) @ vector
    np.save(folder / "output.npy", vector)


def many(folder: Path) -> None:
    for count in (10_000, 100_000):
        arrays = {f"model.layers.{i}.weight": np.full(16, i, np.float32) for i in range(count)}
        for suffix in ("irpa", "safetensors", "gguf"):
            save(folder / f"{count}.{suffix}", arrays)


if __name__ == "__main__":
    {"chain": chain, "many": many}[sys.argv[1]](Path(sys.argv[2]))
