"""Keeps track of where each node's elements are, and rebuilds the arithmetic between operations.

The result of an operation stays in the order that the device wrote it in, such as channels last.
Arithmetic, padding and concatenation are rebuilt to work in that order, so a tensor is transposed
only when something needs another.
"""

from collections.abc import Sequence

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.routing.nodes import Node, Tensor, Term, arguments
from halyard_compile.routing.polynomials import estimate
from halyard_compile.routing.tensors import Builder, Indexed
from halyard_compile.routing.views import View, compose, dense, varies


def _is_scalar(node: Node) -> bool:
    return node.kind in ("splat", "scalar", "iota")


class Storage:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._places: dict[Node, View[Tensor]] = {}
        self._copies: dict[View[Tensor], Tensor] = {}
        self.moved: set[Node] = set()  # those whose value in the IR, if any, is being replaced

    def place(self, node: Node, view: View[Tensor]) -> None:
        """Says where the node's elements are. The view may have any shape."""
        self._places[node] = view

    def find(self, term: Term) -> View[Tensor]:
        node = term.root
        if _is_scalar(node):
            return dense(self._compute(term, range(len(term.axes))), term.shape)
        if node not in self._places:
            if node.tensor is not None and node not in self.moved:
                return term.on(node.tensor)
            self.rebuild(node)
        place = self._places[node]
        return compose(term, place) or term.on(self.copy(place))

    def copy(self, view: View[Tensor]) -> Tensor:
        if view not in self._copies:
            self._copies[view] = self._builder.copy(view)
        return self._copies[view]

    def tensor(self, term: Term) -> Tensor:
        return self.copy(self.find(term))

    def rebuild(self, node: Node, *, may_permute: bool = True) -> None:
        """Computes an elementwise node, a padding or a concatenation from where its inputs are."""
        inputs = self._leaves(node.whole) if node.is_elementwise else node.inputs
        order = self._order(inputs) if may_permute else list(range(len(node.shape)))
        if node.is_elementwise:
            tensor = self._compute(node.whole, order)
        else:
            parts = [self.tensor(each.permute(order)) for each in inputs]
            if node.kind == "concat":
                tensor = self._builder.concatenate(parts, order.index(node.axis))
            else:
                low, shape = [node.low[axis] for axis in order], [node.shape[n] for n in order]
                tensor = self._builder.pad(parts[0], low, shape, node.number)
        back = [order.index(axis) for axis in range(len(order))]
        self.place(node, dense(tensor, tensor.shape).permute(back))

    def _order(self, inputs: Sequence[Term]) -> list[int]:
        """The axes in the order in which an input that has been moved is stored."""
        order = list(range(len(inputs[0].axes))) if inputs else []
        for term in inputs:
            long = [axis for axis in order if term.axes[axis]]
            if term.root in self.moved and all(varies(term.axes[axis]) for axis in long):
                axes = self.find(term).axes
                by_stride = iter(sorted(long, key=lambda axis: -estimate(axes[axis][-1][1])))
                return [next(by_stride) if axis in long else axis for axis in order]
        return order

    def _parts(self, term: Term, top: Node) -> list[Term]:
        """The term's operands, if it is to be computed in the body that computes `top`."""
        node = term.root
        is_inside = node is top or (node.is_interior and node.operation is None)
        return arguments(term, node.kind) if node.is_elementwise and is_inside else []

    def _leaves(self, top: Term) -> list[Term]:
        seen, leaves, pending = {top}, [], [top]
        while pending:
            term = pending.pop()
            if parts := self._parts(term, top.root):
                pending += [part for part in dict.fromkeys(reversed(parts)) if part not in seen]
                seen.update(parts)
            else:
                leaves.append(term)
        return leaves

    def _compute(self, top: Term, order: Sequence[int]) -> Tensor:
        """Builds a loop nest for a term, whose result has the term's axes in that order."""
        loops = [list(order).index(axis) for axis in range(len(order))]
        leaves = [leaf for leaf in self._leaves(top) if not _is_scalar(leaf.root)]
        inputs: list[Indexed] = []
        for leaf in leaves:
            axes = [axis for axis in order if varies(leaf.axes[axis]) or not leaf.axes[axis]]
            inputs.append((self.tensor(leaf.permute(axes)), [loops[axis] for axis in axes]))

        def body(*elements: ir.Value) -> ir.Value:
            values = dict(zip(leaves, elements, strict=True))

            def value(term: Term) -> ir.Value:
                if term not in values:
                    node, kind = term.root, ir.Type.parse(term.root.element)
                    if node.kind == "splat":
                        values[term] = graph.constant(node.number, kind)
                    elif node.kind == "iota":
                        values[term] = self._builder.position(term, loops)
                    elif node.kind == "scalar":
                        values[term] = node.scalar
                    else:
                        operands = [value(part) for part in self._parts(term, top.root)]
                        values[term] = graph.create(node.kind, operands, kind, node.attributes)
                return values[term]

            return value(top)

        shape = [top.shape[axis] for axis in order]
        return self._builder.map(inputs, shape, ir.Type.parse(top.root.element), body)
