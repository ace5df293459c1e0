"""Keeps each index inside its tensor, and each integer division defined.

A kernel cannot fail, so it gets a clamped index or a harmless divisor, and a search beside it finds
the bad value. Neither is added where the value is provably good.
"""

from collections.abc import Callable, Sequence

from iree.compiler import ir

from halyard_compile import diagnostics, graph
from halyard_compile.guards import kernels, scalars
from halyard_compile.guards.checks import INVALID_ARGUMENT, OUT_OF_RANGE, Checks
from halyard_compile.guards.expressions import Size
from halyard_compile.guards.faults import Faults
from halyard_compile.guards.intervals import Intervals, loop_extents

# An importer puts this on an operation whose indices it has made safe itself.
IN_BOUNDS = "halyard.in_bounds"
_SIGNED = ("arith.divsi", "arith.remsi", "arith.floordivsi", "arith.ceildivsi")
DIVISIONS = (*_SIGNED, "arith.divui", "arith.remui", "arith.ceildivui")


def _widest(index: ir.Value) -> ir.Value:
    """An index before its cast from 64 bits, which on a GPU drops the upper half."""
    cast = graph.producer(index, "arith.index_cast")
    return cast.operands[0] if cast and scalars.width(cast.operands[0].type) == 64 else index


def _replaces_zero(divisor: ir.Value) -> bool:
    """Whether the source puts 1 in place of a divisor of 0, and so has its own rule for that."""
    choice = graph.producer(divisor, "arith.select")
    if choice is None or graph.constant_of(choice.operands[1]) != 1:
        return False
    pending = [choice.operands[0]]
    while pending:
        condition = pending.pop()
        if either := graph.producer(condition, "arith.ori"):
            pending += either.operands
        elif (test := graph.producer(condition, "arith.cmpi")) is not None:
            is_zero = (
                scalars.predicate_of(test) == "eq" and graph.constant_of(test.operands[1]) == 0
            )
            if is_zero and test.operands[0] == choice.operands[2]:
                return True
    return False


def _branches_around(operation: ir.Operation, kernel: ir.Operation) -> list[tuple[ir.Value, int]]:
    """The condition of each `if` around an operation in a kernel, and the value that it needs."""
    branches = []
    while (parent := operation.parent) != kernel:
        if parent.name == "scf.if":
            branches.append((parent.operands[0], int(operation.block == graph.body(parent))))
        operation = parent
    return branches


