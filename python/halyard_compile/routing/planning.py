"""Chooses the operations of a block that go to the device."""

from collections.abc import Iterable
from dataclasses import dataclass

from halyard_compile.routing import attention, constants, products, rows
from halyard_compile.routing.endings import Endings
from halyard_compile.routing.lifting import Lifted
from halyard_compile.routing.nodes import Node, Operation, Term
from halyard_compile.routing.offers import Choice, Offers
from halyard_compile.routing.polynomials import estimate, product
from halyard_compile.routing.uses import Uses, escaping_values

# A dispatch takes about a microsecond, and keeps the compiler from fusing the work around it.
_FEWEST_MULTIPLICATIONS = 128
_FEWEST_ELEMENTS = 64
# Where the other kernels run on the CPU, a dispatch also waits for transfers in both directions.
_FEWEST_MULTIPLICATIONS_AWAY = 32768
_FEWEST_MULTIPLICATIONS_PER_TRANSFER = 8


@dataclass
class Plan:
    choices: dict[Node, Choice]
    uses: Uses
    declined: list[tuple[Operation, str]]  # each with the reason


def _multiplications(operation: Operation) -> int | None:
    """None for an operation that only passes over its input."""
    match operation.kind:
        case "matmul":
            depth = operation.operands["input"].shape[3]
        case "convolution":
            depth = product(operation.operands["weight"].shape[:3])
        case "attention":
            depth = 2 * operation.operands["weight"].shape[2]
        case _:
            return None
    return _elements(operation.result) * estimate(depth)


def _elements(term: Term) -> int:
    return estimate(product(term.shape))


def _is_too_small(operation: Operation) -> bool:
    if (count := _multiplications(operation)) is None:
        return _elements(operation.result) < _FEWEST_ELEMENTS
    return count < _FEWEST_MULTIPLICATIONS


def _pays_for_transfers(operation: Operation) -> bool:
    terms = [operation.result, *operation.operands.values()]
    crossing = sum(_elements(term) for term in terms if not constants.is_constant(term))
    fewest = max(_FEWEST_MULTIPLICATIONS_AWAY, _FEWEST_MULTIPLICATIONS_PER_TRANSFER * crossing)
    return (_multiplications(operation) or 0) >= fewest


class _Planner:
    def __init__(self, lifted: Lifted, offers: Offers) -> None:
        self._lifted, self._offers = lifted, offers
        self._escaping = escaping_values(lifted)
        self._choices: dict[Node, Choice] = {}
        self._declined: dict[Node, tuple[Operation, str]] = {}

    def plan(self) -> Plan:
        nodes, shapes = self._lifted.nodes, self._lifted.shapes
        # Attention is found by its softmax, even if the device offers no softmax alone.
        for node in nodes:
            node.operation = rows.match(node)
        uses = self._uses()
        for node in nodes:
            if node.kind == "product" and self._offers.has("attention"):
                self._decide(node, attention.match(node, uses, shapes))
        for node in nodes:
            if node not in self._choices:
                self._decide(node, [node.operation] if node.operation else products.match(node))
        self._add_endings(self._uses())
        uses = self._uses()
        choices = {node: each for node, each in self._choices.items() if node in uses.readers}
        declined = [each for node, each in self._declined.items() if node in uses.readers]
        return Plan(choices, uses, declined)

    def _uses(self) -> Uses:
        return Uses(self._lifted, self._escaping)

    def _decide(self, node: Node, candidates: Iterable[Operation]) -> None:
        node.operation = None
        for operation in candidates:
            answer = self._offers.choose(operation, self._lifted.shapes)
            if self._lifted.is_invariant(node):
                answer = "it depends on no input, so it is computed once"
            elif not self._offers.has(operation.kind):
                pass  # no size would help, so the answer stands
            elif _is_too_small(operation):
                answer = "it is too small to pay for a dispatch"
            elif self._offers.needs_transfers and not _pays_for_transfers(operation):
                answer = "it is too small to pay for its transfers"
            if isinstance(answer, Choice):
                self._declined.pop(node, None)
                self._choices[node], node.operation = answer, operation
                return
            self._declined.setdefault(node, (operation, answer))

    def _add_endings(self, uses: Uses) -> None:
        endings = Endings(uses)
        for choice in [self._choices[node] for node in uses.nodes() if node in self._choices]:
            for operation in reversed(list(endings.of(choice.operation))):
                if isinstance(
                    answer := self._offers.choose(operation, self._lifted.shapes), Choice
                ):
                    self._choices[operation.result.root] = answer
                    operation.result.root.operation = operation
                    endings.take(choice.operation.result.root, operation.result.root)
                    break


def plan(lifted: Lifted, offers: Offers) -> Plan:
    return _Planner(lifted, offers).plan()
