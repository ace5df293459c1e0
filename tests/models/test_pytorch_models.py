"""ResNet-18 and DistilGPT-2 beside PyTorch, and the example that generates text."""

import json
from pathlib import Path

import hub_models
import numpy as np
import pytest
import safetensors.numpy
from harness import HALYARD, need_vulkan, run, succeeded
from hub_models import DISTILGPT2, RESNET
from models import DEVICES, call, compiled, download, example, or_skip
from parameter_files import save
from tokenizers import Tokenizer

pytestmark = pytest.mark.all_models

PROMPT = "The best way to learn a language is"


def pytorch_scores(model, given):
    script = Path(__file__).with_name("pytorch_reference.py")
    download(model, "config.json")
    folder = download(model, "model.safetensors").parent

    def make(output):
        np.save(output.with_stem("input"), given)
        kind = hub_models.PYTORCH_KINDS[model]
        hub_models.run_with_pytorch(script, kind, folder, output.with_stem("input"), output)

    recipe = folder, script.read_bytes(), given.tobytes()
    return np.load(or_skip(hub_models.cached, "scores.npy", recipe, make))


def vulkan_device():
    need_vulkan()
    drivers = json.loads(succeeded(run(HALYARD, "devices", "--json")))["drivers"]
    devices = {device["uri"]: device for driver in drivers for device in driver["devices"]}
    return devices["vulkan://0"]


def weights_as(suffix):
    source = download(DISTILGPT2, "model.safetensors")
    if suffix == "safetensors":
        return source
    return hub_models.cached(
        f"distilgpt2.{suffix}", source, lambda file: save(file, safetensors.numpy.load_file(source))
    )


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.from_file(download(DISTILGPT2, "tokenizer.json")).compile()


@pytest.fixture(scope="module")
def prompt(tokenizer):
    return np.array([tokenizer.encode(PROMPT).ids])


def next_scores(tokens, device="local-task", suffix="safetensors", mode="file"):
    flags = f"--parameters=model={weights_as(suffix)}", f"--parameter_mode={mode}"
    return call(DISTILGPT2, device, [tokens], *flags)


@pytest.mark.parametrize("device", DEVICES)
def test_resnet_matches_pytorch(device):
    if device == "vulkan" and vulkan_device()["kind"] == "cpu":
        pytest.skip("a software Vulkan device takes minutes for ResNet-18's convolutions")
    image = np.random.default_rng(1).standard_normal((1, 3, 224, 224), np.float32)
    scores = call(RESNET, device, [image])
    np.testing.assert_allclose(scores, pytorch_scores(RESNET, image), atol=1e-4, strict=True)


@pytest.mark.parametrize("device", DEVICES)
def test_distilgpt2_matches_pytorch(device, prompt):
    if device == "vulkan" and vulkan_device()["limits"]["max_binding_length"] < 50257 * 768 * 4:
        pytest.skip("the Vulkan device cannot bind the 147 MiB of DistilGPT-2's embeddings")
    expected = pytorch_scores(DISTILGPT2, prompt)
    np.testing.assert_allclose(next_scores(prompt, device), expected[:1], atol=1e-3, strict=True)


def test_distilgpt2_is_compiled_without_its_weights():
    weights = weights_as("safetensors")
    assert compiled(DISTILGPT2, "local-task").stat().st_size < weights.stat().st_size / 30


def test_every_format_and_mode_gives_the_same_bytes(prompt):
    expected = next_scores(prompt).tobytes()
    for suffix in ("safetensors", "irpa", "gguf"):
        for mode in ("file", "preload", "mmap"):
            assert next_scores(prompt, suffix=suffix, mode=mode).tobytes() == expected, (
                suffix,
                mode,
            )


@pytest.mark.parametrize("suffix", [None, "gguf"])
def test_the_example_writes_what_pytorch_does(tokenizer, prompt, suffix):
    compiled(DISTILGPT2, "local-task")
    chosen = pytorch_scores(DISTILGPT2, prompt).argmax(axis=1).tolist()
    flags = [f"--weights={weights_as(suffix)}"] if suffix else []
    process = example("generate_text.py", PROMPT, f"--tokens={len(chosen)}", *flags)
    assert succeeded(process) == PROMPT + tokenizer.decode(chosen) + "\n"


def test_the_example_refuses_a_text_longer_than_the_model_takes():
    process = example("generate_text.py", PROMPT, "--tokens=1020")
    assert (process.returncode, process.stdout) == (2, "")
    assert "at most 1024" in process.stderr
