"""Finds the arithmetic after an operation that the operation can do itself."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from halyard_compile.request import Array
from halyard_compile.routing import activations, constants
from halyard_compile.routing.nodes import Node, Operation, Term, arguments, constant, number_of
from halyard_compile.routing.uses import Uses
from halyard_compile.routing.views import compose, invert, repeated, varies

# No spelling of an activation takes more steps.
_LONGEST_ACTIVATION = 16


class Endings:
    def __init__(self, uses: Uses) -> None:
        self._uses = uses
        self._taken: set[Node | None] = set()

    def take(self, start: Node, end: Node) -> None:
        """Keeps later endings away from the nodes that one ending has replaced."""
        pending = [start]
        while pending:
            if (node := pending.pop()) is not end:
                readers = {reader for reader, _ in self._uses.readers[node]} - self._taken
                self._taken |= readers
                pending += filter(None, readers)

    def of(self, operation: Operation) -> Iterator[Operation]:
        """The operation with longer and longer endings, starting with none."""
        yield operation
        if operation.result.root.element != "f32":
            return
        while longer := self._with_linear_step(operation):
            operation = longer
            yield operation
        if (activated := self._with_activation(operation)) is not None:
            operation = activated
            yield operation
        if (step := self._only_step(operation.result)) is not None:
            result, gate, _ = step
            if result.root.kind == "arith.mulf" and varies(gate.axes[3]):
                yield replace(
                    operation, result=result, operands={**operation.operands, "gate": gate}
                )

    def _follow(self, term: Term, reader: Node | None) -> Term | None:
        """The reader, with each element in the place of the term's element that it comes from."""
        if reader is None or not reader.is_elementwise or reader.operation or reader in self._taken:
            return None
        view = next(each for each in reader.inputs if each.root is term.root)
        inverse = invert(view, term.root.shape, reader)
        return inverse and compose(term, inverse)

    def _only_step(self, term: Term) -> tuple[Term, Term, bool] | None:
        """The term's only reader, that reader's other operand, and whether the term comes first."""
        readers = self._uses.readers[term.root]
        result = self._follow(term, readers[0][0]) if len(readers) == 1 else None
        if result is None or result.root.element != "f32":
            return None
        pair = arguments(result, "arith.addf", "arith.subf", "arith.mulf", "arith.divf")
        if term not in pair:
            return None
        return result, pair[1] if pair[0] == term else pair[0], pair[0] == term

    def _with_linear_step(self, operation: Operation) -> Operation | None:
        if (step := self._only_step(operation.result)) is None:
            return None
        result, other, is_first = step
        kind, operation = result.root.kind, replace(operation, result=result)
        if kind in ("arith.subf", "arith.divf"):
            if not is_first or (vector := _vector(other)) is None:
                return None
            with np.errstate(all="ignore"):
                other = _repeat(-vector if kind == "arith.subf" else 1 / vector, result)
        if kind in ("arith.addf", "arith.subf"):
            return _add(operation, other)
        weight = operation.operands.get("weight")
        is_shared = weight is not None and len(self._uses.readers.get(weight.root, [])) > 1
        return _multiply(operation, other, is_shared=is_shared)

    def _with_activation(self, operation: Operation) -> Operation | None:
        start = operation.result
        terms, values, found = {start.root: start}, {start.root: activations.X}, None
        # Each reader of a node so far, with the term that it reads.
        waiting = {reader: start for reader, _ in self._uses.readers[start.root]}
        while waiting and None not in waiting and len(terms) <= _LONGEST_ACTIVATION:
            node = min((each for each in waiting if each), key=lambda each: each.serial)
            result = self._follow(waiting.pop(node), node)
            inputs = []
            for each in arguments(result, node.kind) if result else []:
                if (number := number_of(each)) is not None:
                    inputs.append(activations.Value(activations.number(number), False))
                elif terms.get(each.root) == each:
                    inputs.append(values[each.root])
            if result is None or len(inputs) < len(node.inputs):
                break
            if (value := activations.step(node, inputs)) is None:
                break
            if not waiting and (known := activations.identify(value)) is not None:
                name, lowest, highest = known
                found = replace(
                    operation, result=result, activation=name, lowest=lowest, highest=highest
                )
            terms[node], values[node] = result, value
            waiting.update({reader: result for reader, _ in self._uses.readers[node]})
        return found


def _is_vector(term: Term) -> bool:
    return not any(map(varies, term.axes[:3]))


def _vector(term: Term) -> Array | None:
    """The numbers along the last axis, if the term is a constant that varies along no other."""
    if _is_vector(term) and isinstance(term.shape[3], int) and constants.is_constant(term):
        return constants.array_of(term.group([3])).astype(np.float32)
    return None


def _repeat(vector: Array, like: Term) -> Term:
    row = constant(vector).whole
    return row.with_axes([*map(repeated, like.shape[:3]), *row.axes])


def _with(operation: Operation, role: str, term: Term) -> Operation:
    term = term if role == "residual" else term.group([], [], [], [3])
    return replace(operation, operands={**operation.operands, role: term})


def _add(operation: Operation, addend: Term) -> Operation | None:
    if number_of(addend) == 0:
        return operation
    if _is_vector(addend):
        if (bias := operation.operands.get("bias")) is None:
            return _with(operation, "bias", addend)
        if (old := _vector(bias)) is not None and (new := _vector(addend)) is not None:
            return _with(operation, "bias", _repeat(old + new, addend))
    if "residual" in operation.operands or not varies(addend.axes[3]):
        return None
    return _with(operation, "residual", addend)


def _multiply(operation: Operation, factor: Term, *, is_shared: bool) -> Operation | None:
    """A weight that is shared is not scaled, since it would then be held twice."""
    operands, vector = operation.operands, _vector(factor)
    if "residual" in operands or not _is_vector(factor):
        return None
    if operation.kind == "normalization" and operands.keys() == {"input"}:
        return _with(operation, "weight", factor)
    if vector is None or not np.all(np.abs(vector) < 1e12):
        return None
    if "bias" in operands:
        if (bias := _vector(operands["bias"])) is None:
            return None
        operation = _with(operation, "bias", _repeat(bias * vector, factor))
    weight = operands.get("weight")
    if operation.kind == "normalization":
        old = weight and _vector(weight)
        return None if old is None else _with(operation, "weight", _repeat(old * vector, factor))
    if operation.kind not in ("matmul", "convolution") or weight is None:
        return None
    is_plain = all(isinstance(n, int) for n in weight.shape) and varies(weight.axes[3])
    if (
        weight.root.element == "f32"
        and is_plain
        and not is_shared
        and constants.is_constant(weight)
    ):
        earlier = operation.column_scales
        return replace(operation, column_scales=vector if earlier is None else earlier * vector)
    if operation.kind == "matmul" and vector[0] != 0 and np.all(vector == vector[0]):
        scale = operation.scale * float(vector[0])
        return replace(operation, scale=scale, variants=operation.variants | {"scaled"})
    return None
