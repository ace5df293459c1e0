"""Rewrites a block by its plan."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.routing import constants, pieces
from halyard_compile.routing.dispatch import Dispatcher, Executables
from halyard_compile.routing.encoding import Operand
from halyard_compile.routing.lifting import Lifted, elementwise
from halyard_compile.routing.nodes import Node, Tensor
from halyard_compile.routing.offers import Choice
from halyard_compile.routing.packing import Packer, is_lookup
from halyard_compile.routing.planning import Plan
from halyard_compile.routing.storage import Storage
from halyard_compile.routing.tensors import Builder
from halyard_compile.routing.views import (
    View,
    compose,
    dense,
    invert,
    layout_of,
    storage_order,
    varies,
)


def _axis_order(offered: Sequence[str]) -> list[int]:
    """The order in which to store the axes of a new operand. It is its own inverse."""
    return [0, 1, 2, 3] if {"dense", "rows", "strided"}.intersection(offered) else [0, 1, 3, 2]


class _Emitter:
    def __init__(
        self, lifted: Lifted, plan: Plan, executables: Executables, packer: Packer
    ) -> None:
        self._lifted, self._plan, self._packer = lifted, plan, packer
        self._executables = executables
        self._builder = Builder(lifted.shapes)
        self._storage = Storage(self._builder)
        self._dispatcher = Dispatcher(executables, self._builder)
        self._read_as_stored = self._weights_read_as_stored()

    def _weights_read_as_stored(self) -> set[Node]:
        """The weights that compiled kernels need as they are, so that panels would be a copy."""
        found = set()
        for node, readers in self._plan.uses.readers.items():
            if node.symbol and any(reader and not reader.operation for reader, _ in readers):
                found.add(node)
        for value in self._plan.uses.values:
            others = [user for user in graph.users(value) if user not in self._lifted.understood]
            is_load = graph.producer(value, "util.global.load") is not None
            if others and not (is_load and all(map(is_lookup, others))):
                found.add(self._lifted.term(value).root)
        return found

    def emit(self) -> None:
        storage, uses = self._storage, self._plan.uses
        by_source: dict[ir.Operation, list[Node]] = defaultdict(list)
        for node in uses.nodes():
            reads_moved = node.reads is None and any(n.root in storage.moved for n in node.inputs)
            if node.operation or reads_moved:
                storage.moved.add(node)
                if node.source is not None and (node.operation or not node.is_interior):
                    by_source[node.source].append(node)
        for operation in self._lifted.shapes.operations:
            if operation not in self._lifted.understood:
                continue
            with ir.InsertionPoint(operation), operation.location:
                for node in by_source[operation]:
                    if node.operation:
                        self._dispatch(self._plan.choices[node])
                    else:
                        # A result of the function, such as a longer cache, keeps its order.
                        leaves = any(reader is None for reader, _ in uses.readers[node])
                        storage.rebuild(node, may_permute=not leaves)
                for value in operation.results:
                    if (
                        value in uses.values
                        and (term := self._lifted.terms[value]).root in storage.moved
                    ):
                        new = self._builder.cast(storage.tensor(term).value, value.type)
                        value.replace_all_uses_with(new)

    def _dispatch(self, choice: Choice) -> None:
        operation, node = choice.operation, choice.operation.result.root
        if choice.piece_rows is None:
            operands = {role: self._operand(choice, role) for role in operation.operands}
            operands["result"] = self._result(choice)
            view = operands["result"].view
            result = self._dispatcher.dispatch(choice, operands)
        else:
            result = self._multiply_in_pieces(choice)
            view = dense(result, operation.result.shape)
        if choice.types["result"] != node.element:
            kind = ir.Type.parse(node.element)
            result = self._builder.map(
                [(result, range(len(result.shape)))],
                result.shape,
                kind,
                lambda value: graph.create("arith.truncf", [value], kind),
            )
        view = view.on(result)
        inverse = invert(operation.result, node.shape, None)
        assert inverse is not None
        if (place := compose(inverse, view)) is None:
            place = inverse.on(self._storage.copy(view))
        self._storage.place(node, place)

    def _multiply_in_pieces(self, choice: Choice) -> Tensor:
        matrices, shared = {}, {}
        for role, term in choice.operation.operands.items():
            is_fixed_weight = role == "weight" and all(isinstance(n, int) for n in term.shape)
            if role == "bias" or (is_fixed_weight and term.shape[:2] == (1, 1)):
                shared[role] = self._operand(choice, role)
            else:
                whole = self._operand(replace(choice, layouts={role: ["dense"]}), role).view
                matrices[role] = self._storage.copy(whole.group([0, 1], [2], [3]))
        return pieces.multiply(choice, matrices, shared, self._builder, self._executables)

    def _result(self, choice: Choice) -> Operand:
        result, offered = choice.operation.result, choice.layouts["result"]
        view = self._plan.uses.wanted_storage(result)
        # Rows are written whole in any case, since every device is fastest at that.
        if view is None or not layout_of(view, ["rows"]) or not layout_of(view, offered):
            order = _axis_order(offered)
            view = dense(None, [result.shape[axis] for axis in order]).permute(order)
        factors = view.factors
        shape = [factors[index][0] for index in storage_order(factors)]
        tensor = self._builder.empty(
            shape, ir.Type.parse(choice.types["result"]), "flow.tensor.empty"
        )
        layout = layout_of(view, offered)
        assert layout is not None
        return Operand(view.on(tensor), layout)

    def _operand(self, choice: Choice, role: str) -> Operand:
        term, offered, element = (
            choice.operation.operands[role],
            choice.layouts[role],
            choice.types[role],
        )
        scales = choice.operation.column_scales if role == "weight" else None
        is_unchanged = scales is None and element == term.root.element
        is_constant = constants.is_constant(term) and element != "i1"
        is_stored = is_unchanged and (term.root.symbol is not None or not is_constant)
        if is_stored and ("panels" not in offered or term.root in self._read_as_stored):
            view = self._storage.find(term)
            if (layout := layout_of(view, offered)) is not None:
                return Operand(view, layout)
        if "panels" in offered:
            return Operand(View(self._packer.panels(term, choice), term.axes), "panels")
        # A new tensor leaves out the axes that repeat, if the offer allows strides of 0 there.
        order = _axis_order(offered)
        for may_repeat in (range(4), order[:3], []):
            dropped = [axis for axis in may_repeat if not varies(term.axes[axis])]
            part = term.group(*([axis] * (axis not in dropped) for axis in order))
            axes = dense(None, part.shape).permute(order).axes
            spread = View(None, tuple(term.axes[n] if n in dropped else axes[n] for n in range(4)))
            if (layout := layout_of(spread, offered)) is not None:
                break
        assert layout is not None
        if is_constant and all(isinstance(extent, int) for extent in part.shape):
            scales = None if scales is None else scales.reshape(1, 1, 1, -1).transpose(order)
            tensor = self._packer.plain(part, element, scales)
        else:
            assert scales is None
            tensor = self._storage.tensor(
                part if is_unchanged else elementwise("arith.extf", element, [part])
            )
        return Operand(spread.on(tensor), layout)


def emit(lifted: Lifted, plan: Plan, executables: Executables, packer: Packer) -> None:
    _Emitter(lifted, plan, executables, packer).emit()
