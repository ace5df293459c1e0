"""Does a matrix multiply in pieces, on a device that takes no batches or only so many rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.routing.dispatch import Dispatcher, Executables
from halyard_compile.routing.encoding import Operand
from halyard_compile.routing.nodes import Tensor
from halyard_compile.routing.offers import Choice
from halyard_compile.routing.polynomials import Size
from halyard_compile.routing.shapes import Shapes
from halyard_compile.routing.tensors import Builder, scalar
from halyard_compile.routing.views import dense, layout_of


def _loop(
    end: ir.Value, step: int, start: ir.Value, body: Callable[[ir.Value, ir.Value], ir.Value]
) -> ir.Value:
    """An scf.for from 0, whose body takes the index and the value so far."""
    operands = [graph.constant(0), end, graph.constant(step), start]
    loop = ir.Operation.create("scf.for", [start.type], operands, regions=1)
    block = loop.regions[0].blocks.append(end.type, start.type)
    with ir.InsertionPoint(block):
        ir.Operation.create("scf.yield", [], [body(*block.arguments)])
    return loop.result


def multiply(
    choice: Choice,
    matrices: Mapping[str, Tensor],
    shared: Mapping[str, Operand],
    builder: Builder,
    executables: Executables,
) -> Tensor:
    """Gives [batch, m, n]. Each of the matrices has a batch, and each piece reads `shared`."""
    result = choice.operation.result
    shape = (*matrices["input"].shape[:2], result.shape[3])
    element = ir.Type.parse(choice.types["result"])
    batches, rows = (builder.shapes.value(extent) for extent in shape[:2])
    step = choice.piece_rows or 0
    # IREE 3.12 fails on a loop of one round whose piece has a dynamic size.
    is_one_piece = isinstance(shape[1], int) and shape[1] <= step

    def piece(batch: ir.Value, row: ir.Value, whole: ir.Value) -> ir.Value:
        left = scalar("arith.subi", rows, row)
        count = rows if is_one_piece else scalar("arith.minui", left, graph.constant(step))
        inner = Builder(Shapes(ir.InsertionPoint.current.block))
        first, start, length = map(inner.shapes.number, (batch, row, count))
        operands = dict(shared)
        for role, tensor in matrices.items():
            tensor = Tensor(tensor.value, inner.shapes.of(tensor.value))
            has_rows = role != "weight"
            extents: list[Size] = [1, length if has_rows else tensor.shape[1], tensor.shape[2]]
            part = inner.slice(tensor, [first, start if has_rows else 0, 0], extents, [1, 1, 1])
            operands[role] = _operand(part, choice, role)
        into = Tensor(whole, inner.shapes.of(whole))
        empty = inner.empty([1, length, into.shape[2]], element, "flow.tensor.empty")
        operands["result"] = _operand(empty, choice, "result")
        single = replace(choice.operation, variants=choice.operation.variants - {"batched"})
        done = Dispatcher(executables, inner).dispatch(replace(choice, operation=single), operands)
        return inner.insert(done, into, [first, start, 0])

    def each_batch(batch: ir.Value, whole: ir.Value) -> ir.Value:
        return _loop(rows, step, whole, lambda row, so_far: piece(batch, row, so_far))

    return Tensor(_loop(batches, 1, builder.empty(shape, element).value, each_batch), shape)


def _operand(tensor: Tensor, choice: Choice, role: str) -> Operand:
    view = dense(tensor, [1, *tensor.shape])
    layout = layout_of(view, choice.layouts[role])
    assert layout is not None
    return Operand(view, layout)
