"""The C example serves MiniLM from 8 threads, with one copy of the weights."""

import os
import re
import subprocess
import sys

import hub_models
import numpy as np
import pytest
from harness import BUILD, HALYARD, SANITIZED, run

SERVER = BUILD / "bin/serve_model"
# Each differs from the others, so that an answer which reached the wrong thread would show.
REQUESTS = [
    [101, *np.random.default_rng(seed).integers(1000, 30000, 2 + seed % 7), 102]
    for seed in range(24)
]
LINES = "".join(" ".join(map(str, request)) + "\n" for request in REQUESTS)
MEMORY = re.compile(r"device memory: (\d+) bytes after loading, (\d+) at the peak\n")

# A small process in between, because a child's peak starts from the size of its parent.
REPORT_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.fixture(scope="module")
def model():
    try:
        return hub_models.compiled(hub_models.MINILM, HALYARD, "--portable")
    except hub_models.Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="module")
def expected(model):
    import onnxruntime

    session = onnxruntime.InferenceSession(
        hub_models.download(hub_models.MINILM, "onnx/model.onnx")
    )

    def mean_vector(request):
        tokens = np.array([request])
        inputs = {"attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        return session.run(None, {"input_ids": tokens, **inputs})[0][0].mean(axis=0)

    return np.array([mean_vector(request) for request in REQUESTS])


def answers_of(process):
    pairs = [line.split(maxsplit=1) for line in process.stdout.splitlines()]
    ordered = sorted((int(number), answer) for number, answer in pairs)
    assert [number for number, _ in ordered] == list(range(1, len(ordered) + 1))
    return [answer for _, answer in ordered]


@pytest.mark.parametrize("device", ["local-task", "template"])
def test_8_threads_give_right_answers_from_one_copy_of_the_weights(model, expected, device):
    environment = {**os.environ, "HALYARD_DRIVER_PATH": str(BUILD / "plugins/template")}
    process = run(SERVER, device, model, "8", input=LINES, env=environment)
    # A sanitizer's report would be on standard error too.
    memory = MEMORY.fullmatch(process.stderr)
    assert process.returncode == 0 and memory, process.stderr
    vectors = np.array([answer.split() for answer in answers_of(process)], dtype=np.float32)
    np.testing.assert_allclose(vectors, expected, atol=1e-4, strict=True)

    weights = model.stat().st_size  # nearly all of the file
    loaded, peak = map(int, memory.groups())
    print(f"{device}: {weights=} {loaded=} {peak=}")
    # The CPU uses the weights where they lie in the module, outside its pool.
    copies_in_the_pool = 1 if device == "template" else 0
    assert abs(loaded / weights - copies_in_the_pool) < 0.1
    assert loaded < peak < loaded + 0.5 * weights


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's shadow memory would count too")
def test_the_process_holds_one_copy_of_the_weights(model):
    process = run(sys.executable, "-c", REPORT_PEAK_KIB, SERVER, "local-task", model, input=LINES)
    assert process.returncode == 0, process.stderr
    copies = int(process.stdout) * 1024 / model.stat().st_size
    print(f"peak: {copies:.2f} times the file")
    assert 1 <= copies < 1.8


def test_an_answer_comes_before_the_next_request(model):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([SERVER, "local-task", model], text=True, **pipes) as server:
        print("101 102", file=server.stdin, flush=True)
        assert len(server.stdout.readline().split()) == 1 + 384
        server.communicate()
    assert server.returncode == 0


def test_a_bad_request_fails_alone(model, expected):
    bad = ["", "30522", "-1", "7 seven", "1 " * 257, "1 " * 5000]
    process = run(SERVER, "local-task", model, input="\n".join([*bad, LINES.splitlines()[0]]))
    assert process.returncode == 1 and MEMORY.fullmatch(process.stderr), process.stderr
    *refusals, answer = answers_of(process)
    assert refusals == ["error: a request is 1 to 256 numbers from 0 to 30521"] * len(bad)
    np.testing.assert_allclose(np.array(answer.split(), dtype=float), expected[0], atol=1e-4)
