"""Ranks sentences by how near their meaning is to a query's. It needs `halyard` on PATH."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import hub_models
import numpy as np
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

MAX_TOKENS = 256  # MiniLM was not trained on more
BATCH = 64  # bounds the memory that a call takes


def tokenize(model: str, texts: list[str]) -> NDArray[np.int64]:
    """The three inputs of a BERT: tokens, mask and segments, each with a row for each text."""
    tokenizer = Tokenizer.from_file(hub_models.download(model, "tokenizer.json")).compile()
    rows = tokenizer.encode_batch(texts, padding=Padding(), truncation=Truncation(MAX_TOKENS))
    for text, row in zip(texts, rows, strict=True):
        if sum(row.attention_mask) == MAX_TOKENS:
            print(f"only the first {MAX_TOKENS} tokens count of: {text[:40]}...", file=sys.stderr)
    inputs = [[row.ids, row.attention_mask, row.type_ids] for row in rows]
    return np.array(inputs, dtype=np.int64).transpose(1, 0, 2)


def embed(model: str, device: str, texts: list[str]) -> NDArray[np.float64]:
    """A vector of length 1 for each text, in the direction of the mean of its tokens' vectors."""
    program = hub_models.source(model)
    inputs = tokenize(model, texts)
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "inputs.npy").open("wb") as file:
            for array in inputs:
                np.save(file, array)
        flags = [f"--device={device}", f"--module={program}"]
        flags += [f"--input=*{folder}/inputs.npy", f"--output=@{folder}/states.npy"]
        subprocess.run(["halyard", "run", *flags], stdout=subprocess.DEVNULL, check=True)
        states = np.load(Path(folder, "states.npy"))
    sums: NDArray[np.float64] = np.einsum("btd,bt->bd", states, inputs[1])
    sums /= np.linalg.norm(sums, axis=1, keepdims=True)
    return sums


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query")
    parser.add_argument("sentence", nargs="+")
    parser.add_argument("--model", default=hub_models.MINILM, help="a BERT with onnx/model.onnx")
    parser.add_argument("--device", default="local-task")
    options = parser.parse_args()

    texts = [options.query, *options.sentence]
    batches = [texts[first : first + BATCH] for first in range(0, len(texts), BATCH)]
    try:
        vectors = np.concatenate([embed(options.model, options.device, each) for each in batches])
    except (hub_models.ModelError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    except subprocess.CalledProcessError:
        sys.exit(1)  # halyard has said why
    scores = vectors[1:] @ vectors[0]
    for index in np.argsort(-scores, kind="stable"):
        print(f"{scores[index]:5.2f}  {options.sentence[index]}")


if __name__ == "__main__":
    main()
