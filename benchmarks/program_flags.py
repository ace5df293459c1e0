"""program_flags.py NAME DEVICE: makes a program of programs.cpp, and prints the flags that call it.

Halyard and IREE's tools both take them. Exit status 77 says that this machine cannot make it.
The device "system-library" is the CPU, with the kernels in a library that both open with dlopen.
"""

import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples/models"))

import hub_models
import numpy as np
from numpy.typing import NDArray

hub_models.TARGET_FLAGS["system-library"] = [
    *hub_models.TARGET_FLAGS["cpu"],
    "--iree-llvmcpu-link-embedded=false",
]
# IREE's tools run the same files, so Halyard's advice does not choose their Vulkan target.
hub_models.TARGET_FLAGS["vulkan"] = ["--iree-hal-target-device=vulkan"]
if vulkan_target := os.environ.get("HALYARD_VULKAN_TARGET"):
    hub_models.TARGET_FLAGS["vulkan"].append(f"--iree-vulkan-target={vulkan_target}")


def chain_source(length: int) -> Path:
    """Each dispatch adds 1 to the result of the one before. Regions keep them from being fused."""
    tensor = "tensor<256xf32>"
    steps = "".join(
        f"""  %x{step + 1} = flow.dispatch.region -> ({tensor}) {{
    %sum = arith.addf %x{step}, %ones : {tensor}
    flow.return %sum : {tensor}
  }}
"""
        for step in range(length)
    )
    text = f"""func.func @chain(%x0: {tensor}) -> {tensor} {{
  %ones = arith.constant dense<1.0> : {tensor}
{steps}  return %x{length} : {tensor}
}}
"""
    return hub_models.cached("chain.mlir", text, lambda file: file.write_text(text))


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
    elif name == "stateful":
        program = hub_models.compile_mlir(Path(__file__).with_name("stateful.mlir"), target)
        call = []  # serving.cpp gives it weights from memory
    elif name == "chain":
        program = hub_models.compile_mlir(chain_source(1000), target)
        call = ["--function=chain", "--input=256xf32=0"]
    else:
        program = hub_models.compile_mlir(Path(__file__).with_name("small.mlir"), target)
        inputs = {
            "tiny": ["4xf32=1,2,3,4", "4xf32=5,6,7,8"],
            "cube": ["8x8xf32=2"],
            "loop": ["1000000"],
        }[name]
        call = [f"--function={name}", *(f"--input={each}" for each in inputs)]
    return [f"--module={program}", *call]


if __name__ == "__main__":
    name, device = sys.argv[1:]
    target = next((each for each in hub_models.TARGET_FLAGS if device.startswith(each)), "cpu")
    try:
        print(*flags_of(name, target), sep="\n")
    except hub_models.Unavailable as reason:
        print(reason, end="", file=sys.stderr)
        sys.exit(77)
