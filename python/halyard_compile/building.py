"""Turns a model into a program by one recipe."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from halyard_compile import compiler, grids, user_flags, weights_file
from halyard_compile.model import Model
from halyard_compile.recipes import Recipe
from halyard_compile.request import Request
from halyard_compile.rewrites import weight_views


@dataclass(frozen=True)
class Built:
    """A compiled program in the request's folder."""

    name: str  # the recipe's, and whether it is routed
    routed: bool
    program: Path
    parameters: dict[str, Path]  # the file of weights under its scope, if one was asked for
    explanation: list[str]

    def discard(self) -> None:
        """Frees the disk early, since each file may be as large as the weights."""
        for path in (self.program, *self.parameters.values()):
            path.unlink(missing_ok=True)


def name_of(model: Model, recipe: Recipe) -> str:
    return recipe.name + ", routed" * model.routed


def build(original: Model, recipe: Recipe, request: Request) -> Built:
    """Leaves the model as it is."""
    model = original.copy()
    for rewrite in recipe.rewrites:
        rewrite(model, request.device)
    if request.weights_file is None:
        weight_views.store_booleans_as_bytes(model)
    model.weights.remove_unused()
    flags = user_flags.override(user_flags.override(recipe.flags, model.flags), request.flags)
    model.explanation.append(f"compiled by the recipe {recipe.name}, with {' '.join(flags)}")

    folder = Path(tempfile.mkdtemp(dir=request.folder))
    parameters = {"": folder / "weights.safetensors"} if request.weights_file else {}
    program = folder / "program.vmfb"
    built = Built(name_of(model, recipe), model.routed, program, parameters, model.explanation)
    try:
        if parameters:
            weights_file.move_out(model.weights, parameters[""])
        weights_file.record(model.module)
        write = None if parameters else model.weights.write_module
        command = grids.command_for(model.module, request.device)
        compiler.run(model.module, flags, program, write, command)
    except BaseException:
        built.discard()
        raise
    return built
