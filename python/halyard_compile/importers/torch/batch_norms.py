"""Folds each batch normalisation with constant statistics into the convolution before it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from halyard_compile.request import Array

aten = torch.ops.aten


@dataclass(frozen=True)
class Constant:
    """A weight. With `make`, its value is computed from `array` only when it is written out."""

    name: str
    array: Array
    make: Callable[[], Array] | None = None


def _fold(node: torch.fx.Node, constants: dict[torch.fx.Node, Constant]) -> None:
    convolution, gain, shift, mean, variance, _, epsilon = node.args
    if convolution.target is not aten.convolution.default or len(convolution.users) != 1:
        return
    weight, bias = convolution.args[1:3]
    needed = (weight, bias, gain, shift, mean, variance)
    if any(each is not None and each not in constants for each in needed):
        return
    filters = constants[weight]
    # A narrower type would round the products.
    if filters.array.dtype != np.float32 or any(user.args[1] != 0 for user in node.users):
        return

    def values(source: torch.fx.Node | None, absent: float) -> Array:
        return np.asarray(absent if source is None else constants[source].array, np.float64)

    scale = values(gain, 1) / np.sqrt(values(variance, 0) + epsilon)
    offset = (values(bias, 0) - values(mean, 0)) * scale + values(shift, 0)
    factors = scale.astype(np.float32).reshape(-1, *[1] * (filters.array.ndim - 1))
    folded = (
        Constant(filters.name, filters.array, lambda: filters.array * factors),
        Constant(f"{filters.name}.bias", offset.astype(np.float32)),
    )
    for index, constant in enumerate(folded, 1):
        with node.graph.inserting_before(convolution):
            holder = node.graph.create_node("get_attr", "folded")
        constants[holder] = constant
        convolution.update_arg(index, holder)
    for user in list(node.users):
        user.replace_all_uses_with(convolution)
        node.graph.erase_node(user)
    node.graph.erase_node(node)


def fold(graph: torch.fx.Graph, constants: dict[torch.fx.Node, Constant]) -> None:
    target = aten._native_batch_norm_legit_no_training.default
    for node in graph.find_nodes(op="call_function", target=target):
        _fold(node, constants)
