"""RNN, GRU and LSTM. The inputs of all time steps are multiplied at once, before the loop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from halyard_compile.importers.onnx import layout, loops, maths, tensors
from halyard_compile.importers.onnx.algebra import matmul
from halyard_compile.importers.onnx.elements import Element, clamp, where
from halyard_compile.importers.onnx.layout import (
    add,
    apply,
    combine,
    convert,
    multiply,
    widen,
    with_shape,
)
from halyard_compile.importers.onnx.loops import Step
from halyard_compile.importers.onnx.nodes import Node, Results, lowers
from halyard_compile.importers.onnx.operators.elementwise import activation
from halyard_compile.importers.onnx.operators.products import swap_last
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor
from halyard_compile.importers.onnx.types import INT64

_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@dataclass(frozen=True)
class _Cell:
    """One direction. A step takes the input's share of the gates, and the state."""

    node: Node
    size: Size
    weights: Tensor  # for the hidden state, with the gates along the columns
    bias: Tensor
    peepholes: Tensor
    functions: Sequence[maths.Unary]

    def gate(self, function: int, x: Element) -> Element:
        limit = self.node.real("clip", math.inf)
        return self.functions[function](x if limit == math.inf else clamp(x, -limit, limit))

    def parts(self, x: Tensor, count: int) -> list[Tensor]:
        return layout.split(x, x.rank - 1, [self.size] * count)

    def rnn(self, given: Tensor, state: list[Tensor]) -> list[Tensor]:
        recalled = add(matmul(state[0], self.weights), self.bias)
        return [apply(lambda a, b: self.gate(0, a + b), given, recalled)]

    def gru(self, given: Tensor, state: list[Tensor]) -> list[Tensor]:
        (hidden,), inputs = state, self.parts(given, 3)
        recalled = self.parts(add(matmul(hidden, self.weights), self.bias), 3)
        update, reset = (
            apply(lambda a, b: self.gate(0, a + b), inputs[n], recalled[n]) for n in (0, 1)
        )
        if self.node.flag("linear_before_reset"):
            last = multiply(reset, recalled[2])
        else:
            last = matmul(multiply(reset, hidden), self.parts(self.weights, 3)[2])
            last = add(last, self.parts(self.bias, 3)[2])
        return [
            apply(
                lambda z, a, b, h: (1 - z) * self.gate(1, a + b) + z * h,
                update,
                inputs[2],
                last,
                hidden,
            )
        ]

    def lstm(self, given: Tensor, state: list[Tensor]) -> list[Tensor]:
        hidden, cell = state
        entry, output, forget, candidate = self.parts(
            add(add(matmul(hidden, self.weights), self.bias), given), 4
        )
        at_entry, at_output, at_forget = self.parts(self.peepholes, 3)
        is_coupled = self.node.flag("input_forget")

        def remember(
            c: Element, i: Element, f: Element, new: Element, pi: Element, pf: Element
        ) -> Element:
            i = self.gate(0, i + pi * c)
            return (1 - i if is_coupled else self.gate(0, f + pf * c)) * c + i * self.gate(1, new)

        cell = apply(remember, cell, entry, forget, candidate, at_entry, at_forget)
        return [
            apply(
                lambda c, o, po: self.gate(0, o + po * c) * self.functions[2](c),
                cell,
                output,
                at_output,
            ),
            cell,
        ]


def _run(
    cell: _Cell, given: Tensor, state: list[Tensor], lengths: Tensor | None, is_reverse: bool
) -> list[Tensor]:
    """The last state, and then the hidden state of each time step."""
    steps = given.shape[0]
    advance = {"RNN": cell.rnn, "GRU": cell.gru, "LSTM": cell.lstm}[cell.node.operator]

    def body(index: Size, old: list[Tensor]) -> Step:
        time = steps - 1 - index if is_reverse else index
        new = advance(layout.pick(given, 0, time), old)
        shown = new[0]
        if lengths is not None:
            is_live = combine(lambda n: n.cast(INT64) > time, layout.unsqueeze(lengths, 1))
            shown = combine(lambda live, x: where(live, x, 0), is_live, shown)
            new = [combine(where, is_live, a, b) for a, b in zip(new, old, strict=True)]
        return Step(new, [(layout.unsqueeze(shown, 0), 0)])

    *state, history = loops.repeat(steps, state, body)
    return [*state, layout.flip(history, 0) if is_reverse else history]


@lowers(*_GATES)
def _recurrent(node: Node) -> Results:
    is_batch_first, is_lstm = node.flag("layout"), node.operator == "LSTM"
    direction = node.choice("direction", "forward", "reverse", "bidirectional")
    count = 2 if direction == "bidirectional" else 1
    x = widen(layout.move_axis(node[0], 0, 1) if is_batch_first else node[0])
    size = node.integer("hidden_size") if "hidden_size" in node.attributes else node[2].shape[2]
    batch, width = x.shape[1], size * _GATES[node.operator]

    def given(position: int, what: str, *shape: Size, is_state: bool = False) -> Tensor:
        if (found := node.optional(position)) is None:
            return tensors.full((count, *shape), 0, x.dtype)
        found = layout.move_axis(found, 0, 1) if is_state and is_batch_first else found
        return with_shape(widen(found), (count, *shape), what)

    weights, recurrence = given(1, "W", width, x.shape[2]), given(2, "R", width, size)
    biases, peepholes = given(3, "B", 2 * width), given(7, "P", 3 * size)
    initial = [
        given(5 + n, "an initial state", batch, size, is_state=True) for n in range(1 + is_lstm)
    ]
    lengths = node.optional(4) and with_shape(node[4], [batch], "the lengths")
    parameters = {name: iter(node.reals(f"activation_{name}")) for name in ("alpha", "beta")}
    each = len(_ACTIVATIONS[node.operator])
    functions = [
        activation(name, lambda key, default: next(parameters[key], default))
        for name in node.texts("activations") or _ACTIVATIONS[node.operator] * count
    ]
    runs = []
    for side in range(count):
        w, r, b, p, *state = (
            layout.pick(y, 0, side) for y in (weights, recurrence, biases, peepholes, *initial)
        )
        input_bias, hidden_bias = layout.split(b, 0, [width, width])
        cell = _Cell(node, size, swap_last(r), hidden_bias, p, functions[side * each :])
        projected = add(matmul(x, swap_last(w)), input_bias)
        runs.append(_run(cell, projected, state, lengths, side == 1 or direction == "reverse"))
    *states, history = zip(*runs, strict=True)
    results = [layout.stack(history, 1), *(layout.stack(state, 0) for state in states)]
    if is_batch_first:
        results = [layout.move_axis(y, -2, 0) for y in results]
    return [convert(y, node[0].dtype) for y in results]
