"""The stages of the compile step, in their order."""

import shutil
from collections.abc import Iterator
from dataclasses import replace

from iree.compiler import ir

from halyard_compile import compiler, importers, recipes, user_flags
from halyard_compile.model import Model
from halyard_compile.request import Outcome, Request, Runner


def _variants(guarded: Model, request: Request) -> Iterator[Model]:
    """The model as the device should run it, and then with nothing routed if that differs."""
    model = guarded.copy()
    # routing.apply(model, request) goes here, unless request.portable.
    yield model
    if model.routed:
        yield guarded.copy()


def compile_model(request: Request, runner: Runner | None = None) -> Outcome:
    """Writes `request.output`. The runner is None if the device is not at hand."""
    compiler.require_supported()
    request = replace(request, flags=user_flags.parse(request.flags))
    with ir.Context(), ir.Location.unknown():
        target = request.device.target or request.device.host
        user_flags.validate(request.flags, recipes.target_flags(target), request.folder)
        request.progress("importing")
        guarded = importers.import_model(request)
        # guards.apply(guarded, request) goes here.
        dependencies = [
            *guarded.dependencies,
            *compiler.installed_files(),
            *user_flags.files_read(request.flags),
        ]
        request.progress("compiling")
        program = request.folder / "program.vmfb"
        tried = []
        for model in _variants(guarded, request):
            model.weights.remove_unused()
            model.weights.embed()
            for recipe in recipes.choose(model, request):
                flags = user_flags.override(recipe.flags, model.flags)
                flags = user_flags.override(flags, request.flags)
                try:
                    compiler.run(model.module, flags, program)
                except compiler.CompilerFailedError as error:
                    failure = error
                    tried.append(f"tried {recipe.name}{', routed' * model.routed}: {error}")
                    continue
                shutil.move(program, request.output)
                return Outcome(recipe.name, False, dependencies, model.explanation + tried, [])
        raise failure
