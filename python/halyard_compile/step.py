"""The stages of the compile step, in their order."""

from iree.compiler import ir

from halyard_compile import compiler, importers, recipes
from halyard_compile.request import Outcome, Request, Runner


def compile_model(request: Request, runner: Runner | None = None) -> Outcome:
    """Writes `request.output`. The runner is None if the device is not at hand."""
    with ir.Context(), ir.Location.unknown():
        request.progress("importing")
        model = importers.import_model(request)
        request.progress("compiling")
        [recipe] = recipes.choose(model, request)
        model.weights.embed(model.module)
        flags = ["--iree-input-type=none", *recipe.flags, *request.flags]
        compiler.run(model.module, flags, request.output)
    return Outcome(recipe.name, False, model.dependencies, model.explanation, [])
