"""Downloads public models by name, and compiles them. What it makes is kept in build/models."""

import fcntl
import hashlib
import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

MINILM = "Xenova/all-MiniLM-L6-v2"
RESNET = "timm/resnet18.a1_in1k"
DISTILGPT2 = "distilbert/distilgpt2"

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / "build/models"
TOOLS = Path(sys.executable).parent
PYTORCH_PYTHON = ROOT / "build/models-venv/bin/python"
EXPORTER = Path(__file__).with_name("export_pytorch.py")

# How export_pytorch.py treats each. Any other model has to have an ONNX file.
PYTORCH_KINDS = {RESNET: "image", DISTILGPT2: "text"}

# target_of adds the flags of each Vulkan device, which depend on the device.
TARGET_FLAGS = {
    "cpu": [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
    ],
    "cuda": ["--iree-hal-target-device=cuda", "--iree-cuda-target=sm_80"],  # or any later card
}


class ModelError(Exception):
    """A model cannot be had. The message says why."""


class Unavailable(ModelError):
    """The cause is this machine: it cannot reach the hub, or lacks PyTorch."""


def advised_flags(device: str, halyard: str | Path) -> list[str]:
    """The flags that the command advises when it is given a program for the CPU."""
    program = compile_mlir(ROOT / "examples/programs/scale.mlir", "cpu")
    command = [halyard, "run", f"--device={device}", f"--module={program}"]
    error = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    if advice := re.search("so compile with (.*), or add such a device", error):
        return shlex.split(advice[1])
    raise ModelError(f"cannot find out how to compile for {device}: {error.strip()}")


def target_of(device: str, halyard: str | Path = "halyard") -> str:
    """The key of TARGET_FLAGS for a device's URI. A Vulkan device needs the command `halyard`."""
    if not device.startswith("vulkan"):
        return "cuda" if device.startswith("cuda") else "cpu"
    target = re.sub(r"\W+", "-", device)
    if target not in TARGET_FLAGS:
        TARGET_FLAGS[target] = advised_flags(device, halyard)
    return target


def download(model: str, file: str) -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(model, file))
    except errors.LocalEntryNotFoundError as error:
        cause = " ".join(str(error.__cause__ or error).split())
        raise Unavailable(f"cannot get {file} of {model} from the hub: {cause}") from error
    except (
        errors.EntryNotFoundError,
        errors.RepositoryNotFoundError,
        errors.HFValidationError,
    ) as error:
        raise ModelError(f"the hub has no model {model} with a file {file}") from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        raise Unavailable(f"the hub refuses {file} of {model}, with status {status}") from error


def cached(name: str, recipe: object, make: Callable[[Path], object]) -> Path:
    """The file that `make` writes. The recipe holds all that its contents depend on."""
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
    file = CACHE / digest / name
    file.parent.mkdir(parents=True, exist_ok=True)
    with (file.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not file.exists():
            if sys.stderr.isatty():
                print(f"making {file.relative_to(ROOT)}", file=sys.stderr)
            partial = file.with_stem("partial")
            make(partial)
            partial.rename(file)
    return file


def run_tool(*command: str | Path) -> None:
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        raise ModelError(f"{' '.join(map(str, command))} failed:\n{process.stderr[-4000:]}")


def run_with_pytorch(script: Path, *arguments: str | Path) -> None:
    if not PYTORCH_PYTHON.exists():
        raise Unavailable("this model needs PyTorch, which ./dev models installs")
    run_tool(PYTORCH_PYTHON, script, *arguments)


def imported(model: str) -> Path:
    """The model as MLIR. A download's path names its revision, so it can stand in a recipe."""
    name = Path(model).name + ".mlir"
    if kind := PYTORCH_KINDS.get(model):
        download(model, "config.json")
        folder = download(model, "model.safetensors").parent
        return cached(
            name,
            (folder, EXPORTER.read_bytes(), version("iree-base-compiler")),
            lambda output: run_with_pytorch(EXPORTER, kind, folder, output),
        )
    # The compiler lacks some operators in their older forms.
    arguments = download(model, "onnx/model.onnx"), "--opset-version=17"
    return cached(
        name,
        (list(arguments), version("iree-base-compiler")),
        lambda output: run_tool(TOOLS / "iree-import-onnx", *arguments, "-o", output),
    )


def compile_mlir(source: Path, target: str) -> Path:
    flags = TARGET_FLAGS[target]
    # Code for the host may not run on another processor.
    features = re.findall(r"^(?:flags|Features)\b.*", Path("/proc/cpuinfo").read_text(), re.M)[:1]
    return cached(
        f"{source.stem}-{target}.vmfb",
        (source.resolve(), source.stat().st_mtime, flags, features, version("iree-base-compiler")),
        lambda output: run_tool(TOOLS / "iree-compile", source, *flags, "-o", output),
    )


def compiled(model: str, target: str = "cpu") -> Path:
    """A program with one function. That of DistilGPT-2 takes its weights as parameters."""
    return compile_mlir(imported(model), target)
