"""Decides whether a device takes an operation, and under which of its offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from halyard_compile.description import DeviceDescription
from halyard_compile.routing import constants
from halyard_compile.routing.nodes import Operation, Term
from halyard_compile.routing.polynomials import Size
from halyard_compile.routing.shapes import Shapes

# Any operand can be copied into one of these.
_PLAIN_LAYOUTS = {"dense", "rows", "columns", "strided"}
LONGEST_AXIS = (1 << 32) - 1


@dataclass(frozen=True)
class Choice:
    """An operation, and what the offer that takes it allows."""

    operation: Operation
    types: Mapping[str, str]  # by role, with "i1" for a boolean
    layouts: Mapping[str, Sequence[str]]
    panel_width: int
    panel_depth: int
    piece_rows: int | None = None  # set if each dispatch gets one matrix of at most so many rows


def can_be_panels(operation: Operation) -> bool:
    weight = operation.operands.get("weight")
    if weight is None or not constants.is_constant(weight):
        return False
    if not all(isinstance(extent, int) for extent in weight.shape[2:]):
        return False
    is_one_matrix = operation.kind == "matmul" and weight.shape[:2] == (1, 1)
    return is_one_matrix or operation.kind == "convolution"


def _type_for(term: Term, offered: Sequence[str]) -> str | None:
    element = term.root.element
    if ("bool" if element == "i1" else element) in offered:
        return element
    return "f32" if element in ("f16", "bf16") and "f32" in offered else None


class Offers:
    def __init__(self, device: DeviceDescription, *, allow_tf32: bool) -> None:
        self._offers = device.operations
        self.needs_transfers = device.target is None  # the model's tensors are then on the CPU
        self._allow_tf32 = allow_tf32

    def has(self, kind: str) -> bool:
        return any(offer["kind"] == kind for offer in self._offers)

    def choose(self, operation: Operation, shapes: Shapes) -> Choice | str:
        """The best offer that changes the fewest types, or else why no offer fits."""
        offers = [offer for offer in self._offers if offer["kind"] == operation.kind]
        answers = [self._fit(operation, offer, shapes) for offer in offers]

        def conversions(choice: Choice) -> int:
            pairs = operation.operands.items()
            return sum(choice.types[role] != term.root.element for role, term in pairs)

        if operation.kind == "matmul" and not any(isinstance(n, Choice) for n in answers):
            answers += [self._fit(operation, offer, shapes, in_pieces=True) for offer in offers]
        if fitting := [each for each in answers if isinstance(each, Choice)]:
            return min(fitting, key=conversions)
        return answers[0] if answers else "the device does not offer it"

    def _fit(
        self,
        operation: Operation,
        offer: Mapping[str, Any],
        shapes: Shapes,
        *,
        in_pieces: bool = False,
    ) -> Choice | str:
        possible = {*offer.get("variants", ()), *["batched"] * in_pieces}
        if missing := sorted(operation.variants - possible):
            return f"the device's offer lacks the variant {missing[0]}"
        if operation.activation not in (None, *offer.get("activations", ())):
            return f"the device's offer lacks the activation {operation.activation}"
        types, layouts = {}, {}
        terms = {"result": operation.result, **operation.operands}
        for role, term in terms.items():
            if (operand := offer["operands"].get(role)) is None:
                return f"the device's offer takes no {role}"
            if (element := _type_for(term, operand["types"])) is None:
                return f"the device's offer takes no {role} of {term.root.element}"
            usable = _PLAIN_LAYOUTS - ({"columns"} if in_pieces else set())
            if role == "weight" and can_be_panels(operation):
                usable.add("panels")
            types[role], layouts[role] = element, [n for n in operand["layouts"] if n in usable]
            if not layouts[role]:
                return f"the device's offer takes only a constant {role}"
        limit = offer.get("max_extent", 0)
        extents: list[Size] = [extent for term in terms.values() for extent in term.shape]
        if in_pieces:
            extents = list(operation.operands["weight"].shape[2:])
            if "bias" in terms and not isinstance(extents[1], int):
                return "the pieces cannot share a bias of a dynamic size; fix it with --size"
        # Without a limit of the device's, a dynamic size is checked during the call.
        for extent in extents:
            if shapes.bounds(extent)[1 if limit else 0] > (limit or LONGEST_AXIS):
                excess = f"longer than the device's limit of {limit or LONGEST_AXIS}"
                if isinstance(extent, int):
                    return f"an axis is {excess}"
                return f"an axis may be {excess}; fix its dynamic size with --size"
        if self._allow_tf32 and "tf32" in offer.get("variants", ()):
            operation = replace(operation, variants=operation.variants | {"tf32"})
        panels = offer.get("panel_width", 0), offer.get("panel_depth", 0)
        rows = min(limit or LONGEST_AXIS, (1 << 31) - 1) if in_pieces else None
        return Choice(operation, types, layouts, *panels, rows)
