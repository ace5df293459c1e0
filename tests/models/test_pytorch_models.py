"""ResNet-18, DistilGPT-2 and SmolLM2 beside PyTorch, and the examples that generate text."""

from pathlib import Path

import hub_models
import numpy as np
import pytest
from harness import HALYARD, run, succeeded
from hub_models import DISTILGPT2, RESNET, SMOLLM2
from models import DEVICES, call, download, example, need, or_skip, source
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


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.from_file(download(DISTILGPT2, "tokenizer.json")).compile()


@pytest.fixture(scope="module")
def prompt(tokenizer):
    return np.array([tokenizer.encode(PROMPT).ids])


@pytest.mark.parametrize("device", DEVICES)
def test_resnet_matches_pytorch(device):
    image = np.random.default_rng(1).standard_normal((1, 3, 224, 224), np.float32)
    scores = call(RESNET, device, [image])
    np.testing.assert_allclose(scores, pytorch_scores(RESNET, image), atol=1e-4, strict=True)


@pytest.mark.parametrize("device", DEVICES)
def test_distilgpt2_matches_pytorch(device, prompt):
    expected = pytorch_scores(DISTILGPT2, prompt)
    scores = call(DISTILGPT2, device, [prompt])
    np.testing.assert_allclose(scores, expected[:1], atol=1e-3, strict=True)


def test_the_example_writes_what_pytorch_does(tokenizer, prompt):
    chosen = pytorch_scores(DISTILGPT2, prompt).argmax(axis=1).tolist()
    process = example("generate_text.py", PROMPT, f"--tokens={len(chosen)}")
    assert succeeded(process) == PROMPT + tokenizer.decode(chosen) + "\n"


def test_the_example_refuses_a_text_longer_than_the_model_takes():
    process = example("generate_text.py", PROMPT, "--tokens=1020")
    assert (process.returncode, process.stdout) == (2, "")
    assert "at most 1024" in process.stderr


@pytest.mark.parametrize("device", ["local-task", "vulkan", "cuda"])
def test_the_chat_replies_as_transformers_does(device):
    need(device)
    messages = ["What is the capital of France?", "And of Italy?"]
    for file in ("tokenizer.json", "tokenizer_config.json", "generation_config.json"):
        download(SMOLLM2, file)
    expected = pytorch_scores(SMOLLM2, np.array(messages))
    process = example("chat.py", f"--device={device}", "--tokens=16", input="\r\n".join(messages))
    assert succeeded(process) == "".join(f"{reply}\n" for reply in expected)


def test_the_chat_forgets_old_turns_and_refuses_a_message_past_its_cache():
    source(SMOLLM2)
    # Each reply may fill all but 100 of the positions.
    messages = ["Say only yes. " * 14] * 2 + ["Say only yes. " * 100]
    process = example("chat.py", "--tokens=1948", *messages)
    assert process.returncode == 1
    assert process.stderr.startswith("(forgetting the oldest turn)\nchat.py: the message and")


def test_the_chat_program_refuses_a_position_past_its_cache():
    command = [HALYARD, "run", f"--module={source(SMOLLM2)}", "--input=2xi64=1", "--output="]
    succeeded(run(*command, "--input=2046"))
    for start in (2047, -1):
        process = run(*command, f"--input={start}")
        assert process.returncode == 1 and "needs" in process.stderr
