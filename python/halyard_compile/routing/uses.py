"""Finds which nodes are still needed, and what reads each of them."""

from collections import defaultdict

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.routing.lifting import Lifted
from halyard_compile.routing.nodes import Node, Term
from halyard_compile.routing.views import View, compose, invert


def escaping_values(lifted: Lifted) -> list[ir.Value]:
    """The tensors that are read by something that is not a node."""

    def escapes(user: ir.Operation) -> bool:
        is_dead = user.name == "tensor.dim" and not graph.users(user.result)
        return user not in lifted.understood and not is_dead

    return [value for value in lifted.terms if any(map(escapes, graph.users(value)))]


class Uses:
    """A snapshot, which does not follow later changes to the nodes' operations."""

    def __init__(self, lifted: Lifted, escaping: list[ir.Value]) -> None:
        # For each needed node, its readers and their views. None stands for what is not a node.
        self.readers: dict[Node, list[tuple[Node | None, Term]]] = defaultdict(list)
        self.values = set(escaping)  # those that have to stay in the IR
        pending: list[tuple[Node | None, Term]] = [(None, lifted.terms[n]) for n in escaping]
        while pending:
            reader, term = pending.pop()
            node = term.root
            if node not in self.readers:
                if node.operation is not None:
                    inputs = list(node.operation.operands.values())
                elif node.reads is not None:
                    inputs = [lifted.term(value) for value in node.reads]
                    self.values.update(node.reads)
                else:
                    inputs = node.inputs
                pending += [(node, each) for each in inputs]
            self.readers[node].append((reader, term))

    def nodes(self) -> list[Node]:
        return sorted(self.readers, key=lambda node: node.serial)

    def wanted_storage(self, result: Term) -> View[None] | None:
        """Where to put the elements of a result so that its readers find them in their order."""
        views = {term for _, term in self.readers.get(result.root, [])}
        inverse = invert(views.pop(), result.root.shape, None) if len(views) == 1 else None
        return inverse and compose(result, inverse)
