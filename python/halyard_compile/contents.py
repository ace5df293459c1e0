"""What a model holds, from which its recipes and its tolerances are chosen."""

from collections import Counter
from dataclasses import dataclass

from iree.compiler import ir

from halyard_compile import graph


@dataclass(frozen=True)
class Contents:
    operations: Counter[str]  # by name
    elements: frozenset[str]  # the type of every number, and of every tensor's elements

    def count(self, *starts: str) -> int:
        """The number of operations whose names start with one of those."""
        return sum(count for name, count in self.operations.items() if name.startswith(starts))


def contents_of(module: ir.Module) -> Contents:
    operations: Counter[str] = Counter()
    types: set[ir.Type] = set()
    for operation in graph.walk(module):
        operations[operation.name] += 1
        types.update(operation.results.types)
    for function in graph.functions(module):
        types.update(graph.body(function).arguments.types)
    elements = (kind.element_type if isinstance(kind, ir.ShapedType) else kind for kind in types)
    return Contents(operations, frozenset(map(str, elements)))
