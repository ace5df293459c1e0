"""The bytes and the constants that halyard/operations.h describes."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from halyard_compile.routing.nodes import Tensor
from halyard_compile.routing.offers import Choice
from halyard_compile.routing.polynomials import Size
from halyard_compile.routing.views import View, stride_of

FORMAT = "halyard-operations-v1"

# Each list is in the order of the header's numbers or bits.
ROLES = ("result", "input", "weight", "value", "mask", "bias", "residual", "gate")
_KINDS = ("matmul", "convolution", "attention", "softmax", "normalization", "max_pool")
_TYPES = ("f32", "f16", "bf16", "i1")
_LAYOUTS = ("dense", "rows", "columns", "strided", "panels")
_ACTIVATIONS = ("clamp", "gelu", "gelu_tanh", "silu", "hard_swish")
_VARIANTS = (
    "batched",
    "grouped",
    "depthwise",
    "causal",
    "zero_empty_rows",
    "uncentered",
    "scaled",
    "tf32",
)
_OPERATION = struct.Struct("<22I3f9I")

CAUSAL_OFFSET = 10  # its position among the constants, of which it is the only one with a sign


class Operand(NamedTuple):
    view: View[Tensor]
    layout: str


def executable(name: str, choice: Choice, operands: Mapping[str, Operand]) -> bytes:
    """An executable with one entry."""
    operation, described = choice.operation, []
    for role in ROLES:
        if role in operands:
            described.append(1 << _TYPES.index(choice.types[role]))
            described.append(1 << _LAYOUTS.index(operands[role].layout))
        else:
            described += [0, 0]
    has_panels = any(each.layout == "panels" for each in operands.values())
    entry = _OPERATION.pack(
        _OPERATION.size,
        1 + _KINDS.index(operation.kind),
        *described,
        1 << _ACTIVATIONS.index(operation.activation) if operation.activation else 0,
        sum(1 << _VARIANTS.index(variant) for variant in operation.variants),
        choice.panel_width * has_panels,
        choice.panel_depth * has_panels,
        operation.scale,
        operation.lowest,
        operation.highest,
        operation.groups,
        *operation.window,
        *operation.stride,
        *operation.dilation,
        *operation.padding,
    )
    text = name.encode()
    return b"HYOP" + struct.pack("<3I", 1, 1, len(text)) + text + bytes(-len(text) % 4) + entry


def call(choice: Choice, operands: Mapping[str, Operand]) -> list[Size]:
    """The words of a hy_operation_call."""
    operation = choice.operation
    words = [*operands["result"].view.shape, *operands["input"].view.shape]
    if operation.kind == "attention":
        _, heads, keys, _ = operands["weight"].view.shape
        words += [keys, heads, operation.causal_offset, 0]
    else:
        words += [0, 0, 0, 0]
    for role in ROLES:
        if role in operands and operands[role].layout != "panels":
            view = operands[role].view
            words += [view.offset, *map(stride_of, view.axes)]
        else:
            words += [0] * 5
    return words
