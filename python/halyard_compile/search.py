"""Tries the recipes in their order, and passes over those that cannot help."""

import re
import signal
from collections.abc import Callable, Iterator
from dataclasses import replace

from iree.compiler import ir

from halyard_compile import building, diagnostics, recipes
from halyard_compile.building import Built
from halyard_compile.compiler import CompilerFailedError
from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.model import Model
from halyard_compile.recipes import Recipe
from halyard_compile.request import Request

# The compiler says these when it has no lowering for an operation or a type, or cannot work at all.
_BEYOND_FLAGS = re.compile(
    r"failed to legalize operation|unregistered dialect|no space left|linking failed", re.IGNORECASE
)


def _first_error(error: CompilerFailedError) -> str:
    """The compiler's first complaint, less the numbers and types that differ between recipes."""
    complaint = re.search(r"error: ([^\n:<]*)", error.log)
    return complaint[1] if complaint else error.summary


def _may_be_beyond_recipes(error: CompilerFailedError) -> bool:
    if error.status < 0:
        return error.hung or error.status == -signal.SIGKILL  # both are too costly to repeat
    return "hal.executable" not in error.log or bool(_BEYOND_FLAGS.search(_first_error(error)))


class Search:
    """Gives the programs that compile, best first: the routed ones, and then the unrouted.

    After an error that flags are unlikely to mend, it tries the plain recipe on the unrouted model.
    If that fails in the same way, the fault is in the model, and the search ends.
    """

    def __init__(self, model: Model, route: Callable[[Model], Model], request: Request) -> None:
        self.unrouted = model
        self.route = route
        self.request = request
        self.explanation: list[str] = []
        self.notes: list[str] = []
        self._plain: Built | CompilerFailedError | None = None
        self._failures: list[CompilerFailedError] = []

    def failure(self) -> CompileError:
        """Why nothing compiled."""
        error = self._plain if isinstance(self._plain, CompilerFailedError) else self._failures[0]
        plain = self._plain_recipe()

        def attempt(part: ir.Module) -> None:
            weights = self.unrouted.weights.copy_to(part)
            model = replace(self.unrouted, module=part, weights=weights)
            building.build(model, plain, self.request).discard()

        crashed = error is self._plain and error.status < 0 and not error.hung
        return diagnostics.explain(error, self.unrouted.module, attempt if crashed else None)

    def _plain_recipe(self) -> Recipe:
        choices = recipes.choose(self.unrouted, self.request)
        return next(each for each in choices if each.name == recipes.PLAIN)

    def _try(self, model: Model, recipe: Recipe) -> Built | CompilerFailedError:
        is_plain = not model.routed and recipe.name == recipes.PLAIN
        if is_plain and self._plain is not None:
            return self._plain
        name = building.name_of(model, recipe)
        self.request.progress(f"compiling by the recipe {name}" if self._failures else "compiling")
        outcome: Built | CompilerFailedError
        try:
            outcome = building.build(model, recipe, self.request)
        except CompilerFailedError as error:
            outcome = error
            self._failures.append(error)
            self.explanation.append(f"the recipe {name} failed: {_first_error(error)}")
        if is_plain:
            self._plain = outcome
        return outcome

    def _is_hopeless(self, error: CompilerFailedError) -> bool:
        if not _may_be_beyond_recipes(error):
            return False
        plain = self._try(self.unrouted, self._plain_recipe())
        return isinstance(plain, CompilerFailedError) and _first_error(plain) == _first_error(error)

    def __iter__(self) -> Iterator[tuple[Model, Recipe, Built]]:
        try:
            first = self.route(self.unrouted)
        except (UnsupportedError, AssertionError, LookupError, TypeError, ValueError) as error:
            # Routing only makes a model faster, so a form that defeats it must not stop the model.
            self.notes.append(
                f"the device's own operations are not used, since routing failed: {error!r}"
            )
            first = self.unrouted
        compiled: list[Model] = []
        for model in (first, self.unrouted) if first.routed else (first,):
            for recipe in recipes.choose(model, self.request):
                outcome = self._try(model, recipe)
                if isinstance(outcome, Built):
                    if first.routed and not any(each.routed for each in (*compiled, model)):
                        self.notes[:] = [
                            "the device's own operations are not used, since with them the compiler"
                            f" fails: {_first_error(self._failures[0])}"
                        ]
                    compiled.append(model)
                    yield model, recipe, outcome
                elif self._is_hopeless(outcome):
                    return
