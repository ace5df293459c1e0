"""Prints the seconds that one piece of work takes on the platform that JAX_PLATFORMS names.

A second number sums up the results, so that the two platforms can be compared.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

RANDOM = np.random.default_rng(0)


def weights(*shape: int) -> jax.Array:
    return jnp.asarray((RANDOM.standard_normal(shape) / shape[0] ** 0.5).astype(np.float32))


def median_time(call: Callable[[], object], batch: int) -> float:
    times = []
    end = time.perf_counter() + 1
    while (start := time.perf_counter()) < end:
        for _ in range(batch):
            call()
        times.append((time.perf_counter() - start) / batch)
    return statistics.median(times)


def tiny_call() -> tuple[float, float]:
    function = jax.jit(lambda x, y: x * y + 1)
    x = weights(16)
    total = float(function(x, x).sum())
    return median_time(lambda: function(x, x).block_until_ready(), 1000), total


def train(loss_of: Callable[..., jax.Array], state: Any, *batch: jax.Array) -> tuple[float, float]:
    def update(state: Any, *batch: jax.Array) -> tuple[Any, jax.Array]:
        loss, slopes = jax.value_and_grad(loss_of)(state, *batch)
        return jax.tree.map(lambda value, slope: value - 0.01 * slope, state, slopes), loss

    step = jax.jit(update, donate_argnums=0)

    def call() -> float:
        nonlocal state
        state, loss = step(state, *batch)
        return float(loss)

    third_loss = [call() for _ in range(3)][-1]
    return median_time(call, 5), third_loss


def cross_entropy(logits: jax.Array, labels: jax.Array) -> jax.Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


def perceptron_step() -> tuple[float, float]:
    def loss_of(layers: Any, x: jax.Array, labels: jax.Array) -> jax.Array:
        for weight, bias in layers[:-1]:
            x = jax.nn.relu(x @ weight + bias)
        return cross_entropy(x @ layers[-1][0] + layers[-1][1], labels)

    layers = [(weights(*shape), weights(shape[1])) for shape in pairwise((784, 512, 512, 10))]
    return train(loss_of, layers, weights(128, 784), jnp.asarray(RANDOM.integers(10, size=128)))


def transformer_step() -> tuple[float, float]:
    batch, length, width, heads, words = 8, 64, 128, 4, 512

    def normalized(x: jax.Array, scale: jax.Array) -> jax.Array:
        return (
            (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * scale
        )

    def loss_of(model: Any, tokens: jax.Array, labels: jax.Array) -> jax.Array:
        x = model["words"][tokens] + model["places"]
        for block in model["blocks"]:
            y = normalized(x, block["first"])
            q, k, v = ((y @ block[name]).reshape(batch, length, heads, -1) for name in "qkv")
            x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ block["o"]
            x += jax.nn.gelu(normalized(x, block["second"]) @ block["up"]) @ block["down"]
        return cross_entropy(x @ model["out"], labels)

    shapes = {
        **dict.fromkeys("qkvo", (width, width)),
        **dict.fromkeys(("first", "second"), (width,)),
        "up": (width, 4 * width),
        "down": (4 * width, width),
    }
    model = {
        "words": weights(words, width),
        "places": weights(length, width),
        "blocks": [{name: weights(*shape) for name, shape in shapes.items()} for _ in range(2)],
        "out": weights(width, words),
    }
    tokens = RANDOM.integers(words, size=(batch, length + 1))
    return train(loss_of, model, jnp.asarray(tokens[:, :-1]), jnp.asarray(tokens[:, 1:]))


def eager_script() -> tuple[float, float]:
    """Forty operations on each of five shapes, each of them new to the process."""
    operations: list[Callable[[jax.Array], jax.Array]] = [
        *(jnp.exp, jnp.tanh, jnp.sin, jnp.abs, jnp.square, jnp.negative, jnp.floor, jnp.sign),
        *(jnp.sum, jnp.mean, jnp.max, jnp.std, jnp.argmax, jnp.cumsum, jnp.sort, jnp.transpose),
        *(jnp.ravel, jnp.tril, jnp.flip, jnp.ones_like, jnp.diagonal, jnp.linalg.norm),
        *(jax.nn.relu, jax.nn.sigmoid, jax.nn.softplus),
        lambda x: x + x,
        lambda x: x * 2,
        lambda x: x / 3,
        lambda x: x - x[0],
        lambda x: x > 0,
        lambda x: x @ x.T,
        lambda x: x[1:, ::2],
        lambda x: x.sum(1),
        lambda x: x.astype(jnp.float16),
        lambda x: x.at[0].set(1),
        lambda x: jnp.where(x > 0, x, 0),
        lambda x: jnp.clip(x, -0.1, 0.1),
        lambda x: jnp.pad(x, 1),
        lambda x: jnp.concatenate([x, x]),
        lambda x: jnp.maximum(x, 0.01),
    ]
    arrays = [weights(*shape) for shape in ((3, 4), (10, 20), (64, 32), (128, 256), (300, 1000))]
    start = time.perf_counter()
    results = [np.asarray(operation(x)) for x in arrays for operation in operations]
    seconds = time.perf_counter() - start
    return seconds, sum(np.log1p(abs(each.astype(float))).mean() for each in results)


def main() -> None:
    works = {
        each.__name__: each for each in (tiny_call, perceptron_step, transformer_step, eager_script)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=works)
    print(*works[parser.parse_args().work]())


if __name__ == "__main__":
    main()