class Indices:
    def __init__(
        self, host: Checks, intervals: Intervals, inputs: dict[ir.Value, str], clamps: bool
    ) -> None:
        """With `clamps`, a bad index is clamped or dropped, as in StableHLO, and is no error."""
        self._host, self._shapes, self._facts = host, host.shapes, host.facts
        self._intervals, self._inputs, self._clamps = intervals, inputs, clamps
        self._guarded: dict[tuple[ir.Block, ir.Value, tuple[Size, ...]], ir.Value] = {}
        self.replaced: list[ir.Operation] = []  # for the caller to erase

    def visit(self, operation: ir.Operation, faults: Faults) -> None:
        if operation.regions and operation.name.startswith(
            ("linalg.", "iree_linalg_ext.", "tensor.")
        ):
            for each in graph.walk(operation, "tensor.extract", *DIVISIONS):
                if each.name != "tensor.extract":
                    self._guard_division(operation, each, faults)
                elif IN_BOUNDS not in operation.attributes:
                    for axis in range(len(each.operands) - 1):
                        self._guard_extract(operation, each, axis, faults)
        if operation.name in ("iree_linalg_ext.scatter", "iree_linalg_ext.gather"):
            if IN_BOUNDS not in operation.attributes:
                self._guard_index_tensor(operation, faults)
        elif operation.name in DIVISIONS and scalars.width(operation.result.type):
            divisor = self._shapes.scalar(operation.operands[1])
            if divisor.is_data:
                self._host.need(
                    self._facts.negation(self._facts.equal(divisor, Size(0))), "the divisor"
                )
                self._make_divisor_safe(operation)

    def _origin(self, values: Sequence[ir.Value]) -> str:
        """Words for the integer inputs that the values come from."""
        seen, pending = set(), list(values)
        while pending:
            value = pending.pop()
            kind = value.type.element_type if graph.is_tensor(value) else value.type
            if value not in seen and scalars.width(kind):
                seen.add(value)
                operation = graph.producer(value)
                if operation and operation.name not in ("tensor.dim", "tensor.empty"):
                    pending += operation.operands
        names = [name for value, name in self._inputs.items() if value in seen]
        return f" from {' or '.join(names[:3])}" if names else ""

    def _bad_index(self, sources: Sequence[ir.Value], extents: Sequence[Size]) -> tuple[int, str]:
        sizes = "x".join(str(each.constant or "?") for each in extents)
        atom = extents[0].atom
        limit = f" for a size of {sizes}" if sizes != "?" else ""
        if len(extents) == 1 and atom is not None and atom in self._shapes.names:
            limit = f" for {self._shapes.names[atom]}"
        node = diagnostics.describe(self._host.operation)
        return OUT_OF_RANGE, f"an index{self._origin(sources)} is out of range{limit}, in {node}"

    def _part(self, kernel: ir.Operation, user: ir.Operation, value: ir.Value) -> kernels.Part:
        conditions = [condition for condition, _ in _branches_around(user, kernel)]
        return kernels.Part.behind(kernel, [value, *conditions])

    def _search(
        self,
        user: ir.Operation,
        value: ir.Value,
        part: kernels.Part,
        is_bad: Callable[[ir.Value], ir.Value],
        report: tuple[int, str],
        faults: Faults,
    ) -> None:
        if self._clamps or not part.can_copy or not part.kernel.name.startswith("linalg."):
            return

        def test(arguments: Sequence[ir.Value]) -> ir.Value:
            copy_of = part.copy(arguments)
            bad = is_bad(copy_of(value))
            for condition, needed in _branches_around(user, part.kernel):
                runs = (
                    copy_of(condition) if needed else scalars.binary("xori", copy_of(condition), -1)
                )
                bad = scalars.binary("andi", bad, runs)
            return bad

        extents = loop_extents(part.kernel, self._shapes)
        with self._host.before_operation():
            faults.search(
                part.inputs(), part.maps(), [extents[n] for n in part.loops], test, report
            )

    def _reads_values(self, part: kernels.Part) -> bool:
        """Whether it needs more than the loop counters and sizes of an operator's own code."""
        numbers = (each for each in part.captured if not graph.is_tensor(each))
        return bool(part.tensors()) or any(
            self._shapes.scalar(each).is_data
            if scalars.width(each.type)
            else not graph.producer(each, "arith.constant")
            for each in numbers
        )

    def _guard_extract(
        self, kernel: ir.Operation, extract: ir.Operation, axis: int, faults: Faults
    ) -> None:
        facts, host = self._facts, self._host
        index, extent = (
            _widest(extract.operands[axis + 1]),
            self._shapes.shape(extract.operands[0])[axis],
        )
        interval = self._intervals.of(index)
        if self._intervals.is_within(interval, extent):
            return
        is_nest = kernel.name.startswith("linalg.")
        loops = loop_extents(kernel, self._shapes) if is_nest else []
        always_reads = is_nest and extract.parent == kernel
        if always_reads and interval.is_exact and not self._clamps:
            unless = host.any_is_zero(loops)
            host.need(facts.at_most(Size(0), interval.low), "the indices", unless, OUT_OF_RANGE)
            host.need(facts.at_most(interval.high + 1, extent), "the indices", unless, OUT_OF_RANGE)
            return
        part = self._part(kernel, extract, index)
        reads_values = self._reads_values(part)
        if not reads_values and part.can_copy and is_nest:
            sizes = [self._shapes.scalar(x) for x in part.captured if scalars.width(x.type)]
            if all(each.constant is not None for each in (extent, *loops, *sizes)):
                return  # No input can change what it reads.
        if always_reads:
            host.need(facts.at_most(Size(1), extent), "the indices", host.any_is_zero(loops))
        limit = host.value_of(extent)
        # An operator's own code may read past an edge, and then select something else.
        if reads_values or any(x.name != "arith.select" for x in graph.users(extract.result)):
            report = self._bad_index(part.tensors(), [extent])

            def is_bad(value: ir.Value) -> ir.Value:
                return scalars.is_outside(value, scalars.convert(limit, value.type))

            self._search(extract, index, part, is_bad, report, faults)
        with ir.InsertionPoint(extract), extract.location:
            clamped = scalars.clamp(index, scalars.convert(limit, index.type))
            extract.operands[axis + 1] = scalars.convert(clamped, ir.IndexType.get())

    def _guard_division(self, kernel: ir.Operation, division: ir.Operation, faults: Faults) -> None:
        divisor = division.operands[1]
        if not scalars.width(divisor.type):
            return
        interval = self._intervals.of(divisor)
        if self._facts.is_natural(interval.low - 1) or self._facts.is_natural(
            interval.high * -1 - 2
        ):
            # The unused lanes of a vector hold 0 where it was loaded, and are divided too.
            if graph.constant_of(divisor) is None and self._reads_memory(kernel, divisor):
                self._make_divisor_safe(division)
            return
        part = self._part(kernel, division, divisor)
        if self._reads_values(part) and not _replaces_zero(divisor):
            node = diagnostics.describe(kernel)
            message = f"an integer divisor{self._origin(part.tensors())} is zero, in {node}"
            report = INVALID_ARGUMENT, message
            self._search(
                division, divisor, part, lambda x: scalars.compare("eq", x, 0), report, faults
            )
        self._make_divisor_safe(division)

    @staticmethod
    def _reads_memory(kernel: ir.Operation, value: ir.Value) -> bool:
        return bool(kernels.Part.behind(kernel, [value]).tensors())

    def _make_divisor_safe(self, division: ir.Operation) -> None:
        """A CPU also traps on the least number divided by -1. Dividing by 1 gives what wraps."""
        dividend, divisor = division.operands
        with ir.InsertionPoint(division), division.location:
            traps = scalars.compare("eq", divisor, 0)
            may_be_negative = not self._facts.is_natural(self._intervals.of(divisor).low)
            if division.name in _SIGNED and may_be_negative:
                is_least = scalars.compare("eq", dividend, scalars.type_bounds(divisor.type)[0])
                overflows = scalars.binary("andi", is_least, scalars.compare("eq", divisor, -1))
                traps = scalars.binary("ori", traps, overflows)
            division.operands[1] = scalars.select(traps, graph.constant(1, divisor.type), divisor)

    def _guard_index_tensor(self, operation: ir.Operation, faults: Faults) -> None:
        """For a scatter or a gather. The last axis of its indices goes over the table's axes."""
        is_scatter = operation.name.endswith("scatter")
        operands, host = list(operation.operands), self._host
        table, slices = (operands[-1], operands[0]) if is_scatter else (operands[0], operands[-1])
        indices, table_shape = operands[1], self._shapes.shape(table)
        axes = ir.DenseI64ArrayAttr(operation.attributes["dimension_map"])
        extents = tuple(table_shape[axis] for axis in axes)
        if all(self._intervals.is_within(self._intervals.of(indices), each) for each in extents):
            return
        unless = host.any_is_zero(self._shapes.shape(indices))
        for extent in extents:
            host.need(self._facts.at_most(Size(1), extent), "the indices", unless)
        batch_rank = slices.type.rank - (table.type.rank - len(extents))
        if is_scatter and self._clamps and len(operands) == 3:
            self._drop_outside(operation, extents, batch_rank)
            return
        key = operation.block, indices, extents
        if key not in self._guarded:
            self._guarded[key] = self._clamp_all(indices, extents, operands[2:-1], faults)
        operation.operands[1] = self._guarded[key]

    def _with_limit(
        self, extents: Sequence[Size], rank: int
    ) -> Callable[[ir.Value], tuple[ir.Value, ir.Value]]:
        """Gives an element of a tensor of indices and its extent, in one type that holds both."""
        limits = [self._host.value_of(each) for each in extents]

        def pair(index: ir.Value) -> tuple[ir.Value, ir.Value]:
            limit = limits[0]
            for column, other in enumerate(limits[1:], 1):
                is_column = scalars.compare("eq", kernels.loop_index(rank - 1), column)
                limit = scalars.select(is_column, other, limit)
            kind = index.type if scalars.width(index.type) == 64 else ir.IndexType.get()
            return scalars.convert(index, kind), scalars.convert(limit, kind)

        return pair

    def _clamp_all(
        self, indices: ir.Value, extents: Sequence[Size], mask: Sequence[ir.Value], faults: Faults
    ) -> ir.Value:
        rank, element = indices.type.rank, indices.type.element_type
        identity, pair = kernels.loops_map(rank, range(rank)), self._with_limit(extents, rank)

        def is_bad(arguments: Sequence[ir.Value]) -> ir.Value:
            bad = scalars.is_outside(*pair(arguments[0]))
            if not mask:
                return bad
            return scalars.binary("andi", bad, scalars.convert(arguments[1], bad.type))

        with self._host.before_operation():
            if not self._clamps:
                maps = [identity, *(kernels.loops_map(rank, range(x.type.rank)) for x in mask)]
                report = self._bad_index([indices], extents)
                faults.search([indices, *mask], maps, self._shapes.shape(indices), is_bad, report)
            return kernels.generic(
                [indices],
                graph.empty(graph.extents(indices), element),
                [identity, identity],
                lambda x: scalars.convert(scalars.clamp(*pair(x[0])), element),
            )

    def _drop_outside(
        self, scatter: ir.Operation, extents: Sequence[Size], batch_rank: int
    ) -> None:
        """Gives a scatter a mask that leaves out each update with an index out of range."""
        updates, indices, table = scatter.operands
        limits = [self._host.value_of(each) for each in extents]
        rank, boolean = indices.type.rank, scalars.integer(1)
        batch = [ir.AffineDimExpr.get(each) for each in range(batch_rank)]
        columns = [[ir.AffineConstantExpr.get(n)][: rank - batch_rank] for n in range(len(limits))]
        maps = [ir.AffineMap.get(batch_rank, 0, batch + each) for each in (*columns, [])]

        def is_inside(arguments: Sequence[ir.Value]) -> ir.Value:
            outside = graph.constant(0, boolean)
            for index, limit in zip(arguments, limits, strict=False):
                wide = (
                    index if scalars.width(index.type) == 64 else scalars.convert(index, limit.type)
                )
                bad = scalars.is_outside(wide, scalars.convert(limit, wide.type))
                outside = scalars.binary("ori", outside, bad)
            return scalars.binary("xori", outside, -1)

        with self._host.before_operation():
            empty = graph.empty(graph.extents(indices)[:batch_rank], boolean)
            mask = kernels.generic([indices] * len(limits), empty, maps, is_inside)
            names = ("dimension_map", "unique_indices")
            attributes = {name: scatter.attributes[name] for name in names}
            operands = [updates, indices, mask, table]
            masked = ir.Operation.create(
                scatter.name, [table.type], operands, attributes, regions=1
            )
        graph.body(scatter).append_to(masked.regions[0])
        self._shapes.set_shape(masked.result, self._shapes.shape(table))
        scatter.result.replace_all_uses_with(masked.result)
        self.replaced.append(scatter)
