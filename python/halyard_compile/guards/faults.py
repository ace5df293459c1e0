"""Finds bad values on the device, and reports the first kind of them with one read by the host.

Each search is a small reduction that lowers one shared number to its own position in the list of
messages. The host reads the number at the end of the block, when it would wait in any case.
"""

import math
from collections.abc import Callable, Sequence

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.guards import checks, kernels, scalars
from halyard_compile.guards.expressions import Size

_NO_FAULT = 2**30
# A GPU may give a whole reduction to one thread, so a longer one is done in two steps.
_LONGEST_REDUCTION = 1 << 14
_TYPICAL_EXTENT = 64


class Faults:
    """The searches in one block."""

    def __init__(self, host: checks.Checks) -> None:
        self._host = host
        self._messages: list[tuple[int, str]] = []
        self._first: ir.Value | None = None

    def _filled(self, extents: Sequence[int | ir.Value]) -> ir.Value:
        word = scalars.integer(32)
        empty = graph.empty(extents, word)
        identity = kernels.loops_map(len(extents), range(len(extents)))
        return kernels.generic([], empty, [identity], lambda _: graph.constant(_NO_FAULT, word))

    def search(
        self,
        inputs: Sequence[ir.Value],
        maps: Sequence[ir.AffineMap],
        extents: Sequence[Size],
        is_bad: Callable[[Sequence[ir.Value]], ir.Value],
        report: tuple[int, str],
    ) -> None:
        """Tests each point of a nest of loops. The report is a code and a message."""
        word, count, position = scalars.integer(32), len(extents), len(self._messages)
        self._messages.append(report)
        sizes = [self._host.value_of(x) if x.constant is None else x.constant for x in extents]
        covered = {str(each) for mapping in maps for each in mapping.results}
        if any(f"d{each}" not in covered for each in range(count)):
            # This operand only gives the loops their extents.
            inputs = [*inputs, graph.empty(sizes, word)]
            maps = [*maps, kernels.loops_map(count, range(count))]

        def lower(arguments: Sequence[ir.Value]) -> ir.Value:
            numbers = graph.constant(position, word), graph.constant(_NO_FAULT, word)
            return scalars.binary(
                "minsi", scalars.select(is_bad(arguments), *numbers), arguments[-1]
            )

        first = self._filled([]) if self._first is None else self._first
        typical = [each.constant or _TYPICAL_EXTENT for each in extents]
        outer = 0
        while outer + 1 < count and math.prod(typical[outer:]) > _LONGEST_REDUCTION:
            outer += 1
        output = self._filled(sizes[:outer]) if outer else first
        found = kernels.generic(
            inputs, output, [*maps, kernels.loops_map(count, range(outer))], lower
        )
        if outer:
            rows = [kernels.loops_map(outer, range(outer)), kernels.loops_map(outer, [])]
            found = kernels.generic([found], first, rows, lambda x: scalars.binary("minsi", *x))
        self._first = found

    def report(self, ending: ir.Operation) -> int:
        """Reads the number before the block's last operation, and gives the count of searches."""
        if self._first is not None:
            with ir.InsertionPoint(ending):
                first = graph.create("tensor.extract", [self._first], scalars.integer(32))
                for position, (code, message) in enumerate(self._messages):
                    checks.emit(scalars.compare("ne", first, position), code, message)
        return len(self._messages)
