"""The stages of the compile step, in their order."""

import shutil
from dataclasses import replace

from iree.compiler import ir

from halyard_compile import (
    compiler,
    guards,
    importers,
    recipes,
    routing,
    selection,
    user_flags,
    weights_file,
)
from halyard_compile.errors import CompileError
from halyard_compile.model import Model
from halyard_compile.request import Outcome, Request, Runner
from halyard_compile.search import Search


def compile_model(request: Request, runner: Runner | None = None) -> Outcome:
    """Writes `request.output`. The runner is None if the device is not at hand."""
    compiler.require_supported()
    request = replace(request, flags=user_flags.parse(request.flags))
    if request.tune and runner is None:
        raise CompileError("tuning times the program, so it needs the device and not a description")
    if request.weights_file is not None:
        weights_file.check_name(request.weights_file)

    def route(unrouted: Model) -> Model:
        model = unrouted.copy()
        routing.apply(model, request)
        return model

    with ir.Context(), ir.Location.unknown():
        target = request.device.target or request.device.host
        user_flags.validate(
            request.flags, recipes.target_flags(target, request.flags), request.folder
        )
        request.progress("importing")
        model = importers.import_model(request)
        guards.apply(model, request)
        search = Search(model, route, request)
        chosen = selection.select(search, runner)

    if request.weights_file is not None:
        shutil.move(chosen.built.parameters[""], request.weights_file)
    shutil.move(chosen.built.program, request.output)
    dependencies = [
        *model.dependencies,
        *compiler.installed_files(),
        *user_flags.files_read(request.flags),
    ]
    explanation = [*chosen.built.explanation, *search.explanation, *chosen.explanation]
    notes = [*search.notes, *chosen.notes]
    return Outcome(chosen.built.name, chosen.checked, dependencies, explanation, notes)
