"""Downloads public models by name, and exports those of PyTorch into build/models."""

import fcntl
import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

MINILM = "Xenova/all-MiniLM-L6-v2"
RESNET = "timm/resnet18.a1_in1k"
DISTILGPT2 = "distilbert/distilgpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / "build/models"
PYTORCH_PYTHON = ROOT / "build/models-venv/bin/python"
EXPORTER = Path(__file__).with_name("export_pytorch.py")

# How export_pytorch.py treats each. Any other model has to have an ONNX file.
PYTORCH_KINDS = {RESNET: "image", DISTILGPT2: "text", SMOLLM2: "chat"}


class ModelError(Exception):
    """A model cannot be had. The message says why."""


class Unavailable(ModelError):
    """The cause is this machine: it cannot reach the hub, or lacks PyTorch."""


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


def download_weights(model: str) -> Path:
    """The folder of a PyTorch model. Its path names the revision, so it can stand in a recipe."""
    download(model, "config.json")
    return download(model, "model.safetensors").parent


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


def source(model: str) -> Path:
    """The model as a file that Halyard takes: the hub's ONNX file, or a .pt2 file."""
    if (kind := PYTORCH_KINDS.get(model)) is None:
        return download(model, "onnx/model.onnx")
    folder = download_weights(model)
    file = cached(
        f"{Path(model).name}.pt2",
        (folder, EXPORTER.read_bytes()),
        lambda output: run_with_pytorch(EXPORTER, kind, folder, output),
    )
    # The compile step needs PyTorch too, which this script's own Python lacks.
    os.environ.setdefault("HALYARD_PYTHON", str(PYTORCH_PYTHON))
    return file


def compiled(model: str, halyard: str | Path, *flags: str) -> Path:
    """The program that `halyard compile` writes, for a caller that needs a file of its own."""
    command = (halyard, "compile", source(model), *flags)
    file = cached("command.txt", command, lambda note: note.write_text(f"{command}\n"))
    program = file.with_name(f"{Path(model).name}.vmfb")
    # The command's own cache knows whether the program is stale.
    run_tool(*command, f"--output={program}")
    return program
