"""A model on its way through the compile step."""

from dataclasses import dataclass, field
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

    def replace_module(self, module: ir.Module) -> None:
        self.module = module
        self.weights.move_to(module)
