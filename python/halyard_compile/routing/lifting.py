"""Turns the operations of a block into nodes."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.request import Array
from halyard_compile.routing import affine, constants
from halyard_compile.routing.affine import IndexMap
from halyard_compile.routing.nodes import WIDTHS, Loops, Node, Tensor, Term, number_of
from halyard_compile.routing.polynomials import Size, product
from halyard_compile.routing.shapes import Shapes
from halyard_compile.routing.views import (
    Axis,
    View,
    extent_of,
    merge,
    repeated,
    stride_of,
    varies,
)
from halyard_compile.weights import Weights

PURE = ("arith.", "math.", "linalg.", "tensor.", "affine.apply", "flow.tensor.reshape")
TO_FLOAT = ("arith.sitofp", "arith.uitofp")
_RESHAPES = (
    "tensor.collapse_shape",
    "tensor.expand_shape",
    "tensor.reshape",
    "tensor.cast",
    "flow.tensor.reshape",
)
_REDUCTIONS = {
    "arith.addf": "sum",
    "arith.maximumf": "max",
    "arith.maxnumf": "max",
    "arith.ori": "any",
    "arith.andi": "all",
}
# A softmax subtracts the maximum only to avoid overflow, so a very low start is as good as -inf.
_STARTS = {"sum": (0, 0), "any": (0, 0), "all": (1, 1), "max": (-np.inf, -3.4e38)}


def over_loops(term: Term, axes: IndexMap, extents: Sequence[Size]) -> Term | None:
    """An operand with one axis for each loop, if no axis of it depends on several loops."""
    found: dict[int, Axis] = {}
    for index, axis in zip(axes, term.axes, strict=True):
        if not index:
            continue
        if (loop := affine.plain_loop(index)) is None or loop in found:
            return None
        if extent_of(axis) != extents[loop]:
            return None
        found[loop] = axis
    return term.with_axes(found.get(loop, repeated(n)) for loop, n in enumerate(extents))


def elementwise(
    kind: str, element: str, inputs: list[Term], attributes: dict[str, ir.Attribute] | None = None
) -> Term:
    """A new node, with an extent of 1 for each axis along which no input varies."""
    shape = inputs[0].shape
    kept = [any(varies(each.axes[axis]) for each in inputs) for axis in range(len(shape))]
    if not all(kept):
        inputs = [each.group(*([n] * keep for n, keep in enumerate(kept))) for each in inputs]
    node = Node(kind, inputs[0].shape, element, inputs, attributes=attributes or {})
    node.is_interior = True
    node.is_constant = constants.is_computable(node) and all(type(n) is int for n in node.shape)
    if node.is_constant and not any(kept):
        node = _splat(constants.array_of(node.whole).item(), element)
        return View(node, tuple(map(repeated, shape)))
    axes = zip(node.whole.axes, shape, kept, strict=True)
    return View(node, tuple(axis if keep else repeated(n) for axis, n, keep in axes))


def _splat(number: float, element: str) -> Node:
    number = bool(number) if element == "i1" else number
    return Node("splat", (), element, is_constant=True, is_interior=True, number=number)


class Lifted:
    """The nodes of a block, in an order in which each follows its inputs."""

    def __init__(self, shapes: Shapes, weights: Weights) -> None:
        self.shapes = shapes
        self.nodes: list[Node] = []
        self.terms: dict[ir.Value, Term] = {}
        self.understood: set[ir.Operation] = set()
        self._weights = weights
        self._shared: dict[Hashable, Node] = {}  # so that equal expressions are one node
        self._invariant: set[ir.Value] = set()
        for operation in shapes.operations:
            results = list(operation.results)
            self._note_invariance(operation)
            if not results or not all(map(graph.is_tensor, results)):
                continue
            self._operation = operation
            if all(0 not in shapes.of(each) for each in results) and (terms := self._lift()):
                self.understood.add(operation)
                for result, term in zip(results, terms, strict=True):
                    self._define(result, term)

    def is_invariant(self, node: Node) -> bool:
        """Whether the compiler can compute the node once, since it depends on no input."""
        return node.source is not None and node.source.results[0] in self._invariant

    def term(self, value: ir.Value) -> Term:
        if value not in self.terms:
            self.terms[value] = self._leaf(value)
        return self.terms[value]

    def _note_invariance(self, operation: ir.Operation) -> None:
        if operation.name == "util.global.load":
            holds = self._weights.symbol_loaded(operation.result) is not None
        elif holds := operation.name.startswith(PURE):
            holds = all(each in self._invariant for each in operation.operands)
            if holds and operation.regions:
                inner = graph.walk(operation)
                own = {*graph.body(operation).arguments, *(n for x in inner for n in x.results)}
                holds = all(n in own or n in self._invariant for x in inner for n in x.operands)
        if holds:
            self._invariant.update(operation.results)

    def _leaf(self, value: ir.Value) -> Term:
        shape, element = self.shapes.of(value), str(value.type.element_type)
        if graph.constant_of(value) is not None:
            return self.uniform(value, element, shape)
        node = Node("opaque", shape, element, tensor=Tensor(value, shape))
        if (symbol := self._weights.symbol_loaded(value)) is not None:
            node = self._shared.setdefault(symbol, node)
            node.symbol, node.load = symbol, self._weights.maker(symbol)
        elif (array := _literal(value)) is not None:
            node.load = lambda: array
        if node.load is not None:
            node.kind, node.is_constant = "constant", True
        return node.whole

    def uniform(self, value: ir.Value, element: str, shape: Sequence[Size]) -> Term:
        """A scalar or a splat in every element."""
        if (number := graph.constant_of(value)) is not None:
            node = self._shared.setdefault((repr(number), element), _splat(number, element))
        else:
            node = Node("scalar", (), element, is_interior=True, scalar=value)
            cast = graph.producer(value, *TO_FLOAT)
            if str((integer := cast.operands[0] if cast else value).type) in ("index", "i64"):
                node.size = self.shapes.number(integer)
            node = self._shared.setdefault(value, node)
        return View(node, tuple(map(repeated, shape)))

    def _define(self, value: ir.Value, term: Term) -> None:
        self.terms[value] = term
        node, shape = term.root, self.shapes.of(value)
        if node.source is self._operation:
            node.is_interior = False
            if node.tensor is None and term.is_row_major and product(shape) == product(node.shape):
                node.tensor = Tensor(value, shape)

    def _add(self, node: Node) -> Term:
        node.source = self._operation
        self.nodes.append(node)
        return node.whole

    def _node(self, kind: str, inputs: list[Term], result: int = 0) -> Node:
        value = self._operation.results[result]
        return Node(kind, self.shapes.of(value), str(value.type.element_type), inputs)

    def _compiled(self, kind: str, inputs: list[Term], result: int = 0) -> Term:
        node = self._node(kind, inputs, result)
        node.reads = [each for each in self._operation.operands if graph.is_tensor(each)]
        return self._add(node)

    def _lift(self) -> list[Term] | None:
        operation, term = self._operation, None
        operands = list(operation.operands)
        if operation in self.shapes.maps:
            return self._lift_loops()
        if operation.name in _RESHAPES and graph.is_tensor(operands[0]):
            term = self.term(operands[0]).reshape(self.shapes.of(operation.result))
        elif operation.name == "tensor.extract_slice":
            term = self._lift_slice()
        elif operation.name == "tensor.pad":
            term = self._lift_pad()
        elif operation.name in ("tensor.concat", "linalg.softmax"):
            joins = operation.name == "tensor.concat"
            inputs = [self.term(each) for each in (operands if joins else operands[:1])]
            term = self._add(self._node("concat", inputs)) if joins else None
            term = term or self._compiled("softmax", inputs)
            term.root.axis = operation.attributes["dim" if joins else "dimension"].value
            is_fixed = all(isinstance(n, int) for n in term.shape)
            term.root.is_constant = is_fixed and constants.is_computable(term.root)
        return None if term is None else [term]

    def _lift_slice(self) -> Term | None:
        operation = self._operation
        (source,), *groups = graph.operand_groups(operation)
        names = ("static_offsets", "static_sizes", "static_strides")
        lists = [self.shapes.mixed(operation, *each) for each in zip(names, groups, strict=True)]
        term = self.term(source)
        axes, offset = [], term.offset
        for axis, start, size, step in zip(term.axes, *lists, strict=True):
            if (start, size, step) != (0, extent_of(axis), 1):
                if len(axis) > 1 or not isinstance(step, int) or step < 1:
                    return None
                offset = offset + start * stride_of(axis)
                axis = merge([(size, step * stride_of(axis))])
            axes.append(axis)
        return View(term.root, tuple(axes), offset).reshape(self.shapes.of(operation.result))

    def _lift_pad(self) -> Term | None:
        operation = self._operation
        (source,), before, _ = graph.operand_groups(operation)
        low = self.shapes.mixed(operation, "static_low", before)
        number = graph.constant_of(graph.children(graph.body(operation))[-1].operands[0])
        node = self._node("pad", [self.term(source)])
        node.low = tuple(n for n in low if isinstance(n, int) and n >= 0)
        added = zip(node.shape, node.inputs[0].shape, low, strict=True)
        if number is None or len(node.low) < len(low):
            return None
        if any(self.shapes.bounds(whole - part - n)[0] < 0 for whole, part, n in added):
            return None
        node.number = number
        return self._add(node)

    def _lift_loops(self) -> list[Term] | None:
        operation, texts = self._operation, self.shapes.maps[self._operation]
        operands, count = list(operation.operands), len(operation.results)
        maps = [axes for text in texts if (axes := affine.index_map(text)) is not None]
        steps = graph.children(graph.body(operation))
        if len(maps) < len(texts) or not all(map(_is_scalar_step, steps[:-1])):
            return None
        found: dict[int | None, Size] = {}
        for operand, axes in zip(operands, maps, strict=True):
            if graph.is_tensor(operand):
                found.update(
                    zip(map(affine.plain_loop, axes), self.shapes.of(operand), strict=True)
                )
        extents = [found.get(loop, 0) for loop in range(affine.count_parameters(texts[0]))]
        output = maps[-count]
        kept = [affine.plain_loop(axis) for axis in output if axis]
        if 0 in extents or None in kept or len(set(kept)) < len(kept):
            return None
        shape = self.shapes.of(operation.results[0])
        if any(axes != output for axes in maps[-count:]):
            return None
        if any(n != 1 for n, axis in zip(shape, output, strict=True) if not axis):
            return None
        reduced = [loop for loop, n in enumerate(extents) if loop not in kept]
        if reduced and (term := self._lift_product(maps, extents, steps)) is not None:
            return [term]
        # The body is lifted with the result's axes, and then those that are reduced.
        order = [list(axis) for axis in output] + [[loop] for loop in reduced]
        body = _Body(self, operation, extents, order)
        # While a total is reduced, its argument is not the operand's element.
        bound = operands[:-count] if reduced else operands
        body.bind(zip(graph.body(operation).arguments, bound, maps, strict=False))
        if not reduced:
            terms = [body.lift(each) for each in steps[-1].operands]
            return None if None in terms else [each for each in terms if each is not None]
        kind, value = self._reduction(steps)
        if kind is None or (term := body.lift(value)) is None:
            return None
        rows = term.group(range(len(output)), range(len(output), len(order)))
        others = [self._compiled("opaque", [], index) for index in range(1, count)]
        total = self._compiled(kind, [rows])
        total.root.number = number_of(self.term(operands[-count])) or 0
        return [total, *others]

    def _reduction(self, steps: list[ir.Operation]) -> tuple[str | None, ir.Value]:
        """How the first result is reduced, and the value that goes into it at each step."""
        operation, count = self._operation, len(self._operation.results)
        total = list(graph.body(operation).arguments)[-count]
        step = graph.producer(steps[-1].operands[0], *_REDUCTIONS)
        if step is None or list(step.operands).count(total) != 1:
            return None, total
        kind = _REDUCTIONS[step.name]
        start = number_of(self.term(operation.operands[len(operation.operands) - count]))
        if start is None or not _STARTS[kind][0] <= start <= _STARTS[kind][1]:
            return None, total
        return kind, next(each for each in step.operands if each != total)

    def _lift_product(
        self, maps: list[IndexMap], extents: list[Size], steps: list[ir.Operation]
    ) -> Term | None:
        """Lifts a matrix multiply, a convolution or a pooling, however its loops are ordered."""
        operation = self._operation
        operands = list(operation.operands)
        if len(operands) != 3 or len(operation.results) != 1:
            return None
        kind, value = self._reduction(steps)
        if kind is None or str(value.type) not in WIDTHS:
            return None
        multiply = graph.producer(value, "arith.mulf")
        factors = [_before_widening(each) for each in (multiply.operands if multiply else [value])]
        arguments = list(graph.body(operation).arguments)[:2]
        if kind == "sum" and set(factors) == set(arguments) and maps[0] != maps[1]:
            kind = "product"
        elif factors == arguments[:1] and any(len(axis) > 1 for axis in maps[0]):
            keeps_nan = graph.producer(steps[-1].operands[0], "arith.maxnumf") is None
            if not keeps_nan or number_of(self.term(operands[2])) not in (0, -np.inf):
                return None
            kind = f"pool_{kind}"
        else:
            return None
        if not all(map(graph.is_tensor, operands)):
            return None
        term = self._compiled(kind, [self.term(each) for each in operands[: len(factors)]])
        term.root.loops = Loops(extents, maps[:2], maps[2])
        return term

    def shared(self, term: Term) -> Term:
        """Adds a new elementwise term's node, unless there is an equal one."""
        node = term.root
        if node.kind == "splat":
            return term.on(self._shared.setdefault((repr(node.number), node.element), node))
        key = (node.kind, node.element, *node.inputs, *node.attributes.items())
        if key not in self._shared:
            self._shared[key] = node
            self._add(node)
        return term.on(self._shared[key])


