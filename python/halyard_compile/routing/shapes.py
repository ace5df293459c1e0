"""Finds the sizes of the tensors in one block, and which of them must be equal."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import inf, prod

from iree.compiler import ir
from iree.compiler._mlir_libs._mlirDialectsLinalg import get_indexing_maps

from halyard_compile import graph
from halyard_compile.guards import checks
from halyard_compile.routing import affine
from halyard_compile.routing.polynomials import (
    Size,
    divide,
    product,
    substitute,
    terms_of,
    unknown,
    unknowns_of,
)

# No tensor that fits in memory has a longer axis.
_LONGEST_AXIS = 1 << 48
_EQUAL = 0  # the predicate of arith.cmpi
_CASTS = ("arith.index_cast", "arith.index_castui")
_DIVISIONS = ("arith.divsi", "arith.divui", "arith.floordivsi", "arith.ceildivsi")
_EXTREMES = ("arith.maxsi", "arith.maxui", "arith.minsi", "arith.minui")
# The operations whose result has the shape of an operand, and that operand's position.
_SAME_SHAPE = {
    "iree_linalg_ext.attention": -1,
    "linalg.softmax": 1,
    "tensor.cast": 0,
    "tensor.insert_slice": 1,
    "tensor.insert": 1,
}


@dataclass
class _Unknown:
    value: ir.Value  # a scalar, or a tensor with this as the extent of `axis`
    axis: int | None
    position: int  # of the operation that gives the value, or -1 if it is known before the block
    lowest: float = -inf
    highest: float = inf


def indexing_maps(operation: ir.Operation) -> list[str] | None:
    """The text of each operand's map, if this is one of linalg's loop nests."""
    if not operation.name.startswith("linalg.") or not operation.regions:
        return None
    maps = get_indexing_maps(operation)
    return None if maps is None else [str(each) for each in maps]


class Shapes:
    def __init__(self, block: ir.Block) -> None:
        self.block = block
        self.operations = graph.children(block)
        self._positions = {operation: index for index, operation in enumerate(self.operations)}
        self._unknowns: list[_Unknown] = []
        self._scalars: dict[ir.Value, Size] = {}
        self._shapes: dict[ir.Value, list[Size]] = {}
        self._computed: dict[Hashable, Size] = {}  # so that repeated arithmetic is one unknown
        self._solved: dict[int, Size] = {}  # each in terms of unknowns that are defined earlier
        self._values: dict[Size, ir.Value] = {}
        self.maps: dict[ir.Operation, list[str]] = {}
        for argument in block.arguments:
            if graph.is_tensor(argument):
                self._shape(argument)
        for operation in self.operations:
            self._visit(operation)

    def of(self, tensor: ir.Value) -> tuple[Size, ...]:
        return tuple(self._simplify(size) for size in self._shape(tensor))

    def number(self, scalar: ir.Value) -> Size:
        return self._simplify(self._scalar(scalar))

    def mixed(self, operation: ir.Operation, name: str, values: Sequence[ir.Value]) -> list[Size]:
        """A list whose fixed entries are in an attribute, and whose others are operands."""
        return [self._simplify(size) for size in self._mixed(operation, name, values)]

    def copy_shape(self, tensor: ir.Value, new: ir.Value) -> None:
        self._shapes[new] = self._shape(tensor)

    def limit(self, tensor: ir.Value, axis: int, highest: int) -> None:
        """Notes a bound on an extent that the program has checked."""
        for monomial, count in terms_of(self.of(tensor)[axis]).items():
            if len(monomial) == 1 and self.of(tensor)[axis] == count * unknown(monomial[0]):
                found = self._unknowns[monomial[0]]
                found.highest = min(found.highest, highest // count)

    def bounds(self, size: Size) -> tuple[float, float]:
        lowest: float = 0
        highest: float = 0
        for monomial, count in terms_of(size).items():
            factors = [self._unknowns[number] for number in monomial]
            if any(each.lowest < 0 for each in factors):
                return -inf, inf
            ends = [count * prod(each.lowest for each in factors)]
            ends.append(count * prod(each.highest for each in factors))
            lowest, highest = lowest + min(ends), highest + max(ends)
        return lowest, highest

    def value(self, size: Size) -> ir.Value:
        """The size as an index, computed as early in the block as it can be."""
        if size not in self._values:
            with self.earliest(size):
                total = graph.constant(terms_of(size).get((), 0))
                for monomial, count in terms_of(size).items():
                    if monomial:
                        term = graph.constant(count)
                        for number in monomial:
                            factor = self._load(self._unknowns[number])
                            term = graph.create("arith.muli", [term, factor], term.type)
                        total = graph.create("arith.addi", [total, term], total.type)
            self._values[size], self._scalars[total] = total, size
        return self._values[size]

    def earliest(self, size: Size) -> ir.InsertionPoint:
        position = max((self._unknowns[n].position for n in unknowns_of(size)), default=-1)
        if position < 0:
            return ir.InsertionPoint.at_block_begin(self.block)
        return ir.InsertionPoint.after(self.operations[position])

    def detach_extents(self) -> None:
        """Computes each tensor.dim without its tensor, which can then be replaced.

        This assumes no two sizes to be equal, since the model's checks compare these values.
        """
        for operation in self.operations:
            if operation.name == "tensor.dim":
                size = self._scalar(operation.result)
                if all(self._unknowns[n].value != operation.result for n in unknowns_of(size)):
                    operation.result.replace_all_uses_with(self.value(size))

    @staticmethod
    def _load(found: _Unknown) -> ir.Value:
        if found.axis is not None:
            return graph.extent(found.value, found.axis)
        if isinstance(found.value.type, ir.IndexType):
            return found.value
        return graph.create("arith.index_cast", [found.value], ir.IndexType.get())

    def _new(self, value: ir.Value, axis: int | None = None) -> Size:
        owner = graph.producer(value)
        position = -1 if owner is None else self._positions.get(owner, -1)
        self._unknowns.append(_Unknown(value, axis, position))
        return unknown(len(self._unknowns) - 1)

    def _simplify(self, size: Size) -> Size:
        while not isinstance(size, int) and not self._solved.keys().isdisjoint(unknowns_of(size)):
            size = substitute(size, lambda number: self._solved.get(number, unknown(number)))
        return size

    def _equate(self, left: Size, right: Size) -> None:
        if left == right or not (numbers := unknowns_of(gap := self._simplify(left - right))):
            return
        latest = max(numbers, key=lambda number: (self._unknowns[number].position, number))
        count = terms_of(gap).get((latest,), 0)
        rest = count * unknown(latest) - gap
        if latest not in unknowns_of(rest) and (solution := divide(rest, count)) is not None:
            self._solved[latest] = solution

    def _shape(self, tensor: ir.Value) -> list[Size]:
        if tensor not in self._shapes:
            self._set_shape(tensor, None)
        return self._shapes[tensor]

    def _set_shape(self, tensor: ir.Value, sizes: Sequence[Size] | None) -> None:
        shape: list[Size] = []
        for axis, fixed in enumerate(graph.shape(tensor)):
            if fixed is not None:
                shape.append(fixed)
                if sizes is not None:
                    self._equate(sizes[axis], fixed)
                continue
            size = self._new(tensor, axis) if sizes is None else sizes[axis]
            for number in unknowns_of(size):
                if size == unknown(number) and self._unknowns[number].lowest < 0:
                    self._unknowns[number].lowest = 0
                    self._unknowns[number].highest = _LONGEST_AXIS
            shape.append(size)
        self._shapes[tensor] = shape

    def _scalar(self, value: ir.Value) -> Size:
        if value not in self._scalars:
            number = graph.constant_of(value)
            self._scalars[value] = number if isinstance(number, int) else self._new(value)
        return self._scalars[value]

    def _mixed(self, operation: ir.Operation, name: str, values: Sequence[ir.Value]) -> list[Size]:
        dynamic, rest = ir.ShapedType.get_dynamic_size(), iter(values)
        fixed = ir.DenseI64ArrayAttr(operation.attributes[name])
        return [self._scalar(next(rest)) if each == dynamic else each for each in fixed]

    def _visit(self, operation: ir.Operation) -> None:
        results = list(operation.results)
        if (maps := indexing_maps(operation)) is not None:
            self.maps[operation] = maps
            self._visit_loops(operation, maps)
        elif len(results) == 1 and graph.is_tensor(results[0]):
            self._set_shape(results[0], self._result_shape(operation))
        elif operation.name == checks.CHECK:
            self._learn(checks.condition_of(operation))
        elif operation.name == "util.assume.int":
            for result, operand in zip(results, operation.operands, strict=True):
                self._scalars[result] = self._scalar(operand)
        # Narrower integers can wrap around, which a polynomial would not.
        elif len(results) == 1 and str(results[0].type) in ("index", "i64"):
            size = self._result_number(operation)
            self._scalars[results[0]] = self._scalar(results[0]) if size is None else size

    def _learn(self, condition: ir.Value | None) -> None:
        """Two sizes are equal if a call fails unless they are."""
        comparison = None if condition is None else graph.producer(condition, "arith.cmpi")
        if comparison is not None and comparison.attributes["predicate"].value == _EQUAL:
            left, right = comparison.operands
            if str(left.type) in ("index", "i64"):
                self._equate(self._scalar(left), self._scalar(right))

    def _visit_loops(self, operation: ir.Operation, maps: list[str]) -> None:
        operands = list(operation.operands)
        extents: dict[int, Size] = {}
        for operand, text in zip(operands, maps, strict=True):
            if graph.is_tensor(operand) and (axes := affine.index_map(text)) is not None:
                for axis, size in zip(axes, self._shape(operand), strict=True):
                    if (loop := affine.plain_loop(axis)) is not None:
                        self._equate(extents.setdefault(loop, size), size)
        outputs = operands[len(operands) - len(operation.results) :]
        for result, output in zip(operation.results, outputs, strict=True):
            self._shapes[result] = self._shape(output)

    def _result_shape(self, operation: ir.Operation) -> Sequence[Size] | None:
        name, operands = operation.name, list(operation.operands)
        fixed = graph.shape(operation.result)
        if name in _SAME_SHAPE and graph.is_tensor(source := operands[_SAME_SHAPE[name]]):
            return self._shape(source)
        match name:
            case "tensor.empty" | "flow.tensor.reshape":
                sizes = iter(operands[len(operands) - fixed.count(None) :])
                return [self._scalar(next(sizes)) if each is None else each for each in fixed]
            case "tensor.collapse_shape":
                shape, groups = self._shape(operands[0]), operation.attributes["reassociation"]
                return [product(shape[axis.value] for axis in group) for group in groups]
            case "tensor.expand_shape":
                shape = self._mixed(operation, "static_output_shape", operands[1:])
                groups = operation.attributes["reassociation"]
                for size, group in zip(self._shape(operands[0]), groups, strict=True):
                    self._equate(size, product(shape[axis.value] for axis in group))
                return shape
            case "tensor.reshape":
                listed = graph.producer(operands[1], "tensor.from_elements")
                return listed and [self._scalar(each) for each in listed.operands]
            case "tensor.extract_slice":
                sizes = iter(graph.operand_groups(operation)[2])
                return [self._scalar(next(sizes)) if each is None else each for each in fixed]
            case "tensor.pad":
                _, low, high = graph.operand_groups(operation)
                before = self._mixed(operation, "static_low", low)
                after = self._mixed(operation, "static_high", high)
                return [
                    sum(each) for each in zip(before, self._shape(operands[0]), after, strict=True)
                ]
            case "tensor.concat":
                shapes, joined = list(map(self._shape, operands)), operation.attributes["dim"].value
                for other in shapes[1:]:
                    for axis in set(range(len(fixed))) - {joined}:
                        self._equate(shapes[0][axis], other[axis])
                total = sum(each[joined] for each in shapes)
                return [total if axis == joined else n for axis, n in enumerate(shapes[0])]
        return None

    def _result_number(self, operation: ir.Operation) -> "Size | None":
        name, operands = operation.name, list(operation.operands)
        if name == "tensor.dim" and graph.is_tensor(operands[0]):
            axis = graph.constant_of(operands[1])
            return self._shape(operands[0])[axis] if isinstance(axis, int) else None
        if name == "arith.select":
            holds = self._decide(operands[0])
            return None if holds is None else self._scalar(operands[1 if holds else 2])
        if not operands or not name.startswith(("arith.", "affine.apply")):
            return None
        if any(str(each.type) not in ("index", "i64") for each in operands):
            return None
        sizes = [self._scalar(each) for each in operands]
        text = str(operation.attributes["map"]) if name == "affine.apply" else ""
        size = affine.apply(text, sizes)[0] if text else self._arithmetic(name, sizes)
        if size is None:
            if (key := (name, text, *sizes)) not in self._computed:
                self._computed[key] = self._new(operation.result)
                if name == "arith.minui" and isinstance(sizes[1], int) and sizes[1] >= 0:
                    self._unknowns[-1].lowest, self._unknowns[-1].highest = 0, sizes[1]
            return self._computed[key]
        return size

    def _arithmetic(self, name: str, sizes: list[Size]) -> "Size | None":
        if name in _CASTS:
            return sizes[0]
        if len(sizes) != 2:
            return None
        left, right = sizes
        if name in ("arith.addi", "arith.subi", "arith.muli"):
            return {"a": left + right, "s": left - right, "m": left * right}[name[6]]
        if name.endswith("ui") and min(self.bounds(left)[0], self.bounds(right)[0]) < 0:
            return left if left == right and name in _EXTREMES else None
        if name in _DIVISIONS:
            return divide(left, right)
        if name in _EXTREMES:
            lowest, highest = self.bounds(left - right)
            if lowest >= 0 or highest <= 0:
                return left if (lowest >= 0) == name.startswith("arith.max") else right
        return None

    def _decide(self, condition: ir.Value) -> bool | None:
        """The result of a signed comparison, if no sizes can change it."""
        comparison = graph.producer(condition, "arith.cmpi")
        if comparison is None or str(comparison.operands[0].type) not in ("index", "i64"):
            return None
        left, right = map(self._scalar, comparison.operands)
        lowest, highest = self.bounds(left - right)
        signs = {-1} if lowest < 0 else set()
        signs |= {0} if lowest <= 0 <= highest else set()
        signs |= {1} if highest > 0 else set()
        # In the order of the predicates: eq, ne, slt, sle, sgt and sge.
        accepted = [{0}, {-1, 1}, {-1}, {-1, 0}, {1}, {0, 1}]
        predicate = comparison.attributes["predicate"].value
        if predicate >= len(accepted):
            return None
        answers = {sign in accepted[predicate] for sign in signs}
        return answers.pop() if len(answers) == 1 else None
