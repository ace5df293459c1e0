"""Serves a sentence model to many clients at once, from one asyncio loop.

A client sends a line of text, and gets a line of JSON: {"vector": [...]} or {"error": "..."}.
"""

import argparse
import asyncio
import contextlib
import json
import sys

import halyard
import hub_models
import numpy as np
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

MAX_TOKENS = 256  # MiniLM was not trained on more
MAX_LINE = 1 << 16
MAX_BATCH = 32

Vector = NDArray[np.float64]


class Embedder:
    """Requests that arrive while the device is busy share its next call."""

    def __init__(self, model: str, device: str) -> None:
        self.function = halyard.load(hub_models.source(model), device)["main"]
        self.tokenizer = Tokenizer.from_file(hub_models.download(model, "tokenizer.json")).compile()
        self.requests: asyncio.Queue[tuple[str, asyncio.Future[Vector]]] = asyncio.Queue()

    async def embed(self, text: str) -> Vector:
        answer: asyncio.Future[Vector] = asyncio.get_running_loop().create_future()
        self.requests.put_nowait((text, answer))
        return await answer

    async def run(self) -> None:
        while True:
            batch = [await self.requests.get()]
            while len(batch) < MAX_BATCH and not self.requests.empty():
                batch.append(self.requests.get_nowait())
            try:
                vectors = await self.call([text for text, _ in batch])
            except halyard.Error as error:
                for _, answer in batch:
                    answer.set_exception(error)
            else:
                for (_, answer), vector in zip(batch, vectors, strict=True):
                    answer.set_result(vector)

    async def call(self, texts: list[str]) -> Vector:
        rows = self.tokenizer.encode_batch(
            texts, padding=Padding(), truncation=Truncation(MAX_TOKENS)
        )
        tokens = np.array([row.ids for row in rows])
        mask = np.array([row.attention_mask for row in rows])
        # The loop goes on serving clients while the device works.
        states = await self.function.call_async(tokens, mask, np.zeros_like(tokens))
        sums: Vector = np.einsum("btd,bt->bd", np.asarray(states), mask)
        sums /= np.linalg.norm(sums, axis=1, keepdims=True)
        return sums


async def reply_to(embedder: Embedder, line: bytes) -> dict[str, object]:
    try:
        return {"vector": (await embedder.embed(line.decode("utf-8-sig").strip())).tolist()}
    except UnicodeDecodeError:
        return {"error": "the line is not UTF-8"}
    except halyard.Error as error:
        return {"error": str(error)}


async def serve(embedder: Embedder, port: int) -> None:
    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with (
            contextlib.closing(writer),
            contextlib.suppress(ConnectionError, asyncio.CancelledError),
        ):
            try:
                async for line in reader:
                    writer.write(json.dumps(await reply_to(embedder, line)).encode() + b"\n")
                    await writer.drain()
            except ValueError:
                writer.write(b'{"error": "a line may have %d bytes"}\n' % MAX_LINE)

    server = await asyncio.start_server(converse, "127.0.0.1", port, limit=MAX_LINE)
    print(f"listening on 127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    with contextlib.closing(server):
        await embedder.run()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=hub_models.MINILM, help="a BERT with onnx/model.onnx")
    parser.add_argument("--device", default="local-task")
    parser.add_argument("--port", type=int, default=8765, help="0 takes any that is free")
    options = parser.parse_args()
    try:
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(serve(Embedder(options.model, options.device), options.port))
    except (hub_models.ModelError, halyard.Error, OSError, OverflowError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
