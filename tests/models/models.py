"""How these tests reach the models. Those marked `all_models` run only under ./dev models."""

import os
import sys

import hub_models
import numpy as np
import pytest
from harness import BUILD, HALYARD, SOURCE, device_uris, need_vulkan, run, succeeded

DEVICES = ["local-task", "template", "matrix-chip", "vulkan", "cuda"]
DRIVER_FOLDERS = [BUILD / "plugins/template", BUILD / "tests/drivers"]


def or_skip(provide, *arguments):
    try:
        return provide(*arguments)
    except hub_models.Unavailable as reason:
        pytest.skip(str(reason))


def download(model, file):
    return or_skip(hub_models.download, model, file)


def need(device):
    if device == "vulkan":
        need_vulkan()
    if device == "cuda" and "cuda://0" not in device_uris():
        pytest.skip("needs an NVIDIA GPU")


def source(model):
    return or_skip(hub_models.source, model)


def call(model, device, inputs, *flags):
    """The model's one result, from `halyard run`."""
    need(device)
    command = [HALYARD, "run", f"--module={source(model)}", f"--device={device}", *flags]
    for index, array in enumerate(inputs):
        np.save(f"{index}.npy", array)
        command.append(f"--input=@{index}.npy")
    command += [f"--driver_path={folder}" for folder in DRIVER_FOLDERS]
    succeeded(run(*command, "--output=@result.npy"))
    return np.load("result.npy")


def example(name, *arguments, **options):
    environment = {
        **os.environ,
        "PATH": f"{HALYARD.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(BUILD / "python"),
    }
    script = SOURCE / "examples/models" / name
    return run(sys.executable, "-B", script, *arguments, env=environment, **options)
