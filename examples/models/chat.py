"""Talks with SmolLM2. Each line of the standard input is a message."""

import argparse
import contextlib
import sys
import time
from collections.abc import Iterator

import halyard
import hub_models
import numpy as np
from hub_models import SMOLLM2
from tokenizers import Tokenizer

CONTEXT = 2048  # the tokens that the program's cache holds
PREFILL = 256  # the most tokens in one call, which bounds its memory
END_OF_TURN = 2
# The model's own template starts each conversation with this.
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


class Conversation:
    def __init__(self, device: str, system: str) -> None:
        self.tokenizer = Tokenizer.from_file(
            hub_models.download(SMOLLM2, "tokenizer.json")
        ).compile()
        self.step = halyard.load(hub_models.source(SMOLLM2), device)["main"]
        self.opening = self.encode(f"<|im_start|>system\n{system}<|im_end|>\n")
        self.turns: list[list[int]] = []  # each message with its reply
        self.cached: list[int] = []  # the tokens whose keys the program has

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text).ids)

    def read(self, tokens: list[int]) -> int:
        """Adds tokens to the program's cache, and gives the likeliest next one."""
        for first in range(0, len(tokens), PREFILL):
            part = tokens[first : first + PREFILL]
            scores = self.step(np.array(part, np.int64), len(self.cached))
            self.cached += part
        return int(np.asarray(scores).argmax())

    def prompt_for(self, message: str, room: int) -> list[int]:
        """Starts a turn, and forgets the oldest ones if its reply would not have that much room."""
        turn = self.encode(f"<|im_start|>user\n{message}<|im_end|>\n<|im_start|>assistant\n")
        spare = CONTEXT - room - len(self.opening) - len(turn)
        if spare < 0:
            raise ValueError(f"the message and --tokens are {-spare} tokens too long")
        while sum(map(len, self.turns)) > spare:
            print("(forgetting the oldest turn)", file=sys.stderr)
            del self.turns[0]
        self.turns.append(turn)
        return self.opening + [token for each in self.turns for token in each]

    def reply(self, prompt: list[int], most: int) -> Iterator[int]:
        # The program keeps the keys of the start that this prompt shares with the last one.
        same = 0
        while same < min(len(self.cached), len(prompt) - 1) and self.cached[same] == prompt[same]:
            same += 1
        del self.cached[same:]
        unread = prompt[same:]
        for _ in range(most):
            if (token := self.read(unread)) == END_OF_TURN:
                break
            self.turns[-1].append(token)
            unread = [token]
            yield token
        self.turns[-1] += self.encode("<|im_end|>\n")


def answer(conversation: Conversation, message: str, most: int, is_timed: bool) -> None:
    prompt = conversation.prompt_for(message, most)
    text = conversation.tokenizer.decode_stream(prompt)
    times = [time.perf_counter()]
    for token in conversation.reply(prompt, most):
        times.append(time.perf_counter())
        print(text.step(token) or "", end="", flush=True)
    print(flush=True)
    if is_timed and len(times) > 2:
        rate = (len(times) - 2) / (times[-1] - times[1])
        print(f"(first token {times[1] - times[0]:.2f} s, {rate:.1f} a second)", file=sys.stderr)


def lines() -> Iterator[str]:
    with contextlib.suppress(EOFError):
        while True:
            if line := input("> " if sys.stdin.isatty() else "").lstrip("\ufeff").strip():
                yield line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("message", nargs="*", help="in place of the standard input")
    parser.add_argument("--tokens", type=int, default=256, help="the most in a reply (default 256)")
    parser.add_argument("--system", default=SYSTEM, help="what the model is told first")
    parser.add_argument("--time", action="store_true", help="say how fast each reply came")
    parser.add_argument("--device", default="local-task")
    options = parser.parse_args()
    if not 0 < options.tokens < CONTEXT:
        parser.error(f"--tokens must be from 1 to {CONTEXT - 1}")
    try:
        conversation = Conversation(options.device, options.system)
        for message in options.message or lines():
            try:
                answer(conversation, message, options.tokens, options.time)
            except ValueError as error:
                if not sys.stdin.isatty() or options.message:
                    raise
                print(error, file=sys.stderr)
    except (hub_models.ModelError, halyard.Error, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
