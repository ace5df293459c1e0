"""The shape of each operation's results, and the sizes that the operation ties together."""

from collections.abc import Sequence

from iree.compiler import ir
from iree.compiler.dialects import linalg

from halyard_compile import diagnostics, graph
from halyard_compile.guards.checks import INVALID_ARGUMENT, OUT_OF_RANGE, Checks
from halyard_compile.guards.expressions import FALSE, Size
from halyard_compile.guards.shapes import product

# Each result has the shape of the operand in the same position.
_KEEP_SHAPES = (
    "hal.tensor.alias",
    "hal.tensor.barrier",
    "flow.tensor.transfer",
    "tensor.bitcast",
    "tensor.cast",
    "util.optimization_barrier",
)
_ELEMENTWISE = ("arith.", "math.", "complex.", "linalg.softmax", "iree_linalg_ext.sort")


def indexing_maps(operation: ir.Operation) -> list[ir.AffineMap] | None:
    """One for each operand of an operation that is a nest of loops."""
    maps = None
    if operation.name.startswith("linalg."):
        maps = linalg.get_indexing_maps(operation)
    elif operation.name == "iree_linalg_ext.attention":
        maps = operation.attributes["indexing_maps"]
    if maps is None or len(maps) != len(operation.operands):
        return None
    return [ir.AffineMapAttr(each).value for each in maps]


def axes_of(
    operation: ir.Operation, maps: Sequence[ir.AffineMap]
) -> list[tuple[ir.Value, int, ir.AffineExpr]]:
    """Each axis of each tensor operand, with the expression of the loops that indexes it."""
    return [
        (operand, axis, expression)
        for operand, mapping in zip(operation.operands, maps, strict=True)
        if graph.is_tensor(operand)
        for axis, expression in enumerate(mapping.results)
    ]


def _is_static(operation: ir.Operation) -> bool:
    values = (*operation.operands, *operation.results)
    return all(value.type.has_static_shape for value in values if graph.is_tensor(value))


def _groups(operation: ir.Operation) -> list[list[int]]:
    groups = ir.ArrayAttr(operation.attributes["reassociation"])
    return [[int(ir.IntegerAttr(each).value) for each in ir.ArrayAttr(group)] for group in groups]


