"""program_flags.py NAME DEVICE: makes a program of programs.cpp, and prints the flags that call it.

Halyard and IREE's tools both take them. Exit status 77 says that this machine cannot make it.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples/models"))

import hub_models
import numpy as np
from numpy.typing import NDArray


def input_flag(array: NDArray[np.generic]) -> str:
    file = hub_models.cached(
        "input.npy", (array.shape, array.tobytes()), lambda f: np.save(f, array)
    )
    return f"--input=@{file}"


def flags_of(name: str, target: str) -> list[str]:
    random = np.random.default_rng(1)
    tokens = input_flag(random.integers(1000, 30000, (1, 32)))
    if name == "MiniLM":
        program = hub_models.compiled(hub_models.MINILM, target)
        call = ["--function=torch_jit", tokens, "--input=1x32xi64=1", "--input=1x32xi64=0"]
    elif name == "ResNet-18":
        program = hub_models.compiled(hub_models.RESNET, target)
        call = ["--function=main", input_flag(random.standard_normal((1, 3, 224, 224), np.float32))]
    elif name == "DistilGPT-2":
        program = hub_models.compiled(hub_models.DISTILGPT2, target)
        weights = hub_models.download(hub_models.DISTILGPT2, "model.safetensors")
        call = ["--function=main", tokens, f"--parameters=model={weights}"]
    else:
        program = hub_models.compile_mlir(Path(__file__).with_name("small.mlir"), target)
        inputs = {"tiny": ["4xf32=1,2,3,4", "4xf32=5,6,7,8"], "cube": ["8x8xf32=2"]}[name]
        call = [f"--function={name}", *(f"--input={each}" for each in inputs)]
    return [f"--module={program}", *call]


if __name__ == "__main__":
    name, device = sys.argv[1:]
    try:
        print(*flags_of(name, hub_models.target_of(device)), sep="\n")
    except hub_models.Unavailable as reason:
        print(reason, end="", file=sys.stderr)
        sys.exit(77)
