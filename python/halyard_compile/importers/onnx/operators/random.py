"""Random numbers, from a hash of each element's position and a count of the draws so far."""

import math

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.onnx import maths, symbolic, types
from halyard_compile.importers.onnx.elements import Element, constant
from halyard_compile.importers.onnx.function import current
from halyard_compile.importers.onnx.layout import convert
from halyard_compile.importers.onnx.nodes import Node, Results, lowers
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import generate, reshape
from halyard_compile.importers.onnx.types import FLOAT32, UINT32

_COUNTER = "halyard.random_draws"


def _next_draw() -> Size:
    writer = current()
    writer.globals[_COUNTER] = f"util.global private mutable @{_COUNTER} = 0 : index"
    name = writer.emit_effect(f"util.global.load @{_COUNTER} : index", results=1)
    draw = symbolic.value(name, "the count of random draws")
    writer.emit_effect(f"util.global.store {writer.index(draw + 1)}, @{_COUNTER} : index")
    return draw


def _scramble(bits: Element) -> Element:
    """Each bit of the result depends on all of the input's, and no two inputs give one result."""
    for factor in (0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D):
        bits = (bits ^ (bits >> 15)) * factor
    return bits ^ (bits >> 16)


@lowers("Bernoulli")
def _bernoulli(node: Node) -> Results:
    raise UnsupportedError("the operator Bernoulli is not supported")


@lowers("RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike")
def _random(node: Node) -> Results:
    like = node.optional(0)
    shape = like.shape if like else tuple(node.integers("shape"))
    dtype = node.dtype("dtype", like.dtype if like else FLOAT32)
    if types.widened(dtype) != FLOAT32:
        raise UnsupportedError(f"it does not support the type {dtype}")
    if "seed" in node.attributes:
        raise UnsupportedError(
            "its attribute seed is not supported, as other runtimes' numbers cannot be repeated"
        )
    draw = constant(_next_draw())

    def uniform(position: Element, stream: int) -> Element:
        key = _scramble((draw * 2 + stream).cast(UINT32))
        return (_scramble(_scramble(position.cast(UINT32)) + key) >> 8).cast(FLOAT32) * 2.0**-24

    def sample(at: list[Element]) -> Element:
        if "Uniform" in node.operator:
            low, high = node.real("low", 0), node.real("high", 1)
            return uniform(at[0], 0) * (high - low) + low
        radius = maths.sqrt(maths.log(1 - uniform(at[0], 0)) * -2)
        normal = radius * maths.cos(uniform(at[0], 1) * math.tau)
        return normal * node.real("scale", 1) + node.real("mean", 0)

    return reshape(convert(generate([symbolic.product(shape)], sample), dtype), shape)
