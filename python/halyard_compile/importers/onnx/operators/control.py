"""If, Loop and Scan."""

from collections.abc import Callable, Sequence

from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.importers.onnx import layout, loops, symbolic, tensors
from halyard_compile.importers.onnx.function import Block, current, require, require_equal
from halyard_compile.importers.onnx.loops import Step
from halyard_compile.importers.onnx.nodes import (
    Collected,
    Node,
    Results,
    Value,
    as_tensor,
    lowers,
    normal_axis,
)
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor
from halyard_compile.importers.onnx.types import BOOL

# A loop of a fixed length is written out if it is this short, or else if it carries a sequence.
_SHORT_LOOP = 2
_LONGEST_UNROLLED_LOOP = 256


@lowers("If")
def _if(node: Node) -> Results:
    graphs, condition = (
        [node.graph("then_branch"), node.graph("else_branch")],
        tensors.integer(node[0]),
    )
    if isinstance(condition, int):
        return graphs[0 if condition else 1]()
    writer, serial = current(), symbolic.next_serial()
    branches: dict[int, tuple[Block, list[Tensor]]] = {}
    for index, graph in enumerate(graphs):
        try:
            with writer.inside(block := writer.new_block()):
                branches[index] = block, list(map(as_tensor, graph()))
        except CompileError as error:
            # A branch that the shapes contradict is one that no valid call takes.
            if error.code != "invalid_argument" or (index == 1 and not branches):
                raise
            reason = f"its other branch is not valid ({error})"
    if len(branches) == 1:
        (taken,) = branches
    else:
        ranks = [[x.rank for x in results] for _, results in branches.values()]
        if ranks[0] == ranks[1]:
            return loops.choose(condition, list(branches.values()), serial)
        if not symbolic.is_early(condition) and node[0].known is None:
            raise UnsupportedError("the count of a value's axes must not depend on the data")
        # This is how PyTorch exports a squeeze of a dynamic axis, whose size is meant to be 1.
        taken = ranks.index(min(ranks))
        reason = "its other branch gives another count of axes; compile with the sizes fixed"
    require(1 - condition if taken else condition, f"it takes only one branch, since {reason}")
    return graphs[taken]()


def _repeat_with_sequences(
    count: Size,
    carried: Sequence[Value],
    run: Callable[[Size, list[Value]], tuple[Size, list[Value]]],
) -> list[Value]:
    """A loop in the program. A sequence that it carries must be one that it only appends to."""
    is_tensor = [isinstance(each, Tensor) for each in carried]

    def emit(joined: tuple[int, int, bool] | None = None) -> list[Tensor]:
        def body(index: Size, state: list[Tensor]) -> Step:
            items = iter(state)
            goes_on, results = run(index, [next(items) if x else Collected() for x in is_tensor])
            step = Step(
                [as_tensor(x) for x, kept in zip(results, is_tensor, strict=False) if kept],
                [],
                goes_on,
            )
            step.pieces = [(layout.unsqueeze(as_tensor(x), 0), 0) for x in results[len(carried) :]]
            if joined:
                position, axis, is_new = joined
                sequence = results[position]
                if not isinstance(sequence, Collected) or sequence.join or not sequence.appended:
                    raise UnsupportedError("a loop of unknown length can only append to a sequence")
                axis = normal_axis(axis, sequence.appended[0].rank + is_new)
                step.pieces = [
                    (
                        (layout.stack if is_new else layout.concatenate)(sequence.appended, axis),
                        axis,
                    )
                ]
            return step

        return loops.repeat(count, [x for x in carried if isinstance(x, Tensor)], body)

    def collected(position: int) -> Collected:
        if carried[position] != ():
            raise UnsupportedError(
                "a sequence that a loop of unknown length carries must start empty"
            )
        return Collected(lambda axis, is_new: emit((position, axis, is_new))[-1])

    results = iter(emit())
    final: list[Value] = [next(results) if x else collected(n) for n, x in enumerate(is_tensor)]
    return [*final, *results]


@lowers("Loop")
def _loop(node: Node) -> Results:
    graph, limit, condition, carried = (
        node.graph("body"),
        node.optional(0),
        node.optional(1),
        node.values(2),
    )
    count = symbolic.LARGEST_SIZE if limit is None else tensors.integer(limit)
    count = symbolic.clamp(count, 0, symbolic.LARGEST_SIZE)
    if condition is not None:
        count = symbolic.select(tensors.integer(condition), count, 0)

    def run(index: Size, state: list[Value]) -> tuple[Size, list[Value]]:
        goes_on, *results = graph(tensors.scalar(index), tensors.scalar(1, BOOL), *state)
        return 1 if condition is None else tensors.integer(as_tensor(goes_on)), results

    has_sequence = not all(isinstance(each, Tensor) for each in carried)
    if isinstance(count, int) and 0 < count <= (
        _LONGEST_UNROLLED_LOOP if has_sequence else _SHORT_LOOP
    ):
        state, rows = carried, []
        for index in range(count):
            goes_on, results = run(index, state)
            state = results[: len(carried)]
            rows.append(list(map(as_tensor, results[len(carried) :])))
            if goes_on == 0 or index + 1 == count:
                return [*state, *(layout.stack(column, 0) for column in zip(*rows, strict=True))]
            if goes_on != 1:
                break
    return _repeat_with_sequences(count, carried, run)


@lowers("Scan")
def _scan(node: Node) -> Results:
    if node.opset < 9:
        raise UnsupportedError("it is supported from operator set 9")
    graph, inputs = node.graph("body"), node.tensors()
    kept = len(inputs) - node.integer("num_scan_inputs")
    sources = []
    axes, backward = (node.integers(f"scan_input_{name}", []) for name in ("axes", "directions"))
    for n, x in enumerate(inputs[kept:]):
        x = layout.move_axis(x, normal_axis(axes[n], x.rank) if axes else 0, 0)
        sources.append(layout.flip(x, 0) if backward and backward[n] else x)
        count = require_equal(x.shape[0], sources[0].shape[0], "the lengths of its inputs")

    def body(index: Size, state: list[Tensor]) -> Step:
        results = list(map(as_tensor, graph(*state, *(layout.pick(x, 0, index) for x in sources))))
        return Step(results[:kept], [(layout.unsqueeze(x, 0), 0) for x in results[kept:]])

    results = loops.repeat(count, inputs[:kept], body)
    for position, is_backward in enumerate(node.integers("scan_output_directions", []), kept):
        results[position] = layout.flip(results[position], 0) if is_backward else results[position]
    for position, axis in enumerate(node.integers("scan_output_axes", []), kept):
        results[position] = layout.move_axis(
            results[position], 0, normal_axis(axis, results[position].rank)
        )
    return results