class Ties:
    def __init__(self, checks: Checks) -> None:
        self.checks, self.shapes, self.facts = checks, checks.shapes, checks.facts

    def visit(self, operation: ir.Operation) -> None:
        name, operands = operation.name, list(operation.operands)
        if rule := getattr(self, "_" + name.replace(".", "_"), None):
            if (shape := rule(operation, operands)) is not None:
                self._set(operation.result, shape)
            return
        if _is_static(operation):
            return
        tensors = [each for each in operands if graph.is_tensor(each)]
        sources: Sequence[ir.Value] = []
        if name in _KEEP_SHAPES:
            sources = operands
        elif name.startswith(_ELEMENTWISE):
            for each in tensors[1:]:
                self._tie_all(self.shapes.shape(tensors[0]), self.shapes.shape(each))
            sources = tensors[:1] * len(operation.results)
        elif name.startswith(("linalg.", "iree_linalg_ext.")):
            if (maps := indexing_maps(operation)) is not None:
                self._tie_loops(operation, maps)
            sources = tensors[-len(operation.results) :]
        for result, source in zip(operation.results, sources, strict=False):
            is_ranked = graph.is_tensor(result) and graph.is_tensor(source)
            if is_ranked and result.type.rank == source.type.rank:
                self._set(result, self.shapes.shape(source))

    def _set(self, result: ir.Value, shape: Sequence[Size]) -> None:
        for size, extent in zip(shape, graph.shape(result), strict=True):
            if extent is not None:
                self.checks.tie(size, Size(extent), "the shape")
        static = zip(shape, graph.shape(result), strict=True)
        self.shapes.set_shape(result, [size if n is None else Size(n) for size, n in static])

    def _tie_all(self, left: Sequence[Size], right: Sequence[Size]) -> None:
        for pair in zip(left, right, strict=False):
            self.checks.tie(*pair)

    def _sizes(self, sizes: list[Size]) -> list[Size]:
        for size in sizes:
            self.checks.need(self.facts.at_most(Size(0), self.facts.simplify(size)), "the result")
        return sizes

    def _with_extents(self, tensor: ir.Value, dynamic: Sequence[ir.Value]) -> list[Size]:
        rest = map(self.shapes.scalar, dynamic)
        return [next(rest) if n is None else Size(n) for n in graph.shape(tensor)]

    def _tie_loops(self, operation: ir.Operation, maps: Sequence[ir.AffineMap]) -> None:
        shapes = {
            each: self.shapes.shape(each) for each in operation.operands if graph.is_tensor(each)
        }
        loops: dict[int, Size] = {}
        others = []
        for operand, axis, expression in axes_of(operation, maps):
            size = shapes[operand][axis]
            if isinstance(expression, ir.AffineDimExpr):
                self.checks.tie(loops.setdefault(expression.position, size), size)
            elif not (isinstance(expression, ir.AffineConstantExpr) and size.constant):
                others.append((expression, size))
        for expression, size in others if len(loops) == maps[0].n_dims else []:
            extents = [self.facts.simplify(loops[each]) for each in range(len(loops))]
            size, unless = self.facts.simplify(size), self.checks.any_is_zero(extents)
            # The expressions that models have are monotonic, so the corners decide.
            for corner in ([Size(0)] * len(extents), [each - 1 for each in extents]):
                if (position := self.shapes.affine(expression, corner, len(corner))) is not None:
                    # A window over too small an input leaves no result, which is an error too.
                    is_window = isinstance(expression, ir.AffineAddExpr)
                    fits = self.facts.at_most(position + 1, size)
                    self.checks.need(fits, "the window" if is_window else "the operands", unless)
            if isinstance(expression, ir.AffineAddExpr) and operation.name != "linalg.generic":
                for each in range(len(extents)):
                    if f"d{each}" in str(expression).replace("(", " ").replace(")", " ").split():
                        self.checks.need(self.facts.at_most(Size(1), extents[each]), "the window")

    def _require_inside(
        self,
        tensor: ir.Value,
        offsets: Sequence[Size],
        sizes: Sequence[Size],
        steps: Sequence[Size] = (),
    ) -> None:
        facts = self.facts
        for axis, extent in enumerate(self.shapes.shape(tensor)):
            first, size = facts.simplify(offsets[axis]), facts.simplify(sizes[axis])
            step = steps[axis] if steps else Size(1)
            part = "the offset" if first.is_data else "the slice"
            code = OUT_OF_RANGE if first.is_data else INVALID_ARGUMENT
            last = first + (size - 1) * step
            is_plain = first == Size(0) and step == Size(1)
            unless = FALSE if is_plain else self.checks.any_is_zero([size])
            low, high = (first, last) if facts.is_natural(step) else (last, first)
            for left, right in ((Size(0), low), (high + 1, extent)):
                holds = facts.at_most(facts.simplify(left), facts.simplify(right))
                self.checks.need(holds, part, unless, code)

    def _slice(self, operation: ir.Operation, whole: ir.Value, part: ir.Value) -> list[Size]:
        """Checks a slice, and gives the shape of its part, which may lack axes of size 1."""
        lists = zip(
            ("offsets", "sizes", "strides"), graph.operand_groups(operation)[-3:], strict=True
        )
        offsets, sizes, steps = (self.shapes.mixed(operation, f"static_{n}", v) for n, v in lists)
        self._require_inside(whole, offsets, self._sizes(sizes), steps)
        static = ir.DenseI64ArrayAttr(operation.attributes["static_sizes"])
        dynamic = iter(size for size, number in zip(sizes, static, strict=True) if number < 0)
        return [next(dynamic) if n is None else Size(n) for n in graph.shape(part)]

    def _at(
        self, tensor: ir.Value, indices: Sequence[ir.Value], sizes: Sequence[Size] = ()
    ) -> None:
        offsets = [self.shapes.scalar(each) for each in indices]
        self._require_inside(tensor, offsets, sizes or [Size(1)] * len(offsets))

    # Each method below is found by the name of its operation, and gives the result's shape.

    def _tensor_empty(self, operation: ir.Operation, operands: list[ir.Value]) -> list[Size]:
        return self._sizes(self._with_extents(operation.result, operands))

    _tensor_generate = _tensor_empty

    def _tensor_splat(self, operation: ir.Operation, operands: list[ir.Value]) -> list[Size]:
        return self._tensor_empty(operation, operands[1:])

    def _tensor_extract_slice(
        self, operation: ir.Operation, operands: list[ir.Value]
    ) -> list[Size]:
        return self._slice(operation, operands[0], operation.result)

    def _tensor_insert_slice(self, operation: ir.Operation, operands: list[ir.Value]) -> list[Size]:
        shape = self._slice(operation, operands[1], operands[0])
        self._tie_all(shape, self.shapes.shape(operands[0]))
        return self.shapes.shape(operands[1])

    def _tensor_extract(self, _: ir.Operation, operands: list[ir.Value]) -> None:
        self._at(operands[0], operands[1:])

    def _tensor_insert(self, _: ir.Operation, operands: list[ir.Value]) -> list[Size]:
        self._at(operands[1], operands[2:])
        return self.shapes.shape(operands[1])

    def _tensor_pad(self, operation: ir.Operation, operands: list[ir.Value]) -> list[Size]:
        _, before, after = graph.operand_groups(operation)
        low = self.shapes.mixed(operation, "static_low", before)
        high = self.shapes.mixed(operation, "static_high", after)
        each = zip(low, self.shapes.shape(operands[0]), high, strict=True)
        return self._sizes([sum(parts, Size(0)) for parts in each])

    def _tensor_concat(self, operation: ir.Operation, operands: list[ir.Value]) -> list[Size]:
        joined = int(ir.IntegerAttr(operation.attributes["dim"]).value)
        shape, *others = map(self.shapes.shape, operands)
        for other in others:
            self._tie_all(
                shape[:joined] + shape[joined + 1 :], other[:joined] + other[joined + 1 :]
            )
            shape[joined] += other[joined]
        return shape

    def _tensor_collapse_shape(
        self, operation: ir.Operation, operands: list[ir.Value]
    ) -> list[Size]:
        source = self.shapes.shape(operands[0])
        return [product([source[axis] for axis in group]) for group in _groups(operation)]

    def _tensor_expand_shape(self, operation: ir.Operation, operands: list[ir.Value]) -> list[Size]:
        shape = self._sizes(self.shapes.mixed(operation, "static_output_shape", operands[1:]))
        for size, group in zip(self.shapes.shape(operands[0]), _groups(operation), strict=True):
            self.checks.tie(size, product([shape[axis] for axis in group]), "the new shape")
        return shape

    def _reshape(self, source: ir.Value, shape: list[Size]) -> list[Size]:
        count = product(self.shapes.shape(source))
        self.checks.tie(count, product(self._sizes(shape)), "the new shape")
        return shape

    def _tensor_reshape(
        self, operation: ir.Operation, operands: list[ir.Value]
    ) -> list[Size] | None:
        if not graph.is_tensor(operands[0]) or not graph.is_tensor(operation.result):
            return None
        if listed := graph.producer(operands[1], "tensor.from_elements"):
            return self._reshape(operands[0], [self.shapes.scalar(x) for x in listed.operands])
        with self.checks.before_operation():
            element = operands[1].type.element_type
            dynamic = [
                graph.create("tensor.extract", [operands[1], graph.constant(axis)], element)
                for axis, extent in enumerate(graph.shape(operation.result))
                if extent is None
            ]
        return self._reshape(operands[0], self._with_extents(operation.result, dynamic))

    def _flow_tensor_reshape(self, operation: ir.Operation, operands: list[ir.Value]) -> list[Size]:
        extents = graph.operand_groups(operation)[2]
        return self._reshape(operands[0], self._with_extents(operation.result, extents))

    def _flow_tensor_tie_shape(self, _: ir.Operation, operands: list[ir.Value]) -> list[Size]:
        shape = self._with_extents(operands[0], operands[1:])
        self._tie_all(shape, self.shapes.shape(operands[0]))
        return shape

    def _flow_tensor_slice(self, operation: ir.Operation, operands: list[ir.Value]) -> list[Size]:
        _, _, offsets, lengths, _ = graph.operand_groups(operation)
        shape = self._sizes([self.shapes.scalar(each) for each in lengths])
        self._at(operands[0], offsets, shape)
        return shape

    def _flow_tensor_update(self, operation: ir.Operation, operands: list[ir.Value]) -> list[Size]:
        _, _, offsets, (update,), _ = graph.operand_groups(operation)
        self._at(operands[0], offsets, self.shapes.shape(update))
        return self.shapes.shape(operands[0])

    def _flow_tensor_load(self, operation: ir.Operation, operands: list[ir.Value]) -> None:
        self._at(operands[0], graph.operand_groups(operation)[-1])

    def _flow_tensor_store(self, operation: ir.Operation, operands: list[ir.Value]) -> list[Size]:
        self._at(operands[1], graph.operand_groups(operation)[-1])
        return self.shapes.shape(operands[1])

    def _tie_indexed(self, operation: ir.Operation, table: ir.Value, slices: ir.Value) -> None:
        depth = len(ir.DenseI64ArrayAttr(operation.attributes["dimension_map"]))
        inner, shape = self.shapes.shape(table)[depth:], self.shapes.shape(slices)
        batch = len(shape) - len(inner)
        self._tie_all(self.shapes.shape(operation.operands[1]), shape[:batch])
        self._tie_all(inner, shape[batch:])

    def _iree_linalg_ext_scatter(
        self, operation: ir.Operation, operands: list[ir.Value]
    ) -> list[Size]:
        self._tie_indexed(operation, operands[-1], operands[0])
        return self.shapes.shape(operands[-1])

    def _iree_linalg_ext_gather(
        self, operation: ir.Operation, operands: list[ir.Value]
    ) -> list[Size]:
        self._tie_indexed(operation, operands[0], operands[-1])
        return self.shapes.shape(operands[-1])

    def _util_assume_int(self, operation: ir.Operation, operands: list[ir.Value]) -> None:
        facts = self.facts
        for value, cases in zip(operands, operation.attributes["assumptions"], strict=True):
            text = str(cases[0]).partition("<")[2].rstrip(">") if len(cases) == 1 else ""
            for key, _, number in (each.partition(" = ") for each in text.split(", ")):
                size = self.shapes.scalar(value)
                # PyTorch writes a least size of 2 for one that may also be 0 or 1.
                if key == "umin" and int(number) > 2:
                    self.checks.need(facts.at_most(Size(int(number)), size), "the range")
                elif key == "umax":
                    self.checks.need(facts.at_most(size, Size(int(number))), "the range")
                elif key == "udiv" and int(number) > 1:
                    whole = facts.divide(size, Size(int(number))) * int(number)
                    self.checks.tie(size, whole, f"the multiple of {number}")

    def _cf_assert(self, operation: ir.Operation, operands: list[ir.Value]) -> None:
        """Replaces an assertion, which would divide the work around it into two submissions."""
        text = (graph.text_attribute(operation, "msg") or "").rstrip(".")

        def word(rule: str | None, sizes: str) -> str:
            node = diagnostics.node_of(operation.location)
            place = f", in {diagnostics.describe(operation)}" if node and node not in text else ""
            detail = rule or (sizes and f"check {sizes}")
            return text + place + (f": {detail}" if detail and (rule or sizes not in text) else "")

        self.checks.require(self.shapes.scalar(operands[0]), word)
