"""program_flags.py NAME DEVICE HALYARD: makes a program, and prints the flags that call it.

Halyard and IREE's tools both take them. Exit status 77 says that this machine cannot make it.
The device "system-library" is the CPU, with the kernels in a library that both open with dlopen.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples/models"))

import hub_models
import numpy as np
from hand_compiled import TARGET_FLAGS, compile_mlir
from numpy.typing import NDArray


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


def flags_of(name: str, device: str, halyard: str) -> list[str]:
    target = next((each for each in TARGET_FLAGS if device.startswith(each)), "cpu")
    # IREE's runtime runs the same file.
    options = ["--portable", f"--device={device}"]
    if device == "system-library":
        options[1] = "--iree-llvmcpu-link-embedded=false"
    random = np.random.default_rng(1)
    tokens = input_flag(random.integers(1000, 30000, (1, 32)))
    if name == "MiniLM":
        program = hub_models.compiled(hub_models.MINILM, halyard, *options)
        call = ["--function=main", tokens, "--input=1x32xi64=1", "--input=1x32xi64=0"]
    elif name == "ResNet-18":
        program = hub_models.compiled(hub_models.RESNET, halyard, *options)
        call = ["--function=main", input_flag(random.standard_normal((1, 3, 224, 224), np.float32))]
    elif name == "DistilGPT-2":
        program = hub_models.compiled(hub_models.DISTILGPT2, halyard, *options)
        call = ["--function=main", tokens]
    elif name == "stateful":
        program = compile_mlir(Path(__file__).with_name("stateful.mlir"), target)
        call = []  # serving.cpp gives it weights from memory
    elif name == "chain":
        program = compile_mlir(chain_source(1000), target)
        call = ["--function=chain", "--input=256xf32=0"]
    else:
        program = compile_mlir(Path(__file__).with_name("small.mlir"), target)
        inputs = {
            "tiny": ["4xf32=1,2,3,4", "4xf32=5,6,7,8"],
            "cube": ["8x8xf32=2"],
            "loop": ["1000000"],
        }[name]
        call = [f"--function={name}", *(f"--input={each}" for each in inputs)]
    return [f"--module={program}", *call]


if __name__ == "__main__":
    try:
        print(*flags_of(*sys.argv[1:]), sep="\n")
    except hub_models.Unavailable as reason:
        print(reason, end="", file=sys.stderr)
        sys.exit(77)
