"""MiniLM beside ONNX Runtime, and the example that ranks sentences with it."""

import numpy as np
import onnxruntime
import pytest
from harness import SOURCE, succeeded
from hub_models import MINILM
from models import call, download, example, source
from rank_sentences import BATCH, tokenize

QUERY = "How do I bake bread?"
BY_RELEVANCE = [
    "Knead the dough and put it in a hot oven.",
    "The café on the corner serves soup.",
    "The stock market fell on Monday.",
]


@pytest.fixture(scope="module")
def reference():
    """ONNX Runtime's vector for each token of each text."""
    download(MINILM, "tokenizer.json")
    session = onnxruntime.InferenceSession(download(MINILM, "onnx/model.onnx"))
    names = ["input_ids", "attention_mask", "token_type_ids"]
    return lambda texts: session.run(None, dict(zip(names, tokenize(MINILM, texts), strict=True)))[
        0
    ]


def rank(*arguments):
    source(MINILM)
    return example("rank_sentences.py", *arguments)


def scores_and_sentences(printed):
    lines = [line.split(maxsplit=1) for line in printed.splitlines()]
    return [float(score) for score, _ in lines], [sentence for _, sentence in lines]


@pytest.mark.parametrize(
    "device",
    [
        "local-task",
        "template",
        *(
            pytest.param(slow, marks=pytest.mark.all_models)
            for slow in ("matrix-chip", "vulkan", "cuda")
        ),
    ],
)
@pytest.mark.parametrize("texts", [[""], [QUERY, *BY_RELEVANCE]], ids=["shortest", "padded"])
def test_it_matches_onnx_runtime(reference, device, texts):
    states = call(MINILM, device, tokenize(MINILM, texts))
    np.testing.assert_allclose(states, reference(texts), atol=1e-4, strict=True)


def test_the_example_ranks_by_meaning(reference):
    printed = succeeded(rank(QUERY, *reversed(BY_RELEVANCE)))
    assert printed in (SOURCE / "docs/models.md").read_text(encoding="utf-8")
    scores, sentences = scores_and_sentences(printed)
    assert sentences == BY_RELEVANCE
    # Alone, a text has no padding to leave out of its mean.
    means = np.array([reference([text])[0].mean(axis=0) for text in [QUERY, *BY_RELEVANCE]])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    np.testing.assert_allclose(scores, means[1:] @ means[0], atol=0.006)


def test_the_example_takes_more_than_a_batch_and_says_what_it_cuts(reference):
    long = "Bake the bread. " * 100
    process = rank("Bread", *["tax"] * BATCH, long)
    assert process.returncode == 0
    assert process.stderr.startswith("only the first 256 tokens count of: Bake the bread.")
    assert scores_and_sentences(process.stdout)[1] == [long, *["tax"] * BATCH]


@pytest.mark.parametrize(
    ("flag", "phrase"), [("--device=absent", "absent"), ("--model=a/b/c", "no model a/b/c")]
)
def test_the_example_names_a_mistake_in_one_line(reference, flag, phrase):
    process = rank(flag, "a", "b")
    assert (process.returncode, process.stdout) == (1, "")
    assert phrase in process.stderr and process.stderr.count("\n") == 1
