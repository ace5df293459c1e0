"""Trains a small network with JAX to tell three spirals apart. Nothing in it names Halyard:

JAX_PLATFORMS=halyard HALYARD_DEVICE=vulkan python train.py
"""

import argparse
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np

Layers = list[tuple[jax.Array, jax.Array]]

CLASSES = 3
WIDTHS = (2, 128, 128, CLASSES)


def spirals(count: int) -> tuple[jax.Array, jax.Array]:
    random = np.random.default_rng(0)
    labels = random.integers(CLASSES, size=count)
    radius = random.uniform(0.1, 1, count)
    angle = 2 * np.pi * labels / CLASSES + 4 * radius + random.normal(0, 0.2, count)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return jnp.asarray(points, jnp.float32), jnp.asarray(labels, jnp.int32)


def make_layers(key: jax.Array) -> Layers:
    keys = jax.random.split(key, len(WIDTHS) - 1)
    return [
        (jax.random.normal(each, (before, after)) / before**0.5, jnp.zeros(after))
        for each, (before, after) in zip(keys, pairwise(WIDTHS), strict=True)
    ]


def loss_of(layers: Layers, points: jax.Array, labels: jax.Array) -> jax.Array:
    x = points
    for weight, bias in layers[:-1]:
        x = jnp.tanh(x @ weight + bias)
    weight, bias = layers[-1]
    chances = jax.nn.log_softmax(x @ weight + bias)
    return -(chances * jax.nn.one_hot(labels, CLASSES)).sum(axis=1).mean()


@partial(jax.jit, donate_argnums=0)
def step(layers: Layers, points: jax.Array, labels: jax.Array) -> tuple[Layers, jax.Array]:
    loss, slopes = jax.value_and_grad(loss_of)(layers, points, labels)
    return jax.tree.map(lambda value, slope: value - 0.1 * slope, layers, slopes), loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    steps = parser.parse_args().steps

    points, labels = spirals(256)
    layers = make_layers(jax.random.key(0))
    for number in range(1, steps + 1):
        layers, loss = step(layers, points, labels)
        if number % max(steps // 10, 1) == 0:
            print(f"step {number}: loss {loss:.6f}")


if __name__ == "__main__":
    main()
