"""The model on the CPU: the calls that a compilation is checked and timed on, and their results."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from iree.compiler import ir

from halyard_compile import building, graph, recipes, user_flags, weights_file
from halyard_compile.building import Built
from halyard_compile.check import inputs
from halyard_compile.check.inputs import Guess
from halyard_compile.compiler import CompilerFailedError
from halyard_compile.errors import CompileError
from halyard_compile.model import Model
from halyard_compile.request import Array, Request, Runner
from halyard_compile.weights import dtype_of


@dataclass(frozen=True)
class Call:
    function: str
    inputs: list[Array]
    expected: list[Array]
    guess: Guess | None  # what makes more inputs like these, unless they are examples


def build_for_cpu(model: Model, request: Request) -> Built:
    """Compiles by the plainest recipe that works, which shares least with the device's."""
    host = request.device.host
    on_cpu = replace(
        request,
        device=replace(request.device, kind="cpu", target=host, operations=(), limits={}),
        # These change what the model computes. The user's other flags are among what is checked.
        flags=[each for each in request.flags if user_flags.name_of(each).startswith("iree-input")],
        weights_file=None,
        tune=False,
    )
    *others, last = sorted(recipes.choose(model, on_cpu), key=lambda r: r.name != recipes.PLAIN)
    for recipe in others:
        with suppress(CompilerFailedError):
            return building.build(model, recipe, on_cpu)
    return building.build(model, last, on_cpu)


def _seed_parameters(module: ir.Module, folder: Path) -> dict[str, Path]:
    """Files that stand in for the user's own weights."""
    scopes: dict[str, dict[str, Array]] = {}
    for each in weights_file.parameters_of(module):
        if (dtype := dtype_of(each.element)) is not None:
            stand_in = np.broadcast_to(np.zeros((), dtype), each.shape)
            scopes.setdefault(each.scope, {})[each.name] = stand_in
    generator = np.random.default_rng(0)
    files: dict[str, Path] = {}
    for scope, arrays in scopes.items():

        def make(name: str, arrays: Mapping[str, Array] = arrays) -> Array:
            shape, dtype = arrays[name].shape, arrays[name].dtype
            values = np.asarray(generator.random(shape, np.float32))
            if dtype.kind in "biu":
                return np.asarray(values < 0.5).astype(dtype)
            # A vector may be a variance. A matrix should keep the size of what it multiplies.
            scaled = (
                (values - 0.5) * (max(shape) / values.size) ** 0.5 if len(shape) > 1 else values
            )
            return np.asarray(scaled).astype(dtype)

        files[scope] = folder / f"seeded{len(files)}.safetensors"
        weights_file.write(files[scope], arrays, make)
    return files


class Reference:
    def __init__(self, model: Model, request: Request, runner: Runner) -> None:
        self._model = model
        self._request = request
        self._runner = runner
        self.parameters: dict[str, Path] = {}  # seeded ones, if the user gave none
        self.calls: list[Call] = []
        self.omissions: list[str] = []  # why a function has no call
        request.progress("compiling for the CPU, to compare")
        try:
            self._program = build_for_cpu(model, request).program
        except CompilerFailedError as error:
            self.omissions.append(f"for the CPU, {error.summary}")
            return
        for function in graph.functions(model.module, public=True):
            name = graph.text_attribute(function, "sym_name") or ""
            try:
                self.calls.append(self._find_call(name, function))
            except CompileError as error:
                reason = str(error).splitlines()[0]
                self.omissions.append(f"no inputs were found for {name} ({reason})")

    def run(self, function: str, arrays: Sequence[Array]) -> list[Array]:
        try:
            return self._runner.run(
                self._program, function, arrays, on_cpu=True, parameters=self.parameters
            )
        except CompileError as error:
            if self.parameters or "was given no parameters" not in str(error):
                raise
            self.parameters = _seed_parameters(self._model.module, self._request.folder)
            if not self.parameters:
                raise
            return self.run(function, arrays)

    def _find_call(self, name: str, function: ir.Operation) -> Call:
        arguments = inputs.arguments_of(self._model, function)
        likely_shapes = []
        for examples in (self._request.examples, self._model.examples):
            if not examples or not inputs.fit(arguments, examples):
                continue
            likely_shapes.append(tuple(each.shape for each in examples))
            # Inputs such as 4xf32=1 hide most faults, so only their shapes are taken.
            largest = max(examples, key=lambda each: each.size)
            if largest.size < 2 or np.any(largest != largest.flat[0]):
                with suppress(CompileError):
                    return Call(name, list(examples), self.run(name, examples), None)
        try:
            guess, results = inputs.find(arguments, likely_shapes, lambda x: self.run(name, x))
        except CompileError:
            if not likely_shapes:
                raise
            examples = self._request.examples or self._model.examples
            return Call(name, list(examples), self.run(name, examples), None)
        return Call(name, guess.arrays(), results, guess)