class _Body:
    """Lifts the scalars in the body of a loop nest, each as a term over all the iterations."""

    def __init__(
        self, lifted: Lifted, operation: ir.Operation, extents: list[Size], order: list[list[int]]
    ) -> None:
        self._lifted, self._extents, self._order = lifted, extents, order
        self._block = graph.body(operation)
        self._shape = [product(extents[loop] for loop in loops) for loops in order]
        self._terms: dict[ir.Value, Term | None] = dict.fromkeys(self._block.arguments)

    def bind(self, arguments: Iterable[tuple[ir.Value, ir.Value, IndexMap]]) -> None:
        for argument, operand, axes in arguments:
            if not list(argument.uses):
                continue
            if graph.is_tensor(operand):
                term = over_loops(self._lifted.term(operand), axes, self._extents)
                self._terms[argument] = term and term.group(*self._order)
            else:
                self._terms[argument] = self._outside(operand)
        for step in graph.children(self._block)[:-1]:
            self._terms[step.result] = self._step(step)

    def lift(self, value: ir.Value) -> Term | None:
        return self._terms[value] if value in self._terms else self._outside(value)

    def _outside(self, value: ir.Value) -> Term:
        return self._lifted.uniform(value, str(value.type), self._shape)

    def _step(self, step: ir.Operation) -> Term | None:
        if step.name == "arith.constant":
            return None if graph.constant_of(step.result) is None else self._outside(step.result)
        if step.name == "linalg.index":
            loop = step.attributes["dim"].value
            iota = Node("iota", (self._extents[loop],), "index", is_interior=True)
            term = over_loops(iota.whole, ({loop: 1},), self._extents)
            return term and term.group(*self._order)
        inputs = [term for each in step.operands if (term := self.lift(each)) is not None]
        if len(inputs) < len(step.operands):
            return None
        listed = (step.attributes[index] for index in range(len(step.attributes)))
        attributes = {each.name: each.attr for each in listed}
        term = elementwise(step.name, str(step.result.type), inputs, attributes)
        return self._lifted.shared(term)


def _literal(value: ir.Value) -> Array | None:
    literal = graph.producer(value, "arith.constant")
    if literal is None or str(value.type.element_type) not in ("f32", "f64", "i1", "i8"):
        return None
    attribute = literal.attributes["value"]
    return np.array(attribute) if isinstance(attribute, ir.DenseElementsAttr) else None


def _is_scalar_step(step: ir.Operation) -> bool:
    return len(step.results) == 1 and step.name.startswith(("arith.", "math.", "linalg.index"))


def _before_widening(value: ir.Value) -> ir.Value:
    widening = graph.producer(value, "arith.extf")
    return value if widening is None else widening.operands[0]
