"""The least and the greatest value of each integer in a kernel, and of a tensor's elements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate

import numpy as np
from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.guards import scalars, ties
from halyard_compile.guards.expressions import Size
from halyard_compile.guards.shapes import CASTS, UNSIGNED_CASTS, Shapes
from halyard_compile.weights import Weights

# How far back to follow a value. Beyond that it may be anything.
_DEEPEST = 48
# These give all the elements of their first operand, and no others.
_REARRANGE = (
    "linalg.broadcast",
    "linalg.copy",
    "linalg.fill",
    "linalg.transpose",
    "tensor.cast",
    "tensor.collapse_shape",
    "tensor.expand_shape",
    "tensor.reshape",
    "tensor.splat",
)


@dataclass(frozen=True)
class Interval:
    low: Size
    high: Size
    is_exact: bool = False  # whether both ends occur, if there is any value at all


def is_on_host(operation: ir.Operation) -> bool:
    """Whether only control flow lies between the operation and its function."""
    for each in graph.ancestors(operation):
        if each.name in graph.FUNCTIONS:
            return True
        if not is_control_flow(each):
            break
    return False


def is_control_flow(operation: ir.Operation) -> bool:
    return operation.name in ("scf.if", "scf.for", "scf.while", "scf.index_switch")


def loop_extents(kernel: ir.Operation, shapes: Shapes) -> list[Size]:
    maps = ties.indexing_maps(kernel) or []
    extents = {
        expression.position: shapes.shape(operand)[axis]
        for operand, axis, expression in ties.axes_of(kernel, maps)
        if isinstance(expression, ir.AffineDimExpr)
    }
    return [extents[each] for each in range(len(extents))]


def loop_of(index: ir.Operation) -> int:
    return int(ir.IntegerAttr(index.attributes["dim"]).value)


def _sliced_pieces(operation: ir.Operation) -> list[ir.Value]:
    """What a slice takes its elements from: its source, or some operands of a concatenation."""
    if (joined := graph.producer(operation.operands[0], "tensor.concat")) is None:
        return [operation.operands[0]]
    axis = int(ir.IntegerAttr(joined.attributes["dim"]).value)
    first, size, step = (
        ir.DenseI64ArrayAttr(operation.attributes[f"static_{each}"])[axis]
        for each in ("offsets", "sizes", "strides")
    )
    extents = [each.type.shape[axis] for each in joined.operands]
    if min(first, size - 1, step, *extents) < 0:
        return list(joined.operands)
    pieces = zip(joined.operands, extents, accumulate(extents), strict=True)
    last = first + (size - 1) * step
    return [piece for piece, extent, end in pieces if end - extent <= last and first < end]


class Intervals:
    def __init__(self, shapes: Shapes, weights: Weights) -> None:
        self._shapes, self._facts, self._weights = shapes, shapes.facts, weights
        self._known: dict[ir.Value, Interval] = {}
        self._depth = 0

    def of(self, value: ir.Value) -> Interval:
        if value not in self._known:
            kind = value.type.element_type if graph.is_tensor(value) else value.type
            found = None
            if self._depth < _DEEPEST and scalars.width(kind):
                self._depth += 1
                found = self._of_tensor(value) if graph.is_tensor(value) else self._of_scalar(value)
                self._depth -= 1
            least, greatest = scalars.type_bounds(kind)
            if found is not None and not (found.is_exact and not found.high.is_data):
                low, high = self._facts.bounds(found.low)[0], self._facts.bounds(found.high)[1]
                found = found if least <= low and high <= greatest else None
            elif found is not None and greatest < 2**31 - 1:
                fits = least <= self._facts.bounds(found.low)[0]
                found = found if fits and self._facts.bounds(found.high)[1] <= greatest else None
            self._known[value] = found or Interval(Size(least), Size(greatest))
        known, simplify = self._known[value], self._facts.simplify
        return Interval(simplify(known.low), simplify(known.high), known.is_exact)

    def is_within(self, interval: Interval, extent: Size) -> bool:
        is_natural = self._facts.is_natural
        return is_natural(interval.low) and is_natural(extent - 1 - interval.high)

    def _union(self, values: Sequence[ir.Value]) -> Interval:
        each = [self.of(value) for value in values]
        low = reduce(self._facts.minimum, [interval.low for interval in each])
        return Interval(low, reduce(self._facts.maximum, [interval.high for interval in each]))

    def _of_tensor(self, tensor: ir.Value) -> Interval | None:
        if (operation := graph.producer(tensor)) is None:
            return None
        name, operands = operation.name, list(operation.operands)
        array = self._weights.array_of(tensor)
        if (number := graph.constant_of(tensor)) is not None:
            array = np.array(
                abs(number) if scalars.width(tensor.type.element_type) == 1 else number
            )
        elif name == "arith.constant" and scalars.width(tensor.type.element_type) in (32, 64):
            elements = operation.attributes["value"]
            array = np.array(list(elements)) if isinstance(elements, ir.DenseElementsAttr) else None
        if array is not None and array.size:
            return Interval(Size(int(array.min())), Size(int(array.max())), is_exact=True)
        if name in _REARRANGE:
            return self.of(operands[0])
        if name == "tensor.extract_slice":
            return self._union(_sliced_pieces(operation))
        if name in ("tensor.concat", "tensor.from_elements") and operands:
            return self._union(operands)
        if name == "linalg.generic" and "reduction" not in str(
            operation.attributes["iterator_types"]
        ):
            ending = graph.children(graph.body(operation))[-1]
            return self.of(ending.operands[tensor.result_number])
        return None

    def _of_argument(self, argument: ir.Value) -> Interval | None:
        kernel, position = argument.owner.owner.operation, argument.arg_number
        if kernel.name != "linalg.generic" or position >= len(graph.operand_groups(kernel)[0]):
            return None
        operand, mapping = kernel.operands[position], (ties.indexing_maps(kernel) or [])[position]
        axes = zip(mapping.results, graph.shape(operand), strict=True) if mapping.results else []
        loops = [each for each, extent in axes if extent != 1]
        is_plain = all(isinstance(each, ir.AffineDimExpr) for each in loops)
        reads_all = is_plain and len(set(map(str, loops))) == len(loops)
        return self.of(operand) if reads_all else self._union([operand])

    def _of_scalar(self, value: ir.Value) -> Interval | None:
        operation = graph.producer(value)
        owner = value.owner.owner.operation if operation is None else operation
        is_outside = owner.name in graph.FUNCTIONS or (
            is_on_host(owner) and (operation is not None or is_control_flow(owner))
        )
        if is_outside or owner.name in ("arith.constant", "tensor.dim"):
            if owner.name == "tensor.dim" and graph.constant_of(owner.operands[1]) is None:
                return None
            size = self._shapes.scalar(value)
            return Interval(size, size, is_exact=True)
        if operation is None:
            return self._of_argument(value)
        name, operands = operation.name, list(operation.operands)
        if name == "linalg.index":
            kernel = next(x for x in graph.ancestors(operation) if x.name.startswith("linalg."))
            extent = loop_extents(kernel, self._shapes)[loop_of(operation)]
            return Interval(Size(0), extent - 1, is_exact=True)
        if name == "tensor.extract":
            return self._union(operands[:1])
        if not name.startswith("arith.") or not all(scalars.width(x.type) for x in operands):
            return None
        each = [self.of(operand) for operand in operands]
        if name in CASTS:
            return None if scalars.width(operands[0].type) == 1 else each[0]
        if name in UNSIGNED_CASTS:
            if self._facts.is_natural(each[0].low):
                return each[0]
            return Interval(Size(0), Size(2 * scalars.type_bounds(operands[0].type)[1] + 1))
        if name == "arith.select":
            if each[0].low == each[0].high and each[0].low.constant is not None:
                return each[1] if each[0].low.constant else each[2]
            return self._union(operands[1:])
        if name == "arith.cmpi":
            return self._comparison(scalars.predicate_of(operation), *each)
        return self._arithmetic(name.removeprefix("arith."), *each) if len(each) == 2 else None

    def _comparison(self, predicate: str, left: Interval, right: Interval) -> Interval | None:
        if predicate[0] == "s":
            less, more = (left, right) if predicate[1] == "l" else (right, left)
            gap = int(predicate[2] == "t")
            if self._facts.is_natural(more.low - less.high - gap):
                return Interval(Size(1), Size(1), is_exact=True)
            if self._facts.is_natural(less.low - more.high - 1 + gap):
                return Interval(Size(0), Size(0), is_exact=True)
        return None

    def _arithmetic(self, name: str, left: Interval, right: Interval) -> Interval | None:
        facts = self._facts
        is_natural = facts.is_natural(left.low) and facts.is_natural(right.low)
        is_point = left.low == left.high or right.low == right.high
        is_exact = left.is_exact and right.is_exact and is_point
        if name == "subi":
            name, right = "addi", replace(right, low=right.high * -1, high=right.low * -1)
        if name in ("addi", "minsi", "maxsi") or (
            name in ("muli", "minui", "maxui") and is_natural
        ):
            low = self._shapes.arithmetic(name, left.low, right.low)
            high = self._shapes.arithmetic(name, left.high, right.high)
            return None if low is None or high is None else Interval(low, high, is_exact)
        if name in ("minui", "andi") and facts.is_natural(right.low):
            return Interval(Size(0), right.high)
        if name in ("remsi", "remui") and is_natural:
            return Interval(Size(0), right.high - 1)
        if name in ("divsi", "divui", "floordivsi") and is_natural and right.low == right.high:
            return Interval(Size(0), facts.divide(left.high, right.low))
        return None
