"""Continues a text with DistilGPT-2, which comes from PyTorch."""

import argparse
import sys

import halyard
import hub_models
import numpy as np
from hub_models import DISTILGPT2
from tokenizers import Tokenizer

CONTEXT = 1024  # tokens
END_OF_TEXT = 50256


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=30, help="the most to add (default 30)")
    parser.add_argument(
        "--temperature", type=float, default=0, help="0 (the default) takes the likeliest tokens"
    )
    parser.add_argument("--device", default="local-task")
    return parser


def generate(parser: argparse.ArgumentParser) -> None:
    options = parser.parse_args()
    tokenizer = Tokenizer.from_file(hub_models.download(DISTILGPT2, "tokenizer.json")).compile()
    tokens = tokenizer.encode(options.prompt).ids or [END_OF_TEXT]
    if len(tokens) + options.tokens > CONTEXT:
        parser.error(f"the prompt has {len(tokens)} tokens; with --tokens, at most {CONTEXT} fit")

    program = halyard.load(hub_models.source(DISTILGPT2), device=options.device)

    random = np.random.default_rng()
    text = tokenizer.decode_stream(tokens)
    print(options.prompt, end="", flush=True)
    for _ in range(options.tokens):
        scores = np.asarray(program["main"](np.array([tokens], dtype=np.int64)))[0]
        # The highest after this noise is a draw from the softmax at that temperature.
        noise = options.temperature * random.gumbel(size=len(scores))
        tokens.append(int(np.argmax(scores + noise)))
        if tokens[-1] == END_OF_TEXT:
            break
        print(text.step(tokens[-1]) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    parser = make_parser()
    try:
        generate(parser)
    except (hub_models.ModelError, halyard.Error) as error:
        sys.exit(f"{parser.prog}: {error}")
