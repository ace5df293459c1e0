"""A model on its way through the compile step."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from iree.compiler import ir

from halyard_compile.request import Array
from halyard_compile.weights import Weights


@dataclass(frozen=True)
class Declared:
    """What the source says about one input or result of a function."""

    name: str
    element: str | None = None  # as callers see it, such as "ui8", if the lowered type loses that
    size_names: tuple[str | None, ...] = ()  # for each axis, the source's name for a dynamic size


@dataclass
class Model:
    """An importer gives a module in linalg on tensors, as `compiler.lower` makes it.

    Its public functions take and give plain tensors, and its only function is named "main". Each
    operation's location names the source's node. Importers and later stages run with the module's
    context and an unknown location as the current ones.
    """

    module: ir.Module
    weights: Weights
    inputs: list[Declared] = field(default_factory=list)  # of "main", if the source names them
    examples: list[Array] = field(default_factory=list)  # inputs of "main", if the source has some
    # The other files that the importer read, and the metadata of the packages that it used.
    dependencies: list[Path] = field(default_factory=list)
    explanation: list[str] = field(default_factory=list)  # each stage adds what it decided
    flags: list[str] = field(default_factory=list)  # for the compiler, which a stage's work needs
    clamps_indices: bool = False  # whether the source clamps a bad index, as StableHLO does
    routed: bool = False  # whether some of the work goes to the device's own operations
    # The least and the greatest value of each named size, if the source limits it. A size name
    # that is an expression of these names, such as "2*s0", is checked as that expression.
    size_ranges: dict[str, tuple[int, int | None]] = field(default_factory=dict)

    def replace_module(self, module: ir.Module) -> None:
        self.module = module
        self.weights.move_to(module)

    def copy(self) -> "Model":
        """A model that later stages can change on its own. The two share their arrays."""
        module = ir.Module.create(self.module.operation.location)
        attributes = self.module.operation.attributes
        for attribute in (attributes[index] for index in range(len(attributes))):
            module.operation.attributes[attribute.name] = attribute.attr
        for operation in self.module.body:
            operation.operation.clone(ip=ir.InsertionPoint(module.body))
        return replace(
            self,
            module=module,
            weights=self.weights.copy_to(module),
            explanation=list(self.explanation),
            flags=list(self.flags),
        )
