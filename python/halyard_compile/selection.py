"""Picks the program to keep: the first that passes the check, or with tuning the fastest."""

from dataclasses import dataclass, field

from halyard_compile import building, check, diagnostics
from halyard_compile.building import Built
from halyard_compile.check import Check, MismatchError, probes
from halyard_compile.errors import CompileError
from halyard_compile.model import Model
from halyard_compile.recipes import Recipe
from halyard_compile.request import Runner
from halyard_compile.search import Search

# Timings are noisy, so a later recipe has to beat an earlier one by this factor.
_CLEARLY_FASTER = 0.97


@dataclass
class Selection:
    built: Built
    checked: bool = False
    explanation: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _explain_mismatch(
    error: MismatchError, checker: Check, search: Search, rejected: tuple[Model, Recipe]
) -> CompileError:
    variant, recipe = rejected
    request = search.request

    def build(probed: Model) -> Built:
        return building.build(search.route(probed) if variant.routed else probed, recipe, request)

    where = ""
    if (place := checker.first_wrong_value(error.call, build)) is not None:
        operation = probes.computed(search.unrouted, error.call.function)[place].owner.operation
        where = f"; they first part at {diagnostics.describe(operation)}"
    return CompileError(
        f"on {request.device.name}, no recipe gives the CPU's results: {error}{where}; run the"
        " model on the CPU, or switch the check off if the difference is acceptable",
        "internal",
    )


def _select_checked(search: Search, runner: Runner, verifies: bool) -> Selection:
    request = search.request
    checker = None
    best: tuple[float, Built] | None = None
    rejections: list[tuple[CompileError, Model, Recipe]] = []
    lines = []
    for model, recipe, built in search:
        # The reference is made only now, so a model that cannot be compiled fails sooner.
        checker = checker or Check(search.unrouted, request, runner)
        tunes = request.tune and bool(checker.reference.calls)
        try:
            if verifies:
                checker.verify(built)
            seconds = checker.time(built) if tunes else 0.0
        except CompileError as error:
            lines.append(f"the recipe {built.name} was rejected: {error}")
            rejections.append((error, model, recipe))
            built.discard()
            continue
        if tunes:
            lines.append(f"the recipe {built.name} takes {seconds * 1e3:.3g} ms")
        if best is None or seconds < _CLEARLY_FASTER * best[0]:
            best = (seconds, built)
        else:
            built.discard()
        if not tunes:
            break

    if checker is None:
        raise search.failure()
    if best is None:
        for rejection, model, recipe in rejections:
            if isinstance(rejection, MismatchError):
                raise _explain_mismatch(rejection, checker, search, (model, recipe))
        first = rejections[0][0]
        raise CompileError(f"the program fails on {request.device.name}: {first}", first.code)

    omissions = checker.reference.omissions
    what = "unchecked" if verifies else "untuned"
    notes = [f"the program is {what}, since {reason}" for reason in omissions]
    if not best[1].routed and (routed := [each for each in rejections if each[1].routed]):
        notes.append(f"the device's own operations are not used, since with them {routed[0][0]}")
    if verifies and not omissions:
        lines.append(f"the results match the CPU's, with a tolerance of {checker.tolerance:.2g}")
    return Selection(best[1], verifies and not omissions, lines, notes)


def select(search: Search, runner: Runner | None) -> Selection:
    request = search.request
    verifies = request.check and (request.tune or not check.is_the_cpu(request.device))
    if runner is not None and (verifies or request.tune):
        return _select_checked(search, runner, verifies)
    for _, _, built in search:
        return Selection(built)
    raise search.failure()
